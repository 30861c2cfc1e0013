// Package revision keeps an older configuration from undoing a newer one.
package revision

import (
	"context"
	"errors"
	"time"

	"github.com/tidemark-sync/tidemark/shared/engine/internal/state"
)

// ErrSuperseded says that the ledger has since been synced under another configuration.
var ErrSuperseded = errors.New("a newer configuration is in force")

// Fence stands between a process's configuration and the ledger.
type Fence interface {
	// Enter puts the configuration in force, or returns ErrSuperseded.
	Enter(ctx context.Context, c *state.Control) error
	// EnterForTick is Enter for a tick that began at started.
	EnterForTick(ctx context.Context, c *state.Control, started time.Time) error
	// Superseded reports whether Enter would refuse.
	Superseded(c *state.Control) bool
	// Check returns ErrSuperseded if another configuration has been put in force since this one.
	Check(ctx context.Context, c *state.Control) error
}

// enter stores what takeOver makes of the control entry, until that needs no change.
func enter(ctx context.Context, states *state.Store, c *state.Control, takeOver func(*state.Control) (changed bool, _ error)) error {
	for {
		next := *c
		changed, err := takeOver(&next)
		if !changed || err != nil {
			return err
		}
		stored, err := states.SwapControl(ctx, next)
		if stored || err != nil {
			return err
		}
		if c, err = states.LoadControl(ctx); err != nil {
			return err
		}
	}
}
