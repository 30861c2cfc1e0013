package overlay

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"sync"

	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/corpus"
)

// Files is a [corpus.Corpus] that keeps the files that are written in memory, over the real ones.
type Files struct {
	real change.Bodies

	mu sync.Mutex
	// written holds nil for a file that was deleted.
	written map[string][]byte
}

// NewFiles returns an overlay on files, which it only reads.
func NewFiles(real change.Bodies) *Files {
	return &Files{real: real, written: map[string][]byte{}}
}

func (f *Files) set(location string, content []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.written[location] = content
}

// Open implements [corpus.Corpus].
func (f *Files) Open(ctx context.Context, location string) (io.ReadCloser, error) {
	f.mu.Lock()
	content, written := f.written[location]
	f.mu.Unlock()
	switch {
	case !written:
		return f.real.Open(ctx, location)
	case content == nil:
		return nil, fs.ErrNotExist
	}
	return io.NopCloser(bytes.NewReader(content)), nil
}

// Stage implements [corpus.Corpus].
func (f *Files) Stage(_ context.Context, body io.Reader) (corpus.Draft, error) {
	content, err := io.ReadAll(body)
	return draft{f, content}, err
}

// Copy implements [corpus.Corpus].
func (f *Files) Copy(ctx context.Context, from, to string) error {
	file, err := f.Open(ctx, from)
	if err != nil {
		return err
	}
	defer file.Close()
	return corpus.Write(ctx, f, to, "", file)
}

// Delete implements [corpus.Corpus].
func (f *Files) Delete(_ context.Context, location string) error {
	f.set(location, nil)
	return nil
}

// Sync implements [corpus.Corpus].
func (*Files) Sync(context.Context, []string) error { return nil }

type draft struct {
	files   *Files
	content []byte
}

func (d draft) Publish(_ context.Context, location, _ string) error {
	d.files.set(location, d.content)
	return nil
}

func (draft) Discard() {}
