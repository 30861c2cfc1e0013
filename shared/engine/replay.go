package engine

import (
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/batch"
	"github.com/tidemark-sync/tidemark/shared/feed"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
)

// Names returns every source that the ledger knows, purged ones included.
func (e *Engine) Names(ctx context.Context) ([]string, error) {
	states, err := e.states.Sources(ctx)
	return slices.Sorted(maps.Keys(states)), err
}

// Events yields the last event of every ID of the named sources, deletions included.
func (e *Engine) Events(ctx context.Context, names ...string) iter.Seq2[change.Event, error] {
	return func(yield func(change.Event, error) bool) {
		for _, name := range names {
			for event, err := range e.opt.Ledger.Events(ctx, name) {
				event.Reindex = false // That was asked of those who were listening then.
				if !yield(event, err) || err != nil {
					return
				}
			}
		}
	}
}

// Replay publishes a source's current state to a feed, without a call to the
// source, and returns the number of events. See also FetchAdopted.
func (e *Engine) Replay(ctx context.Context, name string, to feed.Feed) (published int64, err error) {
	err = batch.Each(e.Events(ctx, name), nil, func(events []change.Event) error {
		published += int64(len(events))
		return to.Publish(ctx, events)
	})
	return published, err
}

// FetchAdopted claims the adopted documents, which have neither body nor event
// to replay, and returns how many there are. The next sync publishes them.
func (e *Engine) FetchAdopted(ctx context.Context, name string) (adopted int64, err error) {
	p := e.partsOf(name)
	idle := func(row *ledger.Row) bool { return row.Live && row.Adopted && row.Claim == nil }
	err = batch.Each(p.env.AllRows(ctx), idle, func(rows []ledger.Row) error {
		adopted += int64(len(rows))
		now := p.env.Now()
		return p.env.Rewrite(ctx, rows, func(_ int, row ledger.Row) (ledger.Row, bool) {
			changed := idle(&row)
			row.Claim = &ledger.Claim{Serial: kv.NewToken(), At: now, Backfill: true, Due: now}
			return row, changed
		})
	})
	return adopted, err
}
