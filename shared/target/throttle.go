package target

import (
	"context"
	"errors"
	"time"

	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
)

const (
	// maxPause bounds a Retry-After, since removals wait for it too.
	maxPause = time.Hour
	// A wait of up to shortPause is slept through, but only maxShortPauses times without progress.
	shortPause     = 10 * time.Second
	maxShortPauses = 5
)

// pause is a target's Retry-After. It is stored, so that it binds every process.
type pause struct {
	Until time.Time `json:"until"`
	// Revision is the configuration's. An edit ends the pause, since it may name another server.
	Revision string `json:"revision"`
}

// check returns a throttle while the pause lasts.
func (p pause) check(now time.Time, revision string) error {
	if p.Revision != revision || !now.Before(p.Until) {
		return nil
	}
	return errclass.Errorf(&errclass.ThrottledError{Wait: p.Until.Sub(now)},
		"the target asked for no requests until %s (Retry-After)", p.Until.UTC().Format(time.RFC3339))
}

// retryAfter returns how long the target asked to be left alone, or zero if err says no such thing.
func retryAfter(err error) time.Duration {
	if throttled, ok := errors.AsType[*errclass.ThrottledError](err); ok {
		return min(throttled.Wait, maxPause)
	}
	return 0
}

func sleep(ctx context.Context, wait time.Duration) {
	select {
	case <-time.After(wait):
	case <-ctx.Done():
	}
}
