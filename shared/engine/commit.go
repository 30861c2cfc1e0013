package engine

import (
	"context"
	"errors"
	"time"

	"github.com/tidemark-sync/tidemark/shared/errclass"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
)

// finish carries out the jobs' aims, unless cause says that preparing them
// failed, and gives up their leases either way. What was read is worth keeping,
// so it goes on after ctx has ended.
func (b *batch) finish(ctx context.Context, cause error) (outcome, error) {
	interrupted := ctx.Err() != nil
	ctx = context.WithoutCancel(ctx)
	defer func() {
		for _, j := range b.jobs {
			if j.body.draft != nil {
				j.body.draft.Discard()
			}
		}
	}()
	var counts Counts
	if cause == nil {
		cause = b.chooseSlots(ctx)
	}
	if cause == nil {
		counts, cause = b.write(ctx)
	}

	var late []*job
	rows, again, now := rowsOf(b.jobs), make([]bool, len(b.jobs)), b.now()
	err := b.rewrite(ctx, rows, func(i int, row ledger.Row) (ledger.Row, bool) {
		j := b.jobs[i]
		switch {
		case !b.owns(&row):
			if again[i] = j.wrote; j.wrote {
				late = append(late, j)
			}
			return b.overtaken(row, j.slots(), now), j.wrote
		case cause != nil:
			row = j.released(row)
		default:
			row = j.concluded(row, now)
		}
		// Any message for another claim than the job's found the row leased.
		claim := row.Claim
		again[i] = claim != nil && claim.Sender != 0 && (!j.answers(claim) || j.absent)
		return row, true
	})
	var heirs []ledger.Row
	if err == nil {
		heirs, err = b.markHeirs(ctx, late)
	}
	if err == nil && !interrupted {
		err = b.dispatch(ctx, append(pick(rows, again), heirs...))
	}
	if errors.Is(cause, errLeaseLost) {
		cause = errOvertaken
	}
	var result outcome
	if cause == nil && err == nil {
		for i, j := range b.jobs {
			cause = errors.Join(cause, b.report(j, &counts))
			result.settle = result.settle || rows[i].Absence != nil && j.row.Absence == nil
		}
	}
	b.observe(counts)
	return result, errors.Join(cause, err)
}

var errOvertaken = errors.New("the work took longer than its lease, and is left to the next attempt")

func (j *job) answers(claim *ledger.Claim) bool {
	return claim != nil && j.row.Claim != nil && claim.Serial == j.row.Claim.Serial
}

// overtaken returns the row as a worker leaves it that has outlived its lease.
// Its events lose by their version, but it may have overwritten a newer body.
func (b *batch) overtaken(row ledger.Row, slots []ledger.Slot, now time.Time) ledger.Row {
	claim := ledger.Claim{At: now}
	if row.Claim != nil {
		claim = *row.Claim
	}
	claim.Serial, claim.Failure = kv.NewToken(), nil
	row.Claim, row.Strays = b.sent(claim, now), union(row.Strays, slots)
	return row
}

// released returns the row without the job's lease, and with all that is still in doubt.
func (j *job) released(row ledger.Row) ledger.Row {
	if row.Strays = union(row.Strays, row.Lease.Strays); j.wrote {
		row.Strays = union(row.Strays, row.Lease.Slots)
	}
	row.Lease = nil
	return row
}

