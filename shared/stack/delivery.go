package stack

import (
	"context"
	"slices"

	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/queue"
	"github.com/tidemark-sync/tidemark/shared/target"
)

// DeliveryLane carries a copy of each event to the deliverer, which puts it in
// every target's inbox. Only a stack with targets has it. It is not FIFO: an
// inbox takes events in any order, and a batch that is held by a slow target
// must not keep a document's later events from the others.
const DeliveryLane queue.Lane = "delivery"

// Fills has an entry for each target that has missed nothing on the delivery queue
// since the entry was made. One without an entry is filled from the ledger.
var Fills = ledger.Namespace{Name: "fills"}

// FillTable returns [Fills] as a table.
func FillTable[T any](entries ledger.Entries) kv.Table[T] {
	return target.NewTable[T](ledger.Store{Entries: entries}, Fills.Name)
}

// ForgetFills has the deliverer fill every target again, but for those to keep.
func ForgetFills(ctx context.Context, entries ledger.Entries, keep ...string) error {
	table := FillTable[struct{}](entries)
	fills, err := table.First(ctx, keyrange.Span{}, 0)
	if err != nil {
		return err
	}
	forgotten := slices.DeleteFunc(kv.Names(fills), func(name string) bool { return slices.Contains(keep, name) })
	return table.Delete(ctx, forgotten...)
}
