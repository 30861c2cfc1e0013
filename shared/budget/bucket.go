// Package budget shares one rate limit between every process that calls a source.
//
// The limit is a timeline of slots, kept in a ledger note. A process leases a
// short stretch of it by compare-and-swap and hands the slots to its goroutines
// in order of priority. The bound holds as far as the processes' clocks agree.
package budget

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark-sync/tidemark/shared/internal/ratelimit"
	"github.com/tidemark-sync/tidemark/shared/ledger"
)

const (
	defaultPatience = 2 * time.Second
	// pauseTimeout bounds the sharing of a pause, which outlives its caller's context.
	pauseTimeout = 5 * time.Second
)

// Options may all be left zero.
type Options struct {
	// Local keeps an unlimited bucket's pauses in the process, with no ledger
	// call. A bucket with a rate ignores it.
	Local bool
	// Patience is the longest that Wait sleeps while the requests of its priority
	// make no progress. The default is two seconds.
	Patience time.Duration
	// Now is the clock. It must advance as timers do.
	Now func() time.Time
}

// Bucket is one process's handle on a budget. It starts no goroutine.
type Bucket struct {
	notes    ledger.Entries
	name     string
	pace     pace
	local    bool
	patience time.Duration
	clock    func() time.Time

	refusals atomic.Int64
	// exchanging is held by the one goroutine that is talking to the ledger.
	exchanging chan struct{}

	mu sync.Mutex
	// known is the shared state as it was at knownAt.
	known   state
	knownAt time.Time
	latency latency
	// pausedUntil is this process's own pause, which holds even if sharing it fails.
	pausedUntil time.Time
	// heldFrom and heldTo bound the latest spell of waiting, until a lease reports it.
	heldFrom, heldTo time.Time

	lease lease
	// used is how much of the lease has been handed out.
	used time.Duration
	line line
}

// New makes no ledger call. Buckets with the same limit.Name share one budget.
func New(notes ledger.Entries, limit ratelimit.Limit, options Options) *Bucket {
	b := &Bucket{
		notes:      notes,
		name:       limit.Name,
		patience:   cmp.Or(options.Patience, defaultPatience),
		clock:      options.Now,
		exchanging: make(chan struct{}, 1),
	}
	if limit.PerSecond > 0 {
		b.pace = pace{rate: limit.PerSecond, burst: max(limit.Burst, 1)}
	} else {
		b.local = options.Local
	}
	if b.clock == nil {
		b.clock = time.Now
	}
	return b
}

// now is in the form that survives being stored.
func (b *Bucket) now() time.Time { return b.clock().UTC() }

// Ready returns for how long work of ctx's priority would be refused, or 0 if it
// is worth starting. It consumes nothing, but keeps the turn of work it refuses.
func (b *Bucket) Ready(ctx context.Context) (wait time.Duration, err error) {
	r := request{priority: PriorityOf(ctx).index(), cost: 1, patience: b.patience}
	err = b.consult(ctx, trustFor, func(s state, now time.Time) state {
		var v verdict
		if s.due(b.pace, now, r.priority, s.costToStart(b.pace, now, r)).Sub(now) > b.patience {
			s, v = s.sendBack(b.pace, now, r)
		}
		wait = v.refusal
		return s
	})
	return wait, err
}

// Pause stops every worker for as long as a service asked. This process stops at once and the others
// within a second. Without a hint, the pause doubles from a second to about a
// minute, and halves again for every ten seconds without a refusal.
func (b *Bucket) Pause(ctx context.Context, wait time.Duration) {
	b.refusals.Add(1)
	b.mu.Lock()
	at := b.now()
	b.pausedUntil = b.view(at).refused(at, wait).PausedUntil
	b.lease = lease{}
	b.mu.Unlock()

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pauseTimeout)
	defer cancel()
	// If this fails, the next exchange shares pausedUntil.
	_ = b.update(ctx, trustFor, func(s state, _ time.Time) state { return s.refused(at, wait) })
}

// Boost puts the backfill first until the given time. An earlier time ends a boost.
func (b *Bucket) Boost(ctx context.Context, until time.Time) error {
	return b.consult(ctx, 0, func(s state, _ time.Time) state {
		s.BoostedUntil = until.UTC()
		return s
	})
}

// Refusals returns how often this process has called Pause.
func (b *Bucket) Refusals() int64 { return b.refusals.Load() }
