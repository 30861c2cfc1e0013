package engine_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/tidemark-sync/tidemark/shared/engine"
	"github.com/tidemark-sync/tidemark/shared/engine/enginetest"
	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/source"
)

func TestWhatTheConfigurationLeavesOutIsNotHeld(t *testing.T) {
	for _, settings := range []string{"exclude: [a]", "include: [b]", "max_size: 5"} {
		for _, script := range []*enginetest.Script{enginetest.NewBucket(), enginetest.NewDrive()} {
			w := newWorld(t, script, "")
			w.fill("a", 30)
			w.Put("b/c.txt", "text")
			w.synced()
			w.Configure(enginetest.ScriptConfig(settings))
			equal(t, "foreseen", w.forecast().Counts.Deleted, 30)
			w.Sync().Want(t, counts{Deleted: 30})
			equal(t, "health", w.Status().Health, engine.Healthy)
		}
	}
}

func TestAnExcludedDocumentAdmitsNoOneWhileItsSourceFails(t *testing.T) {
	w := newWorld(t, enginetest.NewDrive(), "")
	w.fill("a", 1)
	w.fill("b", 1)
	w.synced()
	w.Configure(enginetest.ScriptConfig("exclude: [a]"))
	w.refuse("", "", errors.New("500"))
	w.Try(list).Want(t, counts{Permissions: 1})
	equal(t, "readers", w.readers(nth("a", 0)), "unknown")
	w.Before = nil
	w.Sync().Want(t, counts{Deleted: 1})
}

func TestAHoldCoversOnlyTheDeletionsThatCausedIt(t *testing.T) {
	for name, pass := range passes {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, enginetest.NewBucket(), "")
			w.fill("a", 30)
			w.fill("b", 60)
			w.synced()
			remove := func(folder string, from, to int) enginetest.Run {
				for i := from; i < to; i++ {
					w.Remove(nth(folder, i))
				}
				w.Advance(time.Hour)
				foreseen := w.forecast().Counts
				run := pass(w)
				equal(t, "foreseen", [2]int64{foreseen.Deleted, foreseen.Held}, [2]int64{run.Deleted, w.Status().Held})
				return run
			}
			equal(t, "deleted in the accident", remove("a", 0, 30).Deleted, 0)
			equal(t, "deleted later", remove("b", 0, 1).Deleted, 1)
			equal(t, "held", w.Status().Held, 30)
			equal(t, "deleted in a second accident", remove("b", 1, 41).Deleted, 0)
			equal(t, "held", w.Status().Held, 70)
			w.Approve().Want(t, counts{Deleted: 70})
		})
	}
}

func TestAHeldDocumentWithItsOwnACLAdmitsNoOneUntilItReturns(t *testing.T) {
	for name, pass := range passes {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, enginetest.NewDrive(), "sweep_every: 1s")
			w.fill("a", 30)
			w.Put("b.txt", "text")
			w.Share("b.txt", sam)
			w.synced()
			whole := w.Sources
			w.editPages(func(_ source.ListRequest, page source.Page) (source.Page, error) {
				page.Records = slices.DeleteFunc(page.Records, func(record source.Record) bool { return record.Path != "b.txt" })
				return page, nil
			})
			w.Advance(time.Hour)
			equal(t, "foreseen", w.forecast().Counts.Permissions, 30)
			equal(t, "closed", pass(w).Permissions, 30)
			equal(t, "readers", w.readers(nth("a", 0))+", "+w.readers("b.txt"), "unknown, "+sam)
			status := w.Status()
			equal(t, "held and unreadable", [2]int64{status.Held, status.Unreadable}, [2]int64{30, 30})

			w.Sources = whole
			w.Advance(time.Hour)
			pass(w).Want(t, counts{Permissions: 30})
			equal(t, "unreadable", w.Status().Unreadable, 0)
			w.Verify()
		})
	}
}

func TestADocumentWhoseAbsenceCannotBeConfirmedAdmitsNoOne(t *testing.T) {
	w := newWorld(t, enginetest.NewDrive(), "")
	w.NoTombstones = true
	w.fill("a", 2)
	w.synced()
	w.Remove(nth("a", 0))
	w.refuse(enginetest.Lookup, "", errclass.Errorf(errclass.ErrPermanent, "403"))
	w.Sweep().Want(t, counts{Permissions: 1, Failed: 1})
	equal(t, "readers", w.readers(nth("a", 0)), "unknown")
}
