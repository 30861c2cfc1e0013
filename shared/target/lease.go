package target

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/tidemark-sync/tidemark/shared/kv"
)

const (
	// turnLimit cuts a turn off, and the lease lasts leaseSlack longer.
	turnLimit  = 14 * time.Minute
	leaseSlack = time.Minute
	// wrapUpLimit is for storing what was done after the time is up.
	wrapUpLimit = 20 * time.Second
)

var errTaken = errors.New("another process is delivering to this target; try again later")

// withLease runs work as the target's only worker, or returns errTaken. The
// context that work gets ends before the lease does, and before ctx's deadline.
func (t *Target) withLease(ctx context.Context, work func(context.Context) error) error {
	limit := turnLimit
	if deadline, ok := ctx.Deadline(); ok {
		left := time.Until(deadline)
		limit = min(limit, left-min(wrapUpLimit, left/4))
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, errTimeUp)
	defer cancel()
	if t.opt.FeedPath != "" {
		return work(ctx)
	}
	shelf, now := t.shelf(stateShelf), t.opt.Now()
	held, err := t.opt.Ledger.ReadEntries(ctx, shelf, leaseNote)
	if err != nil {
		return err
	}
	if until, err := decodeNote[time.Time](held[0]); err != nil {
		return err
	} else if now.Before(until) {
		return errTaken
	}
	lease := NewNote(leaseNote, now.Add(limit+leaseSlack))
	if won, err := t.opt.Ledger.SwapEntry(ctx, shelf, held[0].Token, lease); err != nil {
		return err
	} else if !won {
		return errTaken
	}
	failure := work(ctx)
	ctx, cancel = wrapUp(ctx)
	defer cancel()
	_, err = t.opt.Ledger.SwapEntry(ctx, shelf, lease.Token, kv.Entry{Name: leaseNote})
	return errors.Join(failure, err)
}

// whenFree is withLease, but waits for another worker's turn to end.
func (t *Target) whenFree(ctx context.Context, work func(context.Context) error) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := t.withLease(ctx, work)
		if err != nil && !errors.Is(err, errTaken) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(time.Second)), backoff.WithMaxElapsedTime(turnLimit+leaseSlack))
	return err
}

func wrapUp(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), wrapUpLimit)
}
