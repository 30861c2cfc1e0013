package claims

import (
	"context"
	"time"

	"github.com/tidemark-sync/tidemark/shared/engine/internal/batch"
	"github.com/tidemark-sync/tidemark/shared/ledger"
)

// Stranded reports whether a claim needs a new message: it has had none, its
// last is presumed lost, or its wait after a failure is over.
func (c *Claims) Stranded(row *ledger.Row, now time.Time) bool {
	switch claim := row.Claim; {
	case claim == nil || c.Env.Leased(row, now):
		return false
	case claim.Sender != 0:
		return c.Env.Platform.MessageLost(claim, now)
	case claim.Failure == nil:
		return true
	default:
		return !now.Before(claim.Due)
	}
}

// Requeue queues the claims of those rows that are still wanted when they are written.
func (c *Claims) Requeue(ctx context.Context, rows []ledger.Row, wanted func(*ledger.Row) bool) error {
	now, taken := c.Env.Now(), make([]bool, len(rows))
	err := c.Env.Rewrite(ctx, rows, func(i int, row ledger.Row) (ledger.Row, bool) {
		taken[i] = row.Claim != nil && wanted(&row)
		if !taken[i] {
			return row, false
		}
		old := row.Claim
		row.Claim = c.Sent(*old, now)
		if old.Failure == nil && now.Before(old.Due) {
			row.Claim.Due = old.Due // Moving a row along its list costs two more writes.
		}
		return row, true
	})
	if err != nil {
		return err
	}
	return c.Dispatch(ctx, batch.Pick(rows, taken))
}

// RetryAll queues every failed or waiting document at once, whatever its back-off, and returns how many there were.
func (c *Claims) RetryAll(ctx context.Context) (retried int64, _ error) {
	started := c.Env.Now()
	// A row that is queued moves along its list, where this loop could meet it again.
	met := map[string]bool{}
	wanted := func(row *ledger.Row) bool { return !c.Env.Leased(row, started) }
	for _, list := range []ledger.List{ledger.Queued, ledger.Arrivals, ledger.Skipped, ledger.Failed} {
		err := batch.Each(c.Env.RowsOn(ctx, list), func(row *ledger.Row) bool {
			fresh := !met[row.Key]
			met[row.Key] = true
			return fresh && wanted(row)
		}, func(rows []ledger.Row) error {
			retried += int64(len(rows))
			return c.Requeue(ctx, rows, wanted)
		})
		if err != nil {
			return retried, err
		}
	}
	return retried, nil
}
