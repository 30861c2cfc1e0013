package engine

import (
	"context"
	"iter"

	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// coverGap sees to the rows in a part of the source that could not be listed.
// None of them counts as missing, and their access still has to be right.
func (l *listing) coverGap(ctx context.Context, gap source.Gap) error {
	if l.survey {
		return nil
	}
	rows := l.ledger.Scan(ctx, l.name, spanOf(gap.Prefix))
	wasMissing := func(row *ledger.Row) bool { return row.Absence != nil && !row.Absence.Reported && !unfinished(row) }
	err := inBatches(rows, wasMissing, func(rows []ledger.Row) error {
		return l.rewrite(ctx, rows, func(_ int, row ledger.Row) (ledger.Row, bool) {
			changed := wasMissing(&row)
			row.Absence = nil
			return row, changed
		})
	})
	switch {
	case err != nil:
		return err
	case gap.AccessLost && l.traits.NativeAccess:
		return l.restate(ctx, rows, everyRow, closed)
	case l.accessOutdated():
		return l.restate(ctx, rows, everyRow, l.reassess)
	}
	return nil
}

// accessOutdated reports whether rows that no listing reaches may have other access than they should.
func (l *listing) accessOutdated() bool {
	return l.before.Rules != l.policy.rules || l.doubtsChanged(&l.before, l.before.Applied)
}

// reassess is the regrant that follows the configuration and the doubts.
func (l *listing) reassess(record *source.Record) grant {
	return l.resolver.guard.narrow(l.policy.reassess(record, l.traits.NativeAccess))
}

func everyRow(*ledger.Row) bool { return true }

// regrant gives the access that a record is to have in place of its own.
type regrant func(*source.Record) grant

func closed(*source.Record) grant { return unknownAccess }

// restate claims those of the chosen rows whose access is not what grantFor says, without a call to the source.
func (p *pipeline) restate(ctx context.Context, rows iter.Seq2[ledger.Row, error], chosen func(*ledger.Row) bool, grantFor regrant) error {
	concerned := func(row *ledger.Row) bool { return (row.Live || row.Claim != nil) && chosen(row) }
	return inBatches(rows, concerned, func(rows []ledger.Row) error { return p.restateRows(ctx, rows, concerned, grantFor) })
}

func (p *pipeline) restateRows(ctx context.Context, rows []ledger.Row, chosen func(*ledger.Row) bool, grantFor regrant) error {
	last, err := p.lastEvents(ctx, rows)
	if err != nil {
		return err
	}
	now, claimed := p.now(), make([]bool, len(rows))
	err = p.rewrite(ctx, rows, func(i int, row ledger.Row) (ledger.Row, bool) {
		claim, changed := withAccess(&row, last[i], grantFor)
		if claimed[i] = changed && chosen(&row); claimed[i] {
			row.Claim = p.sent(claim, now)
		}
		return row, claimed[i]
	})
	if err != nil {
		return err
	}
	return p.dispatch(ctx, pick(rows, claimed))
}

// withAccess returns a claim for the state that a row is in or heading for,
// but with other access, and whether that differs.
func withAccess(row *ledger.Row, last *change.Event, grantFor regrant) (ledger.Claim, bool) {
	var claim ledger.Claim
	if row.Claim != nil {
		claim = *row.Claim
	}
	var record source.Record
	switch {
	case claim.Record != nil:
		record = *claim.Record
	case row.Live && last != nil:
		record = *recordOf(row, last)
	default:
		return claim, false
	}
	g := grantFor(&record)
	if g.fingerprint == record.ACL.Fingerprint() {
		return claim, false
	}
	record.ACL, record.AccessRef = g.acl, ""
	return ledger.Claim{
		Serial: kv.NewToken(), At: claim.At, Record: &record,
		MayBeOutdated: claim.MayBeOutdated, Reindex: claim.Reindex, Backfill: claim.Backfill && !row.Live,
	}, true
}

// lastEvents returns the last event of each live row, nil where there is none.
func (p *pipeline) lastEvents(ctx context.Context, rows []ledger.Row) ([]*change.Event, error) {
	var ids []string
	var owners []int
	for i := range rows {
		if rows[i].Live && !rows[i].Adopted {
			ids, owners = append(ids, p.idOf(rows[i].Key, rows[i].Slot).String()), append(owners, i)
		}
	}
	last := make([]*change.Event, len(rows))
	if len(ids) == 0 {
		return last, nil
	}
	events, err := p.ledger.Recall(ctx, p.name, ids)
	for n, event := range events {
		// An attempt that died before its commit may have left a deletion, or
		// handed the ID to another key.
		if i := owners[n]; event != nil && event.Content != nil && event.Key == jsonText(rows[i].Key) {
			last[i] = event
		}
	}
	return last, err
}

// jsonText returns text as it comes back from JSON: each invalid byte replaced.
func jsonText(text string) string { return string([]rune(text)) }

// pick returns the items whose flag is set.
func pick[T any](items []T, flags []bool) []T {
	var picked []T
	for i, item := range items {
		if flags[i] {
			picked = append(picked, item)
		}
	}
	return picked
}
