// Package outage keeps a source that cannot be listed, or cannot even be opened,
// from keeping a revoked reader in. It makes no call to the source.
package outage

import (
	"context"
	"time"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/claims"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/decide"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/groups"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/policy"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/state"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/work"
	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// Guard narrows the access of one source's documents.
type Guard struct {
	Env    *work.Env
	States *state.Store
	Policy *policy.Policy
	Claims *claims.Claims
	Guards *groups.Guards
}

// RecordRefusal starts the grace period of a source with its own ACLs, or closes
// its documents if the period that began at refused is over. Another then starts,
// for whatever a pass reopens without reaching its end.
func (g *Guard) RecordRefusal(ctx context.Context, refused time.Time) error {
	if !refused.IsZero() {
		if g.Env.Now().Sub(refused).Abs() < decide.GracePeriod {
			return nil
		}
		if err := g.closeAll(ctx); err != nil {
			return err
		}
	}
	_, err := g.States.Update(ctx, g.Env.Source, func(s *state.State) error { s.Refused = g.Env.Now(); return nil })
	return err
}

// closeAll makes every ACL unknown. First it asks for the sweep that will read them again.
func (g *Guard) closeAll(ctx context.Context) error {
	g.Env.Log.Warn("the source has been refusing for a day, so its documents admit no one until it is listed again")
	_, err := g.States.Update(ctx, g.Env.Source, func(s *state.State) error {
		s.Wanted = state.Request{Sweep: true}.With(s.Wanted)
		return nil
	})
	if err != nil {
		return err
	}
	return g.Claims.UpdateACLs(ctx, g.Env.AllRows(ctx), claims.EveryRow, claims.Close)
}

// Narrow shuts out the readers whom the rules and the doubts no longer admit.
// It lets no one in, since there is no telling whether the address still names the same place.
func (g *Guard) Narrow(ctx context.Context) error {
	s, err := g.States.Update(ctx, g.Env.Source, func(s *state.State) error {
		s.ForgetOtherSettings(g.Policy)
		if s.Pass != nil {
			s.Pass.ScopeHash = identity.Hash{} // It would not come back to the rows that it has passed.
		}
		return nil
	})
	if err != nil {
		return err
	}
	guard, err := g.Guards.For(ctx, s.Control)
	if err != nil {
		return err
	}
	err = g.Claims.UpdateACLs(ctx, g.Env.AllRows(ctx), claims.EveryRow, func(record *source.Record) policy.Grant {
		acl := access.Intersect(g.Policy.Reassess(record, s.NativeAccess).ACL, record.ACL)
		return guard.Narrow(policy.Fingerprinted(acl))
	})
	if err != nil {
		return err
	}
	_, err = g.States.Update(ctx, g.Env.Source, func(next *state.State) error {
		next.Applied, next.Narrowed = s.Control.Doubts.Serials, g.Policy.PathHash
		return nil
	})
	return err
}
