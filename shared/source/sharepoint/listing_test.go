package sharepoint

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/source"
	"github.com/tidemark-sync/tidemark/shared/source/internal/tree"
	"github.com/tidemark-sync/tidemark/shared/source/sharepoint/graphtest"
)

func TestAnAddressCoversWhatLiesBelowIt(t *testing.T) {
	for address, want := range map[string][]string{
		"":                               {"Docs/r.txt", "sites/hr/Shared Documents/a/a.txt", "sites/hr/Shared Documents/ab/b.txt", "sites/hr/SitePages/Home.aspx", "sites/hr/uk/Docs/u.txt", "sites/hr/uk/kent/Docs/k.txt", "teams/x/Docs/x.txt"},
		"/SitePages/Home.aspx":           {"Docs/r.txt"},
		"/sites/HR":                      {"Shared Documents/a/a.txt", "Shared Documents/ab/b.txt", "SitePages/Home.aspx", "uk/Docs/u.txt", "uk/kent/Docs/k.txt"},
		"/sites/hr/uk":                   {"Docs/u.txt", "kent/Docs/k.txt"},
		"/teams/x/Docs/Forms/All.aspx":   {"x.txt"},
		"/sites/hr/shared%20documents/a": {"a.txt"},
	} {
		w := newTenant(t, graphtest.Options{PageSize: 2})
		w.docs.Put("a/a.txt", "text")
		w.docs.Put("ab/b.txt", "text")
		w.site.Pages().Put("Home.aspx", "<p>Hello</p>")
		w.site.AddLibrary("PreservationHoldLibrary").Put("deleted.txt", "text")
		w.Site("").AddLibrary("Docs").Put("r.txt", "text")
		w.AddSite("/sites/hr/uk").AddLibrary("Docs").Put("u.txt", "text")
		w.AddSite("/sites/hr/uk/kent").AddLibrary("Docs").Put("k.txt", "text")
		w.AddSite("/teams/x").AddLibrary("Docs").Put("x.txt", "text")
		w.env.Address = acme + address
		w.sync()
		w.wantPaths(want...)
	}
}

func TestDescendantsFollowTheirFolder(t *testing.T) {
	w := newTenant(t, graphtest.Options{})
	w.env.Address += "/in"
	w.docs.Put("in/a/b/one.txt", "1")
	w.docs.Put("out/c/two.txt", "2")
	w.docs.AddNotebook("in/notes")
	w.docs.Put("in/notes/page.one", "3")
	w.sync()

	w.docs.Move("in/a", "in/z")
	w.docs.Move("out/c", "in/z/c")
	w.docs.Move("in/notes", "out/notes")
	w.sync()
	w.wantPaths("z/b/one.txt", "z/c/two.txt")

	w.docs.Move("in/z/c/two.txt", "in/two.txt")
	w.docs.Remove("in/z")
	w.sync()
	w.wantPaths("two.txt")

	w.docs.Restore("in/z")
	w.sync()
	w.wantPaths("two.txt", "z/b/one.txt")
}

func TestRenamingTheFolderThatIsTheSourceDeletesNothing(t *testing.T) {
	w := newTenant(t, graphtest.Options{})
	w.env.Address += "/in"
	w.docs.Put("in/a.txt", "text")
	w.sync()
	w.docs.Move("in", "other")
	if listing := w.sync(); len(listing.Gaps) != 1 || len(listing.Records) > 0 {
		t.Fatalf("the listing is %+v", listing)
	}
	w.docs.Move("other", "in")
	w.sync()
	w.wantPaths("a.txt")
}

func TestLibrariesAndSitesComeAndGo(t *testing.T) {
	w := newTenant(t, graphtest.Options{})
	w.env.Address = acme
	w.docs.Put("a.txt", "text")
	w.sync()

	w.site.AddLibrary("New").Put("b.txt", "text")
	team := w.AddSite("/teams/x")
	team.AddLibrary("Docs").Put("c.txt", "text")
	w.docs.Delete()
	w.sync()
	w.wantPaths("sites/hr/New/b.txt")
	w.Advance(discoverEvery)
	w.sync()
	w.wantPaths("sites/hr/New/b.txt", "teams/x/Docs/c.txt")

	team.SetLocked(true)
	if gaps := w.sync().Gaps; len(gaps) == 0 || !gaps[0].AccessLost {
		t.Errorf("a locked site gave the gaps %v", gaps)
	}
	w.wantPaths("sites/hr/New/b.txt", "teams/x/Docs/c.txt")
	team.SetLocked(false)
	if records := w.sync().Records; len(records) != 1 {
		t.Errorf("an unlocked site listed %v", records)
	}
	team.Remove()
	w.sync()
	w.wantPaths("sites/hr/New/b.txt")
}

