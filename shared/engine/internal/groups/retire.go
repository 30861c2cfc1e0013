package groups

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/tidemark-sync/tidemark/shared/config"
	"github.com/tidemark-sync/tidemark/shared/corpus"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/decide"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/state"
)

var errNotConfigured = errors.New("it is no longer configured, so its groups are not refreshed")

// retire sees to the groups that nothing in the configuration refreshes.
func (g *Service) retire(ctx context.Context) error {
	if g.Config.Revision == "" {
		return nil // Without a file, nothing was taken out of it.
	}
	graph, err := g.loadGraph(ctx)
	if err != nil {
		return err
	}
	// Until its successor has been read, an entry's members may be all that keeps someone out.
	succeeded := len(graph.confirmedEntries(g.Config.Groups)) == len(g.Config.Groups)
	for _, name := range slices.Sorted(maps.Keys(graph.states)) {
		s, src := graph.states[name], g.SourceNamed(name)
		retired := fixedPublisher(src, nil, errNotConfigured)
		retired.retired = true
		switch {
		case src.Configured || g.isEntry(name):
		case !state.IsSource(name) && succeeded:
			err = g.dropEntry(ctx, src)
		case !state.IsSource(name), src.Env.Now().Sub(s.GroupsRead) >= decide.GracePeriod && graph.servesOthers(name, g.groupsInRules()):
			err = g.refreshNow(ctx, retired)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (g *Service) isEntry(name string) bool {
	return slices.ContainsFunc(g.Config.Groups, func(entry config.GroupSource) bool { return entry.Name == name })
}

// servesOthers reports whether rules or configured groups name any of a publisher's groups.
func (g *graph) servesOthers(name string, ruled named) bool {
	return slices.ContainsFunc(slices.Concat(ruled.allowed, ruled.denied, g.inEntries), func(group string) bool { return g.published[name][group] })
}

// dropEntry empties an entry that has left the configuration, and forgets it once nothing of it lingers.
func (g *Service) dropEntry(ctx context.Context, entry Source) error {
	if err := g.refreshNow(ctx, fixedPublisher(entry, nil, nil)); err != nil {
		return err
	}
	name := entry.Env.Source
	s, err := g.States.Load(ctx, name)
	if err != nil || s.Groups > 0 || s.Round != nil {
		return err
	}
	location := corpus.GroupsLocation(name)
	if err := g.Files.Delete(ctx, location); err != nil {
		return err
	}
	if err := g.Files.Sync(ctx, []string{location}); err != nil {
		return err
	}
	return g.States.Delete(ctx, name)
}
