package groups

import (
	"context"
	"sync"
	"time"

	"github.com/tidemark-sync/tidemark/shared/config"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/decide"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/queue"
)

// Scheduler is how the command and the stack differ in running rounds.
type Scheduler interface {
	// Lock keeps other rounds of the publisher in this process away.
	Lock(ctx context.Context, publisher string) (unlock func(), _ error)
	// Busy reports whether another process may be in a round under a lease.
	Busy(lease *ledger.Lease, now time.Time) bool
	// RetryAfter returns when a failed round of a source is tried again.
	RetryAfter(settings config.Source, transient bool) time.Duration
	// Send asks for work that follows from a round. The command looks for that itself, so there it does nothing.
	Send(ctx context.Context, messages func() ([]queue.Message, error)) error
}

// Locks keep the engines of one command from reading a publisher's groups at the same time.
type Locks struct{ locks sync.Map }

// ForCommand returns the command's scheduler.
func ForCommand(locks *Locks) Scheduler { return commandScheduler{locks} }

type commandScheduler struct{ locks *Locks }

func (c commandScheduler) Lock(ctx context.Context, publisher string) (func(), error) {
	stored, _ := c.locks.locks.LoadOrStore(publisher, make(chan struct{}, 1))
	lock := stored.(chan struct{})
	select {
	case lock <- struct{}{}:
		return func() { <-lock }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (commandScheduler) Busy(*ledger.Lease, time.Time) bool { return false }

// RetryAfter is at every sync, since someone may just have put the cause right.
func (commandScheduler) RetryAfter(config.Source, bool) time.Duration { return 0 }

func (commandScheduler) Send(context.Context, func() ([]queue.Message, error)) error { return nil }

// ForStack returns the stack's scheduler.
func ForStack(q queue.Queue) Scheduler { return stackScheduler{q} }

type stackScheduler struct{ queue queue.Queue }

func (stackScheduler) Lock(context.Context, string) (func(), error) { return func() {}, nil }

func (stackScheduler) Busy(lease *ledger.Lease, now time.Time) bool {
	return lease != nil && now.Before(lease.Until)
}

func (stackScheduler) RetryAfter(settings config.Source, transient bool) time.Duration {
	if transient {
		return settings.Every
	}
	return decide.GroupsEvery
}

func (s stackScheduler) Send(ctx context.Context, messages func() ([]queue.Message, error)) error {
	toSend, err := messages()
	if len(toSend) == 0 || err != nil {
		return err
	}
	return s.queue.Send(ctx, toSend...)
}

func (g *Service) send(ctx context.Context, message queue.Message) error {
	return g.Scheduler.Send(ctx, func() ([]queue.Message, error) { return []queue.Message{message}, nil })
}
