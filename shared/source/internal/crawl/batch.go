package crawl

import (
	"context"
	"slices"

	"github.com/tidemark-sync/tidemark/shared/kv"
)

// A Write stores something. It is durable when it returns.
type Write func(context.Context) error

// Put returns the Write of values to a table. A nil value deletes.
func Put[T any](table kv.Table[T], values map[string]*T) Write {
	return func(ctx context.Context) error { return table.Put(ctx, values) }
}

// Batch holds one call's changes to its queues and outboxes until Commit. Reads
// do not see them before that. The zero Batch is ready to use, by one goroutine.
type Batch struct {
	before, after []Write
}

// Commit writes what was added to queues and outboxes, then the source's own state
// in the order given, and last the tasks that were finished or made progress. It
// stops at the first error. After a success the Batch can be used again.
func (b *Batch) Commit(ctx context.Context, state ...Write) error {
	for _, write := range slices.Concat(b.before, state, b.after) {
		if err := write(ctx); err != nil {
			return err
		}
	}
	return nil
}

// drain returns the Write that stores pending values and forgets them.
func drain[T any](table kv.Table[T], pending map[string]*T) Write {
	return func(ctx context.Context) error {
		if err := table.Put(ctx, pending); err != nil {
			return err
		}
		clear(pending)
		return nil
	}
}
