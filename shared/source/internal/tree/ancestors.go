package tree

import (
	"context"
	"slices"
)

// End is how a chain of ancestors ends.
type End int

const (
	// Missing says that a node is not in the tree: the first, or the parent of the last.
	Missing End = iota
	// Top says that the last node has no parent, so the chain is complete.
	Top
	// Deleted says that the last node is deleted; see [Layout].
	Deleted
	// Circular says that the chain is longer than MaxDepth, as it is if it runs in a circle.
	Circular
)

// Chain is a node and its ancestors, nearest first. Unless End is Top, there may be
// further ancestors, so the chain proves nothing about the node's path or readers.
type Chain[N any] struct {
	Items []Item[N]
	End   End
}

// Path returns the names of the chain's nodes from the top down, but for empty ones.
func (c Chain[N]) Path(name func(*N) string) []string {
	var names []string
	for _, item := range slices.Backward(c.Items) {
		if text := name(item.Node); text != "" {
			names = append(names, text)
		}
	}
	return names
}

// Nearest returns the ID of the first node that matches, or "". Where permissions
// are inherited, it finds the node that they come from. Where every ancestor's
// restrictions apply, go through Items.
func (c Chain[N]) Nearest(matches func(*N) bool) string {
	for _, item := range c.Items {
		if matches(item.Node) {
			return item.ID
		}
	}
	return ""
}

// LoadAncestors loads nodes and everything above them, a level at a time. It
// returns the IDs of the ancestors that the tree lacks.
func (t *Tree[N]) LoadAncestors(ctx context.Context, ids ...string) (missing []string, err error) {
	if err := t.Load(ctx, ids...); err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for len(ids) > 0 {
		var parents []string
		for _, id := range ids {
			n := t.Node(id)
			if parent := t.parentOf(n); parent != "" && !seen[parent] && !t.deleted(n) {
				seen[parent] = true
				parents = append(parents, parent)
			}
		}
		if err := t.Load(ctx, parents...); err != nil {
			return nil, err
		}
		for _, id := range parents {
			if t.Node(id) == nil {
				missing = append(missing, id)
			}
		}
		ids = parents
	}
	return missing, nil
}

// Climb follows the ancestors that are loaded.
func (t *Tree[N]) Climb(id string) Chain[N] {
	chain, _ := t.ClimbWith(Item[N]{id, t.Node(id)}, func(child *N) (*N, error) { return t.Node(t.parentOf(child)), nil })
	return chain
}

// ClimbWith follows the ancestors that parent supplies, perhaps by asking the
// service. Parent returns nil for one that is missing. Start need not be in the tree.
func (t *Tree[N]) ClimbWith(start Item[N], parent func(child *N) (*N, error)) (Chain[N], error) {
	var items []Item[N]
	for at := start; at.Node != nil; {
		items = append(items, at)
		id := t.parentOf(at.Node)
		switch {
		case t.deleted(at.Node):
			return Chain[N]{items, Deleted}, nil
		case id == "":
			return Chain[N]{items, Top}, nil
		case len(items) > t.layout.MaxDepth:
			return Chain[N]{items, Circular}, nil
		}
		above, err := parent(at.Node)
		if err != nil {
			return Chain[N]{}, err
		}
		at = Item[N]{id, above}
	}
	return Chain[N]{items, Missing}, nil
}

func (t *Tree[N]) deleted(n *N) bool { return t.layout.Deleted != nil && t.layout.Deleted(n) }
