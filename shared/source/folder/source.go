package folder

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/internal/filter"
	"github.com/tidemark-sync/tidemark/shared/source"
)

const keyPrefix = "file:"

// Source is a folder and everything under it.
type Source struct {
	tree             *tree
	urlPrefix        string
	gate             source.Gate
	pageSize, window int
	parked           atomic.Pointer[parkedWalk]
}

var (
	_ source.Finder  = (*Source)(nil)
	_ source.Omitter = (*Source)(nil)
)

func newSource(files *tree, gate source.Gate) *Source {
	root := strings.TrimSuffix(path.Join("/", filepath.ToSlash(files.root)), "/")
	return &Source{tree: files, urlPrefix: scheme + escapePath(root) + "/", gate: gate, pageSize: pageSize, window: window}
}

func escapePath(path string) string { return (&url.URL{Path: path}).EscapedPath() }

// Traits implements [source.Source].
func (s *Source) Traits() source.Traits {
	return source.Traits{Place: s.tree.root, Ordered: true, Files: true, Elastic: true}
}

// Lookup implements [source.Finder].
func (s *Source) Lookup(ctx context.Context, key string) (source.Record, error) {
	path, err := s.begin(ctx, key)
	if err != nil {
		return source.Record{}, err
	}
	path, asFolder := strings.CutSuffix(path, "/")
	file, rest, err := s.tree.find(path, s.tree.exactChild)
	switch left, omitted := errors.AsType[*leftOut](err); {
	case omitted:
		return s.describeLeftOut(key, rest, left)
	case err != nil:
		return source.Record{}, s.translate(key, err)
	case file.info.IsDir() && s.tree.excludes(asText(path)+"/"):
		// The engine objects to this path itself, and knows the reason.
		return source.Record{Key: key, KeyIsPath: true, Path: asText(path) + "/"}, nil
	case file.info.IsDir() && s.tree.leadsToUnwanted(file, ""):
		return s.describeLeftOut(key, "", errLeadsToUnwanted)
	case file.info.IsDir() || asFolder:
		return source.Record{}, s.translate(key, errNoSuchFile)
	}
	record, err := s.describe(key, file)
	return record, s.translate(key, err)
}

// describeLeftOut is given the end of the key, from the name that is left out.
func (s *Source) describeLeftOut(key, rest string, left *leftOut) (source.Record, error) {
	path := key[len(keyPrefix):]
	if _, err := os.Lstat(filepath.Join(s.tree.root, path)); isAbsent(err) {
		return source.Record{}, s.translate(key, err)
	}
	reason := left.reason
	if _, inside, _ := strings.Cut(rest, "/"); inside != "" {
		folder := strings.TrimSuffix(strings.TrimSuffix(path, "/"), inside)
		reason = fmt.Sprintf("it is in %q, %s", folder, filter.Which(reason))
	}
	return leftOutRecord(path, reason), nil
}

// Omits implements [source.Omitter].
func (s *Source) Omits(path string) string {
	found, rest, err := s.tree.find(path, s.tree.child)
	left, omitted := errors.AsType[*leftOut](err)
	switch {
	case omitted:
		return left.reason
	case err != nil && !isAbsent(err):
		return ""
	case s.tree.leadsToUnwanted(found, rest):
		return errLeadsToUnwanted.reason
	}
	return s.tree.wouldIgnore(found, rest)
}

// begin draws on the budget, and returns a key's path.
func (s *Source) begin(ctx context.Context, key string) (path string, err error) {
	if err := s.gate.Wait(ctx, 1); err != nil {
		return "", err
	}
	path, ours := strings.CutPrefix(key, keyPrefix)
	if !ours {
		return "", s.translate(key, errNoSuchFile)
	}
	return path, nil
}

// translate types an error met on the way to a key's file.
func (s *Source) translate(key string, err error) error {
	if !isAbsent(err) {
		return explain(err)
	}
	if _, err := s.tree.top(); err != nil {
		return err
	}
	return errclass.Errorf(errclass.ErrNotFound, "%q is not in %s", strings.TrimPrefix(key, keyPrefix), s.tree.root)
}

func (s *Source) describe(key string, file node) (source.Record, error) {
	state, err := stateOf(file.path, file.info)
	if err != nil {
		return source.Record{}, err
	}
	return s.record(key, file, state), nil
}

func (s *Source) record(key string, file node, state fileState) source.Record {
	relative := key[len(keyPrefix):]
	record := source.Record{
		Key:         key,
		Fingerprint: state.fingerprint(),
		KeyIsPath:   true,
		Path:        asText(relative),
		Size:        state.size,
		Modified:    state.modifiedAt(),
		URL:         s.urlPrefix + escapePath(relative),
	}
	if file.linked {
		record.RealPath = s.tree.relative(file.path, false)
	}
	return record
}

// leftOutRecord takes a file's path, or a folder's with its final slash.
func leftOutRecord(path, reason string) source.Record {
	return source.Record{Key: keyPrefix + path, KeyIsPath: true, Path: asText(path), LeftOut: reason}
}

// asText lets a path travel as JSON. The key and the URL keep the exact bytes.
func asText(path string) string { return strings.ToValidUTF8(path, "\uFFFD") }
