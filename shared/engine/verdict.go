package engine

import (
	"time"

	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/queue"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// presence is what a look at the source showed of a key.
type presence int

const (
	present presence = iota
	// unwanted keys exist but are excluded or too large.
	unwanted
	// missing keys were left out of a complete listing.
	missing
	// reportedGone keys are gone on the source's own word.
	reportedGone
)

// finding sets what the source showed of a key beside its row.
type finding struct {
	row      ledger.Row
	presence presence
	// sighting is set for a key that is present.
	sighting
	// backfill and arrival are for the claim, should one be made.
	backfill, arrival bool
}

// terms are the circumstances of a look at the source.
type terms struct {
	// started is when the look began. It says nothing of rows touched since.
	started time.Time
	reindex *queue.Window
	// hinted says that the source named these keys because something changed.
	hinted bool
	// nativeAccess says that the ACLs are the source's own, and skew is how far behind another worker's clock may be.
	nativeAccess bool
	skew         time.Duration
}

func (p *pipeline) newTerms(started time.Time, hinted bool) terms {
	t := terms{started: started, hinted: hinted, nativeAccess: p.traits.NativeAccess}
	if !p.opt.Exclusive {
		t.skew = leaseMargin
	}
	return t
}

// verdict is what a finding calls for.
type verdict int

const (
	ignore verdict = iota
	// bypass: the committed state is current.
	bypass
	// restore: as bypass, but the row says that the key is absent or miscounts it.
	restore
	// await: the row's claim already asks for this state.
	await
	claim
	// withdraw: the key went before anything was published.
	withdraw
	markAbsent
)

func (t *terms) judge(f *finding, now time.Time) verdict {
	if f.presence != present {
		return t.judgeAbsent(f, now)
	}
	row := &f.row
	reindex := t.reindex != nil && t.reindex.Contains(f.Modified)
	switch {
	case row.Claim != nil:
		if claimCovers(row, f.sighting) && (row.Claim.Reindex || !reindex) {
			return await
		}
		return claim
	case reindex || unfinished(row) || !f.matches(&row.Committed):
		return claim
	case row.Absence != nil && row.Absence.Reported && row.KeyIsPath && recent(row.Absence.Since, t.started, now):
		return ignore // Either may be the later word. The sweeper's look-up decides.
	case row.Absence != nil || row.Unreadable != f.ACL.AdmitsNoOne():
		return restore
	}
	return bypass
}

func (t *terms) judgeAbsent(f *finding, now time.Time) verdict {
	row := &f.row
	switch {
	case f.presence == missing && touchedBetween(row, t.started, now):
		return ignore
	case !row.Live && !unfinished(row):
		if row.Claim != nil {
			return withdraw
		}
		return ignore
	case row.Absence == nil || f.presence == reportedGone && !row.Absence.Reported:
		return markAbsent
	case !row.Absence.Reported && !evicted(row) && row.Absence.Excluded != (f.presence == unwanted):
		return markAbsent
	}
	return ignore
}

// spares reports whether the verdict passes over a missing document because its row is too new.
func (v verdict) spares(f *finding) bool {
	return v == ignore && f.presence == missing && f.row.Live && f.row.Absence == nil
}

// matches reports whether the sighting proves the committed state current.
func (s sighting) matches(committed *ledger.Committed) bool {
	return sameContent(s.Record, committed) && s.accessErr == nil &&
		(s.label.IsZero() || s.label == committed.Label) && !s.changesAccess(committed)
}

func (s sighting) changesAccess(committed *ledger.Committed) bool {
	return committed.Live && s.access != committed.Access
}

// claimCovers reports whether working off the row's claim will reach the sighted state.
func claimCovers(row *ledger.Row, s sighting) bool {
	claimed, failure := row.Claim.Record, row.Claim.Failure
	switch {
	case claimed == nil:
		return false
	case row.Absence != nil && (failure == nil || !failure.Evicts):
		return false
	case s.Marker().IsZero() && row.Lease != nil:
		return false // The read under way may be older than whatever prompted this look.
	}
	return claimed.Marker() == s.Marker() && claimed.Birth == s.Birth && claimed.Partial == s.Partial &&
		labelOf(claimed) == labelOf(s.Record) && claimed.ACL.Fingerprint() == s.ACL.Fingerprint() &&
		row.Claim.AccessUnread == (s.accessErr != nil)
}

// unfinished reports whether corpus and feed may differ from the committed state.
func unfinished(row *ledger.Row) bool { return row.Lease != nil || len(row.Strays) > 0 }

// clockSkew is how far ahead of ours another process's clock may be. A version
// beyond that came from a clock that was wrong, and must not shield its row for ever.
const clockSkew = 5 * time.Minute

// notBefore keeps a clock that is a little behind from turning the order of two times round.
func notBefore(now, earlier time.Time) time.Time {
	if recent(earlier, now, now) {
		return earlier
	}
	return now
}

func touchedBetween(row *ledger.Row, started, now time.Time) bool {
	return recent(time.UnixMilli(row.Version), started, now) || row.Claim != nil && recent(row.Claim.At, started, now)
}

func recent(t, started, now time.Time) bool { return t.After(started) && t.Before(now.Add(clockSkew)) }

// toClaim returns the record for a finding's claim. Where a claim for other content
// was made during the look, either may be the later, and only a download can tell.
func (t *terms) toClaim(f *finding, now time.Time) *source.Record {
	rival := f.row.Claim
	if rival == nil || rival.Record == nil || rival.Record.Marker() == f.Marker() ||
		!recent(rival.At, t.started, now) || !sameContent(f.Record, &f.row.Committed) {
		return f.Record
	}
	record := *f.Record
	record.Fingerprint, record.Stamp = identity.Hash{}, identity.Hash{}
	return &record
}

// mayBeOutdated reports whether a finding may undo a change of access that was read after it.
func (t *terms) mayBeOutdated(f *finding, now time.Time) bool {
	row := &f.row
	if !t.nativeAccess || !touchedBetween(row, t.started.Add(-t.skew), now) {
		return false
	}
	rivalled := row.Claim != nil && row.Claim.Record != nil && (row.Claim.MayBeOutdated || row.Claim.Record.ACL.Fingerprint() != f.access)
	return f.changesAccess(&row.Committed) || rivalled || unfinished(row)
}

// carryOut returns the row as a verdict leaves it, and whether it changed. A
// new claim is yet to be given a sender.
func (t *terms) carryOut(v verdict, f *finding, now time.Time) (ledger.Row, bool) {
	row := f.row
	switch v {
	case restore:
		row.Absence, row.Unreadable = nil, f.ACL.AdmitsNoOne()
	case withdraw:
		row.Claim = nil
	case markAbsent:
		since := t.started
		if row.Absence != nil && !row.Absence.Excluded {
			since = row.Absence.Since
		}
		row.Absence = &ledger.Absence{Since: since, Reported: f.presence == reportedGone, Excluded: f.presence == unwanted}
		// The claim stays if anything may be published: it may narrow access, which must not wait for a hold.
		if row.Claim != nil && (!row.Live && !unfinished(&row) || row.Claim.Failure != nil) {
			row.Claim = nil
		}
	case claim:
		replaced := row.Claim
		row.Absence, row.Claim = nil, &ledger.Claim{
			Serial:        kv.NewToken(),
			At:            now,
			Record:        t.toClaim(f, now),
			AccessUnread:  f.accessErr != nil,
			AccessDoubted: f.accessErr != nil && (t.hinted || replaced != nil),
			MayBeOutdated: t.mayBeOutdated(f, now),
			Reindex:       t.reindex != nil && t.reindex.Contains(f.Modified) || replaced != nil && replaced.Reindex,
			Arrival:       f.arrival && !row.Live,
			Backfill:      f.backfill && !f.changesAccess(&row.Committed),
		}
	default:
		return row, false
	}
	return row, true
}
