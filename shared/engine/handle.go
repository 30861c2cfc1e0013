package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark-sync/tidemark/shared/budget"
	"github.com/tidemark-sync/tidemark/shared/queue"
)

const (
	// maxHops ends a chain of messages that gets nowhere, which Lambda is told not
	// to do. Whatever it was for is still in the ledger, where a tick finds it.
	maxHops = 10_000
	// earliness is how long before its time a message may be taken. Queues count delays in seconds.
	earliness = time.Second
)

// Handle does what a message asks, or as much as fits before ctx's deadline,
// and queues what follows. An error means that the message should come again.
// A source's own failures are logged, counted and kept for Status instead.
func (e *Engine) Handle(ctx context.Context, message queue.Message) error {
	err := e.route(ctx, message)
	if errors.Is(err, ErrSuperseded) {
		return e.putBack(ctx, message)
	}
	return err
}

func (e *Engine) route(ctx context.Context, message queue.Message) error {
	switch {
	case message.Hops > maxHops:
		e.opt.Log.Warn("work that does not end is dropped", "source", message.Source, "task", message.Task)
		return nil
	case message.NotBefore.After(e.opt.Now().Add(earliness)):
		return e.opt.Queue.Send(ctx, message)
	case message.Task == queue.Tick:
		return e.tick(ctx)
	case message.Source == "" && (message.Task == queue.List || message.Task == queue.Sweep):
		return e.fanOut(ctx, message)
	case message.Source == "" && message.Task == queue.Groups:
		return e.handleConfiguredGroups(ctx)
	}
	if _, configured := e.configured(message.Source); !configured {
		return e.drop(ctx, message)
	}
	if message.Task == queue.Groups {
		return e.pipeline(message.Source).handleGroups(ctx, message)
	}
	if triggers := (message.Task == queue.List || message.Task == queue.Sweep) && message.Hops == 0; triggers && !e.opt.Exclusive {
		if ready, err := e.pipeline(message.Source).groupsFirst(ctx, message); !ready {
			return err
		}
	}
	p, err := e.open(ctx, message.Source)
	if err != nil {
		return p.refuse(ctx, message, err)
	}
	defer p.rest()

	result, err := p.perform(budget.WithPriority(ctx, message.Priority), message)
	if isBound(err) {
		return p.refuse(ctx, message, err)
	}
	if (message.Task == queue.List || message.Task == queue.Sweep) && isSourceError(err) && !errors.Is(ctx.Err(), context.Canceled) {
		p.observe(Counts{Failed: 1})
		p.log.Error("the source cannot be listed", "error", err)
		err = nil
	}
	return errors.Join(err, p.follow(context.WithoutCancel(ctx), message, result))
}

// drop answers a message for a source that is not configured, unless that is only because this function is old.
func (e *Engine) drop(ctx context.Context, message queue.Message) error {
	c, err := e.loadControl(ctx)
	if err != nil {
		return err
	}
	if e.superseded(c) {
		return ErrSuperseded
	}
	e.opt.Log.Warn("work for a source that is not configured is dropped", "source", message.Source, "task", message.Task)
	return nil
}

func (e *Engine) handleConfiguredGroups(ctx context.Context) error {
	err := e.SyncGroups(ctx)
	if isSourceError(err) {
		e.opt.Log.Error("groups cannot be read", "error", err)
		return nil
	}
	return err
}

func (p *pipeline) handleGroups(ctx context.Context, message queue.Message) error {
	defer p.rest()
	result, err := p.refreshGroups(ctx)
	return errors.Join(err, p.follow(context.WithoutCancel(ctx), message, result))
}

