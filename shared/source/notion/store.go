package notion

import (
	"context"

	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/source/internal/tree"
)

// The namespaces of the Store. Each name ends in the version of its format.
const (
	// nodeNamespace holds a node under its ID.
	nodeNamespace = "nodes.1"
	// linkNamespace holds the tree's index, and the refs of the pages with synced copies.
	linkNamespace = "links.1"
	// taskNamespace holds a task under its job and the ID of its subject.
	taskNamespace = "tasks.1"
	// outboxNamespace holds a notice until the engine has the records for it.
	outboxNamespace = "outbox.1"
	// bindingNamespace holds one binding.
	bindingNamespace = "binding.1"
)

const (
	// batchSize bounds the entries that one call takes from a namespace.
	batchSize = 250
	maxDepth  = 256
)

func (s *Source) newTree() *tree.Tree[node] {
	return tree.New(s.store, tree.Layout[node]{
		Nodes:      []string{nodeNamespace},
		Index:      []string{linkNamespace},
		MaxDepth:   maxDepth,
		Parent:     func(n *node) string { return n.Parent.ID },
		IndexValue: func(n *node) any { return n.ref },
	})
}

// copies holds the pages that show synced copies of a page's blocks, under copyPrefix and their own IDs.
func (s *Source) copies() kv.Table[ref] { return kv.NewTable[ref](s.store, linkNamespace) }

func copyPrefix(originalID string) string { return originalID + ">" }

// setFlag turns on one of a node's flags.
func (l *listing) setFlag(n *node, flag *bool) {
	if !*flag {
		*flag = true
		l.tree.Put(n.ID, n)
	}
}

// locateStored places a node by the tree alone.
func (l *listing) locateStored(ctx context.Context, n *node) (place, error) {
	return l.src.locate(l.tree, n, func(r ref) (*node, error) { return l.tree.Get(ctx, r.ID) })
}
