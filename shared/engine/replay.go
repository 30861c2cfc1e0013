package engine

import (
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/feed"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
)

// Names returns every source that the ledger knows, purged ones included.
func (e *Engine) Names(ctx context.Context) ([]string, error) {
	states, err := e.states(ctx)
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
func (e *Engine) Replay(ctx context.Context, name string, to feed.Feed) (events int64, err error) {
	err = inBatches(e.Events(ctx, name), nil, func(batch []change.Event) error {
		events += int64(len(batch))
		return to.Publish(ctx, batch)
	})
	return events, err
}

// FetchAdopted claims the adopted documents, which have neither body nor event
// to replay, and returns how many there are. The next sync publishes them.
func (e *Engine) FetchAdopted(ctx context.Context, name string) (adopted int64, err error) {
	p := e.pipeline(name)
	idle := func(row *ledger.Row) bool { return row.Live && row.Adopted && row.Claim == nil }
	err = inBatches(p.ledger.Scan(ctx, name, keyrange.Span{}), idle, func(rows []ledger.Row) error {
		adopted += int64(len(rows))
		now := p.now()
		return p.rewrite(ctx, rows, func(_ int, row ledger.Row) (ledger.Row, bool) {
			changed := idle(&row)
			row.Claim = &ledger.Claim{Serial: kv.NewToken(), At: now, Backfill: true, Due: now}
			return row, changed
		})
	})
	return adopted, err
}
