package stack

import (
	"context"
	"slices"

	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/queue"
)

// DeliveryLane carries a copy of each event to the deliverer, which puts it in
// every target's inbox. Only a stack with targets has it. It is not FIFO: an
// inbox takes events in any order, and a batch that is held by a slow target
// must not keep a document's later events from the others.
const DeliveryLane queue.Lane = "delivery"

// Fills has a note for each target that has missed nothing on the delivery queue
// since the note was made. One without a note is filled from the ledger.
var Fills = ledger.Namespace{Name: "fills"}

// ForgetFills has the deliverer fill every target again, but for those to keep.
func ForgetFills(ctx context.Context, notes ledger.Entries, keep ...string) error {
	var forgotten []kv.Entry
	for note, err := range notes.ScanEntries(ctx, Fills, keyrange.Span{}) {
		if err != nil {
			return err
		}
		if !slices.Contains(keep, note.Name) {
			forgotten = append(forgotten, kv.Entry{Name: note.Name})
		}
	}
	return notes.WriteEntries(ctx, Fills, forgotten...)
}
