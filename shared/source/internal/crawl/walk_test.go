package crawl_test

import (
	"context"
	"maps"
	"slices"
	"testing"

	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/source"
	"github.com/tidemark-sync/tidemark/shared/source/internal/crawl"
	"github.com/tidemark-sync/tidemark/shared/source/sourcetest"
)

// wiki is a whole source built on the package. It follows links from a home page,
// one page a call, and reports each page the first time that it meets it.
type wiki struct {
	store kv.Store
	links map[string][]string
}

type wikiCursor struct {
	Begun bool
	// Sent names the outbox entries that the previous page was made from.
	Sent []string
}

var wikiCursors = crawl.Cursors[wikiCursor]{Service: "wiki", Prefix: "1:"}

func (w wiki) ListKeys(ctx context.Context, request source.ListRequest) (source.Page, error) {
	start := func() (wikiCursor, error) { return wikiCursor{}, nil }
	return wikiCursors.ListKeys(request, start, func(c *wikiCursor, page *source.Page) error {
		var batch crawl.Batch
		tasks := crawl.NewQueue(&batch, kv.NewTable[string](w.store, "tasks.1"))
		outbox := crawl.NewOutbox(&batch, kv.NewTable[string](w.store, "outbox.1"))
		known := kv.NewTable[bool](w.store, "known.1")

		if !c.Begun {
			c.Begun = true
			tasks.Add("home", "home")
			return batch.Commit(ctx)
		}
		if sent := c.Sent; len(sent) > 0 {
			c.Sent = nil
			return outbox.Acknowledge(ctx, sent...)
		}

		next, err := tasks.Next(ctx, keyrange.Span{}, 1)
		if err != nil {
			return err
		}
		met := map[string]*bool{}
		for _, task := range next {
			tasks.Finish(task.Name)
			isKnown, err := known.OrZero(ctx, task.Value)
			if err != nil {
				return err
			}
			if isKnown {
				continue
			}
			met[task.Value] = new(true)
			outbox.Add(task.Value, task.Value)
			for _, linked := range w.links[task.Value] {
				tasks.Add(linked, linked)
			}
		}
		if err := batch.Commit(ctx, crawl.Put(known, met)); err != nil {
			return err
		}

		unsent, err := outbox.Next(ctx, keyrange.Span{}, 100)
		for _, entry := range unsent {
			page.Records = append(page.Records, source.Record{Key: entry.Value})
			c.Sent = append(c.Sent, entry.Name)
		}
		if len(next) == 0 && len(unsent) == 0 {
			page.Mark = "done"
		}
		return err
	})
}

// listWithCrash runs one of the calls twice: first with so many writes allowed, and its page lost.
func (w wiki) listWithCrash(t *testing.T, crashingCall, writes int) (keys []string) {
	listed := map[string]bool{}
	var request source.ListRequest
	for call := range 100 {
		if call == crashingCall {
			_, _ = w.ListKeys(sourcetest.CrashAfter(t.Context(), writes), request)
		}
		page, err := w.ListKeys(t.Context(), request)
		if err != nil {
			t.Fatal(err)
		}
		for _, record := range page.Records {
			listed[record.Key] = true
		}
		if page.Cursor == "" {
			return slices.Sorted(maps.Keys(listed))
		}
		request.Cursor = page.Cursor
	}
	t.Fatal("the listing does not end")
	return nil
}

func TestNoCrashOrLostPageHidesAnything(t *testing.T) {
	links := map[string][]string{"home": {"a", "b"}, "a": {"c", "home"}, "b": {"c", "d"}}
	for call := range 13 {
		for writes := range 6 {
			got := wiki{sourcetest.Env(t, "").Store, links}.listWithCrash(t, call, writes)
			if !slices.Equal(got, []string{"a", "b", "c", "d", "home"}) {
				t.Errorf("with a crash in call %d after %d writes, the listing has %q", call, writes, got)
			}
		}
	}
}
