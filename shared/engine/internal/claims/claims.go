// Package claims writes claims and sends the messages that point at them. A
// claim in a row says that its key needs a fetcher. It is written before its
// message, so losing or repeating a message changes nothing.
package claims

import (
	"context"
	"time"

	"github.com/tidemark-sync/tidemark/shared/engine/internal/decide"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/upstream"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/work"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/queue"
)

// Claims is for one source.
type Claims struct {
	Env      *work.Env
	Queue    queue.Queue
	Upstream *upstream.Source
	// MoveWait is how long a hinted change waits for the other half of a move. Zero means that no hints arrive.
	MoveWait time.Duration

	sizes sizeCache
}

// Options say how the claims of one scan are sent.
type Options struct {
	// KeepArrivals keeps new keys back until the listing has shown what went missing.
	KeepArrivals bool
	// Resend queues keys that are claimed already, in case their message was lost.
	Resend bool
}

// NewScan returns the context of a listing or a look-up that began at started.
func (c *Claims) NewScan(started time.Time, hinted bool) decide.Scan {
	return decide.Scan{
		Started: started, Hinted: hinted,
		NativeAccess: c.Upstream.Traits().NativeAccess, ClockSkew: c.Env.Platform.Properties().ClockSkew,
	}
}

// Write judges each finding, stores what the verdict calls for, queues the claims and returns the verdicts.
func (c *Claims) Write(ctx context.Context, scan decide.Scan, options Options, findings []decide.Finding) ([]decide.Verdict, error) {
	now := c.Env.Now()
	rows, verdicts := make([]ledger.Row, len(findings)), make([]decide.Verdict, len(findings))
	for i := range findings {
		rows[i] = findings[i].Row
	}
	err := c.Env.Rewrite(ctx, rows, func(i int, row ledger.Row) (ledger.Row, bool) {
		f := &findings[i]
		f.Row, f.Contended = row, f.Contended || row.Token != f.Row.Token
		verdicts[i] = scan.Judge(f, now)
		row, changed := scan.Apply(verdicts[i], f, now)
		if verdicts[i] == decide.Claim {
			row.Claim = c.Sent(*row.Claim, now)
			if options.KeepArrivals && row.Claim.Arrival {
				row.Claim.Sender = 0 // Not queued yet: the sweeper will do that.
			}
		}
		return row, changed
	})
	if err != nil {
		return nil, err
	}
	var counts work.Counts
	ready := rows[:0]
	for i, row := range rows {
		switch v := verdicts[i]; {
		case v == decide.Unchanged || v == decide.Restore:
			counts.Unchanged++
		case v == decide.Await && row.Claim.List() == ledger.Skipped:
			counts.Skipped++
		case (v == decide.Claim || v == decide.Await && options.Resend && row.Claim.Failure == nil) && row.Claim.Sender != 0:
			ready = append(ready, row)
		}
	}
	c.Env.Count(counts)
	return verdicts, c.Dispatch(ctx, ready)
}
