package sharepoint

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/tidemark-sync/tidemark/shared/engine"
	"github.com/tidemark-sync/tidemark/shared/source/sharepoint/graphtest"
)

func TestAFileThatReturnsToInheritingSeesLaterRevocations(t *testing.T) {
	for name, options := range map[string]graphtest.Options{"true": {}, `"True"`: {TextFlags: true}, "no flag": {UnflaggedRevocations: true}} {
		for _, above := range []string{"", "a"} {
			t.Run(name+"/"+above, func(t *testing.T) {
				w := newTenant(t, options)
				key := w.docs.Put("a/b.txt", "text")
				w.docs.Share(above, toSam, toKim)
				w.docs.Share("a/b.txt", toSam)
				w.sync()
				w.docs.Inherit("a/b.txt")
				w.sync()
				w.wantReaders(key, sam, kim)
				if above == "" {
					w.docs.ShareFromSite(toKim)
					w.Advance(time.Hour)
				} else {
					w.docs.Share(above, toKim)
				}
				w.sync()
				w.wantReaders(key, kim)
			})
		}
	}
}

func TestTheFlagEndsTheReadingOfAFilesOwnRules(t *testing.T) {
	for _, options := range []graphtest.Options{{}, {TextFlags: true}} {
		w := newTenant(t, options)
		w.docs.Put("a.txt", "text")
		w.docs.Share("a.txt", toSam)
		w.sync()
		w.docs.Inherit("a.txt")
		w.sync()
		w.wantCalls(graphtest.ListPermissions, 1)
	}
}

func TestASitesReadersAreAtMostAnHourOld(t *testing.T) {
	w := newSynced(t, graphtest.Options{})
	w.docs.ShareFromSite(toSam, toKim)
	key := w.docs.Put("a/b.txt", "text")
	w.want(created(1))
	w.docs.ShareFromSite(toKim)
	w.rig.Advance(59 * time.Minute)
	w.want(engine.Counts{Permissions: 1})
	w.wantAllowed(key, kim)
}

func TestOneSites401DoesNotStopTheTenant(t *testing.T) {
	for _, at := range []string{"", "/teams/x"} {
		t.Run("site "+at, func(t *testing.T) {
			w := newSynced(t, graphtest.Options{})
			w.rig.Config.Sources[0].URL = acme
			w.AddSite("/teams/x")
			lib := w.Site(at).AddLibrary("Docs")
			lib.Share("", toSam)
			key := lib.Put("a.txt", "text")
			w.want(created(1))

			w.Site(at).SetUnauthorized(true)
			w.docs.Put("new.txt", "text")
			if run := w.rig.Sweep(); run.Created != 1 || run.Deleted > 0 || run.Failed == 0 {
				t.Fatalf("the run is %+v", run.Counts)
			}
			w.wantAllowed(key)
			wantError(t, fmt.Errorf("%+v", w.rig.Status()), "HTTP 401", "good elsewhere")
			w.env.Address = acme
			if _, err := w.open().Check(t.Context()); err != nil {
				t.Errorf("check: %v", err)
			}

			w.Site(at).SetUnauthorized(false)
			w.want(engine.Counts{Permissions: 1})
			w.wantAllowed(key, sam)
		})
	}
}

func TestLoopsContainersAreLeftOut(t *testing.T) {
	w := newSynced(t, graphtest.Options{})
	w.useCertificate()
	w.rig.Config.Sources[0].URL = acme
	w.AddSite("/contentstorage/CSP_1").AddLibrary("Document Library").Put("a.loop", "text")
	w.docs.Put("a.txt", "text")
	w.want(created(1))
}

func TestADeletedLibraryDoesNotStayReadable(t *testing.T) {
	for name, test := range map[string]struct {
		remove func(w synced)
		want   engine.Counts
	}{
		"404":           {func(w synced) { w.docs.Delete() }, engine.Counts{Deleted: 1}},
		"400":           {func(w synced) { w.docs.DeleteLeaving(http.StatusBadRequest) }, engine.Counts{Deleted: 1}},
		"only unlisted": {func(w synced) { w.docs.DeleteLeaving(http.StatusOK) }, engine.Counts{Failed: 1, Permissions: 1}},
		"400 and still listed": {func(w synced) {
			w.Fail(graphtest.Fault{Route: graphtest.Delta, Match: w.docs.ID, Status: http.StatusBadRequest})
		}, engine.Counts{Failed: 1, Permissions: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newSynced(t, graphtest.Options{})
			key := w.docs.Put("a.txt", "text")
			w.want(created(1))
			test.remove(w)
			w.want(test.want)
			w.wantAllowed(key)
		})
	}
}

func TestADeltaLinkThatIsRefusedAsMalformedIsReplaced(t *testing.T) {
	w := newSynced(t, graphtest.Options{})
	w.docs.Put("a.txt", "text")
	w.want(created(1))
	w.Fail(graphtest.Fault{Route: graphtest.Delta, Match: w.docs.ID, Status: http.StatusBadRequest, Times: 1})
	w.want(engine.Counts{})
}

func TestReadersThatCannotBeConfirmedForADayAreWithdrawn(t *testing.T) {
	for _, route := range []graphtest.Route{graphtest.Delta, graphtest.ListPermissions} {
		t.Run(string(route), func(t *testing.T) {
			w := newSynced(t, graphtest.Options{})
			w.docs.Share("", toSam)
			key := w.docs.Put("a.txt", "text")
			w.want(created(1))
			w.Fail(graphtest.Fault{Route: route, Match: w.docs.ID, Status: http.StatusConflict})
			for range 2 {
				w.rig.Advance(12 * time.Hour)
				w.rig.Sync()
				w.wantAllowed(key, sam)
			}
			w.rig.Advance(12 * time.Hour)
			w.rig.Sync()
			w.wantAllowed(key)
			w.Heal()
			w.want(engine.Counts{Permissions: 1})
			w.wantAllowed(key, sam)
		})
	}
}
