package engine

import (
	"context"
	"strconv"
	"time"

	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/queue"
)

// seatWait is how long a fetcher stays away from a source that has no seat free.
const seatWait = 5 * time.Second

// admit lets a fetcher at the source, or says how long it should stay away.
// Asking first spares the ledger the leases of work that could not be done.
func (p *pipeline) admit(ctx context.Context, task queue.Task) (leave func(), wait time.Duration, err error) {
	if wait, err := p.gate.Ready(ctx); wait > 0 || err != nil {
		return nil, wait, err
	}
	if p.traits.Workers == 0 || p.opt.Exclusive {
		return func() {}, 0, nil
	}
	if task == queue.Restate {
		// With a seat of its own, a change of access and content need not wait for a backfill.
		return p.takeSeat(ctx, []string{"restate"})
	}
	names := make([]string, p.traits.Workers)
	for i := range names {
		names[i] = strconv.Itoa(i)
	}
	return p.takeSeat(ctx, names)
}

// takeSeat bounds the number of processes at a source. A seat
// is a note, free from the time that it expires.
func (p *pipeline) takeSeat(ctx context.Context, names []string) (leave func(), wait time.Duration, err error) {
	shelf := p.shelf("seats")
	seats, err := p.ledger.ReadEntries(ctx, shelf, names...)
	if err != nil {
		return nil, 0, err
	}
	for _, seat := range seats {
		if seat.Expires.After(p.now()) {
			continue
		}
		taken := kv.Entry{Name: seat.Name, Value: []byte{1}, Token: kv.NewToken(), Expires: p.newLease(ctx, 0).Until}
		if stored, err := p.ledger.SwapEntry(ctx, shelf, seat.Token, taken); err != nil {
			return nil, 0, err
		} else if stored {
			return func() {
				p.rest()
				freed := kv.Entry{Name: seat.Name, Value: []byte{0}, Token: kv.NewToken()}
				// If this fails, the seat is free when it expires.
				_, _ = p.ledger.SwapEntry(context.WithoutCancel(ctx), shelf, taken.Token, freed)
			}, 0, nil
		}
	}
	return nil, seatWait, nil
}
