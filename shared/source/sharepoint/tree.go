package sharepoint

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
)

// node is a file or folder as Graph last reported it.
type node struct {
	// Epoch is the enumeration that the node belongs to. Those of earlier ones count as absent.
	Epoch  int    `json:"e"`
	Parent string `json:"p,omitempty"`
	Name   string `json:"n,omitempty"`
	Root   bool   `json:"root,omitempty"`
	Folder bool   `json:"f,omitempty"`
	// Binned marks a deleted folder. Its descendants are kept, since Graph may
	// report neither their going nor their return from the recycle bin.
	Binned bool `json:"binned,omitempty"`

	// OwnRules says that the item does not inherit its permissions.
	OwnRules bool `json:"own,omitempty"`
	// HadRules says that delta has stopped showing the item's own rules, but has
	// not flagged their end. Reading them for an item that inherits costs units;
	// the opposite mistake would leak it.
	HadRules bool `json:"had,omitempty"`
	// Unvetted says that delta has not reported this state, so it may have its own rules.
	Unvetted bool `json:"unvetted,omitempty"`

	// Run is the listing that last reported a file.
	Run int `json:"r,omitempty"`
	// Marker is zero until the file has been read by ID, if delta says too little of it.
	Marker   identity.Hash `json:"h,omitzero"`
	Size     int64         `json:"s,omitempty"`
	Modified time.Time     `json:"t,omitzero"`
	Editor   string        `json:"by,omitempty"`
	// ETag shows whether the Marker still holds.
	ETag    string  `json:"etag,omitempty"`
	Edition edition `json:"ed,omitempty"`
}

// hasRules reports whether permissions are read on the item rather than above it.
func (n *node) hasRules() bool {
	return n != nil && !n.Binned && (n.OwnRules || n.HadRules || n.Unvetted)
}

// spread is how many shelves share a tree. Each costs a page one more read and
// two more writes, and lets DynamoDB take 1,000 more writes a second.
const spread = 4

// tree is one call's view of a library's items. Nodes are stored by ID, and an
// index by parent lists at least each folder's children.
type tree struct {
	store   kv.Store
	library *library
	// prefix stands for the library's long ID in the names of entries.
	prefix string
	// loaded holds nil for an ID that is known to have no node.
	loaded map[string]*node
}

func (s *Source) treeOf(l *library) *tree {
	return &tree{store: s.store, library: l, prefix: identity.Of(l.ID).String()[:16] + "/", loaded: map[string]*node{}}
}

func partOf(id string) int { return int(xxh3.HashString(id) % spread) }

func (t *tree) nodes(part int) kv.Table[node] {
	return shelfOf[node](t.store, "items-"+strconv.Itoa(part))
}

func (t *tree) index(part int) kv.Table[bool] {
	return shelfOf[bool](t.store, "children-"+strconv.Itoa(part))
}

