package decide

import (
	"time"

	"github.com/tidemark-sync/tidemark/shared/ledger"
)

// maxClockLead is how far ahead of ours another process's clock may be. A time
// beyond that came from a clock that was wrong, and must not shield its row for ever.
const maxClockLead = 5 * time.Minute

// recent reports whether t is after started, and not implausibly far after now.
func recent(t, started, now time.Time) bool {
	return t.After(started) && t.Before(now.Add(maxClockLead))
}

// notBefore keeps a clock that is a little behind from turning the order of two times round.
func notBefore(now, earlier time.Time) time.Time {
	if recent(earlier, now, now) {
		return earlier
	}
	return now
}

func touchedSince(row *ledger.Row, started, now time.Time) bool {
	return recent(time.UnixMilli(row.Version), started, now) || row.Claim != nil && recent(row.Claim.At, started, now)
}
