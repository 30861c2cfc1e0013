package target

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	// roundLimit cuts a round off, and the lease lasts leaseSlack longer.
	roundLimit = 14 * time.Minute
	leaseSlack = time.Minute
	// saveLimit is for storing what was done after the time is up.
	saveLimit = 20 * time.Second
)

var (
	errTaken = errors.New("another process is delivering to this target; try again later")
	// errTimeUp ends a round that has done nothing wrong.
	errTimeUp = errors.New("the round is over")
)

// withLease runs work as the target's only worker, or returns errTaken. The
// context that work gets ends before the lease does, and before ctx's deadline.
func (t *Target) withLease(ctx context.Context, work func(context.Context) error) error {
	limit := roundLimit
	if deadline, ok := ctx.Deadline(); ok {
		left := time.Until(deadline)
		limit = min(limit, left-min(saveLimit, left/4))
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, errTimeUp)
	defer cancel()
	if t.opt.FeedPath != "" {
		return work(ctx)
	}
	now := t.opt.Now()
	until, token, err := t.store.lease.Read(ctx, leaseName)
	if err != nil {
		return err
	}
	if now.Before(until) {
		return errTaken
	}
	token, err = t.store.swapLease(ctx, token, now.Add(limit+leaseSlack))
	if err != nil {
		return err
	}
	if token == 0 {
		return errTaken
	}
	failure := work(ctx)
	ctx, cancel = withSaveTime(ctx)
	defer cancel()
	_, err = t.store.lease.Swap(ctx, leaseName, token, nil)
	return errors.Join(failure, err)
}

// whenFree is withLease, but waits for another worker's round to end.
func (t *Target) whenFree(ctx context.Context, work func(context.Context) error) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := t.withLease(ctx, work)
		if err != nil && !errors.Is(err, errTaken) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(time.Second)), backoff.WithMaxElapsedTime(roundLimit+leaseSlack))
	return err
}

// withSaveTime returns a context that outlives ctx by saveLimit.
func withSaveTime(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), saveLimit)
}
