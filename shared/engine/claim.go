package engine

import (
	"context"

	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// find makes the finding for a record, and counts the record.
func (p *pipeline) find(ctx context.Context, row ledger.Row, record *source.Record, resolver *resolver, counts *Counts) finding {
	if record.Deleted {
		return finding{row: row, presence: reportedGone}
	}
	counts.Listed++
	if p.policy.objection(record) != "" {
		counts.Skipped++
		return finding{row: row, presence: unwanted}
	}
	return finding{row: row, sighting: p.sight(ctx, record, resolver)}
}

// claimer writes findings to the ledger and queues the work that they call for.
type claimer struct {
	terms
	// park keeps arrivals back until the listing has shown what went missing.
	park bool
	// resend queues keys that are claimed already, in case their message was lost.
	resend bool
}

// claim carries out the verdict on each finding and returns the verdicts.
func (p *pipeline) claim(ctx context.Context, c claimer, findings []finding) ([]verdict, error) {
	now := p.now()
	rows, verdicts := make([]ledger.Row, len(findings)), make([]verdict, len(findings))
	for i := range findings {
		rows[i] = findings[i].row
	}
	err := p.rewrite(ctx, rows, func(i int, row ledger.Row) (ledger.Row, bool) {
		f := &findings[i]
		f.row = row
		verdicts[i] = c.judge(f, now)
		row, changed := c.carryOut(verdicts[i], f, now)
		if verdicts[i] == claim {
			if row.Claim = p.sent(*row.Claim, now); c.park && row.Claim.Arrival {
				row.Claim.Sender = 0
			}
		}
		return row, changed
	})
	if err != nil {
		return nil, err
	}

	var counts Counts
	ready := rows[:0]
	for i, row := range rows {
		switch v := verdicts[i]; {
		case v == bypass || v == restore:
			counts.Bypassed++
		case v == await && row.Claim.List() == ledger.Skipped:
			counts.Skipped++
		case (v == claim || v == await && c.resend && row.Claim.Failure == nil) && row.Claim.Sender != 0:
			ready = append(ready, row)
		}
	}
	p.observe(counts)
	return verdicts, p.dispatch(ctx, ready)
}
