package fetcher

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/tidemark-sync/tidemark/shared/corpus"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/decide"
	"github.com/tidemark-sync/tidemark/shared/identity"
)

// reuseBody spares a job its download if the corpus has the content, under its own key or the one it moved from.
func (w *worker) reuseBody(ctx context.Context, j *job) error {
	holder := cmp.Or(j.predecessor, j)
	if j.reindex() || holder.row.Adopted || !decide.SameContent(j.record, &holder.row.Committed) {
		return nil
	}
	if j.record.Partial {
		if holder != j || j.last == nil || j.redo() {
			return nil
		}
		whole := decide.PublishedRecord(&j.row, j.last)
		whole.ACL, j.record = j.record.ACL, whole
	}
	origin, err := w.findCommittedBody(ctx, holder, j.row.Key)
	if origin == "" {
		return err
	}
	j.body = holder.committedBody(origin)
	if corpus.Extension(j.record.Name) != holder.row.Location.Extension {
		j.body.mediaType = ""
	}
	return nil
}

// findCommittedBody returns where a live row's body lies, or "" if an unfinished
// attempt has lost it, or has passed it to a key other than taker that may delete it.
func (w *worker) findCommittedBody(ctx context.Context, j *job, taker string) (string, error) {
	for _, location := range j.formerLocations() {
		path := w.pathOf(j.row.Key, location)
		if !j.redo() {
			return path, nil
		}
		owner, err := w.ids.newOwner(ctx, w.env, j.row.Key, location)
		if err != nil {
			return "", err
		}
		if owner != "" && owner != taker {
			continue
		}
		hash, err := w.hashAt(ctx, path)
		if err != nil {
			return "", err
		}
		if hash == j.row.Hash {
			return path, nil
		}
	}
	return "", nil
}

func (j *job) committedBody(path string) body {
	held := body{hash: j.row.Hash, size: j.row.Size, origin: path}
	if j.last != nil {
		held.mediaType = j.last.Content.Type
	}
	return held
}

// hashAt returns the hash of what the corpus holds at a path, or zero if nothing.
func (w *worker) hashAt(ctx context.Context, path string) (identity.Hash, error) {
	file, err := w.corpus.Open(ctx, path)
	if errors.Is(err, fs.ErrNotExist) {
		return identity.Hash{}, nil
	} else if err != nil {
		return identity.Hash{}, err
	}
	defer file.Close()
	var digest identity.Digest
	_, err = io.Copy(&digest, file)
	return digest.Sum(), err
}
