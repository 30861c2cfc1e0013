package target

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/ledger"
)

const (
	// turnLength is how long new pages are begun, before groups are read again.
	turnLength = 3 * time.Minute
	probeLimit = 10 * time.Second
	pruneEvery = 24 * time.Hour
)

// errTimeUp ends a turn that has done nothing wrong.
var errTimeUp = errors.New("the turn is over")

// state is what the worker keeps between turns.
type state struct {
	Ran       time.Time `json:"ran,omitzero"`
	Succeeded time.Time `json:"succeeded,omitzero"`
	Error     string    `json:"error,omitempty"`
	// Reviewed is the place and filter that the records were last compared with.
	Reviewed string `json:"reviewed,omitempty"`
	Place    string `json:"place,omitempty"`
	// Unsettled says that the driver has something to follow up.
	Unsettled bool     `json:"unsettled,omitempty"`
	Progress  Progress `json:"progress,omitzero"`
	// Retry is no later than when the first document set aside is due, if any is.
	Retry   time.Time `json:"retry,omitzero"`
	Pruned  time.Time `json:"pruned,omitzero"`
	Journal journal   `json:"journal,omitzero"`
	Pause   pause     `json:"pause,omitzero"`
}

// turn is one spell of work under the lease.
type turn struct {
	*Target
	state  state
	result *Result

	traits  Traits
	filter  filter
	records ledger.Namespace
	// strikes counts the documents that failed since one last succeeded.
	strikes int
}

// work takes turns until the inbox is empty. It looks once more after giving up
// the lease, since whoever found it taken left their events to this worker.
func (t *Target) work(ctx context.Context, result *Result) error {
	pauses := 0
	for first := true; ; first = false {
		before := *result
		err := t.withLease(ctx, func(ctx context.Context) error {
			return (&turn{Target: t, result: result}).take(ctx, first)
		})
		if errors.Is(err, errTaken) {
			return nil
		}
		if wait := retryAfter(err); wait > 0 {
			if *result != before {
				pauses = 0
			}
			pauses++
			if wait > shortPause || pauses > maxShortPauses || !sleep(ctx, wait) {
				return err
			}
			continue
		}
		if errors.Is(err, errTimeUp) {
			if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) <= wrapUpLimit {
				return nil
			}
		} else if err != nil {
			return err
		}
		if waiting, err := t.inbox(ctx, keyrange.Span{}, 1); err != nil || len(waiting) == 0 {
			return err
		}
	}
}

func (u *turn) take(ctx context.Context, retry bool) (err error) {
	if u.state, err = readState[state](ctx, u.Target, stateNote); err != nil {
		return err
	}
	u.state.Ran = u.opt.Now()
	err = u.run(ctx, retry)
	if wait := retryAfter(err); wait > 0 {
		u.state.Pause = pause{Until: u.opt.Now().Add(wait), Revision: u.opt.Config.Revision}
	}
	switch {
	case err == nil:
		u.state.Error, u.state.Succeeded = "", u.opt.Now()
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	default:
		u.state.Error, u.connection = u.describe(err), nil
	}
	ctx, cancel := wrapUp(ctx)
	defer cancel()
	if unsaved := u.save(ctx); unsaved != nil {
		return unsaved
	}
	return err
}

func (u *turn) save(ctx context.Context) error {
	return u.opt.Ledger.WriteEntries(ctx, u.shelf(stateShelf), NewNote(stateNote, u.state))
}

func (u *turn) run(ctx context.Context, retry bool) (err error) {
	if err := u.state.Pause.check(u.opt.Now(), u.opt.Config.Revision); err != nil {
		return err
	}
	if u.connection == nil {
		if u.connection, err = u.connect(ctx); err != nil {
			return err
		}
	}
	u.traits = u.connection.Traits()
	u.records = u.placeShelf(recordShelf, u.traits.Place)
	if u.filter, err = u.loadFilter(ctx, u.connection.settings); err != nil {
		return err
	}
	if err := u.finishJournal(ctx); err != nil {
		return err
	}
	if err := u.review(ctx); err != nil {
		return err
	}
	if retry {
		if err := u.revive(ctx); err != nil {
			return err
		}
	}
	for more, end := true, u.opt.Now().Add(turnLength); more; more = more && u.opt.Now().Before(end) {
		if more, err = u.page(ctx); err != nil {
			return err
		}
	}
	if err := errors.Join(u.connection.overlap, u.settle(ctx)); err != nil {
		return err
	}
	if u.opt.Now().Sub(u.state.Pruned) < pruneEvery {
		return nil
	}
	u.state.Pruned = u.opt.Now()
	return u.opt.Ledger.Prune(ctx, ledgerName(u.Name()), u.opt.Now())
}

func (c *connection) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	err := c.Probe(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no answer within %s; check that it is running and can be reached from here", probeLimit)
	}
	return err
}

// reach makes sure, before the first slow request on a connection, that the target is there.
func (u *turn) reach(ctx context.Context) error {
	if u.connection.reached {
		return nil
	}
	err := u.connection.probe(ctx)
	u.connection.reached = err == nil
	return err
}

func (u *turn) settle(ctx context.Context) error {
	if !u.state.Unsettled {
		return nil
	}
	if err := u.reach(ctx); err != nil {
		return err
	}
	progress, err := u.connection.Settle(ctx)
	if err != nil {
		return err
	}
	for i := range progress.Problems {
		progress.Problems[i].Cause = u.describe(errors.New(progress.Problems[i].Cause))
	}
	u.state.Progress, u.state.Unsettled = progress, !progress.isZero()
	return nil
}
