package sharepoint

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark-sync/tidemark/shared/engine"
	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/source/sharepoint/graphtest"
)

// eachKindOfDraft runs a test on a file and on a page, in each way that Graph may behave.
func eachKindOfDraft(t *testing.T, test func(w synced, lib *graphtest.Library, name string)) {
	for variant, options := range map[string]graphtest.Options{"usual": {}, "terse": {NoHashes: true, NoDeltaPublication: true}} {
		for _, name := range []string{"plan.txt", "Plan.aspx"} {
			t.Run(variant+"/"+name, func(t *testing.T) {
				w := newSynced(t, options)
				lib := w.docs
				if isPage(name) {
					lib = w.site.Pages()
				}
				test(w, lib, name)
			})
		}
	}
}

func (w synced) wantText(key, text string) {
	w.t.Helper()
	if body := w.rig.Documents()[key].Body; !strings.Contains(body, text) {
		w.t.Fatalf("the document holds %q, want %q", body, text)
	}
}

func TestThePublishedVersionStandsDuringADraft(t *testing.T) {
	eachKindOfDraft(t, func(w synced, lib *graphtest.Library, name string) {
		key := lib.Put(name, "edition 1")
		w.want(created(1))
		for n, withhold := range []func(){
			func() { lib.SetVersion(name, 1, 1) },
			func() { lib.CheckOut(name) },
			func() { lib.SetVersion(name, 4, 0); lib.AwaitApproval(name) },
		} {
			lib.Put(name, fmt.Sprint("edition ", n+2))
			withhold()
			w.want(engine.Counts{})
			w.rig.Sweep().Want(w.t, engine.Counts{})
			w.wantText(key, fmt.Sprint("edition ", n+1))

			lib.SetVersion(name, n+2, 0)
			w.want(engine.Counts{Fetched: 1, Updated: 1})
			w.wantText(key, fmt.Sprint("edition ", n+2))
		}
		w.rig.Verify()
	})
}

func TestANewDraftWaitsUntilItIsPublished(t *testing.T) {
	eachKindOfDraft(t, func(w synced, lib *graphtest.Library, name string) {
		lib.Put(name, "layoffs")
		lib.SetVersion(name, 0, 1)
		w.want(engine.Counts{})
		lib.SetVersion(name, 1, 0)
		w.want(created(1))
	})
}

func TestWhatIsUnpublishedLeaves(t *testing.T) {
	eachKindOfDraft(t, func(w synced, lib *graphtest.Library, name string) {
		lib.Put(name, "published by mistake")
		for _, withdraw := range []func(){
			func() { lib.SetVersion(name, 0, 2) },
			func() { lib.SetVersion(name, 1, 3) },
			func() { lib.AwaitApproval(name) },
		} {
			lib.SetVersion(name, 2, 0)
			w.want(created(1))
			withdraw()
			w.want(engine.Counts{Deleted: 1})
		}
	})
}

func TestADraftSavedUnderADownloadLinkIsNotRead(t *testing.T) {
	w := newTenant(t, graphtest.Options{})
	key := w.docs.Put("a.txt", "published")
	w.sync()
	w.once(graphtest.GetItem, func() {
		w.docs.Put("a.txt", "draft")
		w.docs.SetVersion("a.txt", 1, 1)
	})
	if _, err := w.open().GetValue(t.Context(), key); !errors.Is(err, errclass.ErrUnpublished) {
		t.Errorf("got %v", err)
	}
}