func TestAnIdleListingMakesTwoRequestsADrive(t *testing.T) {
	for address, drives := range map[string]int{"/sites/hr": 2, "/sites/hr/Shared Documents/a": 1} {
		w := newTenant(t, graphtest.Options{})
		w.env.Address = acme + address
		w.docs.Put("a/b.txt", "text")
		w.sync()
		for hours, wait := range []time.Duration{0, time.Hour} {
			w.Advance(wait)
			w.sync()
			// Hourly, the one library that holds a file has its readers read too.
			if usage := w.TakeUsage(); usage.Requests-usage.Calls[graphtest.SignIn] > 2*drives+hours {
				t.Errorf("%s, after %s: %v", address, wait, usage.Calls)
			}
		}
	}
}

func TestASiteMadeAnewAtTheAddressIsFound(t *testing.T) {
	w := newTenant(t, graphtest.Options{})
	w.docs.Put("old.txt", "text")
	w.sync()
	w.site.Remove()
	w.AddSite("/sites/hr").AddLibrary("Shared Documents").Put("new.txt", "text")
	w.sync()
	w.sync()
	w.wantPaths("new.txt")
}

func TestALaggingChangeArrivesLater(t *testing.T) {
	w := newTenant(t, graphtest.Options{Lag: 90 * time.Second})
	w.sync()
	w.docs.Put("a.txt", "text")
	w.sync()
	w.wantPaths()
	w.sync()
	w.wantPaths("a.txt")
}

func TestASweepFindsWhatLeftNoTombstone(t *testing.T) {
	w := newTenant(t, graphtest.Options{})
	w.docs.Put("a/old.txt", "text")
	w.sync()
	w.docs.RemoveSilently("a")
	w.docs.Put("a/new.txt", "text")
	w.sweep()
	w.wantPaths("a/new.txt")

	src, nodes := w.open(), 0
	lib, err := src.libraryOf(t.Context(), w.docs.ID)
	for part := 0; part < len(nodeShards) && err == nil; part++ {
		var stored []tree.Item[node]
		stored, err = src.treeOf(lib).nodes.Scan(t.Context(), part, "", 0)
		nodes += len(stored)
	}
	if err != nil || nodes != 3 {
		t.Errorf("the tree keeps %d nodes, want 3; %v", nodes, err)
	}
}

func TestOnlyAnEditChangesAFingerprint(t *testing.T) {
	for _, options := range []graphtest.Options{{}, {NoHashes: true}, {NoHashes: true, DeltaCTags: true}} {
		w := newTenant(t, options)
		full, empty := w.docs.Put("a.txt", "text"), w.docs.Put("b.txt", "")
		before := w.sync().Records
		w.docs.Move("a.txt", "c/d.txt")
		w.docs.Touch("c/d.txt")
		w.docs.Put("b.txt", "more")
		after := w.sync().Records
		if before[full].Fingerprint != after[full].Fingerprint || before[empty].Fingerprint == after[empty].Fingerprint {
			t.Errorf("%+v: %v became %v", options, before, after)
		}
		w.sweep()
		w.wantCalls(graphtest.GetItem, 0)
	}
}

// patiently repeats a throttled call after its wait, as the engine does.
func (w *tenant) patiently() source.Source {
	src, refusals := w.open(), 0
	return pager{src, func(ctx context.Context, request source.ListRequest) (source.Page, error) {
		for {
			page, err := src.ListKeys(ctx, request)
			throttled, ok := errors.AsType[*errclass.ThrottledError](err)
			if refusals++; !ok || refusals > 1000 {
				return page, err
			}
			w.Advance(throttled.Wait)
		}
	}}
}

func (w *tenant) fillWithOwnRules(files int) {
	w.pageSize = 1000
	for n := range files {
		name := fmt.Sprint(n, ".txt")
		w.docs.Put(name, "text")
		w.docs.Share(name, graphtest.User("sam@example.com"))
	}
}

func TestThrottlingUndoesNoProgress(t *testing.T) {
	w := newTenant(t, graphtest.Options{NoHashes: true})
	w.fillWithOwnRules(150)
	w.env.Gate = &gate{now: w.Now, each: defaultBurst + costList}
	w.list(w.patiently(), "")
	if usage := w.TakeUsage(); len(w.records) != 150 || usage.Calls[graphtest.ListPermissions] > 151 || usage.Calls[graphtest.GetItem] != 150 {
		t.Errorf("%d files cost %v", len(w.records), usage.Calls)
	}
}

func TestRateLimitHeadersStopShortOfARefusal(t *testing.T) {
	w := newTenant(t, graphtest.Options{UnitsPerMinute: 1200})
	w.fillWithOwnRules(300)
	w.env.Gate = &gate{now: w.Now}
	w.list(w.patiently(), "")
	if usage := w.TakeUsage(); len(w.records) != 300 || usage.Units < 1500 || usage.Throttled > 0 {
		t.Errorf("%d files cost %+v", len(w.records), usage)
	}
}

func TestLinksToOtherHostsAreNotFollowed(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the link was followed") }))
	defer elsewhere.Close()
	hostile := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"id": "1", "webUrl": %q, "value": [], "@odata.nextLink": %q}`, acme+"/sites/hr", elsewhere.URL)
	}))
	defer hostile.Close()
	w := newTenant(t, graphtest.Options{})
	w.options = Options{Token: "token", Endpoint: hostile.URL}
	wantError(t, w.failure(), "leads away")
}
