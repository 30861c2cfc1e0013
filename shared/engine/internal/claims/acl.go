package claims

import (
	"context"

	"github.com/tidemark-sync/tidemark/shared/engine/internal/batch"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/decide"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/policy"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/work"
	"github.com/tidemark-sync/tidemark/shared/internal/catalog"
	"github.com/tidemark-sync/tidemark/shared/ledger"
)

// EveryRow chooses all rows.
func EveryRow(*ledger.Row) bool { return true }

// Close is the [decide.Regrant] that admits no one.
func Close(*catalog.Record) policy.Grant { return policy.Unknown }

// UpdateACLs claims those of the chosen rows whose access is not what regrant says. It makes no call to the source.
func (c *Claims) UpdateACLs(ctx context.Context, rows work.Rows, chosen func(*ledger.Row) bool, regrant decide.Regrant) error {
	concerned := func(row *ledger.Row) bool { return (row.Live || row.Claim != nil) && chosen(row) }
	return batch.Each(rows, concerned, func(rows []ledger.Row) error { return c.UpdateACLsOf(ctx, rows, concerned, regrant) })
}

// UpdateACLsOf is UpdateACLs for one batch.
func (c *Claims) UpdateACLsOf(ctx context.Context, rows []ledger.Row, chosen func(*ledger.Row) bool, regrant decide.Regrant) error {
	last, err := c.Env.LastEvents(ctx, rows)
	if err != nil {
		return err
	}
	now, claimed := c.Env.Now(), make([]bool, len(rows))
	err = c.Env.Rewrite(ctx, rows, func(i int, row ledger.Row) (ledger.Row, bool) {
		claim, changed := decide.ClaimWithAccess(&row, last[i], regrant)
		claimed[i] = changed && chosen(&row)
		if claimed[i] {
			row.Claim = c.Sent(claim, now)
		}
		return row, claimed[i]
	})
	if err != nil {
		return err
	}
	return c.Dispatch(ctx, batch.Pick(rows, claimed))
}

// ResendACLUpdates queues the changes of access whose message was lost. The other
// stranded claims need the source, and would only use up their attempts.
func (c *Claims) ResendACLUpdates(ctx context.Context) error {
	now := c.Env.Now()
	wanted := func(row *ledger.Row) bool { return c.Stranded(row, now) && changesAccess(row) }
	rows := c.Env.Ledger.Select(ctx, c.Env.Source, ledger.Queued, c.Env.Platform.MayBeLost(now))
	return batch.Each(rows, wanted, func(rows []ledger.Row) error { return c.Requeue(ctx, rows, wanted) })
}
