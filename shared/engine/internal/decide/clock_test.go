package decide

import (
	"testing"
	"time"

	"github.com/tidemark-sync/tidemark/shared/ledger"
)

// The tests of this package all take place at now, in a scan that began at started.
var (
	now     = time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)
	started = now.Add(-10 * time.Minute)
	during  = started.Add(time.Minute)
	earlier = started.Add(-time.Hour)
)

const day = 24 * time.Hour

func TestTouchedSince(t *testing.T) {
	for _, c := range []struct {
		name             string
		written, claimed time.Time
		want             bool
	}{
		{name: "a row written before the scan is untouched", written: earlier},
		{name: "a row written as the scan began is untouched", written: started},
		{name: "a row written during the scan is touched", written: during, want: true},
		{name: "an old claim does not touch a row", written: earlier, claimed: earlier},
		{name: "a claim made during the scan does", written: earlier, claimed: during, want: true},
		{name: "a writer's clock may be a little ahead", written: now.Add(4 * time.Minute), want: true},
		{name: "a clock that was far ahead does not shield its row", written: now.Add(5 * time.Minute), claimed: now.Add(day)},
	} {
		t.Run(c.name, func(t *testing.T) {
			row := ledger.Row{Version: c.written.UnixMilli()}
			if !c.claimed.IsZero() {
				row.Claim = &ledger.Claim{At: c.claimed}
			}
			check(t, touchedSince(&row, started, now), c.want)
		})
	}
}

func TestNotBefore(t *testing.T) {
	for _, c := range []struct {
		name           string
		previous, want time.Time
	}{
		{"a past time leaves the clock alone", earlier, now},
		{"a clock that is a little behind catches up", now.Add(time.Minute), now.Add(time.Minute)},
		{"a time far ahead is not believed", now.Add(day), now},
	} {
		t.Run(c.name, func(t *testing.T) { check(t, notBefore(now, c.previous), c.want) })
	}
}
