package revision

import (
	"context"
	"time"

	"github.com/tidemark-sync/tidemark/shared/engine/internal/state"
)

// stack is for functions, of which old and new run side by side in a deployment.
// The first new one to work records its deployment in the ledger. From then on
// the old ones start no pass, delete nothing and change nobody's access.
type stack struct {
	states     *state.Store
	revision   string
	deployment int64
	now        func() time.Time
}

// ForStack returns the fence of a function. Deployment rises with each deployment.
func ForStack(states *state.Store, revision string, deployment int64, now func() time.Time) Fence {
	return stack{states, revision, deployment, now}
}

// RetryAfter is how long a message stays away that an old function has put back.
const RetryAfter = 15 * time.Second

// A deployment renews its record every renewalInterval. One that has not for
// rollbackAfter was rolled back, and the one that still ticks takes over.
const (
	renewalInterval = 5 * time.Minute
	rollbackAfter   = 15 * time.Minute
)

func (f stack) Enter(ctx context.Context, c *state.Control) error {
	return enter(ctx, f.states, c, func(next *state.Control) (bool, error) {
		if f.Superseded(next) {
			return false, ErrSuperseded
		}
		changed := next.Deployment != f.deployment
		f.record(next)
		return changed, nil
	})
}

// EnterForTick can tell a rollback from an overlap, since ticks reach only the functions that are deployed.
func (f stack) EnterForTick(ctx context.Context, c *state.Control, started time.Time) error {
	silence := started.Sub(c.Ticked)
	renews := c.Deployment == f.deployment && c.Deployment != 0 && silence > renewalInterval
	rolledBack := f.Superseded(c) && silence > rollbackAfter
	if !renews && !rolledBack {
		return f.Enter(ctx, c)
	}
	next := *c
	f.record(&next)
	stored, err := f.states.SwapControl(ctx, next)
	if !stored && rolledBack && err == nil {
		return ErrSuperseded
	}
	return err
}

func (f stack) record(c *state.Control) {
	c.Revision, c.Deployment, c.Ticked = f.revision, f.deployment, f.now()
}

func (f stack) Superseded(c *state.Control) bool { return c.Deployment > f.deployment }

// Check is Enter, since the deliverer may be the first of a deployment to work.
func (f stack) Check(ctx context.Context, c *state.Control) error { return f.Enter(ctx, c) }
