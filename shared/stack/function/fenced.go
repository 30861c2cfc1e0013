package function

import (
	"context"
	"iter"

	"github.com/tidemark-sync/tidemark/shared/engine"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// fenced is the ledger as the targets see it. They scan for each page of their
// inboxes, so a delivery that a deployment overtakes ends with the page that it is on.
type fenced struct {
	ledger.Ledger
	engine *engine.Engine
}

// ScanNotes checks once it has read a note, so that what a newer deliverer wrote cannot slip in between.
func (f fenced) ScanNotes(ctx context.Context, shelf ledger.Shelf, span source.Span) iter.Seq2[ledger.Note, error] {
	return func(yield func(ledger.Note, error) bool) {
		checked := false
		for note, err := range f.Ledger.ScanNotes(ctx, shelf, span) {
			if err == nil && !checked {
				checked, err = true, f.engine.CheckRevision(ctx)
			}
			if !yield(note, err) || err != nil {
				return
			}
		}
	}
}
