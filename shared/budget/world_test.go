package budget_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidemark-sync/tidemark/shared/budget"
	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/internal/ratelimit"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/ledger/memory"
)

// distantNotes is a ledger whose calls are counted, take time and can fail.
type distantNotes struct {
	ledger.Entries
	delay         time.Duration
	reads, writes atomic.Int64
	down          atomic.Bool
}

var errDown = errors.New("the ledger is down")

func (n *distantNotes) ReadEntries(ctx context.Context, shelf ledger.Namespace, names ...string) ([]kv.Entry, error) {
	n.reads.Add(1)
	if n.down.Load() {
		return nil, errDown
	}
	time.Sleep(n.delay / 2)
	defer time.Sleep(n.delay / 2)
	return n.Entries.ReadEntries(ctx, shelf, names...)
}

func (n *distantNotes) SwapEntry(ctx context.Context, shelf ledger.Namespace, old ledger.Token, note kv.Entry) (bool, error) {
	n.writes.Add(1)
	time.Sleep(n.delay / 2)
	defer time.Sleep(n.delay / 2)
	return n.Entries.SwapEntry(ctx, shelf, old, note)
}

type call struct {
	at       time.Time
	cost     int
	priority budget.Priority
}

// world is a source, the ledger and the processes between them, in a synctest bubble.
type world struct {
	t       *testing.T
	limit   ratelimit.Limit
	notes   *distantNotes
	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup

	mu    sync.Mutex
	calls []call
}

func newWorld(t *testing.T, rate float64, burst int) *world {
	w := &world{t: t, limit: ratelimit.Limit{Name: "api", PerSecond: rate, Burst: burst}, notes: &distantNotes{Entries: memory.New()}}
	w.ctx, w.cancel = context.WithCancel(t.Context())
	t.Cleanup(w.stop)
	return w
}

func (w *world) process() *budget.Bucket { return budget.New(w.notes, w.limit, budget.Options{}) }

func (w *world) stop() {
	w.cancel()
	w.workers.Wait()
}

func (w *world) rest(wait time.Duration) {
	// Timers that fire as they are made, on several threads, crash the race detector in a bubble.
	if wait == 0 {
		return
	}
	select {
	case <-time.After(wait):
	case <-w.ctx.Done():
	}
}

// attempt does a piece of work as the engine does: it asks Ready, makes its
// requests and, if refused, sits out the wait as a queue would and reports false.
func (w *world) attempt(b *budget.Bucket, priority budget.Priority, costs ...int) bool {
	ctx := budget.WithPriority(w.ctx, priority)
	wait, err := b.Ready(ctx)
	for ; err == nil && wait == 0 && len(costs) > 0; costs = costs[1:] {
		if err = b.Wait(ctx, costs[0]); err == nil {
			w.mu.Lock()
			w.calls = append(w.calls, call{time.Now(), costs[0], priority})
			w.mu.Unlock()
		}
	}
	if throttled, ok := errors.AsType[*errclass.ThrottledError](err); ok {
		wait = throttled.Wait
	} else if err != nil && w.ctx.Err() == nil {
		w.t.Error(err)
		w.cancel()
	}
	if wait > 0 {
		w.rest((wait + time.Second - 1).Truncate(time.Second))
	}
	return wait == 0 && err == nil
}

func (w *world) finish(b *budget.Bucket, priority budget.Priority, costs ...int) {
	for w.ctx.Err() == nil && !w.attempt(b, priority, costs...) {
	}
}

// load is work without end. Each request takes the source the given latency.
type load struct {
	priority              budget.Priority
	processes, goroutines int
	costs                 []int
	latency               time.Duration
}

func (w *world) start(l load) {
	if l.costs == nil {
		l.costs = []int{1}
	}
	for range l.processes {
		b := w.process()
		for g := range l.goroutines {
			w.workers.Go(func() {
				for i := g; w.ctx.Err() == nil; i++ {
					w.finish(b, l.priority, l.costs[i%len(l.costs)])
					w.rest(l.latency)
				}
			})
		}
	}
}

// spent returns the cost of a priority's calls after a time.
func (w *world) spent(priority budget.Priority, after time.Time) (cost int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, c := range w.calls {
		if c.priority == priority && c.at.After(after) {
			cost += c.cost
		}
	}
	return cost
}

// checkBound replays the calls through a plain token bucket, which tests every window.
func (w *world) checkBound(burst int) {
	w.t.Helper()
	w.stop()
	tokens := float64(burst)
	for i, c := range w.calls {
		if i > 0 {
			tokens = min(tokens+c.at.Sub(w.calls[i-1].at).Seconds()*w.limit.PerSecond, float64(burst))
		}
		if tokens -= float64(c.cost); tokens < -1e-6 {
			w.t.Fatalf("call %d, at %v, is %.3f over the budget", i, c.at.Sub(w.calls[0].at), -tokens)
		}
	}
}

func refusal(t *testing.T, err error) time.Duration {
	t.Helper()
	throttled, ok := errors.AsType[*errclass.ThrottledError](err)
	if !ok {
		t.Fatalf("got %v, want a refusal", err)
	}
	return throttled.Wait
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
