package bedrock

import (
	"bytes"
	"context"

	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/corpus"
	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/target"
)

const (
	// maxDocumentBytes is Bedrock's limit on one file.
	maxDocumentBytes = 50 << 20
	// shortSidecarBytes is as much metadata as every vector store takes.
	shortSidecarBytes = 1000
)

func (d *driver) queue(ctx context.Context, location string, next task) error {
	return d.store.pending.Set(ctx, location, &next)
}

// Apply puts a change in S3, and records that Bedrock is to be told of it.
func (d *driver) Apply(ctx context.Context, changes []target.Change) error {
	c := changes[0]
	deleted := c.Event.Type == change.Deleted
	if deleted && c.Held.Ref == "" && d.mirror == nil {
		return d.queue(ctx, anywhere, task{Gone: true})
	}
	newReaders, err := d.hasNewReaders(ctx, c)
	if err != nil {
		return err
	}
	same := !deleted && !c.Unsure && c.Held.Ref == c.Event.Content.Location && c.Held.Matches(c.Event)
	// The old body goes first, so that it never lies under the new one's ACL, and is
	// gone even if the new one cannot be read.
	if c.Held.Ref != "" && !same {
		if err := d.withdraw(ctx, c.Held.Ref); err != nil {
			return err
		}
	}
	if deleted {
		return nil
	}
	content, sidecar := c.Event.Content, corpus.Sidecar(c.Event)
	if content.Size > maxDocumentBytes {
		return d.refuse(ctx, content.Location)
	}
	if c.Held.Ref != content.Location {
		if err := c.Save(ctx, target.Copy{Ref: content.Location}); err != nil {
			return err
		}
	}
	if !same || !c.Repeat {
		if err := d.place(ctx, content, sidecar, !same); err != nil {
			return err
		}
	}
	return d.queue(ctx, content.Location, task{
		// A job may have found a document in the corpus before its first event came.
		Size: content.Size, First: c.First && d.mirror != nil, NewReaders: newReaders, LongSidecar: len(sidecar) > shortSidecarBytes,
	})
}

// hasNewReaders also counts those of an earlier change that is still pending.
func (d *driver) hasNewReaders(ctx context.Context, c target.Change) (bool, error) {
	if c.Held.Ref == "" || c.NewReaders && !c.Repeat {
		return c.NewReaders, nil
	}
	earlier, err := d.store.pending.OrZero(ctx, c.Held.Ref)
	return earlier.NewReaders, err
}

// refuse is for a document that is too large. In the corpus, a job may have found it when it was smaller.
func (d *driver) refuse(ctx context.Context, location string) error {
	if d.mirror == nil {
		if err := d.withdraw(ctx, location); err != nil {
			return err
		}
	}
	return errclass.Errorf(target.ErrRejected, "the document is larger than the 50 MB that Bedrock takes")
}

func (d *driver) withdraw(ctx context.Context, location string) error {
	if d.mirror != nil {
		for _, file := range []string{location, corpus.SidecarLocation(location)} {
			if err := d.mirror.Delete(ctx, file); err != nil {
				return err
			}
		}
	}
	return d.queue(ctx, location, task{Gone: true})
}

// place writes the sidecar and then, if asked to, the body.
func (d *driver) place(ctx context.Context, content *change.Content, sidecar []byte, withBody bool) error {
	if d.mirror == nil {
		return nil
	}
	err := corpus.Write(ctx, d.mirror, corpus.SidecarLocation(content.Location), "application/json", bytes.NewReader(sidecar))
	if err != nil || !withBody {
		return err
	}
	body, err := content.Open(ctx, d.env.Bodies)
	if err != nil {
		return err
	}
	defer body.Close()
	return corpus.Write(ctx, d.mirror, content.Location, content.Type, body)
}
