package engine

import (
	"context"
	"iter"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark-sync/tidemark/shared/budget"
	"github.com/tidemark-sync/tidemark/shared/config"
	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/ratelimit"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// pipeline is the engine at work on one source.
type pipeline struct {
	*Engine
	name     string
	settings config.Source
	policy   *policy
	ledger   ledger.Ledger
	log      *slog.Logger
	sizes    sizeCache
	// unsettled tells Sync that a fetcher has found a key gone.
	unsettled atomic.Bool

	connecting sync.Mutex
	connection atomic.Pointer[connection]
	// The rest is set with the first connection.
	traits source.Traits
	limit  ratelimit.Limit
	gate   struct{ *budget.Bucket }
	// Live work has its own limiter, so that it never queues behind a backfill.
	live, backfill *limiter
}

func newPipeline(e *Engine, settings config.Source) *pipeline {
	return &pipeline{
		Engine:   e,
		name:     settings.Name,
		settings: settings,
		policy:   newPolicy(settings),
		ledger:   e.opt.Ledger,
		log:      e.opt.Log.With("source", settings.Name),
	}
}

func (p *pipeline) now() time.Time { return p.opt.Now().UTC() }

func (p *pipeline) observe(delta Counts) {
	if delta != (Counts{}) {
		p.opt.Observe(p.name, delta)
	}
}

func (p *pipeline) shelf(name string) ledger.Namespace {
	return ledger.Namespace{Source: p.name, Name: name}
}

func (p *pipeline) idOf(key string, slot ledger.Slot) identity.Hash {
	return slot.IDOf(p.opt.Config.Corpus, p.name, key)
}

// rewrite applies a pure change to each row by compare-and-swap. Where another
// writer came first, it applies the change again to what that one wrote. It
// leaves rows as they are stored; change returns false to leave one alone.
func (p *pipeline) rewrite(ctx context.Context, rows []ledger.Row, change func(i int, row ledger.Row) (ledger.Row, bool)) error {
	todo := make([]int, len(rows))
	for i := range todo {
		todo[i] = i
	}
	for {
		swaps, swapped := make([]ledger.Swap, 0, len(todo)), todo[:0]
		for _, i := range todo {
			if next, changed := change(i, rows[i]); changed {
				next.Token = kv.NewToken()
				swaps, swapped = append(swaps, ledger.Swap{Old: rows[i], New: next}), append(swapped, i)
			}
		}
		if len(swaps) == 0 {
			return nil
		}
		stored, err := p.ledger.Swap(ctx, p.name, swaps)
		if err != nil {
			return err
		}
		var lostKeys []string
		todo = todo[:0]
		for n, i := range swapped {
			if stored[n] {
				rows[i] = swaps[n].New
			} else {
				todo, lostKeys = append(todo, i), append(lostKeys, rows[i].Key)
			}
		}
		if len(todo) == 0 {
			return nil
		}
		current, err := p.ledger.Get(ctx, p.name, lostKeys)
		if err != nil {
			return err
		}
		for n, i := range todo {
			rows[i] = current[n]
		}
	}
}

// batchSize is the most keys that are written, sent or fetched together.
const batchSize = 256

// inBatches passes the items that keep accepts to do, a batch at a time. A nil
// keep accepts all.
func inBatches[T any](items iter.Seq2[T, error], keep func(*T) bool, do func([]T) error) error {
	var batch []T
	for item, err := range items {
		if err != nil {
			return err
		}
		if keep != nil && !keep(&item) {
			continue
		}
		if batch = append(batch, item); len(batch) == batchSize {
			if err := do(batch); err != nil {
				return err
			}
			batch = nil
		}
	}
	if len(batch) == 0 {
		return nil
	}
	return do(batch)
}

// hasAny reports whether there is a first row.
func hasAny(rows iter.Seq2[ledger.Row, error]) (bool, error) {
	for _, err := range rows {
		return err == nil, err
	}
	return false, nil
}

func (p *pipeline) rowsOn(ctx context.Context, list ledger.List) iter.Seq2[ledger.Row, error] {
	return p.ledger.Select(ctx, p.name, list, keyrange.Span{})
}

func (p *pipeline) rowsOfKeys(ctx context.Context, keys []string) iter.Seq2[ledger.Row, error] {
	return func(yield func(ledger.Row, error) bool) {
		rows, err := p.ledger.Get(ctx, p.name, keys)
		if err != nil {
			yield(ledger.Row{}, err)
			return
		}
		for _, row := range rows {
			if !yield(row, nil) {
				return
			}
		}
	}
}
