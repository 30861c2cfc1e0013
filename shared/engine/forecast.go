package engine

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/queue"
)

// Forecast is what a sync would do, as far as a listing can tell: a download
// may still show that content is unchanged, or has only moved.
type Forecast struct {
	// Counts leave out what Observe is told of the listing itself.
	Counts Counts
	// Changes are the first few.
	Changes []Change
}

// Change is one event that a sync would publish.
type Change struct {
	Type change.Type `json:"type"`
	Key  string      `json:"key"`
	Path string      `json:"path,omitempty"`
	// Bytes would be downloaded for it.
	Bytes int64 `json:"bytes"`
	// Readers is set if a document that is already published would get another ACL.
	Readers *ReadersChange `json:"readers,omitempty"`

	// from is the key that it would move from, and acl what it would have.
	from string
	acl  *access.ACL
	// unreadable is what it would add to the documents that admit no one.
	unreadable int64
}

// ReadersChange is an ACL before and after. Nil is unknown.
type ReadersChange struct {
	Old *access.ACL `json:"old"`
	New *access.ACL `json:"new"`
}

const (
	maxChangesShown = 100
	// maxUnpaired keeps memory flat. Beyond it, a move may be forecast as created and deleted.
	maxUnpaired = 100_000
)

// forecaster gathers a survey's findings.
type forecaster struct {
	Forecast
	// held are the deletions under a hold, and later the others that may be held.
	held, later Forecast
	// unpaired holds, by marker, the new or else the absent keys that may prove half of a move.
	unpaired map[identity.Hash][]half
	waiting  int
}

// half is a key that is Created or Deleted, unless it has moved.
type half struct {
	Change
	// lot is where it is counted if it has not moved.
	lot *Forecast
}

// Forecast lists a source as a List or Sweep would, and changes nothing.
func (e *Engine) Forecast(ctx context.Context, message queue.Message) (Forecast, error) {
	f := forecaster{unpaired: map[identity.Hash][]half{}}
	l, err := e.survey(ctx, message.Source, requestOf(message), func(l *listing, findings []finding) error {
		for i := range findings {
			f.take(l, &findings[i])
		}
		return nil
	})
	if err != nil {
		return Forecast{}, err
	}
	for _, halves := range f.unpaired {
		for _, h := range halves {
			f.alone(h)
		}
	}
	f.applyHold(l, message.Approve)
	unreadable, err := l.ledger.Unreadable(ctx, l.name)
	if err != nil {
		return Forecast{}, err
	}
	f.Counts.Unreadable += unreadable
	slices.SortFunc(f.Changes, func(a, b Change) int { return cmp.Compare(a.Key, b.Key) })
	return f.Forecast, l.recallPast(ctx, f.Changes)
}

// applyHold adds the guarded deletions that would go through, and counts the others.
func (f *forecaster) applyHold(l *listing, approved bool) {
	found := absences{held: f.held.Counts.Deleted, later: f.later.Counts.Deleted}
	decision := decideHold(found, l.Documents, l.Full && l.Listed == l.Unwanted, false, l.settings.MaxDeletes)
	if approved {
		decision = holdDecision{deleteHeld: true, deleteLater: true}
	}
	f.Counts.Held = decision.held
	for i, lot := range []*Forecast{&f.held, &f.later} {
		if passes := []bool{decision.deleteHeld, decision.deleteLater}[i]; passes {
			f.Counts.Add(lot.Counts)
			f.Changes = append(f.Changes, lot.Changes[:min(len(lot.Changes), maxChangesShown-len(f.Changes))]...)
		} else if l.traits.NativeAccess {
			closing := lot.Counts.Deleted + lot.Counts.Unreadable
			f.Counts.Permissions, f.Counts.Unreadable = f.Counts.Permissions+closing, f.Counts.Unreadable+closing
		}
	}
}

