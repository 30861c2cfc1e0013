package sharepoint

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/tidemark-sync/tidemark/shared/errclass"
	"github.com/tidemark-sync/tidemark/shared/identity"
)

// preferSharing makes delta mark the items that have their own rules, and
// report changes to those rules. It needs full control.
const preferSharing = "hierarchicalsharing, deltashowsharingchanges, deltashowremovedasdeleted, deltatraversepermissiongaps"

func (s *Source) deltaCall(lib *library, query string) call {
	c := call{what: "list " + lib.String(), link: drivePath(lib.ID) + "/root/delta" + query + "&$top=" + strconv.Itoa(s.pageSize), cost: costItem}
	if lib.SeesAllGrants {
		c.prefer = preferSharing
	}
	return c
}

// takeChangesLink comes before an enumeration, which needs a $select to tell
// drafts. Any $select suppresses the sharing flag and stays in the links that
// follow, so later changes are read from this link instead.
func (l *listing) takeChangesLink(ctx context.Context, lib *library) error {
	var latest collection[item]
	c := l.deltaCall(lib, "?token=latest")
	if err := l.graph.do(ctx, c, &latest); err != nil {
		return err
	} else if latest.DeltaLink == "" {
		return errclass.Errorf(errclass.ErrPermanent, "%s: the answer has no delta link; check endpoint", c.what)
	}
	l.Stage, l.Changes = stageDelta, latest.DeltaLink
	return nil
}

// delta takes one page of a library's changes into its tree.
func (l *listing) delta(ctx context.Context, lib *library) error {
	c := l.deltaCall(lib, itemFields)
	if l.Link == "" {
		c.cost = costList
	} else {
		c.link = l.Link
	}
	var page collection[item]
	switch err := l.graph.do(ctx, c, &page); {
	case statusOf(err) == http.StatusGone && l.Link != "", malformed(err) && l.Stage == stageLibrary:
		return errclass.Errorf(errclass.ErrCursorExpired, "%s: Graph asks for a new enumeration", c.what)
	case err != nil:
		return err
	case page.NextLink == "" && page.DeltaLink == "":
		return errclass.Errorf(errclass.ErrPermanent, "%s: the answer has neither a next link nor a delta link; check endpoint", c.what)
	}
	if l.Link == "" || !l.Enumerating && slices.ContainsFunc(page.Value, func(it item) bool { return it.Root == nil }) {
		if err := l.checkFolder(ctx, lib); err != nil {
			return err
		}
	}
	if err := l.apply(ctx, l.treeOf(lib), page.Value); err != nil {
		return err
	}
	if l.Stage, l.Link = stageDelta, page.NextLink; l.Link != "" {
		return nil
	}
	l.Stage = stageRecheck
	return l.advance(ctx, lib, lib.linkAt(l.since), cmp.Or(l.Changes, page.DeltaLink))
}

// apply brings the tree up to date with a page.
//
// Until a delta's last page the tree may mix old and new, so changes wait as
// visits. An enumeration has no old state to mix in, and lists its files at once.
func (l *listing) apply(ctx context.Context, t *tree, page []item) error {
	latest, flagged := map[string]*item{}, map[string]bool{}
	for i, it := range page {
		latest[it.ID] = &page[i]
		flagged[it.ID] = flagged[it.ID] || bool(it.SharedChanged)
	}
	ids := slices.Sorted(maps.Keys(latest))
	if err := t.load(ctx, ids); err != nil {
		return err
	}
	changed := changes{}
	var later, fresh, reshared, doubted []string
	for _, id := range ids {
		before, after := t.current(id), l.successor(t, latest[id], flagged[id])
		switch changed[id] = after; {
		case after != nil && after.Folder:
			if before != nil && (*before != *after || flagged[id]) {
				later = append(later, id)
			}
		case after != nil && before == nil && l.Enumerating:
			fresh = append(fresh, id)
		default:
			later = append(later, id)
		}
		switch {
		case !before.hasRules() || !t.library.SeesAllGrants:
		case flagged[id]:
			reshared = append(reshared, id)
		default:
			// It may be here only as the ancestor of a change, but Graph has
			// also been seen to leave the flag off when it takes a reader away.
			doubted = append(doubted, id)
		}
	}
	// Once the tree has changed, a repeat of this call could not tell that a folder had.
	err := inOrder(
		func() error { return l.schedule(ctx, t, visitsTo(later)) },
		func() error { return t.doubt(ctx, doubted) },
		func() error { return t.forgetRules(ctx, reshared) },
		func() error { return t.save(ctx, changed) },
	)
	if err != nil {
		return err
	}
	return l.listFresh(ctx, t, fresh)
}

// listFresh lists files new to an enumeration, but for those that came before their folders.
func (l *listing) listFresh(ctx context.Context, t *tree, ids []string) error {
	if _, err := t.loadAncestors(ctx, ids); err != nil {
		return err
	}
	var files []located
	var early []visit
	for _, id := range ids {
		if at := t.locate(id); at.standing == adrift {
			early = append(early, visit{ID: id})
		} else if l.holds(at) {
			files = append(files, at)
		}
	}
	later, err := l.emit(ctx, t, files)
	if err != nil {
		return err
	}
	return l.schedule(ctx, t, append(early, later...))
}

// successor returns the node that follows from a reported item, or nil for a deleted file.
func (l *listing) successor(t *tree, it *item, reshared bool) *node {
	stored, known := t.loaded[it.ID], t.current(it.ID)
	if it.Deleted != nil {
		if stored == nil || !stored.Folder {
			return nil
		}
		after := *stored
		after.Epoch, after.Binned = t.library.Epoch, true
		return &after
	}
	after := nodeOf(t.library, it, stored)
	after.OwnRules = after.Root || it.Shared != nil
	after.HadRules = !after.OwnRules && !reshared && known != nil && (known.OwnRules || known.HadRules)
	if after.Folder {
		return after
	}
	after.Run = l.Run

	// What delta leaves out is taken from the stored node if the file is as it
	// was, and is otherwise left to be read by ID.
	unchanged := stored != nil && it.ETag != "" && stored.ETag == it.ETag && !marksDraft(stored.Marker)
	_, steady := markerOf(t.library, it, after.Edition)
	if it.Publication == nil {
		after.Edition = editionOf(stored)
	}
	switch {
	case it.Publication != nil && steady:
	case !unchanged || stored.Marker.IsZero() || after.Edition == editionUnknown:
		after.Marker = identity.Hash{}
	case !steady:
		after.Marker = stored.Marker
	}
	return after
}
