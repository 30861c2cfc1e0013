package groups

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/corpus"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/deadline"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/decide"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/doubt"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/policy"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/state"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/upstream"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/work"
	"github.com/tidemark-sync/tidemark/shared/errclass"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// reading is one invocation's work on a round.
type reading struct {
	publisher publisher
	env       *work.Env
	files     corpus.Corpus
	round     state.Round
	// before is the publisher's state when the invocation began.
	before state.State
	graph  *graph
	named  []string
	file   *file
	// failures holds why single groups were not read.
	failures map[string]error
	lingers  bool
}

var errTooSlow = errors.New("its groups cannot be listed in the time that a function may run, or in a day: raise `budget`")

// readRound carries a round on for as long as there is time, and publishes what
// it has read. It returns the state to store, and when to go on if it must.
func (g *Service) readRound(ctx context.Context, p publisher, s state.State) (next state.Membership, result work.Outcome, err error) {
	r, err := g.resumeRound(ctx, p, s)
	if err != nil {
		return next, result, err
	}
	cause := r.readPages(ctx)
	if ctx.Err() != nil && cause != nil {
		return next, result, ctx.Err()
	}
	ending, wait := decide.EndingOf(cause, nil)
	if ending == decide.Failed {
		r.round.Error = cmp.Or(r.round.Error, cause.Error())
	}
	if err := r.keepUnread(ctx, ending, cause); err != nil {
		return next, result, err
	}
	if ending == decide.Finished {
		r.addNonexistent()
	}
	if !r.env.Platform.Holds(s.GroupsLease, r.env.Now()) {
		return next, result, work.ErrLeaseLost
	}
	if err := r.file.publish(ctx, g.Files, p.name()); err != nil {
		return next, result, err
	}
	return r.conclusion(ending), work.Outcome{Again: ending == decide.Paused, Wait: wait}, nil
}

func (g *Service) resumeRound(ctx context.Context, p publisher, s state.State) (r *reading, err error) {
	r = &reading{publisher: p, env: p.source.Env, files: g.Files, round: *s.Round, before: s, file: newFile(), failures: map[string]error{}}
	if r.graph, err = g.loadGraph(ctx); err != nil {
		return nil, err
	}
	r.named = r.graph.toAsk(doubt.Owner{Source: p.name(), Owns: p.owns})
	if asked := hashOf(r.named); asked != r.round.Asked {
		r.round = state.Round{Started: r.round.Started, Asked: asked}
	}
	if r.round.Done == 0 {
		return r, nil
	}
	return r, corpus.ReadGroups(ctx, g.Files, p.name(), func(m access.Membership) {
		if len(r.file.seen) < r.round.Done {
			r.file.add(m)
		}
	})
}

// readPages returns nil after the last page, and otherwise why it stopped.
//
// A group may cost more than a burst, so a page that gave way at every wait might
// never end. It gives way once, and then has a whole invocation in which to wait.
func (r *reading) readPages(ctx context.Context) error {
	src := r.publisher.source.Upstream
	if r.env.Now().Sub(r.round.Started) >= decide.GracePeriod {
		return src.WrapError(errTooSlow)
	}
	if r.publisher.budgeted {
		// No invocation sleeps through a pause that the source has asked for.
		if wait, err := src.PausedFor(ctx); wait > 30*time.Second && err == nil {
			return &errclass.ThrottledError{Wait: wait}
		}
	}
	stop := deadline.StopBefore(ctx)
	reads, cancel := stop.Bound(ctx)
	defer cancel()
	for {
		pageCtx := reads
		if r.round.Patient {
			pageCtx = upstream.Patiently(reads)
		}
		page, err := r.publisher.read(pageCtx, source.GroupRequest{Named: r.named, Cursor: r.round.Cursor})
		if err != nil {
			return r.pageFailed(deadline.Explain(reads, err))
		}
		r.takePage(page)
		if page.Cursor == "" {
			return nil
		}
		if err := stop.Check(); err != nil {
			return err
		}
	}
}

