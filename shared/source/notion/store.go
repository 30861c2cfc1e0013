package notion

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
)

// The shelves of the Store. Their names carry the version of their format.
const (
	// nodeShelf holds a node under its ID.
	nodeShelf = "nodes.1"
	// linkShelf holds a ref under a link's prefix and the ref's ID.
	linkShelf = "links.1"
	// taskShelf holds a task under its job and the ID of its subject.
	taskShelf = "tasks.1"
	// outboxShelf holds a notice until the engine has what it stands for.
	outboxShelf = "outbox.1"
	// bindingShelf holds one binding.
	bindingShelf = "binding.1"
)

func childLinks(parentID string) string    { return parentID + "/" }
func borrowerLinks(lenderID string) string { return lenderID + ">" }

// tree is one call's view of the Store, with its writes held back until flush.
//
// Flush writes in an order that makes any crash harmless: first the work that a
// change calls for, then the change, and last the end of the task that found it.
// So a change is either found again or already has its work queued.
type tree struct {
	store kv.Store
	nodes map[string]*node // nil where there is none
	dirty map[string]bool
	held  map[slot]write
}

type slot struct{ shelf, name string }

type write struct {
	value any // nil deletes
	last  bool
}

func newTree(store kv.Store) *tree {
	return &tree{store: store, nodes: map[string]*node{}, dirty: map[string]bool{}, held: map[slot]write{}}
}

// load reads nodes and their ancestors, with one call for each generation.
func (t *tree) load(ctx context.Context, ids ...string) error {
	for {
		ids = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(ids))), func(id string) bool {
			_, loaded := t.nodes[id]
			return loaded || id == ""
		})
		if len(ids) == 0 {
			return nil
		}
		values, err := kv.NewTable[node](t.store, nodeShelf).Get(ctx, ids...)
		if err != nil {
			return err
		}
		var parents []string
		for i, n := range values {
			if n != nil {
				parents = append(parents, n.Parent.ID)
			}
			t.nodes[ids[i]] = n
		}
		ids = parents
	}
}

// get returns a node, or nil. A caller that changes it calls put.
func (t *tree) get(ctx context.Context, id string) (*node, error) {
	if n, loaded := t.nodes[id]; loaded {
		return n, nil
	}
	err := t.load(ctx, id)
	return t.nodes[id], err
}

func (t *tree) empty(ctx context.Context) (bool, error) {
	for _, err := range t.store.Scan(ctx, nodeShelf, keyrange.Span{}) {
		return false, err
	}
	return true, nil
}

// finder supplies stored ancestors to [Source.locate].
func (t *tree) finder(ctx context.Context) func(ref) (*node, error) {
	return func(r ref) (*node, error) { return t.get(ctx, r.ID) }
}

func (t *tree) put(n *node) { t.nodes[n.ID], t.dirty[n.ID] = n, true }

// set turns on one of a node's flags.
func (t *tree) set(n *node, flag *bool) {
	if !*flag {
		*flag = true
		t.put(n)
	}
}

func (t *tree) forget(n *node) {
	t.nodes[n.ID], t.dirty[n.ID] = nil, true
	t.writeLast(linkShelf, childLinks(n.Parent.ID)+n.ID, nil)
}

func (t *tree) writeFirst(shelf, name string, value any) {
	t.held[slot{shelf, name}] = write{value: value}
}

func (t *tree) writeLast(shelf, name string, value any) {
	t.held[slot{shelf, name}] = write{value: value, last: true}
}

func (t *tree) flush(ctx context.Context) error {
	for id := range t.dirty {
		if n := t.nodes[id]; n != nil {
			t.writeFirst(nodeShelf, id, n)
		} else {
			t.writeFirst(nodeShelf, id, nil)
		}
	}
	for _, stage := range []struct {
		shelf string
		last  bool
	}{{bindingShelf, false}, {linkShelf, false}, {taskShelf, false}, {outboxShelf, false}, {nodeShelf, false}, {linkShelf, true}, {taskShelf, true}} {
		var entries []kv.Entry
		for at, w := range t.held {
			if at.shelf != stage.shelf || w.last != stage.last {
				continue
			}
			entry := kv.Entry{Name: at.name}
			if w.value != nil {
				var err error
				if entry.Value, err = json.Marshal(w.value); err != nil {
					return err
				}
			}
			entries = append(entries, entry)
		}
		if len(entries) == 0 {
			continue
		}
		slices.SortFunc(entries, func(a, b kv.Entry) int { return strings.Compare(a.Name, b.Name) })
		if err := t.store.Put(ctx, stage.shelf, entries...); err != nil {
			return err
		}
	}
	clear(t.held)
	clear(t.dirty)
	return nil
}

// batchSize bounds the entries that one call takes from a shelf.
const batchSize = 250

// scan returns the first batch of a span, as of the last flush.
func scan[T any](ctx context.Context, t *tree, shelf string, span keyrange.Span) (names []string, values []T, err error) {
	entries, err := kv.NewTable[T](t.store, shelf).First(ctx, span, batchSize)
	for _, entry := range entries {
		names, values = append(names, entry.Name), append(values, entry.Value)
	}
	return names, values, err
}

// linked returns the next batch of the nodes that are linked under a prefix, and
// the ID to continue after, which is empty at the end.
func (t *tree) linked(ctx context.Context, prefix, after string) (nodes []*node, next string, err error) {
	_, refs, err := scan[ref](ctx, t, linkShelf, keyrange.UnderAfter(prefix, after))
	if err != nil {
		return nil, "", err
	}
	ids := make([]string, len(refs))
	for i, r := range refs {
		ids[i] = r.ID
	}
	if err := t.load(ctx, ids...); err != nil {
		return nil, "", err
	}
	for _, id := range ids {
		if n := t.nodes[id]; n != nil {
			nodes = append(nodes, n)
		}
	}
	if len(ids) == batchSize {
		next = ids[batchSize-1]
	}
	return nodes, next, nil
}

// children adds the pages and databases on a page, however deep in its blocks, each
// with whether it should show there: not if it, or a block around it, has left.
func (t *tree) children(ctx context.Context, id string, shows bool, into map[ref]bool) error {
	for after, more := "", true; more; more = after != "" {
		nodes, next, err := t.linked(ctx, childLinks(id), after)
		if err != nil {
			return err
		}
		for _, n := range nodes {
			switch {
			case n.Parent.ID != id: // The link outlived a move.
			case n.Kind != kindBlock:
				into[n.ref] = shows && n.State == live
			default:
				if err := t.children(ctx, n.ID, shows && n.State == live, into); err != nil {
					return err
				}
			}
		}
		after = next
	}
	return nil
}
