// Package tree stores a service's items by ID, each with its parent, and works out
// what follows from their ancestors.
//
// Services such as SharePoint and Notion report an item as an ID, a name and a
// parent's ID. They give no path. When a folder is renamed, moved or shared, they
// report the folder and say nothing of what is below it. A source that keeps a
// [Tree] can answer both questions without a request:
//
//   - Upwards: [Tree.Climb] gives an item's [Chain] of ancestors. From that come its
//     path, and the ancestors whose permissions apply to it.
//   - Downwards: [Tree.Children] and [Tree.Expand] list what a change to a folder
//     affects, a page at a time.
//
// The source defines its own node type, and describes it in a [Layout]. It makes a
// Tree for each call, loads the nodes that it needs, and changes them in memory.
// A listing ends with [Tree.Flush]. A look-up, which may not write, simply does not.
//
//	items := tree.New(store, layout)
//	missing, err := items.LoadAncestors(ctx, id) // Ask the service for those, and Put them.
//	chain := items.Climb(id)
//	if chain.End == tree.Top {
//		path := chain.Path(func(n *node) string { return n.Name })
//		shared := chain.Nearest(func(n *node) bool { return n.HasPermissions })
//	}
//
// # What is stored
//
// Nodes are stored by ID, and an index has an entry "parent/child" for each node
// with a parent. The Store has no transactions, so Flush adds index entries before
// it changes nodes, and removes old entries after. A crash can leave a spare entry,
// which readers skip, but never hides a child from its parent.
//
// Changes arrive in any order, so a chain may be incomplete or run in a circle for
// a while. Climb says so, and the source decides whether to wait or to ask.
package tree

import (
	"context"
	"iter"
	"maps"
	"strings"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
)

// Layout says where a tree is stored, and how to read its nodes. No ID may hold a slash.
type Layout[N any] struct {
	// Nodes and Index name one namespace for each shard, and are equally long. More
	// shards allow more writes a second, and cost each page more calls of the Store.
	Nodes, Index []string
	// Prefix begins the name of every entry, so that trees can share namespaces.
	Prefix string
	// MaxDepth is the most ancestors that a node can have.
	MaxDepth int

	// Parent returns the ID of a node's parent, or "" for a node at the top.
	Parent func(*N) string
	// IndexValue, if set, gives the JSON value of a node's index entry in place of true.
	IndexValue func(*N) any
	// Stale, if set, picks out nodes that count as absent although they are stored.
	// It lets a source discard a whole tree at once, and remove the nodes later.
	Stale func(*N) bool
	// Deleted, if set, picks out nodes that are kept only to say that everything
	// below them has gone too. A chain ends at such a node.
	Deleted func(*N) bool
}

// Item is a node with its ID.
type Item[N any] struct {
	ID   string
	Node *N
}

// Tree is one call's view of the stored nodes. It is for one goroutine, and is
// not to be used after an error.
type Tree[N any] struct {
	store  kv.Store
	layout Layout[N]
	// nodes holds nil for an ID that is known to have no node.
	nodes map[string]*N
	// storedParent is the parent that each loaded node has in the Store.
	storedParent map[string]string
	changed      map[string]bool
}

// New returns a view with nothing loaded.
func New[N any](store kv.Store, layout Layout[N]) *Tree[N] {
	return &Tree[N]{store: store, layout: layout, nodes: map[string]*N{}, storedParent: map[string]string{}, changed: map[string]bool{}}
}

// Node returns a loaded node, or nil if there is none or it is stale.
func (t *Tree[N]) Node(id string) *N {
	n := t.nodes[id]
	if n != nil && t.layout.Stale != nil && t.layout.Stale(n) {
		return nil
	}
	return n
}

// NodeOrStale is Node, but returns a stale node too.
func (t *Tree[N]) NodeOrStale(id string) *N { return t.nodes[id] }

// Loaded yields the nodes in memory, in any order. The caller may Put meanwhile.
func (t *Tree[N]) Loaded() iter.Seq2[string, *N] {
	loaded := maps.Clone(t.nodes)
	maps.DeleteFunc(loaded, func(_ string, n *N) bool { return n == nil })
	return maps.All(loaded)
}

// Get loads one node and returns it, or nil.
func (t *Tree[N]) Get(ctx context.Context, id string) (*N, error) {
	err := t.Load(ctx, id)
	return t.Node(id), err
}

