package sharepoint

import (
	"context"
	"slices"

	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/source/internal/crawl"
	"github.com/tidemark-sync/tidemark/shared/source/internal/tree"
)

// maxDepth is twice what fits in SharePoint's 400 characters of path.
const maxDepth = 400

// libraryTree is one call's view of what is stored about a library's items.
type libraryTree struct {
	library *library
	// prefix stands for the library's long ID in the names of entries.
	prefix string
	nodes  *tree.Tree[node]
	// acls holds the permissions of the items that have their own, by ID.
	acls kv.Table[storedACL]

	batch *crawl.Batch
	// visits holds the items to be listed again, each with everything below it.
	visits *crawl.Outbox[[]tree.Visit]
	// rechecks holds the IDs whose permissions are to be read again, by due time.
	rechecks *crawl.Queue[string]
}

func (s *Source) treeOf(lib *library) *libraryTree {
	prefix, batch := identity.Of(lib.ID).String()[:16]+"/", new(crawl.Batch)
	return &libraryTree{
		library: lib,
		prefix:  prefix,
		nodes: tree.New(s.store, tree.Layout[node]{
			Nodes:    nodeShards,
			Index:    indexShards,
			Prefix:   prefix,
			MaxDepth: maxDepth,
			Parent:   func(n *node) string { return n.Parent },
			Stale:    func(n *node) bool { return n.Epoch != lib.Epoch },
			Deleted:  func(n *node) bool { return n.Deleted },
		}),
		acls:     table[storedACL](s.store, "rules"),
		batch:    batch,
		visits:   crawl.NewOutbox(batch, table[[]tree.Visit](s.store, "visits")),
		rechecks: crawl.NewQueue(batch, table[string](s.store, "rechecks")),
	}
}

// changes are new nodes by ID; nil removes one.
type changes map[string]*node

// save replaces loaded nodes, and then deletes the ACLs of those that no longer have their own.
func (t *libraryTree) save(changed changes) crawl.Write {
	return func(ctx context.Context) error {
		var inheriting []string
		for id, after := range changed {
			before := t.nodes.NodeOrStale(id)
			if before.hasOwnACL() && !after.hasOwnACL() {
				inheriting = append(inheriting, id)
			}
			if same := before == after || before != nil && after != nil && *before == *after; !same {
				t.nodes.Put(id, after)
			}
		}
		if err := t.nodes.Flush(ctx); err != nil {
			return err
		}
		return t.deleteACLs(inheriting)(ctx)
	}
}

// prune looks at up to limit nodes of one shard, above after, and removes those
// of earlier enumerations. It returns where to go on, or nothing at the end.
func (t *libraryTree) prune(ctx context.Context, shard int, after string, limit int) (next string, err error) {
	items, err := t.nodes.Scan(ctx, shard, after, limit)
	if err != nil {
		return "", err
	}
	stale := changes{}
	for _, item := range items {
		if item.Node.Epoch != t.library.Epoch {
			stale[item.ID] = nil
		}
	}
	if len(items) == limit {
		next = items[limit-1].ID
	}
	return next, t.batch.Commit(ctx, t.save(stale))
}

// located is a node with what follows from its ancestors. It has a path and a
// reference only if it is rooted. If it is neither rooted nor deleted, its chain
// of parents breaks off or loops, as it may until a delta's last page.
type located struct {
	id              string
	rooted, deleted bool
	// path begins at the host.
	path path
	ref  accessRef
}

func (at located) detached() bool { return !at.rooted && !at.deleted }

// locate follows a node's loaded ancestors to the root.
func (t *libraryTree) locate(id string) located {
	chain := t.nodes.Climb(id)
	if chain.End != tree.Top || !chain.Items[len(chain.Items)-1].Node.Root {
		return located{id: id, deleted: chain.End == tree.Deleted}
	}
	ref := accessRef{drive: t.library.ID, item: chain.Nearest((*node).hasOwnACL)}
	if container := chain.Nearest(func(n *node) bool { return n.OwnACL }); container != id {
		ref.container = container
	}
	names := chain.Path(func(n *node) string { return n.Name })
	return located{id: id, rooted: true, path: slices.Concat(t.library.Path, names), ref: ref}
}