// recallPast fills in what only the last events know: the paths that no listing showed, and the old readers.
func (p *pipeline) recallPast(ctx context.Context, changes []Change) error {
	keys := make([]string, len(changes))
	for i := range changes {
		keys[i] = cmp.Or(changes[i].from, changes[i].Key)
	}
	rows, err := p.ledger.Get(ctx, p.name, keys)
	if err != nil {
		return err
	}
	last, err := p.lastEvents(ctx, rows)
	for i, event := range last {
		if event == nil {
			continue
		}
		c := &changes[i]
		c.Path = cmp.Or(c.Path, event.Path)
		if c.Type != change.Deleted && event.ACL.Fingerprint() != c.acl.Fingerprint() {
			c.Readers = &ReadersChange{Old: event.ACL, New: c.acl}
		}
	}
	return err
}

func (f *forecaster) take(l *listing, found *finding) {
	row := &found.row
	if found.presence != present {
		if row.Live {
			gone := Change{Type: change.Deleted, Key: row.Key, unreadable: -oneIf(row.Unreadable)}
			f.pair(half{gone, f.lotOf(&l.before, found)}, row.Marker, row.KeyIsPath)
		}
		return
	}
	unreadable := oneIf(found.ACL.AdmitsNoOne()) - oneIf(row.Unreadable)
	as := func(kind change.Type, bytes int64) Change {
		return Change{Type: kind, Key: row.Key, Path: found.Path, Bytes: bytes, acl: found.ACL, unreadable: unreadable}
	}
	switch reindex := l.Reindex != nil && l.Reindex.Contains(found.Modified); {
	case row.Claim != nil && row.Claim.List() == ledger.Skipped && claimCovers(row, found.sighting):
		f.Counts.Skipped++
	case !row.Live:
		f.pair(half{Change: as(change.Created, found.Size)}, found.Marker(), found.KeyIsPath && l.Documents > 0)
	case recycled(found.Record, &row.Committed):
		f.download(as(change.Created, found.Size))
	case reindex || !sameContent(found.Record, &row.Committed):
		f.download(as(change.Updated, found.Size))
	case row.Adopted && (row.Claim != nil || !found.matches(&row.Committed)):
		f.download(as(change.Metadata, found.Size)) // Its first event needs a body.
	default:
		f.Counts.Bypassed++
		if found.changesAccess(&row.Committed) {
			f.add(as(change.Permissions, 0))
		} else if !found.matches(&row.Committed) {
			// Telling a new path from other metadata would cost a read for each.
			f.add(as(change.Renamed, 0))
		} else {
			f.Counts.Unreadable += unreadable
		}
	}
}

// lotOf returns where the deletion of a live row is counted.
func (f *forecaster) lotOf(s *state, found *finding) *Forecast {
	switch row := &found.row; {
	case found.presence != missing || row.Absence != nil && row.Absence.Reported:
		return &f.Forecast
	case row.Absence != nil && s.holdCovers(row):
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
		f.alone(h)
	case len(others) > 0 && others[0].Type != h.Type:
		old := others[0]
		if h.Type == change.Deleted {
			h, old = old, h
		}
		if f.unpaired[marker], f.waiting = others[1:], f.waiting-1; len(others) == 1 {
			delete(f.unpaired, marker)
		}
		f.Counts.Bypassed++
		f.add(Change{Type: change.Renamed, Key: h.Key, Path: h.Path, from: old.Key, acl: h.acl, unreadable: h.unreadable + old.unreadable})
	case f.waiting == maxUnpaired:
		f.alone(h)
	default:
		// The clones let go of the page that the text is a part of.
		h.Key, h.Path = strings.Clone(h.Key), strings.Clone(h.Path)
		f.unpaired[marker], f.waiting = append(others, h), f.waiting+1
	}
}

func (f *forecaster) alone(h half) {
	if h.Type == change.Created {
		f.download(h.Change)
	} else {
		h.lot.add(h.Change)
	}
}

func (f *Forecast) download(c Change) {
	f.Counts.Fetched++
	f.Counts.Bytes += c.Bytes
	f.add(c)
}

func (f *Forecast) add(c Change) {
	f.Counts.addEvent(c.Type)
	f.Counts.Unreadable += c.unreadable
	if len(f.Changes) < maxChangesShown {
		f.Changes = append(f.Changes, c)
	}
}