// Load reads the nodes that are not in memory yet, with one call for each shard.
func (t *Tree[N]) Load(ctx context.Context, ids ...string) error {
	names := make([][]string, t.shards())
	wanted := false
	for _, id := range ids {
		if _, loaded := t.nodes[id]; !loaded && id != "" {
			shard := t.shardOf(id)
			names[shard] = append(names[shard], t.layout.Prefix+id)
			t.nodes[id], wanted = nil, true
		}
	}
	if !wanted {
		return nil
	}
	found := make([][]*N, t.shards())
	err := t.eachShard(ctx, func(ctx context.Context, shard int) (err error) {
		found[shard], err = t.nodeTable(shard).Get(ctx, names[shard]...)
		return err
	})
	for shard, nodes := range found {
		for i, n := range nodes {
			t.remember(t.idOf(names[shard][i]), n)
		}
	}
	return err
}

// Scan loads and returns up to limit stored nodes of one shard, stale ones
// included, in the order of their IDs from above after.
func (t *Tree[N]) Scan(ctx context.Context, shard int, after string, limit int) ([]Item[N], error) {
	entries, err := t.nodeTable(shard).First(ctx, keyrange.UnderAfter(t.layout.Prefix, after), limit)
	items := make([]Item[N], len(entries))
	for i, entry := range entries {
		items[i] = Item[N]{t.idOf(entry.Name), &entry.Value}
		if _, loaded := t.nodes[items[i].ID]; !loaded {
			t.remember(items[i].ID, items[i].Node)
		}
	}
	return items, err
}

func (t *Tree[N]) remember(id string, stored *N) {
	t.nodes[id], t.storedParent[id] = stored, t.parentOf(stored)
}

// Put replaces a node in memory, or removes it if n is nil. The ID must have been
// loaded, so that its old index entry is known. Put a node that was changed in place, too.
func (t *Tree[N]) Put(id string, n *N) { t.nodes[id], t.changed[id] = n, true }

// Flush stores the nodes that were Put since the last Flush.
func (t *Tree[N]) Flush(ctx context.Context) error {
	linked, nodes, unlinked := perShard[any](t.shards()), perShard[N](t.shards()), perShard[any](t.shards())
	for id := range t.changed {
		n := t.nodes[id]
		nodes[t.shardOf(id)][t.layout.Prefix+id] = n
		from, to := t.storedParent[id], t.parentOf(n)
		if from != to && from != "" {
			unlinked[t.shardOf(from)][t.indexPrefix(from)+id] = nil
		}
		if from != to && to != "" {
			linked[t.shardOf(to)][t.indexPrefix(to)+id] = new(t.indexValue(n))
		}
		t.storedParent[id] = to
	}
	clear(t.changed)

	for _, write := range []func(context.Context, int) error{
		func(ctx context.Context, shard int) error { return t.indexTable(shard).Put(ctx, linked[shard]) },
		func(ctx context.Context, shard int) error { return t.nodeTable(shard).Put(ctx, nodes[shard]) },
		func(ctx context.Context, shard int) error { return t.indexTable(shard).Put(ctx, unlinked[shard]) },
	} {
		if err := t.eachShard(ctx, write); err != nil {
			return err
		}
	}
	return nil
}

func perShard[T any](shards int) []map[string]*T {
	values := make([]map[string]*T, shards)
	for shard := range values {
		values[shard] = map[string]*T{}
	}
	return values
}

func (t *Tree[N]) eachShard(ctx context.Context, do func(ctx context.Context, shard int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for shard := range t.shards() {
		group.Go(func() error { return do(ctx, shard) })
	}
	return group.Wait()
}

func (t *Tree[N]) shards() int { return len(t.layout.Nodes) }

// shardOf places a node by its own ID, and an index entry by the parent's.
func (t *Tree[N]) shardOf(id string) int { return int(xxh3.HashString(id) % uint64(t.shards())) }

func (t *Tree[N]) nodeTable(shard int) kv.Table[N] {
	return kv.NewTable[N](t.store, t.layout.Nodes[shard])
}

func (t *Tree[N]) indexTable(shard int) kv.Table[any] {
	return kv.NewTable[any](t.store, t.layout.Index[shard])
}

func (t *Tree[N]) indexPrefix(parent string) string { return t.layout.Prefix + parent + "/" }

func (t *Tree[N]) indexValue(n *N) any {
	if t.layout.IndexValue == nil {
		return true
	}
	return t.layout.IndexValue(n)
}

func (t *Tree[N]) idOf(name string) string { return strings.TrimPrefix(name, t.layout.Prefix) }

func (t *Tree[N]) parentOf(n *N) string {
	if n == nil {
		return ""
	}
	return t.layout.Parent(n)
}
