package engine_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/config"
	"github.com/tidemark-sync/tidemark/shared/engine"
	"github.com/tidemark-sync/tidemark/shared/engine/enginetest"
	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/ledger/dynamo/dynamotest"
	"github.com/tidemark-sync/tidemark/shared/queue"
	"github.com/tidemark-sync/tidemark/shared/source"
)

var errDead = errors.New("the process is dead")

// mortalLedger is the ledger as a process sees it that may be killed.
type mortalLedger struct {
	ledger.Ledger
	dead atomic.Bool
}

func (m *mortalLedger) Swap(ctx context.Context, name string, swaps []ledger.Swap) ([]bool, error) {
	if m.dead.Load() {
		return nil, errDead
	}
	return m.Ledger.Swap(ctx, name, swaps)
}

func (m *mortalLedger) Remember(ctx context.Context, name string, events []change.Event) error {
	if m.dead.Load() {
		return errDead
	}
	return m.Ledger.Remember(ctx, name, events)
}

func TestTriggersDuringARunMakeOneMore(t *testing.T) {
	onBothLedgers(t, enginetest.NewBucket, "", func(t *testing.T, w world) {
		w.fill("a", 3)
		w.synced()
		stack := w.Stack()
		w.onceAfter(enginetest.List, 1, func() {
			w.Put(nth("a", 0), "changed behind the listing")
			for range 30 {
				must(t, stack.Engine().Handle(t.Context(), list))
			}
		})
		stack.Deliver(list).Want(t, counts{Fetched: 1, Updated: 1})
		equal(t, "listings", w.Calls(enginetest.List), 2)
	})
}

func TestAnExpiredCursorLeadsToOneFreshListing(t *testing.T) {
	onBothLedgers(t, enginetest.NewDrive, "", func(t *testing.T, w world) {
		w.fill("a", 100)
		w.synced()
		w.Put(nth("a", 1), "edited")
		w.Remove(nth("a", 2))
		expired := errclass.Errorf(errclass.ErrCursorExpired, "410")
		w.Before = func(context.Context, enginetest.Call) error { w.Before = nil; return expired }
		w.Sync().Want(t, counts{Fetched: 1, Updated: 1, Deleted: 1})
		equal(t, "listing requests", w.Calls(enginetest.List), 2)
	})
}

func TestAKilledBackfillIsFinishedOnce(t *testing.T) {
	onBothLedgers(t, enginetest.NewBucket, "", func(t *testing.T, w world) {
		w.fill("a", 1000)
		stack, working := w.Stack(), w.Ledger
		must(t, stack.Send(t.Context(), list))
		for len(w.Feed.Events()) < 500 {
			_, err := stack.Step()
			must(t, err)
		}
		lost := stack.Waiting()[0]
		dying := &mortalLedger{Ledger: working}
		w.Ledger, w.Feed.Before = dying, func([]change.Event) error { dying.dead.Store(true); return nil }
		if _, err := stack.Step(); !errors.Is(err, errDead) {
			t.Fatal(err)
		}
		w.Ledger, w.Feed.Before, stack.Shuffle = working, nil, rand.New(rand.NewPCG(1, 1))
		must(t, stack.Deliver(append(stack.Waiting(), lost, lost)...).Err)
		equal(t, "downloads", w.Calls(enginetest.Get), 1000+len(lost.Keys))
		w.Verify()
	})
}

func TestLostMessagesAreSentAgain(t *testing.T) {
	w := newWorld(t, enginetest.NewBucket(), "")
	w.fill("a", 5)
	forgetful := w.Stack()
	must(t, forgetful.Engine().Handle(t.Context(), list))
	w.Advance(25 * time.Hour)
	w.deliver(queue.Message{Task: queue.Tick}).Want(t, counts{Fetched: 5, Created: 5})
}

func TestAnExpiredTokenIsRenewedOnce(t *testing.T) {
	onBothLedgers(t, enginetest.NewDrive, "overlap: 0", func(t *testing.T, w world) {
		w.PageSize = 2
		w.fill("a", 8)
		var opened, pages, validFrom int
		w.Sources = enginetest.OpenFunc(func(ctx context.Context, settings config.Source, env source.Env) (source.Source, error) {
			opened++
			return w.Open(ctx, settings, env)
		})
		w.Before = func(_ context.Context, call enginetest.Call) error {
			if call.Op != enginetest.List {
				return nil
			}
			if pages++; pages >= 3 && opened < validFrom {
				return errclass.Errorf(errclass.ErrAuth, "the token has expired: issue another")
			}
			return nil
		}
		validFrom = 2
		w.Sync().Want(t, counts{Fetched: 8, Created: 8})
		equal(t, "opened", opened, 2)

		for i := range 8 {
			w.Put(nth("a", i), "edited")
		}
		opened, pages, validFrom = 0, 0, 100
		run := w.Try(list)
		run.Want(t, counts{Fetched: 4, Updated: 4})
		equal(t, "opened", opened, 2)
		status := w.Status()
		equal(t, "health", status.Health, engine.Failing)
		mentions(t, run.Err.Error()+status.Next, "the token has expired", "tidemark check docs")
		mentions(t, status.Cause, "the token has expired")

		validFrom = 0
		w.Sync().Want(t, counts{Fetched: 4, Updated: 4})
		equal(t, "health", w.Status().Health, engine.Healthy)
	})
}

