package folder

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tidemark-sync/tidemark/shared/internal/filter"
)

func leadsToFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// follow resolves a link. A path passes through one link to a folder at most:
// that ends every cycle, and keeps a web of links from multiplying a listing.
// Nothing is lost by it, since each target is also listed where it really lies.
func (t *tree) follow(parent node, link string) (node, error) {
	path, err := t.resolve(link)
	if err != nil {
		return node{}, err
	}
	target, err := t.reach(path)
	if left, ok := errors.AsType[*leftOut](err); ok {
		return node{}, &leftOut{reason: fmt.Sprintf("it links to %q, %s", path, filter.Which(left.reason))}
	} else if err != nil {
		return node{}, err
	}
	switch _, leadsUp := below(target.path, parent.path); {
	case leadsUp:
		return node{}, &leftOut{reason: "it is a link to a folder above it"}
	case target.info.IsDir() && parent.linked:
		return node{}, &leftOut{reason: "it is a second link to a folder in one path"}
	}
	target.linked = true
	return target, nil
}

// resolve returns where a chain of links ends, relative to the root.
func (t *tree) resolve(link string) (string, error) {
	path, err := filepath.EvalSymlinks(link)
	failure, refused := errors.AsType[*fs.PathError](err)
	if refused {
		path = failure.Path
	}
	rest, inside := below(t.root, path)
	switch {
	case isAbsent(err), err != nil && !refused:
		return "", &leftOut{reason: "it is a link that leads nowhere"}
	case !inside:
		return "", &leftOut{reason: "it is a link that leads out of the source"}
	case refused && t.excludes(t.relative(filepath.Dir(path), true)):
		return "", errLeadsToUnwanted
	}
	return rest, err
}

// reach descends to a link's target from the root, as a listing would. So the
// target is left out if it is left out there, and has the path that rules see there.
func (t *tree) reach(path string) (node, error) {
	at, err := t.start()
	if err != nil || path == "" {
		return at, err
	}
	for depth, name := range strings.Split(path, separator) {
		if depth > 0 {
			if err := t.enter(&at, true); err != nil {
				return node{}, err
			}
		}
		if name, err = t.listedName(at, name); err != nil {
			return node{}, err
		}
		if at, err = t.entry(at, name); err != nil {
			return node{}, err
		}
		if at.info.Mode()&fs.ModeSymlink != 0 {
			return node{}, changedError(at)
		}
	}
	return at, nil
}
