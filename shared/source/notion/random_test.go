package notion

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/source"
	"github.com/tidemark-sync/tidemark/shared/source/notion/notiontest"
	"github.com/tidemark-sync/tidemark/shared/source/sourcetest"
)

var errCrash = errors.New("crash")

// crashingStore now and then dies after writing a random subset of its entries.
type crashingStore struct {
	kv.Store
	random *rand.Rand
}

func (s crashingStore) Put(ctx context.Context, namespace string, entries ...kv.Entry) error {
	if s.random.IntN(8) > 0 {
		return s.Store.Put(ctx, namespace, entries...)
	}
	some := slices.DeleteFunc(slices.Clone(entries), func(kv.Entry) bool { return s.random.IntN(2) == 0 })
	return errors.Join(s.Store.Put(ctx, namespace, some...), errCrash)
}

// persistent repeats a call that crashed, as the engine does.
type persistent struct{ source.Source }

func (p persistent) ListKeys(ctx context.Context, request source.ListRequest) (source.Page, error) {
	for {
		if page, err := p.Source.ListKeys(ctx, request); !errors.Is(err, errCrash) {
			return page, err
		}
	}
}

// editor makes random changes to a tree of pages, databases, toggles and files.
type editor struct {
	*workspace
	random  *rand.Rand
	parents map[string]string
	// holders can hold pages, and titled can be renamed.
	holders, titled, blocks []string
	databases, trashed      map[string]bool
	// moved is what has moved since the last listing, and buried says that some of it
	// then went under the trash. Search may never show that, so it takes a sweep.
	moved  []string
	buried bool
}

// pick returns one of ids that is not in the trash, where nothing can be changed.
func (e *editor) pick(ids []string) string {
	ids = slices.DeleteFunc(slices.Clone(ids), e.inTrash)
	return ids[e.random.IntN(len(ids))]
}

func (e *editor) inTrash(id string) bool {
	return id != "" && (e.trashed[id] || e.inTrash(e.parents[id]))
}

func (e *editor) under(id, ancestor string) bool {
	return id != "" && (id == ancestor || e.under(e.parents[id], ancestor))
}

func (e *editor) log(action string, ids ...string) {
	e.t.Log(e.Now().Format(time.TimeOnly), action, ids)
}

func (e *editor) change() {
	holder, subject := e.pick(e.holders), e.pick(slices.Concat(e.titled, e.blocks))
	title := fmt.Sprint("T", e.random.IntN(1000))
	added := func(what, id string, lists ...*[]string) {
		e.log("add "+what, id, holder)
		e.parents[id], e.databases[id] = holder, what == "database"
		for _, list := range lists {
			*list = append(*list, id)
		}
	}
	switch choice := e.random.IntN(12); {
	case choice < 2 || e.databases[holder] && choice < 5:
		added("page", e.AddPage(holder, title, "text"), &e.holders, &e.titled)
	case choice == 2:
		added("database", e.AddDatabase(holder, title), &e.holders, &e.titled)
	case choice == 3:
		added("toggle", e.AddToggle(holder, title), &e.holders, &e.blocks)
	case choice == 4:
		added("file", e.Attach(holder, title+".pdf", ""), &e.blocks)
	case choice == 5:
		id := e.pick(e.titled)
		e.log("rename", id)
		e.Rename(id, title)
	case choice < 9:
		if !e.under(holder, subject) && !e.databases[holder] {
			e.log("move", subject, holder)
			e.Move(subject, holder)
			e.parents[subject], e.moved = holder, append(e.moved, subject)
		}
	case choice == 9 && !e.under(e.holders[0], subject):
		e.log("trash", subject)
		e.Trash(subject)
		e.trashed[subject] = true
		e.buried = e.buried || slices.ContainsFunc(e.moved, func(id string) bool { return e.under(e.parents[id], subject) })
	case len(e.trashed) > 0:
		id := slices.Sorted(maps.Keys(e.trashed))[e.random.IntN(len(e.trashed))]
		if !e.inTrash(e.parents[id]) {
			e.log("restore", id)
			e.Restore(id)
			delete(e.trashed, id)
		}
	}
	e.Advance(time.Duration(e.random.IntN(40)) * time.Second)
}

// Whatever was done to the tree, and wherever a listing crashed or was given up,
// incremental listings must add up to what a first listing finds.
func TestIncrementalListingsAddUpToAFreshOne(t *testing.T) {
	for seed := range uint64(sourcetest.Scaled(8, 1000)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			w := newWorkspace(t, notiontest.Options{PageSize: 8, InheritTrash: seed%4 < 2})
			tops := []string{w.AddPage("", "A", ""), w.AddPage("", "B", "")}
			e := &editor{workspace: w, random: random, parents: map[string]string{}, databases: map[string]bool{}, trashed: map[string]bool{}, holders: tops, titled: slices.Clone(tops)}
			if seed%2 == 0 {
				w.env.Address += tops[0]
			}
			w.env.Store = crashingStore{w.env.Store, random}
			for round := range 10 {
				for range 8 {
					e.change()
				}
				if random.IntN(3) == 0 {
					w.abandonListing(random.IntN(8))
				}
				since := w.mark
				if random.IntN(6) == 0 || e.buried {
					since = ""
				}
				e.moved, e.buried = nil, false
				w.listAfter(time.Duration(random.IntN(600))*time.Second, since)

				e.log("list", since)

				fresh := *w
				fresh.env.Store = sourcetest.Env(t, "").Store
				want := sourcetest.List(t, fresh.open(), "").Records
				maps.DeleteFunc(want, func(_ string, record source.Record) bool { return record.Deleted })
				if diff := cmp.Diff(sourcetest.View(want), w.records); diff != "" {
					t.Fatalf("round %d (-fresh +incremental):\n%s", round, diff)
				}
			}
		})
	}
}

// abandonListing takes in some pages of a listing and loses the next.
func (w *workspace) abandonListing(pages int) {
	request := source.ListRequest{Since: w.mark}
	for ; ; pages-- {
		page, err := w.open().ListKeys(w.t.Context(), request)
		if request.Cursor = page.Cursor; err != nil || page.Cursor == "" || pages == 0 {
			return
		}
		for _, prefix := range page.Whole {
			w.records.Forget(prefix)
		}
		for _, record := range page.Records {
			w.records.Take(record)
		}
	}
}
