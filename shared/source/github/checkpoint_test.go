package github

import (
	"testing"
	"time"

	"github.com/tidemark-sync/tidemark/shared/identity"
)

func TestHowFarBackAStageIsListed(t *testing.T) {
	const overlap = 5 * time.Minute
	then := time.Date(2026, time.June, 1, 12, 0, 0, 0, time.UTC)
	at := func(t time.Time) interval { return interval{Earliest: t, Latest: t} }
	sinceThen, pendingFrom := then.Add(-overlap), then.Add(-time.Hour)
	var whole time.Time
	changed := identity.Of("changed")

	type inputs struct {
		since int64
		last  checkpoint
		now   observation
	}
	for _, test := range []struct {
		name         string
		change       func(*inputs)
		due, exposed bool
		from         time.Time
	}{
		{name: "no change", change: func(*inputs) {}},
		{name: "a full listing", change: func(in *inputs) { in.since = 0 }, due: true, from: whole},
		{name: "new activity", change: func(in *inputs) { in.now.Activity = changed }, due: true, from: sinceThen},
		{name: "activity that cannot be told", change: func(in *inputs) { in.last.Activity, in.now.Activity = identity.Hash{}, identity.Hash{} }, due: true, from: sinceThen},
		{name: "an issue has gone", change: func(in *inputs) { in.now.Activity, in.now.Count = changed, 9 }, due: true, from: whole},
		{name: "the last mark was lost", change: func(in *inputs) { in.since = 4 }, due: true, from: pendingFrom},
		{name: "the mark is older still", change: func(in *inputs) { in.since = 3 }, due: true, from: whole},
		{name: "the stage failed", change: func(in *inputs) { in.last = in.last.failed(false) }, due: true, from: pendingFrom},
		{name: "it failed and lost its ACLs", change: func(in *inputs) { in.last = in.last.failed(true) }, due: true, from: whole},
		{name: "the clock went back", change: func(in *inputs) { in.now.Clock = at(pendingFrom) }, due: true, from: whole},
		{name: "it is no longer public", change: func(in *inputs) { in.last.Public, in.now.Common = true, changed }, due: true, exposed: true, from: whole},
		{name: "closing it is not confirmed", change: func(in *inputs) { in.last.Exposed, in.since = true, 4 }, due: true, exposed: true, from: pendingFrom},
	} {
		seen := observation{Activity: identity.Of("activity"), Count: 10, Clock: at(then)}
		in := inputs{since: 5, last: checkpoint{observation: seen, Listing: 5, Since: 4, From: pendingFrom}, now: seen}
		in.now.Clock = at(then.Add(time.Hour))
		test.change(&in)
		next, due := listing{Number: 6, Since: in.since}.plan(in.last, in.now, []recentThread{{Number: 1}}, overlap)
		if due != test.due || due && (!next.From.Equal(test.from) || next.Exposed != test.exposed) {
			t.Errorf("%s: got %+v, due %t", test.name, next, due)
		}
	}
}
