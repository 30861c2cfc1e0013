package engine_test

import (
	"context"
	"errors"
	"iter"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-sync/tidemark/shared/config"
	"github.com/tidemark-sync/tidemark/shared/engine"
	"github.com/tidemark-sync/tidemark/shared/engine/enginetest"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/source"
)

func (w world) forecast() engine.Forecast {
	w.t.Helper()
	w.Advance(time.Second)
	forecast, err := w.Runner().Forecast(w.t.Context(), list, w.Groups)
	must(w.t, err)
	return forecast
}

func TestAForecastFollowsAHoldAndSparesWhatCannotBeListed(t *testing.T) {
	w := newWorld(t, enginetest.NewBucket(), "")
	w.fill("a", 30)
	w.Put("b.txt", "text")
	w.synced()
	for i := range 30 {
		w.Remove(nth("a", i))
	}
	w.Sync().Want(t, counts{Held: 30})
	equal(t, "held", w.forecast().Counts, counts{Held: 30, Unreadable: 31})

	w.fill("a", 29)
	gone := w.forecast().Changes[0]
	equal(t, "the one that stays away", [...]string{string(gone.Type), gone.Key, gone.Path}, [...]string{"deleted", w.Key(nth("a", 29)), nth("a", 29)})

	w.editPages(func(_ source.ListRequest, page source.Page) (source.Page, error) {
		return source.Page{Records: page.Records[29:], Gaps: []source.Gap{{Prefix: w.Key("a/"), Err: errors.New("denied")}}}, nil
	})
	equal(t, "under a gap", w.forecast().Counts, counts{Unreadable: 31})
}

// scanCounter counts the notes that scans yield.
// scanCounter counts the entries that scans read from the sources' own namespaces.
type scanCounter struct {
	ledger.Ledger
	entries int
}

func (c *scanCounter) ScanEntries(ctx context.Context, namespace ledger.Namespace, span keyrange.Span) iter.Seq2[kv.Entry, error] {
	return func(yield func(kv.Entry, error) bool) {
		for entry, err := range c.Ledger.ScanEntries(ctx, namespace, span) {
			if namespace.Source != "" {
				c.entries++
			}
			if !yield(entry, err) {
				return
			}
		}
	}
}

func TestADryRunSeesItsOwnWritesButKeepsAndCopiesNothing(t *testing.T) {
	w := newWorld(t, enginetest.NewDrive(), "")
	counter := &scanCounter{Ledger: w.Ledger}
	var during func(kv.Store)
	w.Ledger, w.Sources = counter, enginetest.OpenFunc(func(ctx context.Context, settings config.Source, env source.Env) (source.Source, error) {
		src, err := w.Open(ctx, settings, env)
		return edited{src, func(_ source.ListRequest, page source.Page) (source.Page, error) { during(env.Store); return page, nil }}, err
	})
	put := func(store kv.Store, name string, value []byte) {
		must(t, store.Put(t.Context(), "tree", kv.Entry{Name: name, Value: value}))
	}
	contents := func(store kv.Store) string {
		var entries []string
		for entry, err := range store.Scan(t.Context(), "tree", keyrange.Span{}) {
			must(t, err)
			entries = append(entries, entry.Name+"="+string(entry.Value))
		}
		return strings.Join(entries, " ")
	}
	during = func(store kv.Store) {
		for _, name := range []string{"b", "c", "d", "f"} {
			put(store, name, []byte("old"))
		}
	}
	w.synced()

	counter.entries = 0
	during = func(store kv.Store) {
		for name, value := range map[string][]byte{"a": []byte("new"), "c": nil, "d": []byte("new"), "e": []byte("new")} {
			put(store, name, value)
		}
		values, err := store.Get(t.Context(), "tree", "b", "c", "d")
		must(t, err)
		equal(t, "values", [3]any{string(values[0].Value), values[1].Value == nil, string(values[2].Value)}, [3]any{"old", true, "new"})
		equal(t, "entries copied", counter.entries, 0)
		equal(t, "contents", contents(store), "a=new b=old d=new e=new f=old")
	}
	w.forecast()

	during = func(store kv.Store) { equal(t, "contents", contents(store), "b=old c=old d=old f=old") }
	w.Sync()
}
