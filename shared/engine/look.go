package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tidemark-sync/tidemark/shared/errclass"
	"github.com/tidemark-sync/tidemark/shared/queue"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// look follows a hint. Hints come late, twice and out of order, so all that one
// says is which keys to look up.
func (p *pipeline) look(ctx context.Context, message queue.Message) (outcome, error) {
	if _, ok := able[source.Finder](p); !ok {
		return outcome{}, p.send(ctx, queue.Message{Task: queue.List, Source: p.name})
	}
	started := p.now()
	hints := p.lookUpAll(ctx, slices.Compact(slices.Sorted(slices.Values(message.Keys))))

	var (
		records  []source.Record
		later    []string
		wait     time.Duration
		failures []error
	)
	for _, h := range hints {
		if d, throttled := errclass.ThrottledFor(h.err); throttled {
			later, wait = append(later, h.record.Key), max(wait, d)
		} else if h.err != nil {
			p.observe(Counts{Failed: 1})
			p.log.Warn("cannot look a key up", "key", h.record.Key, "error", h.err)
			if !errclass.IsPermanent(h.err) {
				failures = append(failures, h.err)
			}
		} else {
			records = append(records, h.record)
		}
	}
	absences, err := p.reconcile(ctx, records, started)
	return outcome{settle: absences}, errors.Join(append(failures, err, p.postpone(ctx, message, later, wait))...)
}

// reconcile claims what freshly looked-up records call for, and reports whether any key is absent.
func (p *pipeline) reconcile(ctx context.Context, records []source.Record, started time.Time) (absences bool, err error) {
	if len(records) == 0 {
		return false, nil
	}
	keys := make([]string, len(records))
	for i := range records {
		keys[i] = records[i].Key
	}
	rows, err := p.ledger.Get(ctx, p.name, keys)
	if err != nil {
		return false, err
	}
	var (
		counts   Counts
		resolver resolver
	)
	if resolver.guard, err = p.guardForHints(ctx); err != nil {
		return false, err
	}
	findings := make([]finding, len(rows))
	for i, row := range rows {
		f := p.find(ctx, row, &records[i], &resolver, &counts)
		if f.presence == present && !sameContent(f.Record, &row.Committed) {
			familiar, err := p.swapSize(ctx, f.Record)
			if err != nil {
				return false, err
			}
			f.arrival = familiar
		}
		findings[i] = f
		absences = absences || f.presence != present && (row.Live || unfinished(&row))
	}
	p.observe(counts)
	_, err = p.claim(ctx, claimer{terms: p.newTerms(started, true), resend: true}, findings)
	return absences, err
}

// guardForHints spares a hint the reading of the doubts where it can. Those of a
// minute ago will do for rules, which the fetcher and the next pass apply again.
func (p *pipeline) guardForHints(ctx context.Context) (*guard, error) {
	load := p.recentControl
	if p.traits.NativeAccess {
		load = p.loadControl
	} else if len(p.policy.allowed)+len(p.policy.denied) == 0 {
		return nil, nil
	}
	c, err := load(ctx)
	if err != nil {
		return nil, err
	}
	return p.newGuard(ctx, c)
}