func eachPart(ctx context.Context, do func(ctx context.Context, part int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for part := range spread {
		group.Go(func() error { return do(ctx, part) })
	}
	return group.Wait()
}

// current returns a loaded node, unless it is left over from an earlier enumeration.
func (t *tree) current(id string) *node {
	if n := t.loaded[id]; n != nil && n.Epoch == t.library.Epoch {
		return n
	}
	return nil
}

func (t *tree) load(ctx context.Context, ids []string) error {
	var names [spread][]string
	for _, id := range ids {
		if _, done := t.loaded[id]; !done {
			t.loaded[id] = nil
			names[partOf(id)] = append(names[partOf(id)], t.prefix+id)
		}
	}
	var found [spread][]*node
	err := eachPart(ctx, func(ctx context.Context, part int) (err error) {
		if len(names[part]) > 0 {
			found[part], err = t.nodes(part).Get(ctx, names[part]...)
		}
		return err
	})
	for part, nodes := range found {
		for i, n := range nodes {
			t.loaded[names[part][i][len(t.prefix):]] = n
		}
	}
	return err
}

// loadAncestors loads the nodes above loaded ones, a level at a time, and
// returns the IDs of the ancestors that the tree lacks.
func (t *tree) loadAncestors(ctx context.Context, ids []string) (lacking []string, err error) {
	seen := map[string]bool{}
	for len(ids) > 0 {
		var parents []string
		for _, id := range ids {
			if n := t.current(id); n != nil && n.Parent != "" && !n.Binned && !seen[n.Parent] {
				seen[n.Parent] = true
				parents = append(parents, n.Parent)
			}
		}
		if err := t.load(ctx, parents); err != nil {
			return nil, err
		}
		for _, id := range parents {
			if t.current(id) == nil {
				lacking = append(lacking, id)
			}
		}
		ids = parents
	}
	return lacking, nil
}

// changes are new nodes by ID; nil removes one.
type changes map[string]*node

// save replaces loaded nodes. The index gains entries before the nodes change
// and loses them after, so no crash hides a child from its parent.
func (t *tree) save(ctx context.Context, changed changes) error {
	var linked, unlinked [spread]map[string]*bool
	var nodes [spread]map[string]*node
	for part := range spread {
		linked[part], unlinked[part], nodes[part] = map[string]*bool{}, map[string]*bool{}, map[string]*node{}
	}
	var ruleless []string
	for id, after := range changed {
		before := t.loaded[id]
		if before.hasRules() && !after.hasRules() {
			ruleless = append(ruleless, id)
		}
		if before == nil && after == nil || before != nil && after != nil && *before == *after {
			continue
		}
		nodes[partOf(id)][t.prefix+id] = after
		if from, to := parentOf(before), parentOf(after); from != to {
			if from != "" {
				unlinked[partOf(from)][t.prefix+from+"/"+id] = nil
			}
			if to != "" {
				linked[partOf(to)][t.prefix+to+"/"+id] = new(true)
			}
		}
	}
	for _, write := range []func(context.Context, int) error{
		func(ctx context.Context, part int) error { return t.index(part).Put(ctx, linked[part]) },
		func(ctx context.Context, part int) error { return t.nodes(part).Put(ctx, nodes[part]) },
		func(ctx context.Context, part int) error { return t.index(part).Put(ctx, unlinked[part]) },
	} {
		if err := eachPart(ctx, write); err != nil {
			return err
		}
	}
	maps.Copy(t.loaded, changed)
	return t.forgetRules(ctx, ruleless)
}

func parentOf(n *node) string {
	if n == nil {
		return ""
	}
	return n.Parent
}

// children returns up to limit IDs above after. Some may have moved away.
func (t *tree) children(ctx context.Context, folder, after string, limit int) ([]string, error) {
	prefix := t.prefix + folder + "/"
	entries, err := t.index(partOf(folder)).First(ctx, keyrange.UnderAfter(prefix, after), limit)
	ids := make([]string, len(entries))
	for i, entry := range entries {
		ids[i] = strings.TrimPrefix(entry.Name, prefix)
	}
	return ids, err
}

// prune looks at up to limit nodes of one part, above after, and removes those
// of earlier enumerations. It returns where to go on, or nothing at the end.
func (t *tree) prune(ctx context.Context, part int, after string, limit int) (string, error) {
	entries, err := t.nodes(part).First(ctx, keyrange.UnderAfter(t.prefix, after), limit)
	if err != nil {
		return "", err
	}
	stale := changes{}
	for _, entry := range entries {
		if after = strings.TrimPrefix(entry.Name, t.prefix); entry.Value.Epoch != t.library.Epoch {
			t.loaded[after], stale[after] = &entry.Value, nil
		}
	}
	if len(entries) < limit {
		after = ""
	}
	return after, t.save(ctx, stale)
}

// standing is how a node's chain of parents ends.
type standing int

const (
	rooted standing = iota
	binned
	// adrift chains break off or loop, as they may until a delta's last page.
	adrift
)

// maxDepth is twice what fits in SharePoint's 400 characters of path.
const maxDepth = 400

// located is a node with what follows from its ancestors.
type located struct {
	id       string
	standing standing
	// path begins at the host.
	path  path
	rules accessRef
}

// locate follows a node's loaded ancestors to the root.
func (t *tree) locate(id string) located {
	var names path
	rules := accessRef{drive: t.library.ID}
	ruled := false
	for at := id; len(names) < maxDepth; {
		n := t.current(at)
		if n == nil {
			break
		} else if n.Binned {
			return located{id: id, standing: binned}
		}
		if rules.item == "" && n.hasRules() {
			rules.item = at
		}
		if !ruled && n.OwnRules {
			if ruled = true; at != id {
				rules.container = at
			}
		}
		if n.Root {
			slices.Reverse(names)
			return located{id: id, standing: rooted, path: slices.Concat(t.library.Path, names), rules: rules}
		}
		names, at = append(names, n.Name), n.Parent
	}
	return located{id: id, standing: adrift}
}
