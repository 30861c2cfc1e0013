package engine

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/tidemark-sync/tidemark/shared/errclass"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// settlement is one attempt to delete what is absent. It takes no lease on the
// source: each row is reserved and confirmed by itself.
type settlement struct {
	*pipeline
	state   state
	started time.Time
	stop    time.Time
	// arriving holds the sizes of the new keys that are still to be fetched. An
	// absent key of such a size may yet turn out to have moved.
	arriving     map[int64]bool
	manyArriving bool
	unconfirmed  string
	result       outcome
}

const (
	maxArrivingSizes = 100_000
	// maxMoveWait is how long a deletion waits for a fetcher that is far behind.
	maxMoveWait = time.Hour
	// listLag is how long a shared ledger usually takes, at most, to show a row on a list.
	listLag = 2 * earliness
)

// settle sends parked arrivals to the fetchers and deletes the absent documents
// that none of them can succeed, unless there are suspiciously many.
func (p *pipeline) settle(ctx context.Context) (outcome, error) {
	before, _, err := p.loadState(ctx)
	if err == nil {
		err = p.fence(ctx, before.control)
	}
	if err == nil {
		err = p.mismatch(&before)
	}
	if err != nil {
		return outcome{}, err
	}
	s := &settlement{pipeline: p, state: before, started: p.now(), stop: stoppingTime(ctx), arriving: map[int64]bool{}}
	if err = s.releaseArrivals(ctx); err == nil {
		err = s.deleteAbsent(ctx)
	}
	if err == nil && s.unconfirmed != s.state.Unconfirmed {
		_, err = p.updateState(ctx, func(next *state) error { next.Unconfirmed = s.unconfirmed; return nil })
	}
	if errors.Is(err, errOutOfTime) {
		s.result.again, err = true, nil
	}
	return s.result, err
}

func (s *settlement) releaseArrivals(ctx context.Context) error {
	listing := s.state.Pass != nil && s.state.Error == ""
	wanted := func(row *ledger.Row) bool {
		return s.stranded(row, s.started) && (row.Claim.Sender != 0 || !listing)
	}
	return inBatches(s.rowsOn(ctx, ledger.Arrivals), func(row *ledger.Row) bool {
		// Those parked by a pass under way cannot be waited for: it may never end.
		release := wanted(row)
		if record := row.Claim.Record; record != nil && (release || row.Claim.Sender != 0 || !s.opt.Exclusive) {
			if s.manyArriving = len(s.arriving) >= maxArrivingSizes; !s.manyArriving {
				s.arriving[record.Size] = true
			}
		}
		return release
	}, func(rows []ledger.Row) error {
		if err := s.requeue(ctx, rows, wanted); err != nil {
			return err
		}
		return pastTime(s.stop)
	})
}

// standing is what may be done about an absent row.
type standing int

const (
	// unproven rows await a listing that finishes.
	unproven standing = iota
	// waiting rows may be one half of a move.
	waiting
	// held rows caused the hold that is in force. Guarded ones go unless there are too many of them.
	held
	guarded
	cleared
)

func (s *settlement) standingOf(row *ledger.Row) standing {
	absence := row.Absence
	switch {
	case absence == nil || !absence.Reported && absence.Since.After(s.state.Finished):
		return unproven
	case s.leased(row, s.started) || s.mayHaveMoved(row):
		return waiting
	case !s.state.isGuarded(row):
		return cleared
	case s.state.holdCovers(row):
		return held
	}
	return guarded
}

func (s *settlement) mayHaveMoved(row *ledger.Row) bool {
	if !movable(row) {
		return false
	}
	if row.Absence.Reported && s.started.Before(row.Absence.Since.Add(s.opt.Settle)) {
		return true
	}
	// An absence that a listing found has waited only since that listing ended.
	since := row.Absence.Since
	if !row.Absence.Reported && s.state.Finished.After(since) {
		since = s.state.Finished
	}
	return (s.manyArriving || s.arriving[row.Size]) && (s.opt.Exclusive || s.started.Before(since.Add(maxMoveWait)))
}

func (s *settlement) deleteAbsent(ctx context.Context) error {
	found, tally, err := s.countAbsent(ctx)
	if err != nil {
		return err
	}
	decision := decideHold(found, s.state.Documents, s.state.Empty, s.state.Held > 0 && s.state.Pass != nil, s.settings.MaxDeletes)
	// Fewer than the listing missed may mean moves, or only that the list lags.
	lagging := !s.opt.Exclusive && s.started.Sub(s.state.Alarmed).Abs() < leaseMargin &&
		(decision.held == 0 || found.later > 0 && !decision.coversLater)
	if tally[waiting] > 0 || lagging {
		if s.result.again = true; !s.opt.Exclusive {
			s.result.wait = max(s.opt.Settle, listLag)
		}
	}
	passes := [cleared + 1]bool{held: decision.deleteHeld && !lagging, guarded: decision.deleteLater && !lagging, cleared: true}
	if err := s.recordHold(ctx, decision); err != nil {
		return err
	}
	if found.held > 0 && !decision.deleteHeld || found.later > 0 && !decision.deleteLater {
		err := s.closeAbsent(ctx, s.rowsOn(ctx, ledger.Absent), func(row *ledger.Row) bool {
			if s.state.holdCovers(row) {
				return s.state.isGuarded(row) && !decision.deleteHeld
			}
			return s.state.isGuarded(row) && !decision.deleteLater
		})
		if err != nil {
			return err
		}
	}
	if tally[cleared] == 0 && (tally[held] == 0 || !passes[held]) && (tally[guarded] == 0 || !passes[guarded]) {
		return nil
	}
	deletable := func(row *ledger.Row) bool { return passes[s.standingOf(row)] }
	return inBatches(s.rowsOn(ctx, ledger.Absent), deletable, func(rows []ledger.Row) error {
		if err := s.delete(ctx, rows, deletable); err != nil {
			return err
		}
		return pastTime(s.stop)
	})
}

