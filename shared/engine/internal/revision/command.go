package revision

import (
	"context"
	"time"

	"github.com/tidemark-sync/tidemark/shared/engine/internal/state"
)

// command has no rival, and reads its file under the lock, so what it runs with is the newest.
type command struct {
	states   *state.Store
	revision string
	now      func() time.Time
}

// ForCommand returns the fence of a command. An empty revision, as without a file, records nothing.
func ForCommand(states *state.Store, revision string, now func() time.Time) Fence {
	return command{states, revision, now}
}

func (f command) Enter(ctx context.Context, c *state.Control) error {
	return enter(ctx, f.states, c, func(next *state.Control) (bool, error) {
		changed := f.revision != "" && next.Revision != f.revision
		next.Revision, next.Ticked = f.revision, f.now()
		return changed, nil
	})
}

func (f command) EnterForTick(ctx context.Context, c *state.Control, _ time.Time) error {
	return f.Enter(ctx, c)
}

func (command) Superseded(*state.Control) bool { return false }

func (f command) Check(_ context.Context, c *state.Control) error {
	if c.Revision != "" && c.Revision != f.revision {
		return ErrSuperseded
	}
	return nil
}
