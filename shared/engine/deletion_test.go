package engine_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-sync/tidemark/shared/config"
	"github.com/tidemark-sync/tidemark/shared/engine"
	"github.com/tidemark-sync/tidemark/shared/engine/enginetest"
	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/source"
)

func TestARemovedObjectIsDeletedOnce(t *testing.T) {
	onBothLedgers(t, enginetest.NewBucket, "", func(t *testing.T, w world) {
		w.fill("a", 3)
		w.synced()
		w.Remove(nth("a", 1))
		w.Sync().Want(t, counts{Deleted: 1})
		w.Sweep().Want(t, counts{})
		equal(t, "downloads", w.Calls(enginetest.Get), 0)
		w.Verify()
	})
}

func TestAnEmptyListingIsHeld(t *testing.T) {
	onBothLedgers(t, enginetest.NewBucket, "", func(t *testing.T, w world) {
		empty := func() {
			for i := range 200 {
				w.Remove(nth("a", i))
			}
			w.Sync().Want(t, counts{Held: 200})
		}
		w.fill("a", 200)
		w.synced()
		empty()
		status := w.Status()
		equal(t, "health", status.Health, engine.Held)
		mentions(t, status.Cause+status.Next, "listed nothing", "sweep docs --approve")

		w.fill("a", 200)
		w.Sync().Want(t, counts{})
		equal(t, "health", w.Status().Health, engine.Healthy)

		empty()
		w.Put(nth("a", 0), "text of "+nth("a", 0))
		w.Approve().Want(t, counts{Deleted: 199})
		w.Verify()
	})
}

func TestTheHoldNeedsBothBoundsExceeded(t *testing.T) {
	for _, test := range []struct {
		documents, removed int
		settings           string
		want               counts
	}{
		{100, 25, "", counts{Deleted: 25}},
		{100, 26, "", counts{Held: 26}},
		{200, 40, "", counts{Deleted: 40}},
		{200, 41, "", counts{Held: 41}},
		{2, 2, "", counts{Held: 2}},
		{200, 90, "max_deletes: 50%", counts{Deleted: 90}},
	} {
		w := newWorld(t, enginetest.NewBucket(), test.settings)
		w.fill("a", test.documents)
		w.synced()
		for i := range test.removed {
			w.Remove(nth("a", i))
		}
		w.Sync().Want(t, test.want)
	}
}

func TestDocumentsTooNewToCallAbsentCountTowardsTheHold(t *testing.T) {
	w := newWorld(t, enginetest.NewDrive(), "")
	w.NoTombstones = true
	w.fill("a", 25)
	w.fill("b", 25)
	w.synced()
	// It is listed on time, but fetched by a worker whose clock is ahead.
	w.Put("new.txt", "text")
	stack := w.Stack()
	must(t, stack.Engine().Handle(t.Context(), list))
	w.Advance(time.Minute)
	must(t, stack.Deliver().Err)
	w.Advance(-time.Minute)

	w.Remove("new.txt")
	for i := range 25 {
		w.Remove(nth("a", i))
	}
	w.Sweep().Want(t, counts{Permissions: 25})
	w.Advance(time.Hour)
	w.Sync().Want(t, counts{Held: 26, Permissions: 1})
}

func TestApprovalCoversOnlyWhatWasHeld(t *testing.T) {
	w := newWorld(t, enginetest.NewBucket(), "")
	w.fill("a", 30)
	w.fill("b", 60)
	w.synced()
	for i := range 30 {
		w.Remove(nth("a", i))
	}
	w.Sync().Want(t, counts{Held: 30})
	for i := range 50 {
		w.Remove(nth("b", i))
	}
	w.Approve().Want(t, counts{Deleted: 30, Held: 50})
}

func TestReportedDeletionsAreNotHeld(t *testing.T) {
	onBothLedgers(t, enginetest.NewDrive, "", func(t *testing.T, w world) {
		w.fill("a", 40)
		w.synced()
		for i := range 40 {
			w.Remove(nth("a", i))
		}
		w.Sync().Want(t, counts{Deleted: 40})
	})
}

func TestAKeyAddedBehindASweepStays(t *testing.T) {
	onBothLedgers(t, enginetest.NewBucket, "", func(t *testing.T, w world) {
		w.PageSize = 2
		for _, name := range []string{"a.txt", "m.txt", "x.txt", "y.txt", "z.txt"} {
			w.Put(name, name)
		}
		w.synced()
		// The page that would hold it has been read, but not yet compared.
		w.onceAfter(enginetest.List, 1, func() {
			w.Put("b.txt", "new")
			must(t, w.Stack().Deliver(w.hint("b.txt")).Err)
		})
		w.deliver(sweep)
		equal(t, "b.txt", w.document("b.txt").Body, "new")
		w.Verify()
	})
}

func TestAKeyThatGoesBeforeItIsFetchedFailsNothing(t *testing.T) {
	onBothLedgers(t, enginetest.NewBucket, "", func(t *testing.T, w world) {
		w.Put("keep.txt", "keep")
		w.Put("old.txt", "old")
		w.synced()
		w.Remove("old.txt")
		w.Put("tmp.txt", "temporary")
		w.onceAfter(enginetest.List, 1, func() { w.Remove("tmp.txt") })
		w.Sync().Want(t, counts{Deleted: 1})
		w.Verify()
	})
}

// edited is a source whose pages a test rewrites.
type edited struct {
	source.Source
	edit func(source.ListRequest, source.Page) (source.Page, error)
}

