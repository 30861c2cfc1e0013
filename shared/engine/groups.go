package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tidemark-sync/tidemark/shared/budget"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/queue"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// Membership is a task of its own, so that it waits for no listing. A round
// reads one publisher's groups (groupround.go). After it the doubts are worked
// out again (groupgraph.go), and the sources that they concern are listed.

const groupsEvery = time.Hour

// GroupLocks keep the Exclusive engines of one process from reading a publisher's groups at the same time.
type GroupLocks struct{ locks sync.Map }

func (g *GroupLocks) lock(ctx context.Context, name string) (unlock func(), err error) {
	stored, _ := g.locks.LoadOrStore(name, make(chan struct{}, 1))
	lock := stored.(chan struct{})
	select {
	case lock <- struct{}{}:
		return func() { <-lock }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// groupsDue reports whether a round should start or go on. One that failed is tried again after retry.
func (s *groupState) groupsDue(now time.Time, retry time.Duration) bool {
	every := groupsEvery
	if s.GroupsError != "" {
		every = min(every, retry)
	}
	elapsed := now.Sub(s.Grouped)
	return s.GroupsWanted || s.Round != nil || s.GroupsLease != nil ||
		!s.Grouped.IsZero() && (elapsed >= every-tickSlack || elapsed < -clockSkew)
}

// groupsAreDue is groupsDue for a source. The command tries a failed round again at every sync.
func (p *pipeline) groupsAreDue(s *state) bool {
	if p.opt.Exclusive {
		return s.groupsDue(p.now(), 0)
	}
	return s.groupsDue(p.now(), p.settings.Every)
}

// asPublisher returns the source as a publisher of groups. One that cannot be used fails its rounds.
func (p *pipeline) asPublisher(ctx context.Context) (_ publisher, hasGroups bool, _ error) {
	cause := p.connect(ctx)
	if cause == nil {
		cause = p.ensureBound(ctx)
	}
	reader, hasGroups := able[source.GroupReader](p)
	switch {
	case cause == nil && !hasGroups:
		return publisher{}, false, nil
	case cause == nil:
		return publisher{pipeline: p, owns: reader.OwnsGroup, pausedFor: p.gate.Ready, read: func(ctx context.Context, request source.GroupRequest) (source.GroupPage, error) {
			return ask(ctx, p, func(s source.Source) (source.GroupPage, error) {
				return s.(source.GroupReader).ReadGroups(ctx, request)
			})
		}}, true, nil
	case !isSourceError(cause) && !isBound(cause):
		return publisher{}, false, cause
	}
	s, _, err := p.loadState(ctx)
	// What was typed may be another place under the source's name.
	return p.failingPublisher(cause), s.publishesGroups() && !p.settings.Typed, err
}

func ownsNone(string) bool { return false }

func (p *pipeline) failingPublisher(cause error) publisher {
	return publisher{
		pipeline: p, unopened: true, owns: ownsNone,
		read: func(context.Context, source.GroupRequest) (source.GroupPage, error) {
			return source.GroupPage{}, p.blame(cause)
		},
	}
}

// refreshGroups publishes a source's groups if that is due.
func (p *pipeline) refreshGroups(ctx context.Context) (outcome, error) {
	pub, hasGroups, err := p.asPublisher(ctx)
	if !hasGroups || err != nil {
		return outcome{}, err
	}
	return pub.refresh(budget.WithPriority(ctx, budget.Live), p.groupsAreDue, p.vetGroups)
}

// refresh takes the publisher's lease and works on its round, if one is due.
// The lease is held until then has run, so that a crash before it has it done again.
func (p publisher) refresh(ctx context.Context, due func(*state) bool, then func(context.Context) error) (outcome, error) {
	if p.opt.Exclusive {
		unlock, err := p.opt.GroupLocks.lock(ctx, p.name)
		if err != nil {
			return outcome{}, err
		}
		defer unlock()
	}
	lease := p.newLease(ctx, kv.NewToken())
	s, err := p.beginRound(ctx, lease, due)
	if errors.Is(err, errNothingDue) {
		return outcome{}, nil
	} else if err != nil {
		return outcome{}, err
	}
	next, result, err := p.readGroups(ctx, s)
	if err == nil {
		_, err = p.updateGroups(ctx, lease, func(g *groupState) {
			next.GroupsLease, next.GroupsWanted = g.GroupsLease, g.GroupsWanted
			*g = next
		})
	}
	if err == nil {
		err = then(ctx)
	}
	s, releaseErr := p.updateGroups(context.WithoutCancel(ctx), lease, func(g *groupState) {
		g.GroupsLease, g.GroupsWanted = nil, g.GroupsWanted || err != nil
	})
	if errors.Is(err, errLeaseLost) || errors.Is(releaseErr, errLeaseLost) {
		return outcome{}, nil
	}
	result.again = result.again || s.GroupsWanted && err == nil
	return result, errors.Join(err, releaseErr)
}

var errNothingDue = errors.New("no round is due")

func (p publisher) beginRound(ctx context.Context, lease *ledger.Lease, due func(*state) bool) (state, error) {
	return p.updateState(ctx, func(s *state) error {
		if err := p.fence(ctx, s.control); err != nil {
			return err
		}
		if !due(s) || !p.opt.Exclusive && p.holds(s.GroupsLease, p.now()) {
			return errNothingDue
		}
		if s.GroupsLease = lease; s.Round == nil {
			s.Round, s.GroupsWanted = &round{Started: p.now()}, false
		}
		return nil
	})
}

// updateGroups changes the publisher's state, provided that the lease is still ours.
func (p publisher) updateGroups(ctx context.Context, lease *ledger.Lease, change func(*groupState)) (state, error) {
	return p.updateState(ctx, func(s *state) error {
		if s.GroupsLease == nil || s.GroupsLease.ID != lease.ID {
			return errLeaseLost
		}
		change(&s.groupState)
		return nil
	})
}

// vetGroups works out the doubts afresh, and asks for the rounds and passes that follow from them.
func (e *Engine) vetGroups(ctx context.Context) error {
	for {
		graph, err := e.loadGroupGraph(ctx, e.opt.Groups)
		if err != nil {
			return err
		}
		if e.superseded(graph.control) {
			return ErrSuperseded
		}
		var owners []groupOwner
		if len(graph.named.allowed)+len(graph.named.denied)+len(graph.outer) > 0 {
			if owners, err = e.groupOwners(ctx); err != nil {
				return err
			}
		}
		if err := e.wantRounds(ctx, graph, owners); err != nil {
			return err
		}
		old, next := graph.control, *graph.control
		next.Doubts, next.Vetted = graph.doubts(owners, e.opt.Config.Groups).succeeding(old.Doubts), e.groupSettings()
		if next.Doubts.Serials == old.Doubts.Serials && next.Vetted == old.Vetted {
			return nil
		}
		if stored, err := e.swapControl(ctx, next); err != nil {
			return err
		} else if stored {
			return e.listThoseBehind(ctx)
		}
	}
}

// wantRounds has each source read its groups that has not been asked for those that are named now.
func (e *Engine) wantRounds(ctx context.Context, graph *groupGraph, owners []groupOwner) error {
	for _, owner := range owners {
		s, toAsk := graph.states[owner.name], graph.toAsk(owner)
		if asked := hashOfGroups(toAsk); len(toAsk) == 0 || asked == s.Asked || s.Round != nil && asked == s.Round.Asked {
			continue
		}
		if !s.GroupsWanted {
			if _, err := e.pipeline(owner.name).updateState(ctx, func(s *state) error { s.GroupsWanted = true; return nil }); err != nil {
				return err
			}
		}
		if !e.opt.Exclusive {
			if err := e.opt.Queue.Send(ctx, queue.Message{Task: queue.Groups, Source: owner.name}); err != nil {
				return err
			}
		}
	}
	return nil
}

// Behind returns the configured sources whose documents do not yet allow for what is known of the groups.
func (e *Engine) Behind(ctx context.Context) ([]string, error) {
	states, err := e.states(ctx)
	var behind []string
	for _, settings := range e.opt.Config.Sources {
		if s, synced := states[settings.Name]; synced && !s.Triggered.IsZero() && e.pipeline(settings.Name).doubtsChanged(&s, s.Applied) {
			behind = append(behind, settings.Name)
		}
	}
	return behind, err
}

// listThoseBehind does not wait for the next tick. The command asks Behind itself.
func (e *Engine) listThoseBehind(ctx context.Context) error {
	if e.opt.Exclusive {
		return nil
	}
	behind, err := e.Behind(ctx)
	if len(behind) == 0 {
		return err
	}
	messages := make([]queue.Message, len(behind))
	for i, name := range behind {
		messages[i] = queue.Message{Task: queue.List, Source: name}
	}
	return e.opt.Queue.Send(ctx, messages...)
}
