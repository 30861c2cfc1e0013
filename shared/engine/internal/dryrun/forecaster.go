package dryrun

import (
	"strings"

	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/config"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/decide"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/lister"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/state"
	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/ledger"
)

// maxUnpaired keeps memory flat. Beyond it, a move may be forecast as created and deleted.
const maxUnpaired = 100_000

// forecaster gathers a survey's findings.
type forecaster struct {
	// certain is what happens whatever the hold. Held are the deletions under one,
	// and later the others that may be held.
	certain, held, later Forecast
	// unpaired holds, by marker, the new or else the absent keys that may prove half of a move.
	unpaired map[identity.Hash][]half
	waiting  int
}

// half is a key that is created or deleted, unless it has moved.
type half struct {
	change Change
	// lot is where a deletion is counted if it is no move.
	lot *Forecast
}

func (f *forecaster) take(survey *lister.Survey, found *decide.Finding) {
	row := &found.Row
	if found.Presence != decide.Present {
		if row.Live {
			gone := Change{Type: change.Deleted, Key: row.Key, unreadable: -oneIf(row.Unreadable)}
			f.pair(half{gone, f.lotOf(survey.Before, found)}, row.ChangeMarker, row.KeyIsPath)
		}
		return
	}
	record, difference := found.Record, survey.Scan.Foresee(found)
	c := Change{
		Type: difference.EventType(), Key: row.Key, Path: record.Path, Bytes: record.Size,
		acl: record.ACL, unreadable: oneIf(record.ACL.AdmitsNoOne()) - oneIf(row.Unreadable),
	}
	switch {
	case decide.ClaimCovers(found) && row.Claim.List() == ledger.Skipped:
		f.certain.Counts.Skipped++
	case !row.Live:
		f.pair(half{change: c}, record.ChangeMarker(), record.KeyIsPath && survey.Pass.Documents > 0)
	case c.Type == "":
		f.certain.Counts.Unchanged++
		f.certain.Counts.Unreadable += c.unreadable
	case difference.Body || decide.NeedsDownload(found):
		f.certain.addDownload(c)
	default:
		c.Bytes = 0
		f.certain.Counts.Unchanged++
		f.certain.add(c)
	}
}

// lotOf returns where the deletion of a live row is counted.
func (f *forecaster) lotOf(s *state.State, found *decide.Finding) *Forecast {
	switch row := &found.Row; {
	case found.Presence != decide.Missing || row.Absence != nil && row.Absence.Reported:
		return &f.certain
	case row.Absence != nil && s.HoldCovers(row):
		return &f.held
	}
	return &f.later
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}

// pair joins a key to the other half of its move, or keeps it until that may come.
func (f *forecaster) pair(h half, marker identity.Hash, mayMove bool) {
	switch others := f.unpaired[marker]; {
	case !mayMove || marker.IsZero():
		f.countAlone(h)
	case len(others) > 0 && others[0].change.Type != h.change.Type:
		f.unpaired[marker] = others[1:]
		f.waiting--
		if len(others) == 1 {
			delete(f.unpaired, marker)
		}
		f.countMove(h.change, others[0].change)
	case f.waiting == maxUnpaired:
		f.countAlone(h)
	default:
		// The clones let go of the page that the text is a part of.
		h.change.Key, h.change.Path = strings.Clone(h.change.Key), strings.Clone(h.change.Path)
		f.unpaired[marker] = append(others, h)
		f.waiting++
	}
}

func (f *forecaster) countMove(to, from Change) {
	if to.Type == change.Deleted {
		to, from = from, to
	}
	f.certain.Counts.Unchanged++
	f.certain.add(Change{
		Type: decide.Difference{Moved: true}.EventType(), Key: to.Key, Path: to.Path,
		from: from.Key, acl: to.acl, unreadable: to.unreadable + from.unreadable,
	})
}

func (f *forecaster) countAlone(h half) {
	if h.change.Type == change.Created {
		f.certain.addDownload(h.change)
	} else {
		h.lot.add(h.change)
	}
}

// giveUpOnMoves counts the keys whose other half never came.
func (f *forecaster) giveUpOnMoves() {
	for _, halves := range f.unpaired {
		for _, h := range halves {
			f.countAlone(h)
		}
	}
}

// applyHold adds the deletions that would go through, and counts the others.
func (f *forecaster) applyHold(pass *state.Pass, approved, nativeAccess bool, bound config.DeleteBound) {
	hold := decide.Hold{DeleteHeld: true, DeleteLater: true}
	if !approved {
		missing := decide.MissingCounts{Held: f.held.Counts.Deleted, Later: f.later.Counts.Deleted}
		hold = decide.DecideHold(missing, pass.Documents, pass.Full && pass.FoundNothing(), false, bound)
	}
	f.certain.Counts.Held = hold.Held
	f.addLot(&f.held, hold.DeleteHeld, nativeAccess)
	f.addLot(&f.later, hold.DeleteLater, nativeAccess)
}

func (f *forecaster) addLot(lot *Forecast, deleted, nativeAccess bool) {
	all := &f.certain
	if deleted {
		all.Counts.Add(lot.Counts)
		all.Changes = append(all.Changes, lot.Changes[:min(len(lot.Changes), maxChangesShown-len(all.Changes))]...)
	} else if nativeAccess {
		// Those that still admit someone are closed.
		closed := lot.Counts.Deleted + lot.Counts.Unreadable
		all.Counts.Permissions += closed
		all.Counts.Unreadable += closed
	}
}
