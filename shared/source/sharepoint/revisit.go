package sharepoint

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/source"
	"github.com/tidemark-sync/tidemark/shared/source/internal/tree"
)

func visitsTo(ids []string) []tree.Visit {
	visits := make([]tree.Visit, len(ids))
	for i, id := range ids {
		visits[i].ID = id
	}
	return visits
}

// schedule adds visits to the outbox, a page's worth to an entry. An entry's name ends
// in a hash of its contents, so a repeated call can add to what it stored but not replace it.
func (l *listing) schedule(t *libraryTree, visits []tree.Visit) {
	for chunk := range slices.Chunk(visits, l.src.pageSize) {
		texts := make([]string, len(chunk))
		for i, v := range chunk {
			texts[i] = fmt.Sprintf("{%s %t %s}", v.ID, v.Open, v.After)
		}
		contents := identity.Of("[" + strings.Join(texts, " ") + "]")
		t.visits.Add(fmt.Sprintf("%s%09d/%09d/%s", t.prefix, l.cursor.Run, l.cursor.Step, contents), chunk)
	}
}

// revisit makes one entry's visits, and schedules those that they lead to. The
// entry stays until the next call shows that the page is safe.
func (l *listing) revisit(ctx context.Context, lib *library) error {
	t := l.src.treeOf(lib)
	if l.cursor.Visited != "" {
		if err := t.visits.Acknowledge(ctx, l.cursor.Visited); err != nil {
			return err
		}
	}
	next, err := t.visits.Next(ctx, keyrange.Under(t.prefix), 1)
	if err != nil {
		return err
	}
	if len(next) == 0 {
		l.cursor.Stage = stagePrune
		if !l.cursor.Enumerating || lib.Epoch == 1 {
			l.leaveLibrary()
		}
		return nil
	}
	l.cursor.Visited = next[0].Name

	ids, later, err := t.nodes.Expand(ctx, next[0].Value, l.src.pageSize)
	if err != nil {
		return err
	}
	store := func(fetched changes) error { return t.batch.Commit(ctx, t.save(fetched)) }
	if err := l.src.fetchAncestors(ctx, t, ids, store); err != nil {
		return err
	}
	var files []located
	for _, id := range ids {
		n, at := t.nodes.Node(id), t.locate(id)
		switch {
		case n == nil && t.nodes.NodeOrStale(id) != nil:
			// The enumeration left it out, and the engine will see that.
		case n != nil && at.detached():
			return errclass.Errorf(errclass.ErrPermanent, "the folders of %s do not lead to its root; the next run lists it afresh", lib)
		case n != nil && n.Folder:
			later = append(later, tree.Visit{ID: id, Open: true})
		case l.src.holds(at):
			files = append(files, at)
		default:
			l.page.Records = append(l.page.Records, source.Record{Key: keyOf(lib.ID, id), Deleted: true})
		}
	}
	return l.addFiles(ctx, t, files, later)
}
