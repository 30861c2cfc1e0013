package crawl

import (
	"context"

	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
)

// Outbox holds what the engine has yet to hear, in the order of the entries' names.
//
// A call turns entries into records and puts their names in its cursor. The call
// that gets this cursor knows that the page is safe, and acknowledges them.
//
// That call must not add an entry under a name that it acknowledges: if it were
// repeated, it would remove the new entry unsent. Either add nothing in such a
// call, or put the call's number in every name.
type Outbox[T any] struct {
	table kv.Table[T]
	added map[string]*T
}

// NewOutbox returns the outbox in a table.
func NewOutbox[T any](batch *Batch, table kv.Table[T]) *Outbox[T] {
	o := &Outbox[T]{table: table, added: map[string]*T{}}
	batch.before = append(batch.before, drain(table, o.added))
	return o
}

// Add stores an entry at the Batch's Commit, in place of any with that name.
func (o *Outbox[T]) Add(name string, entry T) { o.added[name] = &entry }

// Next returns up to limit committed entries from the start of a span. They stay in the outbox.
func (o *Outbox[T]) Next(ctx context.Context, span keyrange.Span, limit int) ([]kv.Named[T], error) {
	return o.table.First(ctx, span, limit)
}

// Acknowledge removes, at once, the entries that the previous page was made from.
func (o *Outbox[T]) Acknowledge(ctx context.Context, names ...string) error {
	return o.table.Delete(ctx, names...)
}
