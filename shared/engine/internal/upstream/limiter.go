package upstream

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// limiter finds how many reads a source will bear at once, much as TCP does:
// it doubles until the source pushes back, then halves and creeps up again.
type limiter struct {
	// A read takes limiterUnits/limit units, so changing the limit resizes nothing.
	units *semaphore.Weighted
	// turnstile lets one caller at a time price its read at the current limit.
	turnstile chan struct{}
	refusals  func() int64

	mu          sync.Mutex
	limit, most float64
	// pushbacks is the count of refusals when the limit was last halved.
	pushbacks int64
}

const (
	limiterUnits = 1 << 24
	initialLimit = 64
)

func newLimiter(most int, refusals func() int64) *limiter {
	return &limiter{
		units:     semaphore.NewWeighted(limiterUnits),
		turnstile: make(chan struct{}, 1),
		refusals:  refusals,
		limit:     float64(min(initialLimit, most)),
		most:      float64(most),
	}
}

// acquire waits for room. The caller calls release when its read is over.
func (l *limiter) acquire(ctx context.Context) (release func(), err error) {
	select {
	case l.turnstile <- struct{}{}:
		defer func() { <-l.turnstile }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	l.mu.Lock()
	price, pushbacks := limiterUnits/int64(l.limit), l.pushbacks
	l.mu.Unlock()
	if err := l.units.Acquire(ctx, price); err != nil {
		return nil, err
	}
	return func() {
		l.adapt(pushbacks)
		l.units.Release(price)
	}, nil
}

func (l *limiter) adapt(pushbacksAtStart int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch refusals := l.refusals(); {
	case pushbacksAtStart != l.pushbacks:
		// This read began before the last halving, so it says nothing of the new limit.
	case refusals != l.pushbacks:
		l.limit, l.pushbacks = max(l.limit/2, 1), refusals
	case refusals == 0:
		l.limit = min(l.limit+1, l.most)
	default:
		l.limit = min(l.limit+1/l.limit, l.most)
	}
}
