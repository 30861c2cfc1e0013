package github

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/internal/rest"
	"github.com/tidemark-sync/tidemark/shared/source"
)

const (
	// maxTextBytes is where GraphQL cuts a file's text short.
	maxTextBytes = 512_000
	// maxHeldBytes bounds the content that is in memory at once.
	maxHeldBytes = 8 << 20
	// The archive is worth downloading for minArchiveFiles or more, if the
	// repository is at most archiveBytesPerFile for each request that it saves.
	minArchiveFiles     = 4
	archiveBytesPerFile = 2 << 20
)

// download reads the files of a snapshot in the cheapest way that gives their
// exact bytes. The bulk routes may re-encode, alter or leave out a file, so
// each result is checked against the blob's SHA and else left to the next route.
type download struct {
	snapshot
	source *Source
	visit  visitor
}

func (d *download) run(ctx context.Context) error {
	for _, route := range []func(context.Context) error{d.asText, d.fromArchive} {
		if err := route(ctx); rest.Halts(ctx, err) {
			return err
		}
	}
	for _, f := range slices.Clone(d.wanted) {
		if err := d.asBlob(ctx, f); rest.Halts(ctx, err) {
			return err
		} else if err != nil {
			d.visit.fail(f.key, err)
		}
	}
	return nil
}

// asText reads text files through GraphQL, for one point a query.
func (d *download) asText(ctx context.Context) error {
	var batch []wantedFile
	var held int64
	for _, f := range slices.Clone(d.wanted) {
		if f.binary || f.size > maxTextBytes {
			continue
		}
		if held += f.size; held > maxHeldBytes {
			if err := d.queryText(ctx, batch); err != nil {
				return err
			}
			batch, held = nil, f.size
		}
		batch = append(batch, f)
	}
	return d.queryText(ctx, batch)
}

func (d *download) queryText(ctx context.Context, batch []wantedFile) error {
	return inChunks(ctx, batch, func(ctx context.Context, batch []wantedFile) error {
		var data struct {
			Node map[string]*struct{ Text string }
		}
		q := &query{what: "read the files of " + d.repo.FullName}
		blobs := aliased(batch, func(f wantedFile) string {
			return "object(oid: " + q.variable("GitObjectID!", f.sha) + ") { ... on Blob { text } }"
		})
		if _, err := d.source.api.query(ctx, q, q.node(d.repo.NodeID, "Repository", blobs), &data); err != nil {
			return err
		}
		for i, f := range batch {
			if blob := data.Node[alias(i)]; blob != nil {
				d.offer(f, []byte(blob.Text))
			}
		}
		return nil
	}, func(wantedFile, error) {})
}

// fromArchive picks files out of the commit's tarball, for one request.
func (d *download) fromArchive(ctx context.Context) error {
	sought := map[string]wantedFile{}
	for _, f := range d.wanted {
		if f.size <= maxHeldBytes {
			sought[f.path] = f
		}
	}
	if len(sought) < minArchiveFiles || d.diskUsage > int64(len(sought))*archiveBytesPerFile {
		return nil
	}
	api := d.source.api
	response, err := api.send(ctx, rest.Request{What: "download " + d.repo.FullName, URL: api.url("/repositories/%d/tarball/%s", d.repo.ID, d.commit), Cost: 1})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	unzipped, err := gzip.NewReader(response.Body)
	if err != nil {
		return err
	}
	for archive := tar.NewReader(unzipped); len(sought) > 0; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		_, path, _ := strings.Cut(header.Name, "/")
		if f, ok := sought[path]; ok && header.Size == f.size {
			delete(sought, path)
			content := make([]byte, f.size)
			if _, err := io.ReadFull(archive, content); err != nil {
				return err
			}
			d.offer(f, content)
		}
	}
	return nil
}

// asBlob streams one file, for one request.
func (d *download) asBlob(ctx context.Context, f wantedFile) error {
	api := d.source.api
	//nolint:bodyclose // The visitor closes it.
	response, err := api.send(ctx, rest.Request{
		What: "download the file", URL: api.url("/repositories/%d/git/blobs/%s", d.repo.ID, f.sha), Cost: 1,
		Header: map[string]string{"Accept": "application/vnd.github.raw+json"},
	})
	if err != nil {
		return err
	}
	body := newBlobReader(f.file, response.Body)
	if f.size > maxPointerBytes {
		d.open(f, body)
		return nil
	}
	defer body.Close()
	content, err := io.ReadAll(body)
	if err == nil {
		d.offer(f, content)
	}
	return err
}

// offer visits a file if the content is exactly its own.
func (d *download) offer(f wantedFile, content []byte) {
	if !f.matches(content) {
		return
	}
	d.wanted = slices.DeleteFunc(d.wanted, func(other wantedFile) bool { return other.key == f.key })
	if isLFSPointer(content) {
		d.visit.fail(f.key, errclass.Errorf(errclass.ErrUnavailable, "%q is kept in Git LFS, which is not downloaded", f.path))
		return
	}
	d.open(f, io.NopCloser(bytes.NewReader(content)))
}

func (d *download) open(f wantedFile, body io.ReadCloser) {
	d.visit(f.key, source.Value{Record: d.source.fileRecord(d.repo, d.branch, f.file), Body: body}, nil)
}
