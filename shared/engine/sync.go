package engine

import (
	"context"
	"errors"

	"github.com/tidemark-sync/tidemark/shared/engine/internal/binding"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/state"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/work"
	"github.com/tidemark-sync/tidemark/shared/queue"
)

// Sync does a List or Sweep and all that follows from it, for an Exclusive
// engine. Meanwhile others must Handle what it queues; drain waits until they
// have run out of work.
func (e *Engine) Sync(ctx context.Context, message queue.Message, drain func(context.Context) error) error {
	p, err := e.open(ctx, message.Source)
	if err != nil {
		return e.syncUnusable(ctx, p, err, drain)
	}
	if err := e.groups.RefreshFully(ctx, p.publisher); err != nil {
		return err
	}
	listErr := listFully(ctx, p, state.RequestOf(message))
	if binding.IsMismatch(listErr) {
		return e.syncUnusable(ctx, p, listErr, drain)
	}
	if listErr == nil {
		listErr = e.catchUpWithGroups(ctx, p)
	}
	if listErr != nil && (!work.IsSourceError(listErr) || ctx.Err() != nil) {
		return listErr
	}
	// What was claimed before the source failed is still worth fetching.
	if err := finishQueued(ctx, p, drain); err != nil {
		return errors.Join(listErr, err)
	}
	states, err := e.states.Sources(ctx)
	if err == nil {
		err = e.forgetPurged(ctx, states)
	}
	return errors.Join(listErr, err)
}

// FinishQueued finishes what Retry or Replay queued, as Sync does for a listing.
func (e *Engine) FinishQueued(ctx context.Context, name string, drain func(context.Context) error) error {
	p, err := e.open(ctx, name)
	if err != nil {
		return err
	}
	return finishQueued(ctx, p, drain)
}

func listFully(ctx context.Context, p *parts, want *state.Request) error {
	for {
		result, err := p.lister.List(ctx, want)
		if err != nil || !result.Again {
			return err
		}
		if err := p.env.Sleep(ctx, result.Wait); err != nil {
			return err
		}
		want = nil
	}
}

// catchUpWithGroups publishes the groups that a pass has met, reports if they
// fail, and lists once more if that has changed what its documents may allow.
func (e *Engine) catchUpWithGroups(ctx context.Context, p *parts) error {
	s, err := e.states.Load(ctx, p.name)
	if err != nil || !s.NativeAccess {
		return err
	}
	if s.GroupsWanted {
		if err := e.groups.RefreshFully(ctx, p.publisher); err != nil {
			return err
		}
	}
	if err := e.groups.RefreshOthers(ctx, func(s *state.State) bool { return s.GroupsWanted }); err != nil {
		return err
	}
	if s, err = e.states.Load(ctx, p.name); err != nil {
		return err
	}
	if s.GroupsError != "" {
		p.env.Count(Counts{Failed: 1})
		p.env.Log.Warn("groups were not listed", "error", s.GroupsError)
	}
	if !s.DoubtsChanged(p.policy, s.Doubts) {
		return nil
	}
	return listFully(ctx, p, &state.Request{})
}

// finishQueued lets sweeper and fetchers take turns until neither has anything left to do.
func finishQueued(ctx context.Context, p *parts, drain func(context.Context) error) error {
	for {
		result, err := p.sweeper.ResolveDeletions(ctx)
		if err != nil {
			return err
		}
		if err := drain(ctx); err != nil {
			return err
		}
		if err := p.env.Sleep(ctx, result.Wait); err != nil {
			return err
		}
		if !p.needsSweeper.Swap(false) && !result.Again {
			unreadable, err := p.env.Ledger.Unreadable(ctx, p.name)
			p.env.Count(Counts{Held: result.Held, Unreadable: unreadable})
			return err
		}
	}
}
