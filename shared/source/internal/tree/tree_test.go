package tree_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/source/internal/tree"
	"github.com/tidemark-sync/tidemark/shared/source/sourcetest"
)

type node struct {
	Parent, Name           string
	Shared, Stale, Deleted bool
}

var layout = tree.Layout[node]{
	Nodes:    []string{"nodes-0", "nodes-1"},
	Index:    []string{"index-0", "index-1"},
	Prefix:   "one/",
	MaxDepth: 3,
	Parent:   func(n *node) string { return n.Parent },
	Stale:    func(n *node) bool { return n.Stale },
	Deleted:  func(n *node) bool { return n.Deleted },
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func save(ctx context.Context, items *tree.Tree[node], nodes map[string]*node) error {
	for id, n := range nodes {
		if err := items.Load(ctx, id); err != nil {
			return err
		}
		items.Put(id, n)
	}
	return items.Flush(ctx)
}

func storeOf(t *testing.T, nodes map[string]*node) kv.Store {
	store := sourcetest.Env(t, "").Store
	must(t, save(t.Context(), tree.New(store, layout), nodes))
	return store
}

// childrenOf reads a parent's children cold, one index entry at a time.
func childrenOf(t *testing.T, store kv.Store, parent string) (ids []string) {
	for after, more := "", true; more; more = after != "" {
		children, next, err := tree.New(store, layout).Children(t.Context(), parent, after, 1)
		must(t, err)
		for _, child := range children {
			ids = append(ids, child.ID)
		}
		after = next
	}
	return ids
}

func TestChains(t *testing.T) {
	store := storeOf(t, map[string]*node{
		"root": {Shared: true}, "a": {Parent: "root", Name: "A"}, "b": {Parent: "a", Name: "B", Shared: true},
		"c": {Parent: "b", Name: "C"}, "deep": {Parent: "c", Name: "Deep"},
		"orphan": {Parent: "unknown", Name: "Orphan"},
		"stale":  {Parent: "root", Stale: true}, "under-stale": {Parent: "stale", Name: "S"},
		"deleted": {Parent: "unknown", Deleted: true}, "under-deleted": {Parent: "deleted", Name: "D"},
		"x": {Parent: "y"}, "y": {Parent: "x"},
	})
	for _, test := range []struct {
		id                    string
		end                   tree.End
		path, shared, missing string
	}{
		{"root", tree.Top, "", "root", ""},
		{"a", tree.Top, "A", "root", ""},
		{"b", tree.Top, "A/B", "b", ""},
		{"c", tree.Top, "A/B/C", "b", ""},
		{"deep", tree.Circular, "A/B/C/Deep", "b", ""},
		{"x", tree.Circular, "", "", ""},
		{"unknown", tree.Missing, "", "", ""},
		{"orphan", tree.Missing, "Orphan", "", "unknown"},
		{"under-stale", tree.Missing, "S", "", "stale"},
		{"under-deleted", tree.Deleted, "D", "", ""},
	} {
		items := tree.New(store, layout)
		missing, err := items.LoadAncestors(t.Context(), test.id)
		must(t, err)
		chain := items.Climb(test.id)
		path := strings.Join(chain.Path(func(n *node) string { return n.Name }), "/")
		shared := chain.Nearest(func(n *node) bool { return n.Shared })
		if chain.End != test.end || path != test.path || shared != test.shared || strings.Join(missing, " ") != test.missing {
			t.Errorf("got end %d, path %q, shared %q and missing %q, want %+v", chain.End, path, shared, missing, test)
		}
	}
}

func TestAFailureToFindAParentGivesNoChain(t *testing.T) {
	errDown := errors.New("the service is down")
	start := tree.Item[node]{ID: "a", Node: &node{Parent: "b"}}
	chain, err := tree.New(nil, layout).ClimbWith(start, func(*node) (*node, error) { return &node{}, errDown })
	if !errors.Is(err, errDown) || chain.End == tree.Top {
		t.Errorf("got %+v, %v", chain, err)
	}
}

func TestNoCrashHidesAChildFromItsParent(t *testing.T) {
	for writes, want := range []string{"from", "from", "to", "to"} {
		store := storeOf(t, map[string]*node{"child": {Parent: "from"}})
		err := save(sourcetest.CrashAfter(t.Context(), writes), tree.New(store, layout), map[string]*node{"child": {Parent: "to"}})
		if crashed := writes < 3; crashed != (err != nil) {
			t.Errorf("with %d writes allowed, Flush gives %v", writes, err)
		}
		for _, parent := range []string{"from", "to"} {
			expanded, _, err := tree.New(store, layout).Expand(t.Context(), []tree.Visit{{ID: parent, Open: true}}, 10)
			must(t, err)
			if children := childrenOf(t, store, parent); (len(children) == 1) != (parent == want) || !slices.Equal(children, expanded) {
				t.Errorf("after %d writes, %q has the children %q and expands to %q", writes, parent, children, expanded)
			}
		}
	}
}

func TestTheIndexFollowsANodeThatIsChangedInPlace(t *testing.T) {
	store := storeOf(t, map[string]*node{"child": {Parent: "a"}})
	items := tree.New(store, layout)
	n, err := items.Get(t.Context(), "child")
	must(t, err)
	for _, parent := range []string{"b", "a"} {
		n.Parent = parent
		items.Put("child", n)
		must(t, items.Flush(t.Context()))
		if got := childrenOf(t, store, parent); len(got) != 1 {
			t.Errorf("%q has the children %q", parent, got)
		}
	}
	items.Put("child", nil)
	must(t, items.Flush(t.Context()))
	for _, namespace := range slices.Concat(layout.Nodes, layout.Index) {
		for entry := range store.Scan(t.Context(), namespace, keyrange.Span{}) {
			t.Errorf("%s still holds %q", namespace, entry.Name)
		}
	}
}

func TestExpandReachesEveryDescendantOnce(t *testing.T) {
	nodes := map[string]*node{"top": {}, "other": {}, "outside": {Parent: "other"}}
	want := []string{"top"}
	for i := range 150 {
		folder, file := fmt.Sprint("folder", i), fmt.Sprint("file", i)
		nodes[folder], nodes[file] = &node{Parent: "top"}, &node{Parent: folder}
		want = append(want, folder, file)
	}
	slices.Sort(want)
	store := storeOf(t, nodes)
	for _, limit := range []int{3, 150, 1000} {
		var got []string
		for visits := []tree.Visit{{ID: "top"}}; len(visits) > 0; {
			ids, left, err := tree.New(store, layout).Expand(t.Context(), visits, limit)
			must(t, err)
			if len(ids) > limit {
				t.Fatalf("a page of %d has %d nodes", limit, len(ids))
			}
			got, visits = append(got, ids...), left
			for _, id := range ids {
				visits = append(visits, tree.Visit{ID: id, Open: true})
			}
		}
		slices.Sort(got)
		if !slices.Equal(got, want) {
			t.Errorf("pages of %d reach %d nodes, want %d", limit, len(got), len(want))
		}
	}
}

func TestScanShowsStaleNodesButNoOtherTree(t *testing.T) {
	store := storeOf(t, map[string]*node{"a": {}, "b": {Stale: true}, "c": {}})
	other := layout
	other.Prefix = "two/"
	must(t, save(t.Context(), tree.New(store, other), map[string]*node{"d": {}}))

	items := tree.New(store, layout)
	var ids []string
	for shard := range layout.Nodes {
		found, err := items.Scan(t.Context(), shard, "a", 10)
		must(t, err)
		for _, item := range found {
			ids = append(ids, item.ID)
		}
	}
	slices.Sort(ids)
	if !slices.Equal(ids, []string{"b", "c"}) || items.Node("b") != nil || items.NodeOrStale("b") == nil {
		t.Errorf("scanned %q, and b is %v or %v", ids, items.Node("b"), items.NodeOrStale("b"))
	}
}
