package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/config"
	"github.com/tidemark-sync/tidemark/shared/corpus"
)

// groupGraph is what all the published groups say, less their users.
type groupGraph struct {
	states  map[string]state
	control *control
	named   namedGroups
	// published has, for each publisher, whether each of its groups has members.
	published map[string]map[string]bool
	// inner and outer lead from a group to those directly within it, and back.
	inner, outer map[string][]string
	// configured are the groups that the configured entries list as members.
	configured []string
}

// loadGroupGraph reads every publisher's file, unless nothing names any group.
func (e *Engine) loadGroupGraph(ctx context.Context, files change.Bodies) (*groupGraph, error) {
	g := &groupGraph{published: map[string]map[string]bool{}, inner: map[string][]string{}, outer: map[string][]string{}}
	var err error
	if g.states, g.control, err = e.allStates(ctx); err != nil {
		return nil, err
	}
	if g.named, err = e.namedGroups(ctx, g.states); err != nil {
		return nil, err
	}
	if len(g.named.allowed)+len(g.named.denied)+len(g.named.formerlyDenied)+len(e.opt.Config.Groups) == 0 {
		return g, nil
	}
	for _, name := range slices.Sorted(maps.Keys(g.states)) {
		if s := g.states[name]; s.publishesGroups() {
			g.published[name] = map[string]bool{}
			if err := corpus.ReadGroups(ctx, files, name, func(m access.Membership) { g.add(name, m) }); err != nil {
				return nil, err
			}
		}
	}
	return g, nil
}

func (g *groupGraph) add(publisher string, m access.Membership) {
	g.published[publisher][m.Group] = len(m.Members) > 0
	for _, member := range m.Members {
		if access.IsUser(member) {
			continue
		}
		g.inner[m.Group], g.outer[member] = append(g.inner[m.Group], member), append(g.outer[member], m.Group)
		if !isSourceName(publisher) {
			g.configured = append(g.configured, member)
		}
	}
}

// reachable returns the groups, and all that the edges lead to from them.
func reachable(groups []string, edges map[string][]string) map[string]bool {
	reached := map[string]bool{}
	for todo := slices.Clone(groups); len(todo) > 0; todo = todo[1:] {
		if !reached[todo[0]] {
			reached[todo[0]] = true
			todo = append(todo, edges[todo[0]]...)
		}
	}
	return reached
}

// keepingOut returns the groups whose members some denial keeps out.
func (g *groupGraph) keepingOut() map[string]bool {
	return reachable(slices.Concat(g.named.denied, g.named.formerlyDenied), g.inner)
}

// lingering returns the groups that only earlier rules depend on. One that is
// renamed or dropped together with its deny must outlast the old ACLs.
func (g *groupGraph) lingering() map[string]bool {
	lingering := reachable(g.named.formerlyDenied, g.inner)
	for group := range reachable(g.named.denied, g.inner) {
		delete(lingering, group)
	}
	return lingering
}

// toAsk returns the named groups that a source must answer for: those that it may
// define, unless another source that is well has shown them to be its own.
func (g *groupGraph) toAsk(owner groupOwner) []string {
	named := sortedSet(slices.Concat(g.named.allowed, g.named.denied, g.configured))
	return slices.DeleteFunc(named, func(group string) bool {
		_, publishes := g.published[owner.name][group]
		return !owner.owns(group) || !publishes && g.filledByAnother(owner.name, group)
	})
}

func (g *groupGraph) filledByAnother(name, group string) bool {
	for publisher, groups := range g.published {
		if publisher != name && isSourceName(publisher) && groups[group] && g.states[publisher].GroupsFailing.IsZero() {
			return true
		}
	}
	return false
}

// answered reports whether the sources have said who is in a group: one has
// published members, or each that may define it has published it as empty.
func (g *groupGraph) answered(owners []groupOwner, group string) bool {
	if g.filledBySource(group) {
		return true
	}
	return !slices.ContainsFunc(owners, func(owner groupOwner) bool {
		_, publishes := g.published[owner.name][group]
		return !publishes && owner.owns(group)
	})
}

// filled reports whether anyone has published members of a group.
func (g *groupGraph) filled(group string) bool {
	for _, groups := range g.published {
		if groups[group] {
			return true
		}
	}
	return false
}

func (g *groupGraph) filledBySource(group string) bool {
	for publisher, groups := range g.published {
		if isSourceName(publisher) && groups[group] {
			return true
		}
	}
	return false
}

func (g *groupGraph) publishedBySource(group string) bool {
	for publisher, groups := range g.published {
		if _, publishes := groups[group]; publishes && isSourceName(publisher) {
			return true
		}
	}
	return false
}

// doubts works out what documents must allow for. It leaves the serials at zero.
func (g *groupGraph) doubts(owners []groupOwner, entries []config.GroupSource) doubts {
	var (
		d                    doubts
		stale, unknown       []string
		allStale, allUnknown bool
	)
	for name, s := range g.states {
		stale, allStale = append(stale, s.Kept.Names...), allStale || s.Kept.All
		if s.Lapsed {
			// Of a publisher that cannot be opened there is no telling which groups it would define.
			unopened := s.Unopened && isSourceName(name)
			unknown, allUnknown = append(unknown, s.Kept.Names...), allUnknown || s.Kept.All || unopened
		}
	}
	for _, entry := range entries {
		if s := g.states[entry.Name]; s.GroupsConfirmed.IsZero() || s.Lapsed {
			allUnknown = true
		} else {
			d.Entries = append(d.Entries, entry.Name)
		}
	}
	for member := range g.outer {
		if !g.answered(owners, member) {
			unknown = append(unknown, g.outer[member]...)
		}
	}
	for _, group := range g.named.denied {
		if g.publishedBySource(group) && g.answered(owners, group) {
			d.Answered = append(d.Answered, group)
		}
	}
	d.Answered, d.Entries = fitGroups(d.Answered), sortedSet(d.Entries)
	d.Stale, d.Unknown = g.andOuter(stale, allStale), g.andOuter(unknown, allUnknown)
	return d
}

// andOuter returns the groups and every group that holds one of them.
func (g *groupGraph) andOuter(groups []string, all bool) groupSet {
	if all {
		return groupSet{All: true}
	}
	return newGroupSet(slices.Collect(maps.Keys(reachable(groups, g.outer))))
}

// Directory loads every published group from where Options.Groups put them.
func (e *Engine) Directory(ctx context.Context, groups change.Bodies) (*access.Directory, error) {
	states, _, err := e.allStates(ctx)
	if err != nil {
		return nil, err
	}
	var directory access.Directory
	for name := range states {
		if err := corpus.ReadGroups(ctx, groups, name, directory.Add); err != nil {
			return nil, err
		}
	}
	return &directory, nil
}
