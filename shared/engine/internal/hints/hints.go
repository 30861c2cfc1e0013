// Package hints follows notifications, such as S3's events. They come late,
// twice and out of order, so all that one says is which keys to look up.
package hints

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tidemark-sync/tidemark/shared/engine/internal/claims"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/deadline"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/decide"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/groups"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/upstream"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/work"
	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/queue"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// Follower follows the hints about one source.
type Follower struct {
	Env      *work.Env
	Upstream *upstream.Source
	Claims   *claims.Claims
	Guards   *groups.Guards
}

// Follow looks up a message's keys, and claims what differs.
func (h *Follower) Follow(ctx context.Context, message queue.Message) (work.Outcome, error) {
	if !h.Upstream.CanLookUp() {
		return work.Outcome{}, h.Claims.Send(ctx, queue.Message{Task: queue.List, Source: h.Env.Source})
	}
	var (
		started  = h.Env.Now()
		records  []source.Record
		later    []string
		wait     time.Duration
		failures []error
	)
	for _, answer := range h.Upstream.LookUp(ctx, slices.Compact(slices.Sorted(slices.Values(message.Keys)))) {
		switch d, throttled := errclass.ThrottledFor(answer.Err); {
		case throttled:
			later, wait = append(later, answer.Record.Key), max(wait, d)
		case answer.Err != nil:
			h.Env.Count(work.Counts{Failed: 1})
			h.Env.Log.Warn("cannot look a key up", "key", answer.Record.Key, "error", answer.Err)
			if !errclass.IsPermanent(answer.Err) {
				failures = append(failures, answer.Err)
			}
		default:
			records = append(records, answer.Record)
		}
	}
	absences, err := h.Reconcile(ctx, records, started)
	failures = append(failures, err, h.Claims.Postpone(ctx, message, later, wait))
	return work.Outcome{Sweeper: absences}, errors.Join(failures...)
}

// Reconcile claims what freshly looked-up records call for, and reports whether any key is absent.
func (h *Follower) Reconcile(ctx context.Context, records []source.Record, started time.Time) (absences bool, err error) {
	if len(records) == 0 {
		return false, nil
	}
	keys := make([]string, len(records))
	for i := range records {
		keys[i] = records[i].Key
	}
	rows, err := h.Env.Ledger.Get(ctx, h.Env.Source, keys)
	if err != nil {
		return false, err
	}
	guard, err := h.Guards.ForHints(ctx)
	if err != nil {
		return false, err
	}
	var counts work.Counts
	resolver, findings := h.Upstream.NewResolver(guard, deadline.Stop{}), make([]decide.Finding, len(rows))
	for i, row := range rows {
		f := resolver.Find(ctx, row, &records[i], &counts)
		if f.Presence == decide.Present && !decide.SameContent(f.Record, &row.Committed) {
			if f.Arrival, err = h.Claims.RecordSize(ctx, f.Record); err != nil {
				return false, err
			}
		}
		findings[i] = f
		absences = absences || f.Presence != decide.Present && (row.Live || decide.Unfinished(&row))
	}
	h.Env.Count(counts)
	_, err = h.Claims.Write(ctx, h.Claims.NewScan(started, true), claims.Options{Resend: true}, findings)
	return absences, err
}
