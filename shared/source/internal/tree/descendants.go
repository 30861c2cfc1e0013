package tree

import (
	"context"
	"slices"
	"strings"

	"github.com/tidemark-sync/tidemark/shared/keyrange"
)

// Children loads and returns a node's children, from up to limit index entries above
// after. Next is where to go on, or "" at the end; a short page is not the last.
// A child that came to this parent since the last Flush is not among them.
func (t *Tree[N]) Children(ctx context.Context, parent, after string, limit int) (children []Item[N], next string, err error) {
	ids, next, err := t.indexed(ctx, parent, after, limit)
	if err != nil {
		return nil, "", err
	}
	if err := t.Load(ctx, ids...); err != nil {
		return nil, "", err
	}
	for _, id := range ids {
		if n := t.Node(id); t.parentOf(n) == parent {
			children = append(children, Item[N]{id, n})
		}
	}
	return children, next, nil
}

// indexed returns IDs from a parent's index. Some may have moved away.
func (t *Tree[N]) indexed(ctx context.Context, parent, after string, limit int) (ids []string, next string, err error) {
	prefix := t.indexPrefix(parent)
	entries, err := t.indexTable(t.shardOf(parent)).First(ctx, keyrange.UnderAfter(prefix, after), limit)
	for _, entry := range entries {
		ids = append(ids, strings.TrimPrefix(entry.Name, prefix))
	}
	if len(ids) == limit {
		next = ids[limit-1]
	}
	return ids, next, err
}

// Visit is an unfinished part of a walk down the tree. It can be stored between calls.
type Visit struct {
	ID string `json:"id"`
	// Open says that the visit is to the node's children above After, rather than to the node.
	Open  bool   `json:"open,omitempty"`
	After string `json:"after,omitempty"`
}

// maxOpenPerPage bounds the scans of the Store that one call of Expand makes.
const maxOpenPerPage = 100

// Expand loads up to limit of the nodes that visits lead to. It returns their IDs
// in order, and the visits that are left. To go deeper, add an Open visit for each
// folder among them. An ID that a visit names itself is returned even if it has no node.
func (t *Tree[N]) Expand(ctx context.Context, visits []Visit, limit int) (ids []string, left []Visit, err error) {
	type link struct{ parent, child string }
	var links []link
	var children []string
	opened := 0
	for _, visit := range visits {
		room := limit - len(ids) - len(children)
		switch {
		case room == 0, visit.Open && opened == maxOpenPerPage:
			left = append(left, visit)
		case !visit.Open:
			ids = append(ids, visit.ID)
		default:
			opened++
			found, next, err := t.indexed(ctx, visit.ID, visit.After, room)
			if err != nil {
				return nil, nil, err
			}
			for _, id := range found {
				links, children = append(links, link{visit.ID, id}), append(children, id)
			}
			if next != "" {
				left = append(left, Visit{ID: visit.ID, Open: true, After: next})
			}
		}
	}
	if err := t.Load(ctx, slices.Concat(ids, children)...); err != nil {
		return nil, nil, err
	}
	for _, l := range links {
		if t.parentOf(t.Node(l.child)) == l.parent {
			ids = append(ids, l.child)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids), left, nil
}
