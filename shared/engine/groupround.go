package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/corpus"
	"github.com/tidemark-sync/tidemark/shared/errclass"
	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// groupState is the part of a state that is about the groups which it publishes.
type groupState struct {
	// GroupsLease keeps rounds from overlapping. One that was not given up calls for another.
	GroupsLease  *ledger.Lease `json:"groups_lease,omitempty"`
	GroupsWanted bool          `json:"groups_wanted,omitempty"`
	Round        *round        `json:"round,omitempty"`

	// The last round that ended left these. Grouped is its start.
	Grouped time.Time     `json:"grouped,omitzero"`
	Asked   identity.Hash `json:"asked,omitzero"`
	Groups  int           `json:"groups,omitempty"`
	// GroupsConfirmed is the start of the last round in which nothing failed, and
	// GroupsFailing that of the first since.
	GroupsConfirmed time.Time `json:"groups_confirmed,omitzero"`
	GroupsFailing   time.Time `json:"groups_failing,omitzero"`
	GroupsError     string    `json:"groups_error,omitempty"`
	// Kept groups would have been withdrawn, but their members must stay out.
	Kept groupSet `json:"kept,omitzero"`
	// Lingering says that some groups stay only until documents have their new ACLs.
	Lingering bool `json:"lingering,omitempty"`
	// Lapsed says that rounds have been failing for a day, and Unopened that the last could not open the source.
	Lapsed   bool `json:"lapsed,omitempty"`
	Unopened bool `json:"unopened,omitempty"`
}

// publishesGroups reports whether a file of groups may exist.
func (s *groupState) publishesGroups() bool { return !s.Grouped.IsZero() || s.Round != nil }

// round is one reading of all of a publisher's groups. It is stored, so that it can span invocations.
type round struct {
	Started time.Time `json:"started"`
	// Asked is a hash of the named groups that it answers for.
	Asked  identity.Hash `json:"asked,omitzero"`
	Cursor string        `json:"cursor,omitempty"`
	// Done is how many groups at the head of the file it has dealt with.
	Done int `json:"done,omitempty"`
	// Patient says that a page was cut short, so the next attempt waits for the budget.
	Patient bool     `json:"patient,omitempty"`
	Error   string   `json:"error,omitempty"`
	Failed  groupSet `json:"failed,omitzero"`
	Kept    groupSet `json:"kept,omitzero"`
}

// publisher is a source that has groups, or an entry under groups in the configuration.
type publisher struct {
	*pipeline
	read func(context.Context, source.GroupRequest) (source.GroupPage, error)
	owns func(principal string) bool
	// pausedFor, if set, returns how long it is until the source may be called.
	pausedFor func(context.Context) (time.Duration, error)
	// unopened says that read only returns why the source cannot be used.
	unopened bool
	// lapsed gives failures no grace.
	lapsed bool
}

// groupReading is one invocation's work on a round.
type groupReading struct {
	publisher
	round
	before state
	graph  *groupGraph
	named  []string
	file   *groupFile
	// failures holds why single groups were not read.
	failures map[string]error
	lingers  bool
}

var errGroupsTooSlow = errors.New("its groups cannot be listed in the time that a function may run, or in a day: raise `budget`")

// readGroups carries a round on for as long as there is time, and publishes
// what it has read. It returns the state to store, and when to go on if it must.
func (p publisher) readGroups(ctx context.Context, s state) (next groupState, result outcome, err error) {
	r, err := p.resumeRound(ctx, s)
	if err != nil {
		return next, result, err
	}
	cause := r.readPages(ctx)
	if ctx.Err() != nil && cause != nil {
		return next, result, ctx.Err()
	}
	wait, paused := errclass.ThrottledFor(cause)
	paused = paused || errors.Is(cause, errOutOfTime)
	if cause != nil && !paused {
		r.Error = cmp.Or(r.Error, cause.Error())
	}
	if err := r.keepUnread(ctx, cause, paused); err != nil {
		return next, result, err
	}
	if cause == nil {
		r.addNonexistent()
	}
	if !p.holds(s.GroupsLease, p.now()) {
		return next, result, errLeaseLost
	}
	if err := r.file.publish(ctx, p.opt.Groups, p.name); err != nil {
		return next, result, err
	}
	return r.conclusion(paused), outcome{again: paused, wait: wait}, nil
}

func (p publisher) resumeRound(ctx context.Context, s state) (r *groupReading, err error) {
	r = &groupReading{publisher: p, round: *s.Round, before: s, file: newGroupFile(), failures: map[string]error{}}
	if r.graph, err = p.loadGroupGraph(ctx, p.opt.Groups); err != nil {
		return nil, err
	}
	r.named = r.graph.toAsk(groupOwner{p.name, p.owns})
	if asked := hashOfGroups(r.named); asked != r.Asked {
		r.round = round{Started: r.Started, Asked: asked}
	}
	if r.Done == 0 {
		return r, nil
	}
	return r, corpus.ReadGroups(ctx, p.opt.Groups, p.name, func(m access.Membership) {
		if len(r.file.seen) < r.Done {
			r.file.add(m)
		}
	})
}

