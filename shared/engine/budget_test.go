package engine_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/engine"
	"github.com/tidemark-sync/tidemark/shared/engine/enginetest"
	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/queue"
	"github.com/tidemark-sync/tidemark/shared/queue/spool"
)

// fleet is separate engines on one ledger, each handling one message at a time.
type fleet struct {
	world
	queue *spool.Queue

	mu       sync.Mutex
	requests []time.Time
	// longest is the most time that any message took.
	longest time.Duration
}

// startFleet must run in a synctest bubble. Fetchers are shared between the two lanes.
func (w world) startFleet(fetchers int) *fleet {
	f := &fleet{world: w, queue: spool.New(w.t.TempDir())}
	w.Before = func(context.Context, enginetest.Call) error {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.requests = append(f.requests, time.Now())
		return nil
	}
	var workers sync.WaitGroup
	for lane, n := range map[queue.Lane]int{queue.ListerLane: 1, queue.SweeperLane: 1, queue.LiveLane: 1, queue.BackfillLane: fetchers - 1} {
		for range n {
			options := w.Options()
			options.Queue = f.queue
			workers.Go(func() { f.work(engine.New(options), lane) })
		}
	}
	w.t.Cleanup(workers.Wait)
	return f
}

func (f *fleet) work(e *engine.Engine, lane queue.Lane) {
	for ctx := f.t.Context(); ; {
		message, done, err := f.queue.Receive(ctx, lane)
		if err != nil {
			return
		}
		started := time.Now()
		if err := e.Handle(ctx, message); err != nil && ctx.Err() == nil {
			f.t.Error(err)
		}
		f.mu.Lock()
		f.longest = max(f.longest, time.Since(started))
		f.mu.Unlock()
		done()
	}
}

func (f *fleet) run(messages ...queue.Message) enginetest.Run {
	return f.Measure(func() error {
		must(f.t, f.queue.Send(f.t.Context(), messages...))
		for _, message := range messages {
			must(f.t, f.queue.Drain(f.t.Context(), message.Source))
		}
		return nil
	})
}

// keptTo checks every window of time against a budget.
func (f *fleet) keptTo(perSecond float64, burst int) {
	f.t.Helper()
	for i, from := range f.requests {
		for n, to := range f.requests[i:] {
			if window := to.Sub(from); float64(n+1) > perSecond*window.Seconds()+float64(burst)+1e-6 {
				f.t.Fatalf("%d requests in %s", n+1, window)
			}
		}
	}
}

func TestSixteenWorkersKeepToOneBudgetAndUseIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, enginetest.NewBucket(), "budget: {rate: 50/s, burst: 10}")
		w.fill("a", 2000)
		f := w.startFleet(16)
		started := time.Now()
		f.run(list).Want(t, counts{Fetched: 2000, Created: 2000})
		f.keptTo(50, 10)
		share := float64(len(f.requests)) / time.Since(started).Seconds() / 50
		if t.Logf("the backfill reached %.0f%% of the rate", 100*share); share < 0.8 {
			t.Fail()
		}
	})
}

func TestTwoSourcesShareASlowBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, enginetest.NewBucket(), "")
		w.Ledger = openSQLite(t)
		const budget = "url: 'script://', budget: {name: api, rate: 400/h, burst: 5}"
		w.Configure("sources: [{name: docs, " + budget + "}, {name: other, " + budget + "}]")
		w.fill("a", 40)
		f := w.startFleet(8)
		f.run(list, queue.Message{Task: queue.List, Source: "other"}).Want(t, counts{Fetched: 80, Created: 80})
		f.keptTo(400.0/3600, 5)
	})
}

func TestALiveEditOvertakesABackfill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, enginetest.NewBucket(), "budget: {rate: 50/s, burst: 10}")
		w.fill("a", 10_100)
		f := w.startFleet(16)
		must(t, f.queue.Send(t.Context(), list))
		time.Sleep(2 * time.Second)
		status := w.Status()
		if status.Backlog < 10_000 || status.Health != engine.Throttled {
			t.Fatalf("%+v", status)
		}
		mentions(t, status.Cause+status.Next, "budget", "tidemark boost docs")

		before := len(w.Feed.Events())
		w.Put("live.txt", "urgent")
		must(t, f.queue.Send(t.Context(), w.hint("live.txt")))
		time.Sleep(5 * time.Second)
		ahead := slices.IndexFunc(w.Feed.Events()[before:], func(event change.Event) bool { return event.Path == "live.txt" })
		if t.Logf("%d documents of the backfill went first", ahead); ahead < 0 || ahead >= 20 {
			t.Fail()
		}
	})
}

func TestALongPauseStopsEveryWorkerAndCostsNoAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, enginetest.NewBucket(), "budget: {rate: 5/s, burst: 1}")
		w.Ledger = openSQLite(t)
		w.fill("a", 60)
		f := w.startFleet(8)
		var refused time.Time
		record := w.Before
		w.Before = func(ctx context.Context, call enginetest.Call) error {
			if call.Op == enginetest.Get && call.Arg == w.Key(nth("a", 20)) && refused.IsZero() {
				refused = time.Now()
				return &errclass.ThrottledError{Wait: 2 * time.Minute}
			}
			return record(ctx, call)
		}
		f.run(list).Want(t, counts{Fetched: 60, Created: 60})
		for _, at := range f.requests {
			// Locations that were leased before the refusal lapse within a second.
			if since := at.Sub(refused); since > time.Second && since < 2*time.Minute {
				t.Fatalf("a request %s into the pause", since)
			}
		}
		if f.longest > 10*time.Second {
			t.Fatalf("a worker spent %s on one message", f.longest)
		}
	})
}
