package budget

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
)

var shelf = ledger.Namespace{Name: "budgets"}

// trustFor is how long a state that was read answers for the one that is stored.
const trustFor = 500 * time.Millisecond

// transition is a pure step of the shared state. It runs under the bucket's
// lock, perhaps several times; the last run is the one that counts.
type transition func(s state, now time.Time) state

// view returns the known state with this process's own pause. The caller holds the lock.
func (b *Bucket) view(now time.Time) state { return b.known.paused(now, b.pausedUntil) }

// knows reports whether the known state is younger than age, less the time that
// a fresh one would take to arrive. The caller holds the lock.
func (b *Bucket) knows(now time.Time, age time.Duration) bool {
	return b.local || !now.Before(b.knownAt) && now.Sub(b.knownAt) < age+time.Duration(b.latency)
}

// consult is update for a step that must take this process's own pause into account.
func (b *Bucket) consult(ctx context.Context, age time.Duration, step transition) error {
	return b.update(ctx, age, b.afterOwnPause(step))
}

func (b *Bucket) afterOwnPause(step transition) transition {
	return func(s state, now time.Time) state { return step(s.paused(now, b.pausedUntil), now) }
}

// update applies a step to the shared state. It spares the ledger if the step
// changes nothing in a known state that is younger than age.
func (b *Bucket) update(ctx context.Context, age time.Duration, step transition) error {
	if b.updateInMemory(age, step) {
		return nil
	}
	if err := b.beginExchange(ctx); err != nil {
		return err
	}
	defer b.endExchange()
	return b.exchange(ctx, age, step)
}

func (b *Bucket) updateInMemory(age time.Duration, step transition) (done bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := b.now()
	if b.local {
		b.known = step(b.known, now)
		return true
	}
	return b.knows(now, age) && step(b.known, now) == b.known
}

func (b *Bucket) beginExchange(ctx context.Context) error {
	select {
	case b.exchanging <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (b *Bucket) endExchange() { <-b.exchanging }

// exchange is update between beginExchange and endExchange.
func (b *Bucket) exchange(ctx context.Context, age time.Duration, step transition) error {
	if b.updateInMemory(age, step) {
		return nil
	}
	for {
		began := b.now()
		stored, token, err := b.read(ctx)
		if err != nil {
			return err
		}
		b.mu.Lock()
		now := b.now()
		b.known, b.knownAt = stored.pacedAt(b.pace, now), began
		b.latency = max(b.latency, latency(now.Sub(began)))
		next := step(b.known, now)
		unchanged := next == b.known
		b.mu.Unlock()
		if unchanged {
			return nil
		}

		won, err := b.swap(ctx, token, next)
		if err != nil {
			return err
		}
		if won {
			b.mu.Lock()
			b.known, b.latency = next, latency(max(b.now().Sub(began), 0))
			b.mu.Unlock()
			return nil
		}
	}
}

func (b *Bucket) read(ctx context.Context) (state, ledger.Token, error) {
	notes, err := b.notes.ReadEntries(ctx, shelf, b.name)
	if err != nil {
		return state{}, 0, fmt.Errorf("read budget %q: %w", b.name, err)
	}
	s := state{Format: stateFormat}
	if notes[0].Value != nil {
		err = json.Unmarshal(notes[0].Value, &s)
	}
	if s.Format > stateFormat {
		return state{}, 0, fmt.Errorf("the ledger's budget %q has format %d: upgrade Tidemark to read it", b.name, s.Format)
	}
	if err != nil {
		return state{}, 0, fmt.Errorf("the ledger's budget %q is damaged: %w", b.name, err)
	}
	return s, notes[0].Token, nil
}

func (b *Bucket) swap(ctx context.Context, old ledger.Token, s state) (won bool, err error) {
	value, err := json.Marshal(s)
	if err == nil {
		won, err = b.notes.SwapEntry(ctx, shelf, old, kv.Entry{Name: b.name, Value: value, Token: kv.NewToken()})
	}
	if err != nil {
		return false, fmt.Errorf("update budget %q: %w", b.name, err)
	}
	return won, nil
}
