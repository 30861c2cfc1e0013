package sharepoint

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/source"
	"github.com/tidemark-sync/tidemark/shared/source/sharepoint/graphtest"
	"github.com/tidemark-sync/tidemark/shared/source/sourcetest"
)

// once runs a function after the next call of a route.
func (w *tenant) once(route graphtest.Route, do func()) {
	w.Observe(func(served graphtest.Route) {
		if served == route {
			w.Observe(nil)
			do()
		}
	})
}

func TestDownloadsNeverCarryTheToken(t *testing.T) {
	for redirects, options := range []graphtest.Options{{}, {NoSelectedLinks: true}} {
		w := newTenant(t, options)
		key := w.docs.Put("a.txt", "text")
		w.sync()
		w.read(key)
		if usage := w.TakeUsage(); usage.Calls[graphtest.Download] != 1 || usage.Calls[graphtest.GetContent] != redirects || usage.LeakedTokens > 0 {
			t.Errorf("the usage is %+v", usage)
		}
	}
}

func TestRecordAndBytesAgreeWhenAFileChangesUnderItsLink(t *testing.T) {
	w := newTenant(t, graphtest.Options{})
	key := w.docs.Put("a.txt", "old")
	w.sync()
	w.once(graphtest.GetItem, func() {
		w.docs.Share("a.txt", graphtest.User("sam@example.com"))
		w.docs.Put("a.txt", "secret")
	})
	record, body := w.read(key)
	acl := w.aclOf(record)
	if w.sync(); body != "secret" || record.Fingerprint != w.records[key].Fingerprint || !slices.Equal(acl.Allow, []string{sam}) {
		t.Errorf("read %q as %+v for %+v", body, record, acl)
	}
}

func TestARefusedLinkIsReplaced(t *testing.T) {
	w := newTenant(t, graphtest.Options{})
	key := w.docs.Put("a.txt", "text")
	w.sync()
	w.Fail(graphtest.Fault{Route: graphtest.Download, Status: http.StatusUnauthorized, Times: 1})
	w.read(key)

	w.Fail(graphtest.Fault{Route: graphtest.Download, Status: http.StatusNotFound})
	_, err := w.open().GetValue(t.Context(), key)
	if wantError(t, err, "its own download link"); errors.Is(err, errclass.ErrNotFound) {
		t.Error("a dead link counts as a deletion")
	}
}

func TestARefusalIsNotAbsence(t *testing.T) {
	w := newTenant(t, graphtest.Options{})
	key := w.docs.Put("a.txt", "text")
	w.sync()
	w.Fail(graphtest.Fault{Route: graphtest.GetItem, Status: http.StatusForbidden})
	if _, err := w.open().Lookup(t.Context(), key); !errors.Is(err, errclass.ErrPermanent) || errors.Is(err, errclass.ErrNotFound) {
		t.Errorf("got %v", err)
	}
}

func TestPagesAreRendered(t *testing.T) {
	w := newTenant(t, graphtest.Options{})
	w.env.Address = w.site.Address()
	key := w.site.Pages().Put("R&D.aspx", "<p>Hello</p>")
	w.sync()
	record, body := w.read(key)
	if record.Name != "R&D.html" || !strings.HasSuffix(body, "<h1>R&amp;D</h1>\n<p>Hello</p>\n<p>Q&amp;A</p>\n") {
		t.Errorf("%q holds %q", record.Name, body)
	}
	w.options.Pages = new(false)
	w.sync()
	w.wantPaths()
}

func TestDraftsAndMalwareAreSkipped(t *testing.T) {
	w := newTenant(t, graphtest.Options{})
	w.env.Address = w.site.Address()
	keys := []string{w.site.Pages().Put("Layoffs.aspx", "<p>Soon</p>"), w.docs.Put("a.exe", "MZ")}
	w.site.Pages().SetVersion("Layoffs.aspx", 0, 1)
	w.docs.Infect("a.exe")
	w.sync()
	for _, key := range keys {
		if _, err := w.open().GetValue(t.Context(), key); !errors.Is(err, errclass.ErrUnavailable) {
			t.Errorf("%s: got %v", w.records[key].Path, err)
		}
	}
}

func TestOnlyTheThrottledPartOfABatchIsSentAgain(t *testing.T) {
	w := newTenant(t, graphtest.Options{})
	var keys []string
	for n := range batchSize {
		keys = append(keys, w.docs.Put(fmt.Sprint(n), "text"))
	}
	w.sync()
	budget := &sourcetest.Gate{}
	w.env.Gate = budget
	w.TakeUsage()
	w.Fail(graphtest.Fault{Route: graphtest.GetItem, Skip: 7, Times: 1, Status: http.StatusTooManyRequests, RetryAfter: "1.5"})
	err := w.open().GetValues(t.Context(), keys, func(_ string, value source.Value, err error) {
		if err != nil || value.Record.ACL == nil {
			t.Fatalf("got %+v, %v", value.Record, err)
		}
		value.Body.Close()
	})
	usage := w.TakeUsage()
	if err != nil || usage.Calls[graphtest.Batch] != 2 || usage.Calls[graphtest.GetItem] != batchSize+1 || usage.Units+costItem != budget.Spent() {
		t.Errorf("drew %d units for %+v; %v", budget.Spent(), usage, err)
	}
	if !slices.Equal(budget.Pauses(), []time.Duration{1500 * time.Millisecond}) {
		t.Errorf("the pauses are %v", budget.Pauses())
	}
}