func (e edited) ListKeys(ctx context.Context, request source.ListRequest) (source.Page, error) {
	page, err := e.Source.ListKeys(ctx, request)
	if err != nil {
		return page, err
	}
	return e.edit(request, page)
}

// editPages also takes away the source's look-ups, so that only the listing guards against deletion.
func (w world) editPages(edit func(source.ListRequest, source.Page) (source.Page, error)) {
	w.Sources = enginetest.OpenFunc(func(ctx context.Context, settings config.Source, env source.Env) (source.Source, error) {
		src, err := w.Open(ctx, settings, env)
		return edited{src, edit}, err
	})
}

func TestNothingUnderAnUnlistedFolderIsDeleted(t *testing.T) {
	onBothLedgers(t, enginetest.NewBucket, "", func(t *testing.T, w world) {
		w.fill("locked", 3)
		w.fill("open", 3)
		w.synced()
		w.Remove(nth("open", 0))
		w.editPages(func(_ source.ListRequest, page source.Page) (source.Page, error) {
			page.Records = page.Records[3:]
			page.Gaps = []source.Gap{{Prefix: w.Key("locked/"), Path: "locked", Err: errors.New("locked: permission denied")}}
			return page, nil
		})
		w.Sync().Want(t, counts{Deleted: 1, Failed: 1})
		mentions(t, w.Status().Cause, "locked: permission denied")

		w.Configure(enginetest.ScriptConfig("exclude: [locked]"))
		w.Sync().Want(t, counts{Deleted: 3})
	})
}

func TestAFailedPageDeletesNothingUnlisted(t *testing.T) {
	onBothLedgers(t, enginetest.NewBucket, "", func(t *testing.T, w world) {
		w.PageSize = 3
		w.fill("a", 9)
		w.synced()
		w.Put(nth("a", 1), "edited")
		pages := 0
		w.editPages(func(_ source.ListRequest, page source.Page) (source.Page, error) {
			switch pages++; pages {
			case 1:
				return source.Page{Cursor: " " + w.Key("")}, nil
			case 2:
				return page, nil
			}
			return source.Page{}, errors.New("internal error")
		})
		run := w.Try(list)
		run.Want(t, counts{Fetched: 1, Updated: 1})
		if run.Err == nil || len(w.Documents()) != 9 {
			t.Fatalf("%d documents are left, and the error is %v", len(w.Documents()), run.Err)
		}
	})
}

func TestARefusedLookUpIsNotAbsence(t *testing.T) {
	w := newWorld(t, enginetest.NewBucket(), "")
	w.fill("a", 3)
	w.synced()
	w.Remove(nth("a", 0))
	w.refuse(enginetest.Lookup, "", errclass.Errorf(errclass.ErrPermanent, "403"))
	w.Sync().Want(t, counts{Failed: 1})
	mentions(t, w.Status().Cause, "cannot be confirmed", nth("a", 0), "403")
	w.Before = nil
	w.Sync().Want(t, counts{Deleted: 1})
	equal(t, "health", w.Status().Health, engine.Healthy)
}

func TestAnIncrementalPassBringsAnEditAndARemoval(t *testing.T) {
	onBothLedgers(t, enginetest.NewDrive, "overlap: 0", func(t *testing.T, w world) {
		w.fill("a", 10)
		w.synced()
		w.Put(nth("a", 1), "edited")
		w.Remove(nth("a", 2))
		run := w.Sync()
		run.Want(t, counts{Fetched: 1, Updated: 1, Deleted: 1})
		equal(t, "listed", run.Listed, 1)
	})
}

func TestWhatBecomesUnwantedLeaves(t *testing.T) {
	onBothLedgers(t, enginetest.NewBucket, "max_size: 1KiB", func(t *testing.T, w world) {
		w.fill("a", 3)
		w.fill("drafts", 2)
		w.synced()
		w.Put(nth("a", 0), strings.Repeat("x", 1025))
		w.Configure(enginetest.ScriptConfig("max_size: 1KiB, exclude: ['drafts/**']"))
		run := w.Sync()
		run.Want(t, counts{Deleted: 3})
		equal(t, "skipped", run.Skipped, 3)
		w.Verify()
	})
}

func TestContentThatCannotBeHadEvictsTheOld(t *testing.T) {
	w := newWorld(t, enginetest.NewBucket(), "")
	w.fill("a", 3)
	w.synced()
	w.Put(nth("a", 0), "archived at once")
	w.refuse(enginetest.Get, "", errclass.Errorf(errclass.ErrUnavailable, "it is archived"))
	w.Sync().Want(t, counts{Deleted: 1})
	run := w.Sync()
	run.Want(t, counts{})
	equal(t, "skipped", run.Skipped, 1)
	equal(t, "downloads", w.Calls(enginetest.Get), 1)
}

func TestADeleteHintForAnObjectThatIsBackChangesNothing(t *testing.T) {
	onBothLedgers(t, enginetest.NewBucket, "", func(t *testing.T, w world) {
		w.Put("a.txt", "text")
		w.synced()
		w.Remove("a.txt")
		w.Put("a.txt", "text")
		w.deliver(w.hint("a.txt")).Want(t, counts{})

		// This time it comes back after the hint was followed, and no second hint says so.
		w.Remove("a.txt")
		w.onceAfter(enginetest.Lookup, 1, func() { w.Put("a.txt", "text") })
		w.deliver(w.hint("a.txt")).Want(t, counts{})
		w.Verify()
	})
}
