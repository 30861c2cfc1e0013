package groups

import (
	"context"

	"github.com/tidemark-sync/tidemark/shared/engine/internal/doubt"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/policy"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/state"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/upstream"
)

// Guards makes the [doubt.Guard] for one source's documents.
type Guards struct {
	Service  *Service
	Policy   *policy.Policy
	Upstream *upstream.Source
}

// For returns the guard for the doubts in a reading of the control entry.
func (g *Guards) For(ctx context.Context, c *state.Control) (*doubt.Guard, error) {
	var owners doubt.Owners
	if g.Upstream.Traits().NativeAccess || len(g.Policy.Denied) > 0 {
		var err error
		if owners, err = g.Service.Owners(ctx); err != nil {
			return nil, err
		}
	}
	return doubt.NewGuard(c.Doubts, g.Service.Config.Groups, owners), nil
}

// Current reads the doubts afresh. It returns revision.ErrSuperseded to an old function.
func (g *Guards) Current(ctx context.Context) (*doubt.Guard, error) {
	c, err := g.Service.States.LoadControl(ctx)
	if err != nil {
		return nil, err
	}
	if err := g.Service.Fence.Enter(ctx, c); err != nil {
		return nil, err
	}
	return g.For(ctx, c)
}

// ForHints spares a hint the reading of the doubts where it can. Those of a
// minute ago will do for rules, which the fetcher and the next pass apply again.
func (g *Guards) ForHints(ctx context.Context) (*doubt.Guard, error) {
	load := g.Service.States.RecentControl
	if g.Upstream.Traits().NativeAccess {
		load = g.Service.States.LoadControl
	} else if len(g.Policy.Allowed)+len(g.Policy.Denied) == 0 {
		return nil, nil
	}
	c, err := load(ctx)
	if err != nil {
		return nil, err
	}
	return g.For(ctx, c)
}
