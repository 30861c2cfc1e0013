package github

import (
	"time"

	"github.com/tidemark-sync/tidemark/shared/identity"
)

// maxRecount is the most issues that are all listed at once because one has
// vanished. In a larger repository the sweep finds it.
const maxRecount = 5000

// observation is what a survey says about one stage of one repository.
type observation struct {
	// Common covers what all of the stage's records share, such as the visibility.
	Common identity.Hash `json:"Shape"`
	// Activity changes with any of its documents. Zero is "cannot tell".
	Activity identity.Hash `json:"Pulse"`
	Public   bool
	// Count is the number of issues or pull requests.
	Count int
	Clock interval
}

// checkpoint is the observation that a stage was last listed for.
//
// It is written before the stage is listed, and is confirmed only once its listing
// has ended, which a later listing knows from its mark. Until then it says what
// is still pending. So a listing may be repeated or abandoned at any point.
type checkpoint struct {
	observation
	// Listing is the number of the listing that wrote it, or 0 if the stage failed.
	Listing int64
	// Since is the number in that listing's mark.
	Since int64
	// From is the time that it goes back to; zero lists the whole stage.
	From time.Time `json:",omitzero"`
	// Exposed says that documents which are no longer public may still say so.
	Exposed bool `json:",omitzero"`
}

// listing numbers the current listing and the one whose mark it follows, if any.
type listing struct{ Number, Since int64 }

// plan decides whether a stage is due, and how far back it is to be listed.
// Recent is its most recently changed issues or pull requests.
func (l listing) plan(last checkpoint, now observation, recent []recentThread, overlap time.Duration) (next checkpoint, due bool) {
	confirmed := last.Listing != 0 && last.Listing <= l.Since
	next = checkpoint{observation: now, Listing: l.Number, Since: l.Since}
	next.Exposed = !now.Public && (last.Public || last.Exposed && !confirmed)

	from := last.Clock.Earliest.Add(-overlap)
	switch clockWentBack := from.After(now.Clock.Latest); {
	case l.Since == 0, l.Since < last.Since, now.Common != last.Common, clockWentBack:
	case !confirmed:
		next.From = last.From
	case now.Activity == last.Activity && !now.Activity.IsZero():
		return last, false
	case len(recent) > 0 && !countFell(last.observation, now, recent):
		next.From = from
	}
	return next, true
}

// countFell reports a count that is lower than the new issues would make it.
// Lists say nothing else of those that were deleted or transferred.
func countFell(last, now observation, recent []recentThread) bool {
	expected := last.Count
	for _, thread := range recent {
		if thread.CreatedAt.After(last.Clock.Latest) && !thread.CreatedAt.After(now.Clock.Latest) {
			expected++
		}
	}
	return now.Count < expected && now.Count <= maxRecount
}

// failed leaves the stage pending. Documents that lose their ACLs are all pending.
func (c checkpoint) failed(accessLost bool) checkpoint {
	c.Listing = 0
	if accessLost {
		c.From = time.Time{}
	}
	return c
}
