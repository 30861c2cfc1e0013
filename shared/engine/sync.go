package engine

import (
	"context"
	"errors"
	"time"

	"github.com/tidemark-sync/tidemark/shared/queue"
)

// Sync does a List or Sweep and all that follows from it, for an Exclusive
// engine. Meanwhile others must Handle what it queues; drain waits until they
// have run out of work.
func (e *Engine) Sync(ctx context.Context, message queue.Message, drain func(context.Context) error) error {
	p, err := e.open(ctx, message.Source)
	if err != nil {
		return e.pipeline(message.Source).refuseSync(ctx, err, drain)
	}
	if err := p.syncOwnGroups(ctx); err != nil {
		return err
	}
	listErr := p.listFully(ctx, requestOf(message))
	if isBound(listErr) {
		return p.refuseSync(ctx, listErr, drain)
	}
	if listErr == nil {
		listErr = p.catchUpWithGroups(ctx)
	}
	if listErr != nil && (!isSourceError(listErr) || ctx.Err() != nil) {
		return listErr
	}
	// What was claimed before the source failed is still worth fetching.
	err = p.settleFully(ctx, drain)
	if err == nil {
		var states map[string]state
		if states, err = e.states(ctx); err == nil {
			err = e.forgetPurged(ctx, states)
		}
	}
	return errors.Join(listErr, err)
}

func (p *pipeline) listFully(ctx context.Context, want *request) error {
	result, err := p.list(ctx, want)
	for err == nil && result.again {
		if err = p.sleep(ctx, result.wait); err == nil {
			result, err = p.list(ctx, nil)
		}
	}
	return err
}

// syncOwnGroups does a whole round of the source's groups, if one is due.
func (p *pipeline) syncOwnGroups(ctx context.Context) error {
	s, _, err := p.loadState(ctx)
	for result := (outcome{again: err == nil && p.groupsAreDue(&s)}); err == nil && result.again; {
		if err = p.sleep(ctx, result.wait); err == nil {
			result, err = p.refreshGroups(ctx)
		}
	}
	return err
}

// catchUpWithGroups publishes the groups that a pass has met, reports if they
// fail, and lists once more if that has changed what its documents may allow.
func (p *pipeline) catchUpWithGroups(ctx context.Context) error {
	s, _, err := p.loadState(ctx)
	if err != nil || !s.NativeAccess {
		return err
	}
	if s.GroupsWanted {
		err = p.syncOwnGroups(ctx)
	}
	if err == nil {
		err = p.refreshNamedGroups(ctx, func(s *state) bool { return s.GroupsWanted })
	}
	if err == nil {
		s, _, err = p.loadState(ctx)
	}
	if err != nil {
		return err
	}
	if s.GroupsError != "" {
		p.observe(Counts{Failed: 1})
		p.log.Warn("groups were not listed", "error", s.GroupsError)
	}
	if !p.doubtsChanged(&s, s.Doubts) {
		return nil
	}
	return p.listFully(ctx, &request{})
}

// Settle finishes what Retry or Replay queued, as Sync does for a listing.
func (e *Engine) Settle(ctx context.Context, name string, drain func(context.Context) error) error {
	p, err := e.open(ctx, name)
	if err != nil {
		return err
	}
	return p.settleFully(ctx, drain)
}

func (p *pipeline) settleFully(ctx context.Context, drain func(context.Context) error) error {
	for {
		result, err := p.settle(ctx)
		if err == nil {
			err = drain(ctx)
		}
		if err == nil {
			err = p.sleep(ctx, result.wait)
		}
		if err != nil {
			return err
		}
		if !p.unsettled.Swap(false) && !result.again {
			unreadable, err := p.ledger.Unreadable(ctx, p.name)
			p.observe(Counts{Held: result.held, Unreadable: unreadable})
			return err
		}
	}
}

func (p *pipeline) sleep(ctx context.Context, wait time.Duration) error {
	if wait == 0 {
		return ctx.Err()
	}
	p.log.Info("waiting for the source's rate limit", "for", wait.Round(time.Second))
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
