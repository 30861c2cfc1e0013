package engine

import (
	"cmp"
	"mime"
	"strings"

	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/ledger"
)

// committed returns what a job that publishes leaves in its row.
func (j *job) committed() ledger.Committed {
	next := ledger.Committed{
		Live: true, KeyIsPath: j.record.KeyIsPath, Unreadable: j.record.ACL.AdmitsNoOne(), Slot: j.slot, Size: j.body.size,
		Marker: j.record.Marker(), Hash: j.body.hash, Access: j.record.ACL.Fingerprint(), Label: labelOf(j.record),
	}
	if j.record.Birth != "" {
		next.Birth = identity.Of(j.record.Birth)
	} else if j.row.Live {
		next.Birth = j.row.Birth
	}
	return next
}

// eventType names the costliest thing that a job changes, or is "" if it changes nothing.
func (j *job) eventType(next *ledger.Committed) change.Type {
	was := &j.row.Committed
	switch {
	case j.predecessor != nil:
		return change.Renamed
	case !was.Live || recycled(j.record, was):
		return change.Created
	case j.reindex() || !sameBody(j, was):
		return change.Updated
	case j.last != nil && (j.last.Path != j.record.Path || j.last.Name != j.record.Name), next.Slot.ID != was.Slot.ID:
		return change.Renamed
	case next.Access != was.Access || j.aim == narrow:
		return change.Permissions
	case next.Label != was.Label || was.Adopted:
		return change.Metadata
	case j.redo():
		return change.Updated // The unfinished attempt may have announced other content.
	}
	return ""
}

// event returns what a job announces, or nil if there is nothing to say.
func (b *batch) event(j *job) *change.Event {
	next, record := j.committed(), j.record
	kind := j.eventType(&next)
	if kind == "" {
		return nil
	}
	event := &change.Event{
		Schema: change.Schema, Type: kind, ID: b.idOf(j.row.Key, j.slot).String(), Version: j.row.Version,
		Source: b.name, Key: j.row.Key, Name: record.Name, Path: record.Path, RealPath: record.RealPath, URL: record.URL,
		Modified: record.Modified, Fingerprint: cmp.Or(record.Fingerprint, j.body.hash).String(),
		Content: &change.Content{
			Location: b.location(j.row.Key, j.slot), Size: j.body.size, Hash: j.body.hash.String(),
			Type: mediaType(j.body.mediaType, j.slot.Extension),
		},
		ACL: record.ACL, ACLFingerprint: next.Access.String(), Metadata: record.Metadata, Reindex: j.reindex(),
	}
	if event.Metadata == nil {
		event.Metadata = map[string]string{}
	}
	if old := cmp.Or(j.predecessor, j); old.row.Live {
		id := b.idOf(old.row.Key, old.row.Slot)
		if same := id.String() == event.ID; same && kind == change.Renamed || !same && !old.isForeign(id) {
			event.Previous = &change.Previous{ID: id.String(), Version: old.row.Version, Path: old.formerPath(j)}
		}
	}
	return event
}

// formerPath returns the path under which a job's document was last published.
// An adopted one has no event, but its key ends as its successor's does.
func (j *job) formerPath(successor *job) string {
	if j.last != nil {
		return j.last.Path
	}
	root, _ := strings.CutSuffix(successor.row.Key, successor.record.Path)
	if path, ok := strings.CutPrefix(j.row.Key, root); ok {
		return validText(path)
	}
	return ""
}

func (b *batch) deletion(j *job, id identity.Hash) change.Event {
	event := change.Event{
		Schema: change.Schema, Type: change.Deleted, ID: id.String(), Version: j.row.Version, Source: b.name, Key: j.row.Key,
	}
	if j.last != nil {
		event.Name, event.Path = j.last.Name, j.last.Path
	}
	return event
}

const unknownMediaType = "application/octet-stream"

// mediaType prefers what the source says, unless that says nothing.
func mediaType(stated, extension string) string {
	if stated != "" && !strings.HasSuffix(stated, "/octet-stream") {
		return shorten(validText(stated), 255)
	}
	if extension == "md" {
		return "text/markdown" // Not every system's table has it.
	}
	// The table's charset is a guess.
	guessed, _, _ := strings.Cut(mime.TypeByExtension("."+extension), ";")
	return cmp.Or(guessed, unknownMediaType)
}
