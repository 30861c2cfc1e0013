package budget_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tidemark-sync/tidemark/shared/budget"
	"github.com/tidemark-sync/tidemark/shared/internal/ratelimit"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
)

func TestHintOf120SecondsStopsEveryProcess(t *testing.T) {
	for _, rate := range []float64{0, 50} {
		t.Run(fmt.Sprint("rate ", rate), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, rate, 10)
				w.start(load{priority: budget.Backfill, processes: 8, goroutines: 2, latency: 50 * time.Millisecond})
				time.Sleep(3 * time.Second)
				b, paused := w.process(), time.Now()
				b.Pause(t.Context(), 120*time.Second)
				for _, b := range []*budget.Bucket{b, w.process()} {
					ready, err := b.Ready(t.Context())
					must(t, err)
					if wait := refusal(t, b.Wait(t.Context(), 1)); wait != 120*time.Second || ready != wait || time.Since(paused) > 0 {
						t.Errorf("after %v, Wait says %v and Ready %v", time.Since(paused), wait, ready)
					}
				}
				time.Sleep(120*time.Second - 1)
				if n := w.spent(budget.Backfill, paused.Add(time.Second)); n > 0 {
					t.Errorf("%d calls during the pause", n)
				}
				time.Sleep(8 * time.Second)
				if w.spent(budget.Backfill, paused.Add(time.Second)) == 0 {
					t.Error("no calls after the pause")
				}
			})
		})
	}
}

func TestPauseWithoutAHintBacksOffAndRecovers(t *testing.T) {
	for _, local := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, 0, 0)
			buckets := []*budget.Bucket{w.process(), w.process(), w.process()}
			if local {
				buckets = []*budget.Bucket{budget.New(nil, w.limit, budget.Options{Local: true})}
			}
			refuseAll := func() int {
				for i := range 30 {
					w.workers.Go(func() { buckets[i%len(buckets)].Pause(t.Context(), 0) })
				}
				w.workers.Wait()
				began := time.Now()
				w.finish(buckets[0], budget.Live, 1)
				return int(time.Since(began).Seconds())
			}
			var got []int
			for range 8 {
				got = append(got, refuseAll())
			}
			time.Sleep(2 * time.Minute)
			got = append(got, refuseAll())
			if diff := cmp.Diff([]int{1, 2, 4, 8, 16, 32, 64, 64, 1}, got); diff != "" {
				t.Errorf("local %v: seconds paused:\n%s", local, diff)
			}
			if got, want := buckets[0].Refusals(), int64(9*30/len(buckets)); got != want {
				t.Errorf("%d refusals, want %d", got, want)
			}
		})
	}
}

func TestPauseOutlivesALedgerFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 50, 10)
		b := w.process()
		w.notes.down.Store(true)
		if err := b.Wait(t.Context(), 1); !errors.Is(err, errDown) {
			t.Errorf("got %v, want the ledger's error", err)
		}
		b.Pause(t.Context(), time.Minute)
		w.notes.down.Store(false)
		refusal(t, b.Wait(t.Context(), 1))
		refusal(t, w.process().Wait(t.Context(), 1))
	})
}

func TestUnlimitedBucketOnlyReadsNowAndThen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 0, 0)
		w.notes.delay = 8 * time.Millisecond
		w.start(load{priority: budget.Live, processes: 1, goroutines: 20, latency: 20 * time.Millisecond})
		time.Sleep(5 * time.Second)
		if reads, writes := w.notes.reads.Load(), w.notes.writes.Load(); reads > 11 || writes > 0 {
			t.Errorf("%d reads and %d writes in 5 seconds", reads, writes)
		}
	})
}

func TestWaitEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newWorld(t, 1, 1).process()
		must(t, b.Wait(t.Context(), 1))
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		if err := b.Wait(ctx, 1); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		must(t, b.Wait(t.Context(), 1))
	})
}

func TestStatusIsReadByAnotherProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 0.1, 10)
		b, began := w.process(), time.Now()
		want := budget.Status{Name: "api", Rate: 0.1, Burst: 10, Remaining: 10}
		check := func() {
			t.Helper()
			writes := w.notes.writes.Load()
			got, err := w.process().Status(t.Context())
			must(t, err)
			if diff := cmp.Diff(want, got); diff != "" || w.notes.writes.Load() != writes {
				t.Errorf("Status wrote, or differs:\n%s", diff)
			}
		}
		check()

		must(t, b.Wait(t.Context(), 4))
		time.Sleep(time.Second)
		want.Remaining = 6
		check()

		b.Pause(t.Context(), time.Minute)
		must(t, b.Boost(t.Context(), began.Add(time.Hour)))
		time.Sleep(20 * time.Second)
		want.Remaining, want.ThrottledSeconds, want.LastThrottledAt = 0, 20, time.Now()
		want.PausedUntil, want.BoostedUntil = began.Add(61*time.Second), began.Add(time.Hour)
		check()

		time.Sleep(time.Hour)
		want = budget.Status{Name: "api", Rate: 0.1, Burst: 10, Remaining: 10, ThrottledSeconds: 60, LastThrottledAt: want.PausedUntil}
		check()
	})
}

func TestNewerFormatIsRefused(t *testing.T) {
	w := newWorld(t, 1, 1)
	must(t, w.notes.WriteEntries(t.Context(), ledger.Namespace{Name: "budgets"}, kv.Entry{Name: "api", Value: []byte(`{"format":2}`)}))
	if err := w.process().Wait(t.Context(), 1); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("got %v", err)
	}
}

func BenchmarkLocalWait(b *testing.B) {
	bucket := budget.New(nil, ratelimit.Limit{Name: "s3"}, budget.Options{Local: true})
	for b.Loop() {
		if err := bucket.Wait(b.Context(), 1); err != nil {
			b.Fatal(err)
		}
	}
}
