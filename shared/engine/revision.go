package engine

import (
	"context"
	"errors"
	"time"

	"github.com/tidemark-sync/tidemark/shared/queue"
)

// While a stack is deployed, old and new functions run side by side. The first
// new one to work records its deployment in the ledger. From then on the old
// ones start no pass, delete nothing and change nobody's access: they put their
// messages back. The command has no rival, and reads its file under the lock.

// ErrSuperseded says that the ledger has since been synced under another configuration.
var ErrSuperseded = errors.New("a newer configuration is in force")

const (
	// supersededWait is how long a message stays away that an old function has put back.
	supersededWait = 15 * time.Second
	// A deployment renews its record every renewalInterval. One that has not for
	// rollbackAfter was rolled back, and the one that still ticks takes over.
	renewalInterval = 5 * time.Minute
	rollbackAfter   = 15 * time.Minute
)

// CheckRevision returns ErrSuperseded if this engine's configuration is no longer the one in force.
func (e *Engine) CheckRevision(ctx context.Context) error {
	c, err := e.loadControl(ctx)
	if err == nil && (e.superseded(c) || e.opt.Exclusive && c.Revision != "" && c.Revision != e.opt.Config.Revision) {
		return ErrSuperseded
	}
	return err
}

func (e *Engine) superseded(c *control) bool {
	return !e.opt.Exclusive && c.Deployment > e.opt.Deployment
}

func (e *Engine) inForce(c *control) bool {
	if e.opt.Exclusive {
		return e.opt.Config.Revision == "" || c.Revision == e.opt.Config.Revision
	}
	return c.Deployment == e.opt.Deployment
}

// fence puts this engine's configuration in force, or returns ErrSuperseded.
func (e *Engine) fence(ctx context.Context, c *control) error {
	for !e.inForce(c) {
		if e.superseded(c) {
			return ErrSuperseded
		}
		stored, err := e.takeOver(ctx, c)
		if stored || err != nil {
			return err
		}
		if c, err = e.loadControl(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) takeOver(ctx context.Context, c *control) (stored bool, err error) {
	next := *c
	next.Revision, next.Ticked = e.opt.Config.Revision, e.opt.Now()
	if !e.opt.Exclusive {
		next.Deployment = e.opt.Deployment
	}
	return e.swapControl(ctx, next)
}

// fenceTick is fence for a tick that began at started. Ticks reach only the
// functions that are deployed, so they tell a rollback from an overlap.
func (e *Engine) fenceTick(ctx context.Context, c *control, started time.Time) error {
	silence := started.Sub(c.Ticked)
	renews := e.inForce(c) && c.Deployment != 0 && silence > renewalInterval
	rolledBack := e.superseded(c) && silence > rollbackAfter
	if !renews && !rolledBack {
		return e.fence(ctx, c)
	}
	stored, err := e.takeOver(ctx, c)
	if !stored && rolledBack && err == nil {
		return ErrSuperseded
	}
	return err
}

// putBack leaves a message to the functions of the deployment that is in force.
func (e *Engine) putBack(ctx context.Context, message queue.Message) error {
	if message.Task == queue.Tick {
		return nil
	}
	message.NotBefore = e.opt.Now().Add(supersededWait)
	return e.opt.Queue.Send(ctx, message)
}
