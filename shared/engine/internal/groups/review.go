package groups

import (
	"context"

	"github.com/tidemark-sync/tidemark/shared/engine/internal/doubt"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/revision"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/state"
	"github.com/tidemark-sync/tidemark/shared/queue"
)

// Review works out the doubts afresh, and asks for the rounds and passes that follow from them.
func (g *Service) Review(ctx context.Context) error {
	for {
		graph, err := g.loadGraph(ctx)
		if err != nil {
			return err
		}
		if g.Fence.Superseded(graph.control) {
			return revision.ErrSuperseded
		}
		var owners doubt.Owners
		if len(graph.named.allowed)+len(graph.named.denied)+len(graph.outer) > 0 {
			if owners, err = g.Owners(ctx); err != nil {
				return err
			}
		}
		if err := g.wantRounds(ctx, graph, owners); err != nil {
			return err
		}
		old, next := graph.control, *graph.control
		next.Doubts, next.GroupSettings = graph.doubts(owners, g.Config.Groups).Succeeding(old.Doubts), g.SettingsHash()
		if next.Doubts.Serials == old.Doubts.Serials && next.GroupSettings == old.GroupSettings {
			return nil
		}
		stored, err := g.States.SwapControl(ctx, next)
		if err != nil {
			return err
		}
		if stored {
			return g.listThoseBehind(ctx)
		}
	}
}

// wantRounds has each source read its groups that has not been asked for those that are named now.
func (g *Service) wantRounds(ctx context.Context, graph *graph, owners doubt.Owners) error {
	for _, owner := range owners {
		s, asked := graph.states[owner.Source], hashOf(graph.toAsk(owner))
		if asked.IsZero() || asked == s.Asked || s.Round != nil && asked == s.Round.Asked {
			continue
		}
		if !s.GroupsWanted {
			_, err := g.States.Update(ctx, owner.Source, func(s *state.State) error { s.GroupsWanted = true; return nil })
			if err != nil {
				return err
			}
		}
		if err := g.send(ctx, queue.Message{Task: queue.Groups, Source: owner.Source}); err != nil {
			return err
		}
	}
	return nil
}

// listThoseBehind does not wait for the next tick.
func (g *Service) listThoseBehind(ctx context.Context) error {
	return g.Scheduler.Send(ctx, func() (messages []queue.Message, _ error) {
		behind, err := g.Behind(ctx)
		for _, name := range behind {
			messages = append(messages, queue.Message{Task: queue.List, Source: name})
		}
		return messages, err
	})
}
