package engine

import (
	"context"
	"strconv"
	"time"

	"github.com/tidemark-sync/tidemark/shared/config"
	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/queue"
)

const (
	// tickSlack keeps a tick that comes a moment early from costing a whole minute.
	tickSlack = 30 * time.Second
	// resumePatience is how late the message that continues a pass may be before it is presumed lost.
	resumePatience = 5 * time.Minute
	week           = 7 * 24 * time.Hour
)

// tick starts what is due.
func (e *Engine) tick(ctx context.Context) error {
	started := e.opt.Now()
	states, c, err := e.allStates(ctx)
	if err == nil {
		err = e.fenceTick(ctx, c, started)
	}
	if err != nil {
		return err
	}
	var messages []queue.Message
	if e.entriesDue(states, c, started) {
		messages = append(messages, queue.Message{Task: queue.Groups})
	}
	for _, settings := range e.opt.Config.Sources {
		p, s := e.pipeline(settings.Name), states[settings.Name]
		s.control = c
		if p.groupsAreDue(&s) && !p.holds(s.GroupsLease, started) {
			messages = append(messages, queue.Message{Task: queue.Groups, Source: p.name})
		}
		if message, ok := due(settings, s, s.Prompted != p.prompt(&s), e.opt.Now()); ok {
			messages = append(messages, message)
		}
	}
	if len(messages) > 0 {
		if err := e.opt.Queue.Send(ctx, messages...); err != nil {
			return err
		}
	}
	return e.forgetPurged(ctx, states)
}

// prompt changes with whatever should start a pass at once: the source's settings, and the doubts that concern it.
func (p *pipeline) prompt(s *state) identity.Hash {
	n := s.control.Doubts.Serials.concerning(p.policy, s)
	return identity.OfFields(p.policy.scope.String(), strconv.Itoa(n.Allow), strconv.Itoa(n.Deny))
}

// due returns the message that a source's schedule calls for, if any.
func due(settings config.Source, s state, prompted bool, now time.Time) (queue.Message, bool) {
	message := queue.Message{Task: queue.List, Source: settings.Name}
	sweeping := s.Pass != nil && s.Pass.Sweep
	if !s.Swept.IsZero() && !sweeping && !now.Before(s.Swept.Add(settings.SweepEvery)) {
		message.Task = queue.Sweep
	}
	// A trigger dated in the future came from a wrong clock.
	if prompted || !now.Before(s.Triggered.Add(interval(settings, &s)-tickSlack)) || s.Triggered.After(now.Add(clockSkew)) {
		return message, true
	}
	message.Hops = 1
	running := s.Lease != nil && now.Before(s.Lease.Until)
	stalled := (s.Pass != nil || s.Wanted != nil) && s.Error == "" && !running && now.After(s.Resume.Add(resumePatience))
	return message, stalled
}

// interval is the time between a source's passes. Where it has groups, access is never more than an hour old.
func interval(settings config.Source, s *state) time.Duration {
	if s.Grouped.IsZero() {
		return settings.Every
	}
	return min(settings.Every, groupsEvery)
}

// Interval returns how long after one pass over a source the next should start.
func (e *Engine) Interval(ctx context.Context, name string) (time.Duration, error) {
	p := e.pipeline(name)
	s, _, err := p.loadState(ctx)
	return interval(p.settings, &s), err
}

// fanOut sends a message to every source. That is the weekly sweep, so it
// passes over those that ask for rarer ones.
func (e *Engine) fanOut(ctx context.Context, message queue.Message) error {
	var messages []queue.Message
	for _, settings := range e.opt.Config.Sources {
		if message.Source = settings.Name; message.Task != queue.Sweep || message.Approve || settings.SweepEvery <= week {
			messages = append(messages, message)
		}
	}
	if len(messages) == 0 {
		return nil
	}
	return e.opt.Queue.Send(ctx, messages...)
}

// forgetPurged drops the purged sources whose tombstones have served their time.
func (e *Engine) forgetPurged(ctx context.Context, states map[string]state) error {
	for name, s := range states {
		if _, configured := e.configured(name); configured || s.Purged.IsZero() || e.opt.Now().Before(s.Purged.Add(ledger.TombstoneLife)) {
			continue
		}
		if err := e.opt.Ledger.Drop(ctx, name); err != nil {
			return err
		}
		if err := e.opt.Ledger.WriteEntries(ctx, stateShelf, kv.Entry{Name: name}); err != nil {
			return err
		}
	}
	return nil
}