func TestAPoisonDocumentBacksOffAndStopsNoOther(t *testing.T) {
	onBothLedgers(t, enginetest.NewDrive, "", func(t *testing.T, w world) {
		w.fill("a", 40)
		w.synced()
		poison := nth("a", 7)
		w.refuse(enginetest.Get, w.Key(poison), errclass.Errorf(errclass.ErrPermanent, "400: the page is malformed"))
		for i := range 40 {
			w.Put(nth("a", i), "edited")
		}
		w.Sync().Want(t, counts{Fetched: 39, Updated: 39, Failed: 1})
		equal(t, "last good version", w.document(poison).Body, "text of "+poison)
		status := w.Status()
		mentions(t, string(status.Health)+status.Cause+status.Next, "failing", poison, "malformed", "tidemark retry docs")

		w.Calls(enginetest.Get)
		for range 6 {
			w.Sync().Want(t, counts{Failed: 1})
		}
		equal(t, "further attempts", w.Calls(enginetest.Get), 2)
		w.Put(poison, "edited again")
		w.Sync().Want(t, counts{Failed: 1})
		equal(t, "attempts after a change", w.Calls(enginetest.Get), 1)

		w.Before = nil
		w.Measure(func() error { _, err := w.Runner().Retry(t.Context(), "docs"); return err }).Want(t, counts{Fetched: 1, Updated: 1})
		w.Verify()
	})
}

func TestAnInterruptedSyncResumes(t *testing.T) {
	w := newWorld(t, enginetest.NewBucket(), "")
	w.fill("a", 3000)
	ctx, interrupt := context.WithCancel(t.Context())
	w.onceAfter(enginetest.Get, 700, interrupt)
	first := w.Measure(func() error { return w.Runner().Sync(ctx, list) })
	if !errors.Is(first.Err, context.Canceled) || first.Failed > 0 || first.Created == 0 || first.Created == 3000 {
		t.Fatalf("%+v, %v", first.Counts, first.Err)
	}
	w.Sync().Want(t, counts{Fetched: 3000 - first.Fetched, Created: 3000 - first.Created})
	w.Verify()
}

func TestASourceThatCannotBeListedIsNotAnEmptyOne(t *testing.T) {
	onBothLedgers(t, enginetest.NewDrive, "", func(t *testing.T, w world) {
		w.refuse(enginetest.List, "", errclass.Errorf(errclass.ErrPermanent, "no such site"))
		w.deliver(list).Want(t, counts{Failed: 1})
		equal(t, "cause", w.Status().Cause, "no such site")
		w.Before = nil
		w.deliver(list).Want(t, counts{})
		equal(t, "health", w.Status().Health, engine.Healthy)
	})
}

func TestEachSourceIsListedAtItsOwnInterval(t *testing.T) {
	w := newWorld(t, enginetest.NewBucket(), "")
	w.Configure("sources: [{name: often, url: 'script://', every: 5m}, {name: rarely, url: 'script://', every: 30m}]")
	var listed []string
	for range 60 {
		stack := w.Stack()
		must(t, stack.Engine().Handle(t.Context(), queue.Message{Task: queue.Tick}))
		for _, message := range stack.Waiting() {
			listed = append(listed, message.Source)
		}
		must(t, stack.Deliver().Err)
		w.Advance(59 * time.Second)
	}
	often := len(slices.DeleteFunc(slices.Clone(listed), func(name string) bool { return name != "often" }))
	equal(t, "passes over each", [2]int{often, len(listed) - often}, [2]int{12, 2})
}

func TestASweepRepairsTheCountOfDocuments(t *testing.T) {
	for _, script := range []*enginetest.Script{enginetest.NewBucket(), enginetest.NewDrive()} {
		w := newWorld(t, script, "")
		w.Ledger = dynamotest.New(t)
		w.fill("a", 7)
		w.synced()
		must(t, w.Ledger.Recount(t.Context(), "docs", ledger.Totals{Documents: 3}))
		equal(t, "documents after a crash", w.Status().Documents, 3)
		w.Sweep()
		equal(t, "documents after a sweep", w.Status().Documents, 7)
	}
}
