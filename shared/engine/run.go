package engine

import (
	"context"
	"errors"
	"time"

	"github.com/tidemark-sync/tidemark/shared/budget"
	"github.com/tidemark-sync/tidemark/shared/errclass"
	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// leaseLife outlasts the longest Lambda, so a lease never ends under a live one.
const leaseLife = 16 * time.Minute

// leaseMargin is how long a lease outlasts its holder's deadline, and so how far clocks may differ.
const leaseMargin = time.Minute

// outcome tells whoever drives the engine what a step leaves to do.
type outcome struct {
	// again asks for the same step once more, after wait.
	again bool
	wait  time.Duration
	// settle says that there are absences or arrivals to settle.
	settle bool
	// groups says that the source's groups are to be read.
	groups bool
	held   int64
}

var (
	// errOutOfTime stops a step that is to continue in another invocation.
	errOutOfTime = errors.New("out of time")
	errLeaseLost = errors.New("another run took over")
)

// stoppingTime returns when a step should start no more work: a fifth of its
// time before the deadline, at most 30 seconds. It is zero without a deadline.
func stoppingTime(ctx context.Context) time.Time {
	deadline, ok := ctx.Deadline()
	if !ok {
		return time.Time{}
	}
	return deadline.Add(-min(time.Until(deadline)/5, 30*time.Second))
}

// untilStop returns a context for reads that must leave time to write.
func untilStop(ctx context.Context, stop time.Time) (context.Context, context.CancelFunc) {
	if stop.IsZero() {
		return ctx, func() {}
	}
	return context.WithDeadlineCause(ctx, stop, errOutOfTime)
}

func pastTime(stop time.Time) error {
	if !stop.IsZero() && time.Now().After(stop) {
		return errOutOfTime
	}
	return nil
}

// holds reports whether someone may still be working under a lease.
func (p *pipeline) holds(lease *ledger.Lease, now time.Time) bool {
	switch {
	case lease == nil:
		return false
	case p.opt.Exclusive:
		return lease.Process == p.process
	}
	return now.Before(lease.Until)
}

func (p *pipeline) leased(row *ledger.Row, now time.Time) bool { return p.holds(row.Lease, now) }

func (p *pipeline) newLease(ctx context.Context, id ledger.Token) *ledger.Lease {
	life := leaseLife
	if deadline, ok := ctx.Deadline(); ok {
		life = time.Until(deadline) + leaseMargin
	}
	return &ledger.Lease{ID: id, Process: p.process, Until: p.now().Add(life)}
}

// list runs one pass over the source, or as much of it as there is time for.
// With a nil request it only continues what was asked for before. If a run is
// under way, the request is left for it.
func (p *pipeline) list(ctx context.Context, want *request) (outcome, error) {
	l, err := p.begin(ctx, want)
	if l == nil || err != nil {
		return outcome{}, err
	}
	if l.Full && (l.First || l.Sweep || l.Reindex != nil) {
		ctx = budget.WithPriority(ctx, budget.Sweep)
	}
	if p.opt.Exclusive {
		inherited, err := hasAny(p.rowsOn(ctx, ledger.Queued))
		l.ownsQueue = !inherited && err == nil
	}
	err = l.run(ctx)
	if err == nil {
		err = l.conclude(ctx)
	}
	if errors.Is(err, errLeaseLost) {
		return outcome{}, nil
	}
	return l.end(ctx, err)
}

// begin takes the source's lease and returns the pass to work on, or nil if there is none for us.
func (p *pipeline) begin(ctx context.Context, want *request) (*listing, error) {
	documents, err := p.ledger.Documents(ctx, p.name)
	if err != nil {
		return nil, err
	}
	lease := p.newLease(ctx, kv.NewToken())
	var guard *guard
	s, err := p.updateState(ctx, func(s *state) (err error) {
		if err := p.fence(ctx, s.control); err != nil {
			return err
		}
		if guard, err = p.newGuard(ctx, s.control); err != nil {
			return err
		}
		if err := p.bind(ctx, s); err != nil {
			return err
		}
		now := p.now()
		if want != nil {
			s.want(*want, now)
			s.Prompted = p.prompt(s)
		}
		if p.holds(s.Lease, now) || s.Pass == nil && s.Wanted == nil {
			return nil
		}
		s.Unclean, s.Lease = s.Unclean || s.Lease != nil, lease
		s.adjust(p.policy)
		s.RulesDenied = s.RulesDenied.with(p.policy.denied...)
		if s.Pass != nil && want != nil && p.opt.Exclusive {
			s.Pass.Approve = false // It ended with the command that gave it.
		}
		if s.Pass != nil && p.outdated(s, want != nil) {
			s.abandonPass()
		}
		if s.Pass == nil {
			s.Pass, s.Wanted = p.plan(s, *s.Wanted, documents, now), nil
		}
		return nil
	})
	if err != nil || s.Lease == nil || s.Lease.ID != lease.ID {
		return nil, err
	}
	return newListing(ctx, p, s, guard), nil
}

// want records a trigger. Approval of a hold covers what is held and no more;
// without a hold it covers what the pass will find.
func (s *state) want(r request, now time.Time) {
	if r.Approve && s.Held > 0 {
		s.Approved, r.Approve = s.Finished, false
	}
	s.Wanted, s.Triggered = r.with(s.Wanted), now
}

// adjust forgets the settings that the rows were made under, if they have changed.
// From here on the rows are a mixture, even should the change be taken back.
func (s *state) adjust(policy *policy) {
	s.Narrowed = identity.Hash{}
	if s.Pass != nil && s.Pass.Scope != policy.scope {
		s.Pass.Scope = identity.Hash{}
	}
	if s.Scope != policy.scope {
		s.Scope = identity.Hash{}
	}
	if s.Rules != policy.rules {
		s.Rules = identity.Hash{}
	}
}

// madeUnderOther reports whether the state vouches for other settings than these.
func (s *state) madeUnderOther(policy *policy) bool {
	other := func(recorded, current identity.Hash) bool { return !recorded.IsZero() && recorded != current }
	return other(s.Scope, policy.scope) || other(s.Rules, policy.rules) || s.Pass != nil && other(s.Pass.Scope, policy.scope)
}

// abandonPass leaves what the pass was asked for, approval aside, to the next.
func (s *state) abandonPass() {
	s.Pass.Approve = false
	s.Wanted, s.Pass = s.Pass.with(s.Wanted), nil
}

// maxResumes is how often a failing pass is resumed before it starts afresh.
const maxResumes = 3

// outdated reports whether an unfinished pass had better start again. Listing
// in order again is cheap, and sees what changed while nobody was looking.
func (p *pipeline) outdated(s *state, triggered bool) bool {
	if s.Pass.Scope != p.policy.scope || p.doubtsChanged(s, s.Pass.Doubts) {
		return true
	}
	if s.Pass.Reindex != nil {
		// Each fresh start would have every consumer index the same documents again.
		return s.Wanted != nil && s.Wanted.Reindex != nil
	}
	if p.traits.Ordered {
		return triggered && (p.opt.Exclusive || s.Failures > 0)
	}
	return triggered && s.Failures > 0 && s.Failures%maxResumes == 0
}

// conclude does the chores that follow a complete listing.
func (l *listing) conclude(ctx context.Context) error {
	if err := l.recover(ctx); err != nil {
		return err
	}
	if l.foundAtRest() {
		err := l.forgetMentions(ctx, l.Started)
		if err == nil {
			err = l.ledger.Recount(ctx, l.name, ledger.Totals{Documents: l.Live, Unreadable: l.Unreadable})
		}
		if err != nil {
			return err
		}
	}
	if l.Mentioned || l.before.Unclean && (l.Denies || l.before.Denies) {
		if err := l.vetGroups(ctx); err != nil && !errors.Is(err, ErrSuperseded) {
			return err
		}
	}
	if !l.Sweep {
		return nil
	}
	return l.ledger.Prune(ctx, l.name, l.now())
}

// end gives up the lease and records how the pass ended: finished, paused or failed.
func (l *listing) end(ctx context.Context, cause error) (outcome, error) {
	wait, paused := errclass.ThrottledFor(cause)
	paused = paused || errors.Is(cause, errOutOfTime)
	interrupted := ctx.Err() != nil
	// A page in flight may pass the deadline. The pass is still making progress.
	continues := paused || cause != nil && errors.Is(ctx.Err(), context.DeadlineExceeded)
	failed := cause != nil && !paused && !interrupted
	ctx = context.WithoutCancel(ctx)

	if failed && isSourceError(cause) {
		if err := l.guardAccess(ctx, cause); err != nil {
			l.log.Error("access cannot be brought up to date", "error", err)
		}
	}
	s, err := l.save(ctx, func(s *state) {
		s.Lease, s.Resume = nil, l.now().Add(wait)
		switch {
		case cause == nil:
			s.GroupsWanted = s.GroupsWanted || l.wantsGroups(s)
			s.finish(l.pass, l.policy, l.now())
			if l.superseded(s.control) {
				s.Scope, s.Rules = identity.Hash{}, identity.Hash{} // New functions have been at the rows too.
			}
		case failed:
			s.Error, s.Failures = shorten(cause.Error(), maxReasonBytes), s.Failures+1
			s.Pass.Approve = false
		}
		s.Unclean = s.Unclean || cause != nil && !paused && !isSourceError(cause)
	})
	if errors.Is(err, errLeaseLost) {
		return outcome{}, nil
	}
	if err != nil || cause != nil && !continues {
		return outcome{settle: failed}, errors.Join(cause, err)
	}
	if continues {
		return outcome{again: true, wait: wait}, nil
	}
	settle := l.Unsettled || s.Held > 0 || s.Unconfirmed != ""
	for _, list := range []ledger.List{ledger.Absent, ledger.Arrivals} {
		if !settle && err == nil {
			settle, err = hasAny(l.rowsOn(ctx, list))
		}
	}
	return outcome{again: s.Wanted != nil, settle: settle, groups: s.GroupsWanted}, err
}

// wantsGroups reports whether the pass may have met groups that are not
// published yet, or shows that a refusal of groups was no fault of the credentials.
func (l *listing) wantsGroups(s *state) bool {
	_, hasGroups := able[source.GroupReader](l.pipeline)
	return hasGroups && (l.Sweep || l.Reshared || s.Scope != l.Scope || s.GroupsFailing.After(s.Finished))
}

// finish moves the mark, now that everything before it is claimed.
func (s *state) finish(done *pass, policy *policy, now time.Time) {
	now = notBefore(now, done.Started)
	s.Pass, s.Unclean, s.Error, s.Failures, s.Refused = nil, false, "", 0, time.Time{}
	s.Mark, s.Scope, s.Rules = done.Mark, done.Scope, policy.rules
	s.Finished, s.Documents, s.Empty = now, done.Documents, done.Listed == done.Unwanted && (done.Full || s.Empty)
	s.Landmarks, s.Gaps, s.Warnings = done.Samples.landmarks(), done.Gaps, done.Warnings
	if s.Spared = 0; exceeds(done.Missed, s.Documents, s.Empty, policy.settings.MaxDeletes) {
		s.Alarmed, s.Spared = now, done.Spared
	}
	if done.Sweep {
		s.Swept = done.Started
	}
	if done.foundAtRest() {
		s.RulesDenied = newGroupSet(policy.denied)
	}
	if done.Approve {
		s.Approved = now
	}
	s.Doubts, s.Applied = done.Doubts, done.Doubts
	if done.Full {
		s.Conflicts = nil
	}
	s.Conflicts = sortedSet(append(s.Conflicts, done.Conflicts...))
	s.Conflicts = s.Conflicts[:min(len(s.Conflicts), maxNotes)]
}
