package engine

import (
	"time"

	"github.com/tidemark-sync/tidemark/shared/identity"
)

// pass is one listing of a source from end to end. It is stored, so that it
// can span invocations.
type pass struct {
	request
	Started time.Time     `json:"started"`
	Scope   identity.Hash `json:"scope"`
	// Doubts are the serials that it allows for.
	Doubts serials `json:"doubts,omitzero"`
	// First is the source's first pass, and Full one that lists everything.
	First bool `json:"first,omitempty"`
	Full  bool `json:"full,omitempty"`
	// Documents is how many there were at the start.
	Documents int64 `json:"documents"`

	// An ordered source is listed as Ranges, any other by a Stream of pages.
	Ranges  []*keyRange `json:"ranges,omitempty"`
	Samples samples     `json:"samples,omitzero"`
	// Guesses counts the ranges that were split off.
	Guesses int    `json:"guesses,omitempty"`
	Stream  stream `json:"stream,omitzero"`
	Mark    string `json:"mark,omitempty"`

	// Listed counts the keys, and Unwanted those of them that are left out.
	Listed   int64 `json:"listed,omitempty"`
	Unwanted int64 `json:"unwanted,omitempty"`
	// Downloads counts the claims for new content, Live the live rows met and
	// Busy the rows that were not simply bypassed.
	Downloads int64 `json:"downloads,omitempty"`
	Live      int64 `json:"live,omitempty"`
	// Unreadable counts the live rows met that admit no one.
	Unreadable int64 `json:"unreadable,omitempty"`
	Busy       int64 `json:"busy,omitempty"`
	// Missed counts the live rows whose keys the listing lacked, and
	// Spared those of them that are too new for the pass to call absent.
	Missed int64 `json:"missed,omitempty"`
	Spared int64 `json:"spared,omitempty"`
	// Unsettled says that the pass marked an absence or parked an arrival.
	Unsettled bool `json:"unsettled,omitempty"`
	// Reshared says that access changed, perhaps to a group that is not published yet.
	Reshared bool `json:"reshared,omitempty"`
	// Denies says that an ACL denied a group, and Mentioned that one named a group anew.
	Denies    bool `json:"denies,omitempty"`
	Mentioned bool `json:"mentioned,omitempty"`

	Conflicts []string `json:"conflicts,omitempty"`
	Gaps      []string `json:"gaps,omitempty"`
	Warnings  []string `json:"warnings,omitempty"`
}

// plan decides what kind of pass a request calls for.
func (p *pipeline) plan(s *state, r request, documents int64, now time.Time) *pass {
	// Its absences are dated by its start, and the last pass must not vouch for them.
	now = notBefore(now, s.Finished.Add(time.Nanosecond))
	r.Sweep = r.Sweep || !now.Before(s.Swept.Add(p.settings.SweepEvery))
	next := &pass{request: r, Started: now, Scope: p.policy.scope, Doubts: s.control.Doubts.Serials, First: s.Finished.IsZero(), Documents: documents}
	// Only a full listing can show that held documents have come back, or that spared ones are gone.
	next.Full = r.Sweep || r.Reindex != nil || s.Mark == "" || s.Scope != next.Scope || s.Held > 0 || s.Spared > 0 ||
		p.doubtsChanged(s, s.Doubts)
	if p.traits.Ordered {
		next.Full, next.Ranges = true, rangesBetween(s.Landmarks)
	} else if !next.Full {
		next.Stream.Since = s.Mark
	}
	return next
}

// restart turns the pass into a full one that begins now, and so can miss the rows written so far.
func (p *pass) restart(ordered bool, now time.Time) {
	*p = pass{
		request: p.request, Started: notBefore(now, p.Started), Scope: p.Scope, Doubts: p.Doubts, First: p.First, Full: true,
		Documents: p.Documents, Unsettled: p.Unsettled, Reshared: p.Reshared, Denies: p.Denies, Mentioned: p.Mentioned,
	}
	if ordered {
		p.Ranges = rangesBetween(nil)
	}
}

// foundAtRest reports whether the pass was a sweep that met every row, and had nothing to do for any.
func (p *pass) foundAtRest() bool { return p.Sweep && p.Busy == 0 && len(p.Gaps) == 0 }
