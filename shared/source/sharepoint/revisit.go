package sharepoint

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidemark-sync/tidemark/shared/errclass"
	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// maxFoldersPerPage bounds the scans of the Store that one page makes.
const maxFoldersPerPage = 100

// visit is the intent to list an item again, with everything below it.
type visit struct {
	ID string `json:"id"`
	// Open says that the item is a folder whose children above After remain.
	Open  bool   `json:"open,omitempty"`
	After string `json:"after,omitempty"`
}

func visitsTo(ids []string) []visit {
	visits := make([]visit, len(ids))
	for i, id := range ids {
		visits[i].ID = id
	}
	return visits
}

func (t *tree) visits() kv.Table[[]visit] { return shelfOf[[]visit](t.store, "visits") }

// schedule stores visits, a page's worth to an entry. An entry is named after
// its contents, so a repeated call can add to what it stored but not replace it.
func (l *listing) schedule(ctx context.Context, t *tree, visits []visit) error {
	entries := map[string]*[]visit{}
	for chunk := range slices.Chunk(visits, l.pageSize) {
		entries[fmt.Sprintf("%s%09d/%09d/%s", t.prefix, l.Run, l.Step, identity.Of(fmt.Sprint(chunk)))] = &chunk
	}
	return t.visits().Put(ctx, entries)
}

// revisit makes one entry's visits, and schedules those that they lead to. The
// entry stays until the next call shows that the page is safe.
func (l *listing) revisit(ctx context.Context, lib *library) error {
	t := l.treeOf(lib)
	if l.Visited != "" {
		if err := t.visits().Set(ctx, l.Visited, nil); err != nil {
			return err
		}
	}
	next, err := t.visits().First(ctx, keyrange.Under(t.prefix), 1)
	if err != nil {
		return err
	}
	if len(next) == 0 {
		if l.Stage = stagePrune; !l.Enumerating || lib.Epoch == 1 {
			l.leave()
		}
		return nil
	}
	l.Visited = next[0].Name

	ids, later, err := l.reach(ctx, t, next[0].Value)
	if err != nil {
		return err
	}
	if err := l.fetchAncestors(ctx, t, ids, func(fetched changes) error { return t.save(ctx, fetched) }); err != nil {
		return err
	}
	var files []located
	for _, id := range ids {
		n, at := t.current(id), t.locate(id)
		switch {
		case n == nil && t.loaded[id] != nil:
			// The enumeration left it out, and the engine will see that.
		case n != nil && at.standing == adrift:
			return errclass.Errorf(errclass.ErrPermanent, "the folders of %s do not lead to its root; the next run lists it afresh", lib)
		case n != nil && n.Folder:
			later = append(later, visit{ID: id, Open: true})
		case l.holds(at):
			files = append(files, at)
		default:
			l.page.Records = append(l.page.Records, source.Record{Key: keyOf(lib.ID, id), Deleted: true})
		}
	}
	waiting, err := l.emit(ctx, t, files)
	if err != nil {
		return err
	}
	return l.schedule(ctx, t, append(later, waiting...))
}

// reach loads a page's worth of the items that visits name, and returns the visits left over.
func (l *listing) reach(ctx context.Context, t *tree, visits []visit) (ids []string, later []visit, err error) {
	var children []string
	listedUnder := map[[2]string]bool{}
	folders := 0
	for _, v := range visits {
		room := l.pageSize - len(ids) - len(children)
		switch {
		case room == 0 || v.Open && folders == maxFoldersPerPage:
			later = append(later, v)
		case !v.Open:
			ids = append(ids, v.ID)
		default:
			folders++
			found, err := t.children(ctx, v.ID, v.After, room)
			if err != nil {
				return nil, nil, err
			}
			for _, id := range found {
				listedUnder[[2]string{v.ID, id}] = true
			}
			if children = append(children, found...); len(found) == room {
				later = append(later, visit{ID: v.ID, Open: true, After: found[room-1]})
			}
		}
	}
	if err := t.load(ctx, slices.Concat(ids, children)); err != nil {
		return nil, nil, err
	}
	for _, id := range children {
		if listedUnder[[2]string{parentOf(t.current(id)), id}] {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids), later, nil
}
