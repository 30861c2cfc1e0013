// Package deadline lets work stop early enough to save its place before a function times out.
package deadline

import (
	"context"
	"errors"
	"time"
)

// ErrOutOfTime stops a step that is to continue in another invocation.
var ErrOutOfTime = errors.New("out of time")

// Stop is when a step should start no more work. The zero Stop never comes.
type Stop struct{ at time.Time }

// StopBefore returns the Stop a fifth of the remaining time before ctx's deadline, but at most 30 seconds before it.
func StopBefore(ctx context.Context) Stop {
	deadline, ok := ctx.Deadline()
	if !ok {
		return Stop{}
	}
	return Stop{deadline.Add(-min(time.Until(deadline)/5, 30*time.Second))}
}

// Check returns ErrOutOfTime once the time has come.
func (s Stop) Check() error {
	if !s.at.IsZero() && time.Now().After(s.at) {
		return ErrOutOfTime
	}
	return nil
}

// Bound returns a context for reads that must leave time to write.
func (s Stop) Bound(ctx context.Context) (context.Context, context.CancelFunc) {
	if s.at.IsZero() {
		return ctx, func() {}
	}
	return context.WithDeadlineCause(ctx, s.at, ErrOutOfTime)
}

// Explain returns why ctx ended if it has, since that explains err. Otherwise it returns err.
func Explain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
