package crawl_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/source/internal/crawl"
	"github.com/tidemark-sync/tidemark/shared/source/sourcetest"
)

// call is the parts that one call of a listing would use.
type call struct {
	t      *testing.T
	store  kv.Store
	batch  crawl.Batch
	tasks  *crawl.Queue[int]
	outbox *crawl.Outbox[int]
}

func newCall(t *testing.T, tasks map[string]*int) *call {
	c := &call{t: t, store: sourcetest.Env(t, "").Store}
	c.tasks, c.outbox = crawl.NewQueue(&c.batch, c.table("tasks")), crawl.NewOutbox(&c.batch, c.table("outbox"))
	c.commit(crawl.Put(c.table("tasks"), tasks))
	return c
}

func (c *call) table(namespace string) kv.Table[int] { return kv.NewTable[int](c.store, namespace) }

func (c *call) commit(state ...crawl.Write) {
	c.t.Helper()
	if err := c.batch.Commit(c.t.Context(), state...); err != nil {
		c.t.Fatal(err)
	}
}

func (c *call) wantStored(want ...string) {
	c.t.Helper()
	var got []string
	for _, namespace := range []string{"tasks", "outbox", "state"} {
		for entry, err := range c.table(namespace).Scan(c.t.Context(), keyrange.Span{}) {
			if err != nil {
				c.t.Fatal(err)
			}
			got = append(got, fmt.Sprintf("%s/%s=%d", namespace, entry.Name, entry.Value))
		}
	}
	if !slices.Equal(got, want) {
		c.t.Errorf("the store holds %q, want %q", got, want)
	}
}

func TestWorkIsStoredBeforeStateAndFinishedAfter(t *testing.T) {
	for writes, want := range [][]string{
		{"tasks/old=1"},
		{"tasks/new=2", "tasks/old=1"},
		{"tasks/new=2", "tasks/old=1", "outbox/news=3"},
		{"tasks/new=2", "tasks/old=1", "outbox/news=3", "state/b=4"},
		{"tasks/new=2", "tasks/old=1", "outbox/news=3", "state/a=5", "state/b=4"},
		{"tasks/new=2", "outbox/news=3", "state/a=5", "state/b=4"},
	} {
		c := newCall(t, map[string]*int{"old": new(1)})
		c.tasks.Finish("old")
		c.outbox.Add("news", 3)
		c.tasks.Add("new", 2)
		err := c.batch.Commit(sourcetest.CrashAfter(t.Context(), writes),
			crawl.Put(c.table("state"), map[string]*int{"b": new(4)}), crawl.Put(c.table("state"), map[string]*int{"a": new(5)}))
		if crashed := writes < 5; crashed != (err != nil) {
			t.Errorf("with %d writes allowed, Commit gives %v", writes, err)
		}
		c.wantStored(want...)
	}
}

func TestTheLastChangeToATaskWins(t *testing.T) {
	c := newCall(t, map[string]*int{"again": new(1), "done": new(1)})
	c.tasks.Finish("again")
	c.tasks.Add("again", 2)
	c.tasks.Add("done", 2)
	c.tasks.Finish("done")
	c.commit()
	c.wantStored("tasks/again=2")
}

func TestAnOutboxEntryStaysUntilAcknowledged(t *testing.T) {
	c := newCall(t, nil)
	for _, name := range []string{"c", "a", "b"} {
		c.outbox.Add(name, 1)
	}
	c.commit()
	for range 2 {
		entries, err := c.outbox.Next(t.Context(), keyrange.Span{}, 2)
		if err != nil || !slices.Equal(kv.Names(entries), []string{"a", "b"}) {
			t.Fatalf("got %v, %v", entries, err)
		}
	}
	if err := c.outbox.Acknowledge(t.Context(), "a", "b"); err != nil {
		t.Fatal(err)
	}
	c.commit() // This must not write the entries again.
	c.wantStored("outbox/c=1")
}

func TestWorkKeepsTheProgressOfTheTaskThatItStopsAt(t *testing.T) {
	errRefused := errors.New("refused")
	for _, test := range []struct {
		name         string
		allowed      int
		secondDone   bool
		secondErr    error
		wantFinished int
		want         []string
	}{
		{name: "all are done", allowed: 9, secondDone: true, wantFinished: 3},
		{name: "the allowance runs out", allowed: 2, secondDone: true, wantFinished: 2, want: []string{"tasks/c=30"}},
		{name: "one needs another call", allowed: 9, wantFinished: 1, want: []string{"tasks/b=21", "tasks/c=30"}},
		{name: "one fails", allowed: 9, secondDone: true, secondErr: errRefused, wantFinished: 1, want: []string{"tasks/b=21", "tasks/c=30"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := newCall(t, map[string]*int{"a": new(10), "b": new(20), "c": new(30)})
			tasks, err := c.tasks.Next(t.Context(), keyrange.Span{}, 10)
			if err != nil {
				t.Fatal(err)
			}
			begun := 0
			finished, err := c.tasks.Work(tasks, func() bool { return begun < test.allowed }, func(progress *int) (bool, error) {
				begun++
				*progress++
				if begun == 2 {
					return test.secondDone, test.secondErr
				}
				return true, nil
			})
			if finished != test.wantFinished || !errors.Is(err, test.secondErr) {
				t.Errorf("got %d, %v", finished, err)
			}
			c.commit()
			c.wantStored(test.want...)
		})
	}
}