func (s *settlement) countAbsent(ctx context.Context) (found absences, tally [cleared + 1]int64, _ error) {
	found.undecided = s.state.Spared
	for row, err := range s.rowsOn(ctx, ledger.Absent) {
		if err != nil {
			return found, tally, err
		}
		standing := s.standingOf(&row)
		tally[standing]++
		switch {
		case standing == guarded:
			found.later++
		case standing == held, standing == waiting && !s.mayHaveMoved(&row) && s.state.isGuarded(&row) && s.state.holdCovers(&row):
			found.held++ // It may be leased only to have its access closed.
		case standing < held && s.state.isGuarded(&row):
			found.undecided++
		}
	}
	return found, tally, nil
}

func (s *settlement) recordHold(ctx context.Context, decision holdDecision) error {
	s.result.held = decision.held
	through := s.state.HeldThrough
	switch {
	case decision.held == 0:
		through = time.Time{}
	case !decision.coversLater && !through.IsZero():
	case s.state.Spared > 0:
		through = time.Time{} // The next pass finds the rest.
	default:
		through = s.state.Finished
	}
	if decision.held == s.state.Held && through.Equal(s.state.HeldThrough) {
		return nil
	}
	_, err := s.updateState(ctx, func(next *state) error { next.Held, next.HeldThrough = decision.held, through; return nil })
	return err
}

// closeAbsent makes the chosen absent rows admit no one. Where a source has its
// own permissions, a document may have vanished because it was locked down.
func (s *settlement) closeAbsent(ctx context.Context, rows iter.Seq2[ledger.Row, error], chosen func(*ledger.Row) bool) error {
	if !s.traits.NativeAccess {
		return nil
	}
	return s.restate(ctx, rows, func(row *ledger.Row) bool {
		open := row.Claim != nil || row.Access != unknownAccess.fingerprint
		return open && s.standingOf(row) != unproven && chosen(row)
	}, closed)
}

func (s *settlement) delete(ctx context.Context, rows []ledger.Row, deletable func(*ledger.Row) bool) error {
	b, started := s.newBatch(ctx), s.now()
	jobs, err := b.reserve(ctx, rows, deletable)
	var returned []source.Record
	if err == nil {
		reads, cancel := untilStop(ctx, s.stop)
		returned = b.confirmAbsence(reads, jobs)
		cancel()
	}
	if _, err := b.finish(ctx, err); err != nil {
		return err
	}
	if _, err := s.reconcile(ctx, returned, started); err != nil {
		return err
	}
	if unconfirmed := only(jobs, func(j *job) bool { return isFailure(j.err) }); len(unconfirmed) > 0 {
		j := unconfirmed[len(unconfirmed)-1]
		s.unconfirmed = shorten(validText(j.row.Key)+": "+j.err.Error(), maxReasonBytes)
		if err := s.closeAbsent(ctx, s.rowsOfKeys(ctx, keysOf(unconfirmed)), everyRow); err != nil {
			return err
		}
	}
	for _, j := range jobs {
		if wait, throttled := errclass.ThrottledFor(j.err); throttled {
			s.result.wait = max(s.result.wait, wait)
			return errOutOfTime
		}
	}
	return ctx.Err()
}

// confirmAbsence aims at removing the documents that a look-up does not find
// either. It returns the records of those that are there after all.
func (b *batch) confirmAbsence(ctx context.Context, jobs []*job) (returned []source.Record) {
	_, findable := able[source.Finder](b.pipeline)
	for _, j := range jobs {
		j.aim, j.absent = remove, true
	}
	doubtful := only(jobs, func(j *job) bool {
		if j.row.KeyIsPath && b.leftOut(j.last) != "" {
			return false // It goes whatever the source says, which may be a refusal.
		}
		// A tombstone is the last word on an ID, but a path may be used again. Only a live row tells which it has.
		return findable && !evicted(&j.row) && (!j.row.Absence.Reported || j.row.KeyIsPath || !j.row.Live)
	})
	for i, answer := range b.lookUpAll(ctx, keysOf(doubtful)) {
		switch j := doubtful[i]; {
		case answer.err != nil:
			j.aim, j.err = leave, interruption(ctx, answer.err)
		case !answer.record.Deleted && b.policy.objection(&answer.record) == "":
			j.aim, returned = leave, append(returned, answer.record)
		}
	}
	return returned
}
