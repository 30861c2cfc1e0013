package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/tidemark-sync/tidemark/shared/budget"
)

// Boost puts a source's backfill before its live changes until the given time.
func (e *Engine) Boost(ctx context.Context, name string, until time.Time) (budget.Status, error) {
	s, err := e.states.Load(ctx, name)
	if err != nil {
		return budget.Status{}, err
	}
	if s.Limit.Name == "" {
		return budget.Status{}, fmt.Errorf("%q: %w", name, ErrNeverSynced)
	}
	bucket := budget.New(e.opt.Ledger, s.Limit, budget.Options{Now: e.opt.Now})
	if err := bucket.Boost(ctx, until); err != nil {
		return budget.Status{}, err
	}
	return bucket.Status(ctx)
}
