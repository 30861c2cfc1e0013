package ledgertest

import (
	"fmt"
	"slices"
	"time"

	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/ledger"
)

func queued(due time.Time) ledger.Pending { return ledger.Pending{Claim: &ledger.Claim{Due: due}} }

// selected returns the keys sorted, since Select promises no order.
func (s *subject) selected(list ledger.List, span keyrange.Span) []string {
	s.Helper()
	return slices.Sorted(slices.Values(keysOf(collect(s, s.ledger.Select(s.ctx, docs, list, span)))))
}

func (s *subject) count(name string, list ledger.List) int64 {
	s.Helper()
	count, err := s.ledger.Count(s.ctx, name, list)
	s.check(err)
	return count
}

func rowsMoveBetweenLists(s *subject) {
	s.create(other, FullRow("a"))
	row, absence := ledger.Row{Key: "a"}, &ledger.Absence{Since: epoch}
	for i, step := range []struct {
		pending   ledger.Pending
		keyIsPath bool
		lists     []ledger.List
	}{
		{ledger.Pending{Claim: &ledger.Claim{Arrival: true}}, true, []ledger.List{ledger.Arrivals}},
		{queued(epoch), true, []ledger.List{ledger.Queued}},
		{queued(epoch.Add(time.Hour)), true, []ledger.List{ledger.Queued}},
		{ledger.Pending{Claim: &ledger.Claim{Failure: &ledger.Failure{}}}, true, []ledger.List{ledger.Failed}},
		{FullRow("a").Pending, true, []ledger.List{ledger.Skipped, ledger.Absent, ledger.AbsentByHash}},
		{ledger.Pending{Absence: absence}, false, []ledger.List{ledger.Absent}},
		{ledger.Pending{}, true, nil},
	} {
		swap := replacing(row, document("a"))
		swap.New.Pending, swap.New.KeyIsPath = step.pending, step.keyIsPath
		s.swap(docs, swap)
		row = swap.New
		for _, list := range ledger.Lists {
			var want []ledger.Row
			if slices.Contains(step.lists, list) {
				want = append(want, row)
			}
			what := fmt.Sprintf("step %d, list %s", i, list)
			equal(s, what, collect(s, s.ledger.Select(s.ctx, docs, list, keyrange.Span{})), want)
			equal(s, what+", count", s.count(docs, list), int64(len(want)))
		}
	}
}

func selectKeepsToSpan(s *subject) {
	later := epoch.Add(time.Millisecond)
	absent := func(key, content string) ledger.Row {
		row := document(key)
		row.ChangeMarker, row.Absence = identity.Of(content), &ledger.Absence{Since: epoch}
		return row
	}
	s.create(docs,
		ledger.Row{Key: "now", Pending: queued(epoch)}, ledger.Row{Key: "also now", Pending: queued(epoch)},
		ledger.Row{Key: "later", Pending: queued(later)}, ledger.Row{Key: "at once", Pending: queued(time.Time{})},
		absent("a/x", "same"), absent("b/x", "same"), absent("b/y", "same"), absent("c/x", "different"))

	equal(s, "due earlier", s.selected(ledger.Queued, ledger.DueBy(epoch.Add(-time.Millisecond))), []string{"at once"})
	equal(s, "due now", s.selected(ledger.Queued, ledger.DueBy(epoch)), []string{"also now", "at once", "now"})
	equal(s, "not yet due", s.selected(ledger.Queued, keyrange.Span{After: ledger.DueBy(epoch).Through}), []string{"later"})
	likeness := ledger.Likeness(identity.Of("same"), "moved/x")
	equal(s, "same content", s.selected(ledger.Absent, keyrange.Under(likeness[:ledger.SameContent])), []string{"a/x", "b/x", "b/y"})
	equal(s, "same name", s.selected(ledger.Absent, keyrange.Under(likeness[:ledger.SameName])), []string{"a/x", "b/x"})
}

func selectYieldsEachRowOnce(s *subject) {
	keys := numbered()
	s.create(docs, each(keys, func(key string) ledger.Row {
		return ledger.Row{Key: key, Pending: ledger.Pending{Absence: &ledger.Absence{Since: epoch}}}
	})...)
	equal(s, "keys", s.selected(ledger.Absent, keyrange.Span{}), keys)
}

func selectWhileWriting(s *subject) {
	keys := numbered()
	s.create(docs, each(keys, func(key string) ledger.Row { return ledger.Row{Key: key, Pending: queued(epoch)} })...)
	equal(s, "count", s.count(docs, ledger.Queued), int64(len(keys)))
	due := s.ledger.Select(s.ctx, docs, ledger.Queued, ledger.DueBy(epoch))
	for range 20 {
		s.check(firstError(due))
	}
	var seen []string
	for row, err := range due {
		s.check(err)
		seen = append(seen, row.Key)
		equal(s, "postponed", s.swap(docs, replacing(row, ledger.Row{Key: row.Key, Pending: queued(epoch.Add(time.Hour))})), []bool{true})
	}
	slices.Sort(seen)
	equal(s, "keys", seen, keys)
	equal(s, "still due", s.selected(ledger.Queued, ledger.DueBy(epoch)), nil)
	equal(s, "still queued", s.selected(ledger.Queued, keyrange.Span{}), keys)
}
