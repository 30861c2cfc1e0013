package budget_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark-sync/tidemark/shared/budget"
	"github.com/tidemark-sync/tidemark/shared/internal/ratelimit"
	"github.com/tidemark-sync/tidemark/shared/ledger/sqlite"
)

const hourly400 = 400.0 / 3600

func TestBackfillStaysWithinTheRateAndReachesMostOfIt(t *testing.T) {
	for _, c := range []struct {
		name  string
		rate  float64
		burst int
		load  load
		run   time.Duration
		// maxWrites is per request, lost swaps included; 0 is not checked.
		maxWrites float64
	}{
		{"one goroutine", 1000, 1, load{processes: 1, goroutines: 1}, 5 * time.Second, 0.02},
		{"one process", 50, 10, load{processes: 1, goroutines: 100}, 20 * time.Second, 0.25},
		{"16 processes", 50, 10, load{processes: 16, goroutines: 8}, 20 * time.Second, 0.6},
		{"16 processes at a high rate", 1000, 100, load{processes: 16, goroutines: 8}, 5 * time.Second, 0.1},
		{"16 processes without a burst", 20, 1, load{processes: 16, goroutines: 4}, 30 * time.Second, 0},
		{"a slow source", 50, 10, load{processes: 16, goroutines: 2, latency: 200 * time.Millisecond}, 20 * time.Second, 2},
		{"mixed costs", 20, 10, load{processes: 16, goroutines: 4, costs: []int{1, 2, 5}}, time.Minute, 0},
		{"costs above the burst", 20, 5, load{processes: 4, goroutines: 2, costs: []int{100}}, 5 * time.Minute, 0},
		{"400 an hour", hourly400, 10, load{processes: 4, goroutines: 2}, time.Hour, 0},
		{"400 an hour without a burst", hourly400, 1, load{processes: 4, goroutines: 2}, time.Hour, 0},
	} {
		for _, delay := range []time.Duration{0, 8 * time.Millisecond} {
			t.Run(fmt.Sprintf("%s, ledger %v away", c.name, delay), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					w := newWorld(t, c.rate, c.burst)
					w.notes.delay, c.load.priority = delay, budget.Backfill
					w.start(c.load)
					time.Sleep(c.run)
					w.checkBound(slices.Max(append([]int{c.burst}, c.load.costs...)))

					share := float64(w.spent(budget.Backfill, time.Time{})) / (c.rate * c.run.Seconds())
					writes := float64(w.notes.writes.Load()) / float64(len(w.calls))
					t.Logf("%.0f%% of the rate, %.3f writes a request", 100*share, writes)
					if share < 0.8 || c.maxWrites > 0 && writes > c.maxWrites {
						t.Error("too few requests or too many writes")
					}
				})
			})
		}
	}
}

func TestSixteenProcessesOnSQLiteStayWithinTheRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stored, err := sqlite.Open(filepath.Join(t.TempDir(), "ledger.db"))
		must(t, err)
		defer stored.Close()
		w := newWorld(t, 50, 10)
		w.notes.Entries = stored
		w.start(load{priority: budget.Backfill, processes: 16, goroutines: 8})
		time.Sleep(5 * time.Second)
		if w.checkBound(10); len(w.calls) < 200 {
			t.Errorf("%d of 250 slots were used", len(w.calls))
		}
	})
}

func TestASlowLedgerSlowsWorkButDoesNotStopIt(t *testing.T) {
	for _, delay := range []time.Duration{100 * time.Millisecond, 500 * time.Millisecond, 2 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, 10, 10)
			w.notes.delay = delay
			w.start(load{priority: budget.Backfill, processes: 1, goroutines: 16})
			time.Sleep(time.Minute)
			w.checkBound(10)
			t.Logf("with the ledger %v away, %d of 600 slots were used", delay, len(w.calls))
			if len(w.calls) < 100 {
				t.Error("too few")
			}
		})
	}
}

func TestLeasedSlotsLapseWithinASecond(t *testing.T) {
	for _, rate := range []float64{1000, 50, 2} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, rate, 100)
			b := w.process()
			for range 40 {
				must(t, b.Wait(t.Context(), 1))
			}
			time.Sleep(time.Second)
			w.notes.down.Store(true)
			if err := b.Wait(t.Context(), 1); !errors.Is(err, errDown) {
				t.Errorf("at %v a second, a request went without asking the ledger: %v", rate, err)
			}
		})
	}
}

func TestTwoSourcesShare400AnHourAndFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, hourly400, 10)
		began := time.Now()
		var workers sync.WaitGroup
		for _, b := range []*budget.Bucket{w.process(), w.process()} {
			for range 4 {
				workers.Go(func() {
					for range 30 {
						w.finish(b, budget.Backfill, 1, 1)
					}
				})
			}
		}
		defer time.AfterFunc(6*time.Hour, w.cancel).Stop()
		workers.Wait()
		t.Logf("480 requests' worth took %v and %d requests", time.Since(began), len(w.calls))
		if w.ctx.Err() != nil {
			t.Error("the work did not finish")
		}
		w.checkBound(10)
	})
}