func (r *reading) pageFailed(err error) error {
	switch {
	case work.IsFailure(err):
	case r.round.Patient && errors.Is(err, deadline.ErrOutOfTime):
		return r.publisher.source.Upstream.WrapError(errTooSlow)
	default:
		r.round.Patient = true
	}
	return err
}

func (r *reading) takePage(page source.GroupPage) {
	for _, m := range page.Groups {
		r.file.add(m)
	}
	var failed []string
	for _, failure := range page.Failed {
		r.failures[failure.Group], failed = failure.Err, append(failed, failure.Group)
		r.round.Error = cmp.Or(r.round.Error, r.publisher.source.Upstream.WrapError(failure.Err).Error())
	}
	r.round.Failed, r.round.Cursor, r.round.Patient = r.round.Failed.With(failed...), page.Cursor, false
}

// failingSince returns when the failures began, should this round fail too.
func (r *reading) failingSince() time.Time { return cmp.Or(r.before.GroupsFailing, r.round.Started) }

func (r *reading) hasLapsed() bool {
	return r.publisher.retired || r.env.Now().Sub(r.failingSince()).Abs() >= decide.GracePeriod
}

// keepUnread decides on each published group that the round has not read. One that
// failed keeps its members through a day of transient faults. After that, or at
// once if the source refuses it, it is withdrawn, unless a denial depends on it.
func (r *reading) keepUnread(ctx context.Context, ending decide.Ending, cause error) error {
	// A refusal of everything may be a botched rotation of a secret, unless a listing has passed since.
	allRefused := errclass.IsPermanent(cause) && !r.before.GroupsFailing.IsZero() && r.before.Finished.After(r.before.GroupsFailing)
	keepingOut, lingering, lapsed := r.graph.keepingOut(), r.graph.lingering(), r.hasLapsed()
	var kept []string
	err := corpus.ReadGroups(ctx, r.files, r.publisher.name(), func(m access.Membership) {
		failure, failed := r.failures[m.Group]
		expired := lapsed || errclass.IsPermanent(failure) || !failed && allRefused || r.before.Kept.Has(m.Group)
		switch {
		case r.file.seen[m.Group]:
		case !failed && ending == decide.Paused:
			r.file.carry(m)
		case !failed && ending == decide.Finished && lingering[m.Group]:
			r.file.add(m)
			r.lingers = true
		case !failed && ending == decide.Finished: // It no longer exists, or nothing names it.
		case !expired:
			r.file.add(m)
		case keepingOut[m.Group]:
			r.file.add(m)
			kept = append(kept, m.Group)
		}
	})
	r.round.Kept = r.round.Kept.With(kept...)
	return err
}

// addNonexistent publishes as empty the groups that were asked for and do not
// exist, so that they can be told from those that were never read.
func (r *reading) addNonexistent() {
	for _, group := range policy.SortedSet(slices.Concat(r.named, r.file.inner)) {
		if r.publisher.owns(group) && !r.round.Failed.Has(group) {
			r.file.add(access.Membership{Group: group})
		}
	}
}

// conclusion returns the publisher's state after this invocation, less its lease and what is wanted of it.
func (r *reading) conclusion(ending decide.Ending) state.Membership {
	if ending == decide.Paused {
		next := r.before.Membership
		r.round.Done = len(r.file.seen)
		next.Round, next.Kept = &r.round, next.Kept.Union(r.round.Kept)
		return next
	}
	next := state.Membership{
		GroupsRead: r.round.Started, Asked: r.round.Asked, Groups: len(r.file.seen), GroupsConfirmed: r.round.Started, Lingering: r.lingers,
	}
	if r.round.Error != "" {
		next.GroupsConfirmed, next.GroupsFailing, next.GroupsError = r.before.GroupsConfirmed, r.failingSince(), r.round.Error
		next.Kept, next.Lapsed, next.Unopened = r.round.Kept, r.hasLapsed(), r.publisher.unopened
	}
	return next
}
