package upstream

import (
	"context"
	"strconv"
	"time"

	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/queue"
)

// seatWait is how long a fetcher stays away from a source that has no seat free.
const seatWait = 5 * time.Second

// seatsNamespace has an entry for each process that may be at a source, free from the time that it expires.
const seatsNamespace = "seats"

// Admit lets a fetcher at the source, or says how long it should stay away.
// Asking first spares the ledger the leases of work that could not be done.
func (s *Source) Admit(ctx context.Context, task queue.Task) (leave func(), wait time.Duration, err error) {
	if wait, err := s.PausedFor(ctx); wait > 0 || err != nil {
		return nil, wait, err
	}
	if s.traits.Workers == 0 || !s.env.Platform.Properties().ManyProcesses {
		return func() {}, 0, nil
	}
	if task == queue.UpdateACL {
		// With a seat of its own, a change of access and content need not wait for a backfill.
		return s.takeSeat(ctx, []string{"restate"})
	}
	names := make([]string, s.traits.Workers)
	for i := range names {
		names[i] = strconv.Itoa(i)
	}
	return s.takeSeat(ctx, names)
}

func (s *Source) takeSeat(ctx context.Context, names []string) (leave func(), wait time.Duration, err error) {
	namespace := ledger.Namespace{Source: s.env.Source, Name: seatsNamespace}
	seats, err := s.env.Ledger.ReadEntries(ctx, namespace, names...)
	if err != nil {
		return nil, 0, err
	}
	for _, seat := range seats {
		if seat.Expires.After(s.env.Now()) {
			continue
		}
		taken := kv.Entry{Name: seat.Name, Value: []byte{1}, Token: kv.NewToken(), Expires: s.env.NewLease(ctx, 0).Until}
		stored, err := s.env.Ledger.SwapEntry(ctx, namespace, seat.Token, taken)
		if err != nil {
			return nil, 0, err
		}
		if stored {
			return func() {
				s.Rest()
				// If this fails, the seat is free when it expires.
				_, _ = s.env.Entries().Swap(context.WithoutCancel(ctx), seatsNamespace, taken.Token, kv.Entry{Name: seat.Name, Value: []byte{0}})
			}, 0, nil
		}
	}
	return nil, seatWait, nil
}