func TestLiveRequestOvertakesABackfill(t *testing.T) {
	for _, c := range []struct {
		rate       float64
		burst      int
		overtakers int
	}{{50, 10, 6}, {50, 1, 10}, {2, 1, 1}, {hourly400, 10, 0}, {hourly400, 1, 1}} {
		t.Run(fmt.Sprintf("%.2f a second, burst %d", c.rate, c.burst), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, c.rate, c.burst)
				w.start(load{priority: budget.Backfill, processes: 16, goroutines: 20})
				slot := time.Duration(float64(time.Second) / c.rate)
				for range 5 {
					time.Sleep(time.Second + 7*slot/3)
					arrived := time.Now()
					w.finish(w.process(), budget.Live, 1)
					ahead := w.spent(budget.Backfill, arrived)
					if ahead > c.overtakers || time.Since(arrived) > 2*slot+250*time.Millisecond {
						t.Errorf("waited %v, behind %d requests", time.Since(arrived), ahead)
					}
				}
				w.checkBound(c.burst)
			})
		})
	}
}

func TestHigherRankTakesTheRate(t *testing.T) {
	for _, c := range []struct {
		winner, loser budget.Priority
		boost         bool
	}{
		{budget.Live, budget.Sweep, false},
		{budget.Live, budget.Backfill, false},
		{budget.Sweep, budget.Backfill, false},
		{budget.Backfill, budget.Live, true},
	} {
		for _, rate := range []float64{50, hourly400} {
			t.Run(fmt.Sprintf("%s over %s at %.2f", c.winner, c.loser, rate), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					w := newWorld(t, rate, 4)
					run := time.Duration(400 / rate * float64(time.Second))
					if c.boost {
						must(t, w.process().Boost(t.Context(), time.Now().Add(run)))
					}
					w.start(load{priority: c.loser, processes: 4, goroutines: 8})
					w.start(load{priority: c.winner, processes: 1, goroutines: 1})
					// The loser, who came first, keeps what it has leased.
					settled := time.Now().Add(run / 4)
					time.Sleep(run)
					if won, lost := w.spent(c.winner, settled), w.spent(c.loser, settled); won < 270 || lost > 10 {
						t.Errorf("of 300 slots, %s took %d and %s %d", c.winner, won, c.loser, lost)
					}
					if ended := time.Now(); c.boost {
						time.Sleep(run)
						if won := w.spent(budget.Live, ended); won < 320 {
							t.Errorf("after the boost, live took %d of 400 slots", won)
						}
					}
					w.checkBound(4)
				})
			})
		}
	}
}

func TestBackfillTakesWhatLiveWorkLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 50, 10)
		w.start(load{priority: budget.Backfill, processes: 4, goroutines: 8})
		w.start(load{priority: budget.Live, processes: 1, goroutines: 2, latency: 200 * time.Millisecond})
		time.Sleep(20 * time.Second)
		w.checkBound(10)
		if live, backfill := w.spent(budget.Live, time.Time{}), w.spent(budget.Backfill, time.Time{}); live < 130 || live+backfill < 800 {
			t.Errorf("of 1,000 slots, live took %d and the backfill %d", live, backfill)
		}
	})
}

func TestMovingLineOutlastsPatience(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 3, 1)
		b := w.process()
		for range 60 {
			w.workers.Go(func() {
				if err := b.Wait(t.Context(), 1); err != nil {
					t.Error(err)
				}
			})
		}
		w.workers.Wait()
		status, err := w.process().Status(t.Context())
		if err != nil || status.ThrottledSeconds < 18 || status.ThrottledSeconds > 21 {
			t.Errorf("got %+v, %v; want about 20 seconds throttled", status, err)
		}
	})
}

func TestRefusalIsImmediateAndConsumesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, hourly400, 1)
		b, began := w.process(), time.Now()
		must(t, b.Wait(t.Context(), 1))
		var wait time.Duration
		for range 100 {
			wait = refusal(t, b.Wait(t.Context(), 1))
		}
		if time.Since(began) > 0 || wait.Round(time.Second) != 9*time.Second || w.notes.writes.Load() > 2 {
			t.Errorf("after %v and %d writes, told to wait %v", time.Since(began), w.notes.writes.Load(), wait)
		}
		must(t, b.Wait(t.Context(), 0))
		time.Sleep(wait)
		must(t, b.Wait(t.Context(), 1))
	})
}

func TestRaisedRateAppliesAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1.0/3600, 10)
		must(t, w.process().Wait(t.Context(), 10))
		faster := budget.New(w.notes, ratelimit.Limit{Name: w.limit.Name, PerSecond: 10, Burst: 10}, budget.Options{})
		must(t, faster.Wait(t.Context(), 1))
	})
}