// concluded returns the row as a job leaves it that did all it aimed at. The
// lister may have changed the row's claim or absence meanwhile; those stand.
func (j *job) concluded(row ledger.Row, now time.Time) ledger.Row {
	switch j.aim {
	case announce:
		row.Committed, row.Lease = j.committed(), nil
		if j.body.draft != nil && sameAbsence(row.Absence, j.row.Absence) {
			row.Absence = nil
		}
	case remove:
		row.Committed, row.Lease = ledger.Committed{Slot: ledger.Slot{ID: row.Slot.ID}}, nil
		if len(row.Strays) == 0 {
			row.Absence = nil
		}
	case narrow:
		row.Access, row.Strays, row.Lease = j.record.ACL.Fingerprint(), union(row.Strays, row.Lease.Strays), nil
		row.Unreadable = j.record.ACL.AdmitsNoOne()
	default:
		row = j.released(row)
	}
	if !j.answers(row.Claim) || j.absent && (j.aim != remove || evicted(&row)) {
		return row
	}

	gone, evicts := errors.Is(j.err, errGone), j.evicts()
	if (gone || evicts) && row.Absence == nil && (row.Live || unfinished(&row)) {
		row.Absence = &ledger.Absence{Since: row.Claim.At, Excluded: errors.Is(j.err, errTooLarge)}
	}
	switch {
	case j.err == nil || gone:
		row.Claim = nil
	case evicts || isFailure(j.err):
		row.Claim = failed(*row.Claim, j.err, evicts, now)
	}
	return row
}

func sameAbsence(a, b *ledger.Absence) bool {
	return a != nil && b != nil && a.Since.Equal(b.Since) && a.Reported == b.Reported
}

// evicts reports whether the job found that the document's content cannot be
// had, so that what the corpus holds would be out of date for good.
func (j *job) evicts() bool {
	claimed := j.row.Claim.Record
	withheld := errors.Is(j.err, errclass.ErrUnavailable) && !errors.Is(j.err, errclass.ErrUnpublished)
	return errors.Is(j.err, errTooLarge) || withheld && claimed != nil && !sameContent(claimed, &j.row.Committed)
}

func evicted(row *ledger.Row) bool {
	return row.Claim != nil && row.Claim.Failure != nil && row.Claim.Failure.Evicts
}

// A failing document is tried by each of the next few passes, then ever more rarely.
const (
	promptAttempts            = 3
	firstBackOff, lastBackOff = 15 * time.Minute, 24 * time.Hour
)

// failed returns a claim as it waits after an attempt.
func failed(claim ledger.Claim, cause error, evicts bool, now time.Time) *ledger.Claim {
	failure := &ledger.Failure{Reason: cause.Error(), Attempts: 1, At: now, Evicts: evicts}
	failure.Skipped = evicts || errors.Is(cause, errclass.ErrUnavailable)
	if claim.Failure != nil {
		failure.Attempts += claim.Failure.Attempts
	}
	claim.Failure, claim.Sender, claim.Due = failure, 0, now
	switch {
	case errors.Is(cause, errTooLarge):
		claim.Due = now.AddDate(100, 0, 0) // Only a change to it or to max_size can help.
	case failure.Skipped:
		claim.Due = now.Add(lastBackOff)
	case failure.Attempts >= promptAttempts:
		claim.Due = now.Add(min(firstBackOff<<min(failure.Attempts-promptAttempts, 10), lastBackOff))
	}
	return &claim
}

// report counts a concluded job. It returns the job's error if that is one of our own storage.
func (b *batch) report(j *job, counts *Counts) error {
	switch {
	case j.aim == announce && j.body.draft != nil:
		counts.Fetched++
		counts.Bytes += j.body.size
	case j.aim == announce && j.err == nil:
		counts.Bypassed++
	}
	_, throttled := errclass.ThrottledFor(j.err)
	switch {
	case j.err == nil || throttled || errors.Is(j.err, errGone) || errors.Is(j.err, errOutOfTime):
	case errors.Is(j.err, errTooLarge) || errors.Is(j.err, errclass.ErrUnavailable) && !j.absent:
		counts.Skipped++
		b.log.Info("document skipped", "key", j.row.Key, "reason", j.err)
	case isFailure(j.err):
		counts.Failed++
		b.log.Warn("document failed", "key", j.row.Key, "error", j.err)
	case !b.reported:
		b.reported = true
		return j.err
	}
	return nil
}
