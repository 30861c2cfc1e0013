package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/config"
	"github.com/tidemark-sync/tidemark/shared/corpus"
	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/queue"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// GroupSources reads the entries under groups in the configuration.
type GroupSources interface {
	// ReadGroups returns all of an entry's groups, or an error that holds no secret.
	ReadGroups(ctx context.Context, entry config.GroupSource, dir string) ([]access.Membership, error)
}

// SyncGroups reads the configured groups, and those of the sources' that are due
// and named outside them. It returns an error for each entry that it cannot read.
func (e *Engine) SyncGroups(ctx context.Context) error {
	if err := e.prepareGroups(ctx); err != nil {
		return err
	}
	statuses, err := e.GroupStatus(ctx)
	for _, status := range statuses {
		if status.Health == Failing {
			err = errors.Join(err, &SourceError{text: fmt.Sprintf("groups: %s: %s", status.Name, status.Cause)})
		}
	}
	return err
}

// DropLingeringGroups follows a sync. It lets go of the configured groups that
// were kept only for the ACLs which that sync has replaced.
func (e *Engine) DropLingeringGroups(ctx context.Context) error {
	states, _, err := e.allStates(ctx)
	for name, s := range states {
		if s.Lingering && !isSourceName(name) {
			return e.prepareGroups(ctx)
		}
	}
	return err
}

// prepareGroups is SyncGroups, but leaves the failures of publishers to their states.
func (e *Engine) prepareGroups(ctx context.Context) error {
	states, c, err := e.allStates(ctx)
	if err != nil {
		return err
	}
	inUse := !e.groupSettings().IsZero() || !c.Vetted.IsZero()
	for _, s := range states {
		inUse = inUse || s.publishesGroups() || s.GroupsWanted
	}
	if !inUse {
		return nil
	}
	// A group that moves from the file itself to a query is never missing, since those written out come last.
	entries := slices.Clone(e.opt.Config.Groups)
	slices.SortStableFunc(entries, func(a, b config.GroupSource) int { return cmp.Compare(min(len(b.URL), 1), min(len(a.URL), 1)) })
	for _, entry := range entries {
		if err := e.entryPublisher(entry).refreshNow(ctx); err != nil {
			return err
		}
	}
	if err := e.retirePublishers(ctx); err != nil {
		return err
	}
	if err := e.vetGroups(ctx); err != nil {
		return err
	}
	return e.refreshNamedGroups(ctx, func(s *state) bool { return s.GroupsWanted || !s.Asked.IsZero() || !s.Kept.empty() })
}

func (e *Engine) entryPublisher(entry config.GroupSource) publisher {
	p := e.pipeline(entry.Name)
	return publisher{pipeline: p, owns: ownsNone, read: func(ctx context.Context, _ source.GroupRequest) (source.GroupPage, error) {
		groups, err := e.opt.GroupSources.ReadGroups(ctx, entry, e.opt.Config.Dir)
		if err != nil {
			// Its cause is dropped: however it fails, the last members stand for a day.
			return source.GroupPage{}, p.blame(errors.New(err.Error()))
		}
		return source.GroupPage{Groups: groups}, nil
	}}
}

// refreshNow does a round whether or not one is due. The caller vets the groups.
func (p publisher) refreshNow(ctx context.Context) error {
	_, err := p.refresh(ctx, func(*state) bool { return true }, func(context.Context) error { return nil })
	return err
}

var errNotConfigured = errors.New("it is no longer configured, so its groups are not refreshed")

