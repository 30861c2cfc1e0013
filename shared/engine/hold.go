package engine

import (
	"github.com/tidemark-sync/tidemark/shared/config"
	"github.com/tidemark-sync/tidemark/shared/ledger"
)

// absences counts the documents that listings have left out, by what may be done about them.
type absences struct {
	// held are those that the hold in force covers, and later the ones found since.
	held, later int64
	// undecided may yet join the later ones. They count towards the bound, or a
	// mass deletion could pass in parts.
	undecided int64
}

// holdDecision says which missing documents wait for approval, and which go.
type holdDecision struct {
	// held is how many wait for approval; coversLater that the later ones are among them.
	held        int64
	coversLater bool
	// deleteHeld and deleteLater let each lot go.
	deleteHeld, deleteLater bool
}

// decideHold judges the documents under a hold apart from those that went
// missing later, so that an accident does not keep a deliberate deletion back.
// A pass under way may be about to find that all are back, so it ends no hold.
func decideHold(a absences, documents int64, emptyListing, holdStays bool, bound config.DeleteBound) holdDecision {
	stands := a.held > 0 && (holdStays || exceeds(a.held, documents, emptyListing, bound))
	if !stands {
		all := a.held + a.later
		if exceeds(all, documents, emptyListing, bound) || holdStays && all > 0 {
			return holdDecision{held: all, coversLater: true}
		}
		passes := !exceeds(all+a.undecided, documents, emptyListing, bound)
		return holdDecision{deleteHeld: passes, deleteLater: passes}
	}
	if exceeds(a.later, documents-a.held, emptyListing, bound) {
		return holdDecision{held: a.held + a.later, coversLater: true}
	}
	return holdDecision{held: a.held, deleteLater: !exceeds(a.later+a.undecided, documents-a.held, emptyListing, bound)}
}

// exceeds reports whether deleting so many of a source's documents needs approval.
func exceeds(deletions, documents int64, emptyListing bool, bound config.DeleteBound) bool {
	return deletions > 0 && (emptyListing || deletions > bound.Documents && float64(deletions) > bound.Share*float64(documents))
}

// isGuarded reports whether a row's deletion rests on a listing alone, and has not been approved.
func (s *state) isGuarded(row *ledger.Row) bool {
	absence := row.Absence
	return row.Live && !absence.Reported && !absence.Excluded && (s.Approved.IsZero() || absence.Since.After(s.Approved))
}

// holdCovers reports whether a guarded row is one of those that caused the hold.
func (s *state) holdCovers(row *ledger.Row) bool {
	return s.Held > 0 && (s.HeldThrough.IsZero() || !row.Absence.Since.After(s.HeldThrough))
}
