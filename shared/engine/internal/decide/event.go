package decide

import (
	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/internal/catalog"
	"github.com/tidemark-sync/tidemark/shared/ledger"
)

// Difference is how a document is about to differ from its committed row.
type Difference struct {
	// Moved says that it succeeds another key, and New that it is not the row's document.
	Moved, New bool
	// Body, Path, Access and Metadata say what has changed.
	Body, Path, Access, Metadata bool
	// Redo says that an unfinished attempt may have announced anything.
	Redo bool
}

// EventType names the costliest thing that changes, or is "" if nothing does.
func (d Difference) EventType() change.Type {
	switch {
	case d.Moved:
		return change.Renamed
	case d.New:
		return change.Created
	case d.Body:
		return change.Updated
	case d.Path:
		return change.Renamed
	case d.Access:
		return change.Permissions
	case d.Metadata:
		return change.Metadata
	case d.Redo:
		return change.Updated
	}
	return ""
}

// IsNew reports whether a record's document is not the one that is committed under its key, if any.
func IsNew(record *catalog.Record, committed *ledger.Committed) bool {
	return !committed.Live || Recycled(record, committed)
}

// Foresee returns the Difference that a listing shows. Telling a new path from
// other metadata would cost a read for each document, so both count as a path.
func (s *Scan) Foresee(f *Finding) Difference {
	was := &f.Row.Committed
	differs := !f.Matches(was)
	d := Difference{
		New:    IsNew(f.Record, was),
		Body:   s.Reindexes(f.Record) || !SameContent(f.Record, was),
		Access: f.ChangesAccess(was),
		// An adopted document has no event yet, so whatever makes it fetched publishes one.
		Metadata: was.Adopted && (f.Row.Claim != nil || differs),
	}
	d.Path = differs && !d.Access && !was.Adopted
	return d
}