// retirePublishers sees to the groups that nothing in the configuration refreshes.
func (e *Engine) retirePublishers(ctx context.Context) error {
	if e.opt.Config.Revision == "" {
		return nil // Without a file, nothing was taken out of it.
	}
	graph, err := e.loadGroupGraph(ctx, e.opt.Groups)
	if err != nil {
		return err
	}
	// Until its successor has been read, an entry's members may be all that keeps someone out.
	succeeded := len(graph.doubts(nil, e.opt.Config.Groups).Entries) == len(e.opt.Config.Groups)
	for _, name := range slices.Sorted(maps.Keys(graph.states)) {
		s, p := graph.states[name], e.pipeline(name)
		_, configured := e.configured(name)
		retired := p.failingPublisher(errNotConfigured)
		retired.lapsed, retired.unopened = true, false
		switch {
		case configured || slices.ContainsFunc(e.opt.Config.Groups, func(entry config.GroupSource) bool { return entry.Name == name }):
		case !isSourceName(name) && succeeded:
			err = p.dropEntry(ctx)
		case !isSourceName(name), p.now().Sub(s.Grouped) >= refusalGrace && graph.servesOthers(name, e.groupsInRules()):
			err = retired.refreshNow(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// servesOthers reports whether rules or configured groups name any of a publisher's groups.
func (g *groupGraph) servesOthers(name string, ruled namedGroups) bool {
	return slices.ContainsFunc(slices.Concat(ruled.allowed, ruled.denied, g.configured), func(group string) bool { return g.published[name][group] })
}

// dropEntry empties an entry that has left the configuration, and forgets it once nothing of it lingers.
func (p *pipeline) dropEntry(ctx context.Context) error {
	empty := publisher{pipeline: p, owns: ownsNone, read: func(context.Context, source.GroupRequest) (source.GroupPage, error) {
		return source.GroupPage{}, nil
	}}
	if err := empty.refreshNow(ctx); err != nil {
		return err
	}
	s, _, err := p.loadState(ctx)
	if err != nil || s.Groups > 0 || s.Round != nil {
		return err
	}
	location := corpus.GroupsLocation(p.name)
	if err := p.opt.Groups.Delete(ctx, location); err != nil {
		return err
	}
	if err := p.opt.Groups.Sync(ctx, []string{location}); err != nil {
		return err
	}
	return p.ledger.WriteEntries(ctx, stateShelf, kv.Entry{Name: p.name})
}

// refreshNamedGroups gives a turn to each chosen source that is due, so that
// its groups are published before the documents of others that name them.
// A round that must wait for the budget is left to its source.
func (e *Engine) refreshNamedGroups(ctx context.Context, chosen func(*state) bool) error {
	states, err := e.states(ctx)
	if err != nil {
		return err
	}
	for _, settings := range e.opt.Config.Sources {
		s, p := states[settings.Name], e.pipeline(settings.Name)
		if !chosen(&s) || s.Round != nil && s.Round.Patient || !p.groupsAreDue(&s) {
			continue
		}
		result, err := p.refreshGroups(ctx)
		if err == nil {
			err = p.follow(ctx, queue.Message{Task: queue.Groups, Source: p.name}, result)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// groupSettings hashes what the configuration says of groups. It is zero if it names none.
func (e *Engine) groupSettings() identity.Hash {
	named := e.groupsInRules()
	if len(named.allowed)+len(named.denied)+len(e.opt.Config.Groups) == 0 {
		return identity.Hash{}
	}
	fields := []string{hashOfGroups(named.allowed).String(), hashOfGroups(named.denied).String()}
	for _, entry := range e.opt.Config.Groups {
		fields = append(fields, entry.Name, entry.Options.String())
		for _, m := range entry.Inline {
			fields = append(fields, m.Group, hashOfGroups(m.Members).String())
		}
	}
	for _, settings := range e.opt.Config.Sources {
		if !settings.Typed {
			fields = append(fields, settings.Name, settings.URL)
		}
	}
	return identity.OfFields(fields...)
}

// entriesDue reports whether a stack should read its configured groups: as
// often as it lists its most frequent source, and when they have changed.
func (e *Engine) entriesDue(states map[string]state, c *control, now time.Time) bool {
	every := groupsEvery
	for _, settings := range e.opt.Config.Sources {
		every = min(every, settings.Every)
	}
	due := c.Vetted != e.groupSettings()
	for _, entry := range e.opt.Config.Groups {
		due = due || now.Sub(states[entry.Name].Grouped).Abs() >= every-tickSlack
	}
	for name, s := range states {
		if !isSourceName(name) {
			due = due || (s.Lingering || s.GroupsWanted) && now.Sub(s.Grouped).Abs() >= tickSlack
		} else if _, configured := e.configured(name); !configured && s.Groups > 0 {
			// Once an hour is enough to find that a removed source's groups have lapsed.
			due = due || now.Sub(s.Grouped) >= refusalGrace && now.Minute() == 0
		}
	}
	return due
}

// GroupStatus describes an entry under groups in the configuration.
type GroupStatus struct {
	Name   string `json:"name"`
	Health Health `json:"health"`
	// Cause and Next explain any other Health than Healthy.
	Cause       string    `json:"cause,omitempty"`
	Next        string    `json:"next,omitempty"`
	Groups      int       `json:"groups"`
	LastSuccess time.Time `json:"last_success,omitzero"`
}

// GroupStatus describes every entry under groups. It reads only the ledger.
func (e *Engine) GroupStatus(ctx context.Context) ([]GroupStatus, error) {
	if len(e.opt.Config.Groups) == 0 {
		return nil, nil
	}
	states, _, err := e.allStates(ctx)
	if err != nil {
		return nil, err
	}
	var statuses []GroupStatus
	for _, entry := range e.opt.Config.Groups {
		s := states[entry.Name]
		status := GroupStatus{Name: entry.Label, Health: Healthy, Groups: s.Groups, LastSuccess: s.GroupsConfirmed}
		switch {
		case s.GroupsError != "" && (s.Lapsed || s.GroupsConfirmed.IsZero()):
			status.Health, status.Cause = Failing, s.GroupsError
			status.Next = "fix the error above and sync. Until then its groups grant nothing, and documents that deny any group admit no one"
		case s.GroupsError != "":
			status.Health, status.Cause = Failing, s.GroupsError
			status.Next = "fix the error above and sync. Its last members stand for a day"
		case s.GroupsConfirmed.IsZero():
			status.Health, status.Cause, status.Next = Backfilling, "it has not been read yet", "wait, or if nothing is running, run `tidemark sync`"
		}
		statuses = append(statuses, status)
	}
	return statuses, nil
}