// groupsFirst comes before a pass in a stack. It sends for the source's own groups
// if they are due. After a deployment it has those that the rules deny published,
// or the pass would close documents only for the next to open them.
func (p *pipeline) groupsFirst(ctx context.Context, message queue.Message) (ready bool, err error) {
	s, _, err := p.loadState(ctx)
	if err == nil && p.groupsAreDue(&s) {
		err = p.send(ctx, queue.Message{Task: queue.Groups, Source: p.name})
	}
	if err != nil || s.control.Vetted == p.groupSettings() && len(p.policy.denied) == 0 {
		return err == nil, err
	}
	if s.control.Vetted != p.groupSettings() {
		if err := p.prepareGroups(ctx); err != nil {
			return false, err
		}
	}
	if awaited, err := p.awaitsFirstRound(ctx); !awaited || err != nil {
		return err == nil, err
	}
	message.NotBefore = p.now().Add(seatWait)
	return false, p.send(ctx, message)
}

// awaitsFirstRound reports whether a group that the rules deny is unknown, and
// another worker has just begun a round that may change that.
func (p *pipeline) awaitsFirstRound(ctx context.Context) (bool, error) {
	c, err := p.recentControl(ctx)
	if err != nil {
		return false, err
	}
	guard, err := p.newGuard(ctx, c)
	if err != nil || !slices.ContainsFunc(p.policy.denied, guard.isUnknown) {
		return false, err
	}
	states, _, err := p.allStates(ctx)
	for _, s := range states {
		if s.Round != nil && s.GroupsError == "" && p.now().Sub(s.Round.Started).Abs() < time.Minute {
			return true, nil
		}
	}
	return false, err
}

func (p *pipeline) perform(ctx context.Context, message queue.Message) (outcome, error) {
	if err := p.ensureBound(ctx); err != nil {
		return outcome{}, err
	}
	switch message.Task {
	case queue.List, queue.Sweep:
		if message.Hops > 0 {
			return p.list(ctx, nil)
		}
		return p.list(ctx, requestOf(message))
	case queue.Look:
		return p.look(ctx, message)
	case queue.Fetch, queue.Restate:
		return p.fetch(ctx, message)
	case queue.Settle:
		return p.settle(ctx)
	}
	return outcome{}, fmt.Errorf("unknown task %q", message.Task)
}

func requestOf(message queue.Message) *request {
	return &request{Sweep: message.Task == queue.Sweep, Approve: message.Approve, Reindex: message.Reindex}
}

// follow queues what a step left to do.
func (p *pipeline) follow(ctx context.Context, message queue.Message, result outcome) error {
	if p.opt.Exclusive {
		// Sync is driving, and settles when the queues are empty.
		if result.settle {
			p.unsettled.Store(true)
		}
		return nil
	}
	p.observe(Counts{Held: result.held})
	if result.groups {
		if err := p.send(ctx, queue.Message{Task: queue.Groups, Source: p.name}); err != nil {
			return err
		}
	}
	switch {
	case result.again && message.Task == queue.Settle:
		// Each wait for the fetchers is longer than the last.
		wait := max(result.wait, min(result.wait<<min(message.Hops, 8), 5*time.Minute))
		return p.askToSettle(ctx, wait, message.Hops+1)
	case result.again:
		next := queue.Message{Task: message.Task, Source: p.name, Hops: message.Hops + 1}
		if result.wait > 0 {
			next.NotBefore = p.now().Add(result.wait)
		}
		if err := p.send(ctx, next); err != nil {
			return err
		}
	}
	if !result.settle {
		return nil
	}
	if message.Task == queue.Look {
		return p.askToSettle(ctx, max(p.opt.Settle, listLag), 0)
	}
	return p.askToSettle(ctx, listLag, 0)
}

// askToSettle queues a settlement, unless one is coming by then anyway: each
// reads every absent row, so one for each deletion would be quadratic.
func (p *pipeline) askToSettle(ctx context.Context, wait time.Duration, hops int) error {
	message := queue.Message{Task: queue.Settle, Source: p.name, Hops: hops}
	if wait == 0 {
		return p.send(ctx, message)
	}
	now := p.now()
	message.NotBefore = now.Add(wait)
	s, _, err := p.loadState(ctx)
	if err != nil || s.Settling.After(now.Add(earliness)) && !s.Settling.After(message.NotBefore) {
		return err
	}
	if err := p.send(ctx, message); err != nil {
		return err
	}
	_, err = p.updateState(ctx, func(s *state) error { s.Settling = message.NotBefore; return nil })
	return err
}
