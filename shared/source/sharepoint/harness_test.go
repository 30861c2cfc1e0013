package sharepoint

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/source"
	"github.com/tidemark-sync/tidemark/shared/source/sharepoint/graphtest"
	"github.com/tidemark-sync/tidemark/shared/source/sourcetest"
)

// tenant is a fake with one site and library, a source over that library, and
// what its listings have said so far.
type tenant struct {
	*graphtest.Server
	t        *testing.T
	site     *graphtest.Site
	docs     *graphtest.Library
	options  Options
	env      source.Env
	pageSize int
	mark     string
	records  sourcetest.View
}

func newTenant(t *testing.T, options graphtest.Options) *tenant {
	fake := graphtest.New(options)
	t.Cleanup(fake.Close)
	site := fake.AddSite("/sites/hr")
	docs := site.AddLibrary("Shared Documents")
	return &tenant{
		Server: fake, t: t, site: site, docs: docs, env: sourcetest.Env(t, docs.Address()),
		pageSize: 5, records: sourcetest.View{},
		options: Options{
			Tenant: graphtest.Tenant, ClientID: graphtest.ClientID, ClientSecret: graphtest.ClientSecret,
			Endpoint: fake.URL, LoginEndpoint: fake.URL, SiteEndpoint: fake.URL,
		},
	}
}

func (w *tenant) useCertificate() {
	w.RegisterCertificate()
	w.options.ClientSecret, w.options.Certificate = "", graphtest.Certificate()
}

// open starts the source cold.
func (w *tenant) open() *Source {
	w.t.Helper()
	src, err := w.openIn(w.t.Context(), w.env)
	if err != nil {
		w.t.Fatal(err)
	}
	return src.(*Source)
}

func (w *tenant) openIn(ctx context.Context, env source.Env) (source.Source, error) {
	opened, err := w.options.Open(ctx, env)
	if src, ok := opened.(*Source); ok {
		src.now, src.pageSize = w.Now, w.pageSize
	}
	return opened, err
}

// sync and sweep reset the usage, and list a minute later.
func (w *tenant) sync() sourcetest.Listing  { return w.list(w.open(), w.mark) }
func (w *tenant) sweep() sourcetest.Listing { return w.list(w.open(), "") }

func (w *tenant) list(src source.Source, since string) sourcetest.Listing {
	w.t.Helper()
	w.Advance(time.Minute)
	w.TakeUsage()
	listing := sourcetest.List(w.t, src, since)
	w.records.Apply(listing, since)
	w.mark = listing.Mark
	return listing
}

// failure returns the first error or gap of a listing.
func (w *tenant) failure() error {
	src := w.open()
	for request := (source.ListRequest{Since: w.mark}); ; {
		page, err := src.ListKeys(w.t.Context(), request)
		if len(page.Gaps) > 0 {
			return page.Gaps[0].Err
		}
		if request.Cursor = page.Cursor; err != nil || page.Cursor == "" {
			return err
		}
	}
}

func (w *tenant) wantPaths(want ...string) {
	w.t.Helper()
	var got []string
	for _, record := range w.records {
		got = append(got, record.Path)
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		w.t.Fatalf("the paths are %q, want %q", got, want)
	}
}

// aclOf resolves a record's access as the engine would.
func (w *tenant) aclOf(record source.Record) *access.ACL {
	w.t.Helper()
	if record.AccessRef == "" {
		return record.ACL
	}
	acl, err := w.open().ReadAccess(w.t.Context(), record.AccessRef)
	if err != nil {
		w.t.Fatal(err)
	}
	return acl
}

func (w *tenant) wantReaders(key string, want ...string) {
	w.t.Helper()
	slices.Sort(want)
	if acl := w.aclOf(w.records[key]); acl == nil || acl.Public || !slices.Equal(acl.Allow, want) {
		w.t.Fatalf("the ACL of %q is %+v, want %q", w.records[key].Path, acl, want)
	}
}

func (w *tenant) wantCalls(route graphtest.Route, want int) {
	w.t.Helper()
	if usage := w.TakeUsage(); usage.Calls[route] != want {
		w.t.Errorf("want %d calls for %s, got %v", want, route, usage.Calls)
	}
}

func (w *tenant) read(key string) (source.Record, string) {
	w.t.Helper()
	return sourcetest.Read(w.t, w.open(), key)
}

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Fatalf("got error %v, want one that says %q", err, word)
		}
	}
	if strings.Contains(err.Error(), "client~secret") || strings.Contains(err.Error(), "tempauth") {
		t.Errorf("the error shows a secret: %v", err)
	}
}

// pager is a source that lists in some awkward way.
type pager struct {
	source.Source
	next func(context.Context, source.ListRequest) (source.Page, error)
}

func (p pager) ListKeys(ctx context.Context, request source.ListRequest) (source.Page, error) {
	return p.next(ctx, request)
}

// gate is a budget that refuses rather than waits.
type gate struct {
	now func() time.Time
	// left is the units until it next refuses, which refills it.
	left, each int
	until      time.Time
}

func (g *gate) Wait(_ context.Context, cost int) error {
	if wait := g.until.Sub(g.now()); wait > 0 {
		return &errclass.ThrottledError{Wait: wait}
	}
	if g.left -= cost; g.each > 0 && g.left < 0 {
		g.left = g.each
		return &errclass.ThrottledError{Wait: time.Second}
	}
	return nil
}

func (g *gate) Pause(_ context.Context, wait time.Duration) { g.until = g.now().Add(wait) }