func hashOfGroups(groups []string) identity.Hash {
	if len(groups) == 0 {
		return identity.Hash{}
	}
	return identity.OfFields(groups...)
}

// readPages returns nil after the last page, and otherwise why it stopped.
//
// A group may cost more than a burst, so a page that gave way at every wait might
// never end. It gives way once, and then has a whole invocation in which to wait.
func (r *groupReading) readPages(ctx context.Context) error {
	if r.now().Sub(r.Started) >= refusalGrace {
		return r.blame(errGroupsTooSlow)
	}
	if r.pausedFor != nil {
		// No invocation sleeps through a pause that the source has asked for.
		if wait, err := r.pausedFor(ctx); wait > 30*time.Second && err == nil {
			return &errclass.ThrottledError{Wait: wait}
		}
	}
	stop := stoppingTime(ctx)
	reads, cancel := untilStop(ctx, stop)
	defer cancel()
	for {
		pageCtx := reads
		if r.Patient {
			pageCtx = patiently(reads)
		}
		page, err := r.read(pageCtx, source.GroupRequest{Named: r.named, Cursor: r.Cursor})
		if err != nil {
			return r.pageFailed(interruption(reads, err))
		}
		r.takePage(page)
		if r.Cursor == "" {
			return nil
		}
		if err := pastTime(stop); err != nil {
			return err
		}
	}
}

func (r *groupReading) pageFailed(err error) error {
	switch {
	case isFailure(err):
	case r.Patient && errors.Is(err, errOutOfTime):
		return r.blame(errGroupsTooSlow)
	default:
		r.Patient = true
	}
	return err
}

func (r *groupReading) takePage(page source.GroupPage) {
	for _, m := range page.Groups {
		r.file.add(m)
	}
	var failed []string
	for _, failure := range page.Failed {
		r.failures[failure.Group], failed = failure.Err, append(failed, failure.Group)
		r.Error = cmp.Or(r.Error, r.blame(failure.Err).Error())
	}
	r.Failed, r.Cursor, r.Patient = r.Failed.with(failed...), page.Cursor, false
}

// failingSince returns when the failures began, should this round fail too.
func (r *groupReading) failingSince() time.Time { return cmp.Or(r.before.GroupsFailing, r.Started) }

func (r *groupReading) hasLapsed() bool {
	return r.lapsed || r.now().Sub(r.failingSince()).Abs() >= refusalGrace
}

// keepUnread decides on each published group that the round has not read. One that
// failed keeps its members through a day of passing faults. After that, or at
// once if the source refuses it, it is withdrawn, unless a denial depends on it.
func (r *groupReading) keepUnread(ctx context.Context, cause error, paused bool) error {
	// A refusal of everything may be a botched rotation of a secret, unless a listing has passed since.
	allRefused := errclass.IsPermanent(cause) && !r.before.GroupsFailing.IsZero() && r.before.Finished.After(r.before.GroupsFailing)
	keepingOut, lingering, lapsed := r.graph.keepingOut(), r.graph.lingering(), r.hasLapsed()
	var kept []string
	err := corpus.ReadGroups(ctx, r.opt.Groups, r.name, func(m access.Membership) {
		failure, failed := r.failures[m.Group]
		expired := lapsed || errclass.IsPermanent(failure) || !failed && allRefused || r.before.Kept.has(m.Group)
		switch {
		case r.file.seen[m.Group]:
		case !failed && paused:
			r.file.carry(m)
		case !failed && cause == nil && lingering[m.Group]:
			r.file.add(m)
			r.lingers = true
		case !failed && cause == nil: // It no longer exists, or nothing names it.
		case !expired:
			r.file.add(m)
		case keepingOut[m.Group]:
			r.file.add(m)
			kept = append(kept, m.Group)
		}
	})
	r.Kept = r.Kept.with(kept...)
	return err
}

// addNonexistent publishes as empty the groups that were asked for and do not
// exist, so that they can be told from those that were never read.
func (r *groupReading) addNonexistent() {
	for _, group := range sortedSet(slices.Concat(r.named, r.file.inner)) {
		if r.owns(group) && !r.Failed.has(group) {
			r.file.add(access.Membership{Group: group})
		}
	}
}

// conclusion returns the publisher's state after this invocation, less its lease and what is wanted of it.
func (r *groupReading) conclusion(paused bool) groupState {
	next := r.before.groupState
	if paused {
		r.Done = len(r.file.seen)
		next.Round, next.Kept = &r.round, next.Kept.with(r.Kept.Names...)
		next.Kept.All = next.Kept.All || r.Kept.All
		return next
	}
	next = groupState{Grouped: r.Started, Asked: r.Asked, Groups: len(r.file.seen), GroupsConfirmed: r.Started, Lingering: r.lingers}
	if r.Error != "" {
		next.GroupsConfirmed, next.GroupsFailing, next.GroupsError = r.before.GroupsConfirmed, r.failingSince(), r.Error
		next.Kept, next.Lapsed, next.Unopened = r.Kept, r.hasLapsed(), r.unopened
	}
	return next
}
