package decide

import (
	"testing"

	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/queue"
)

func TestEventType(t *testing.T) {
	for _, c := range []struct {
		name       string
		difference Difference
		want       change.Type
	}{
		{"no change is no event", Difference{}, ""},
		{"a new document is created", Difference{New: true, Body: true, Access: true, Metadata: true}, change.Created},
		{"a new key that succeeds another is renamed", Difference{Moved: true, New: true, Path: true}, change.Renamed},
		{"a new body outranks a new path and a new ACL", Difference{Body: true, Path: true, Access: true}, change.Updated},
		{"a new path outranks a new ACL", Difference{Path: true, Access: true, Metadata: true}, change.Renamed},
		{"a new ACL outranks new metadata", Difference{Access: true, Metadata: true}, change.Permissions},
		{"anything else is metadata", Difference{Metadata: true}, change.Metadata},
		{"an unfinished attempt is superseded even if nothing changed", Difference{Redo: true}, change.Updated},
	} {
		t.Run(c.name, func(t *testing.T) { check(t, c.difference.EventType(), c.want) })
	}
}

func TestForesee(t *testing.T) {
	for _, c := range []struct {
		name    string
		finding Finding
		reindex *queue.Window
		want    change.Type
	}{
		{"an unchanged document has no event", listed(document(), published()), nil, ""},
		{"nor has one whose edit was undone in time", listed(document(), published(claimed(document(edited)))), nil, ""},
		{"a new key is created", listed(document(), unpublished()), nil, change.Created},
		{"another item under the same key is created", listed(document(recreated), published()), nil, change.Created},
		{"an edit is updated, whatever else changed", listed(document(edited, moved, restricted), published()), nil, change.Updated},
		{"a reindexed document is updated", listed(document(), published()), &queue.Window{}, change.Updated},
		{"a new path is renamed", listed(document(moved), published()), nil, change.Renamed},
		{"a new ACL is permissions", listed(document(restricted), published()), nil, change.Permissions},
		{"an adopted document has no event while it is unchanged", listed(document(), published(adopted)), nil, ""},
		{"it has no earlier path to be renamed from", listed(document(moved), published(adopted)), nil, change.Metadata},
		{"any claim gives it its first event", listed(document(), published(adopted, claimed(nil))), nil, change.Metadata},
	} {
		t.Run(c.name, func(t *testing.T) {
			scan := Scan{Reindex: c.reindex}
			check(t, scan.Foresee(&c.finding).EventType(), c.want)
		})
	}
}
