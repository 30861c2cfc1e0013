package memory

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/ledger/internal/paging"
)

type storedRow struct {
	token ledger.Token
	live  bool
	data  []byte
}

func (h *holdings) row(key string) (ledger.Row, error) {
	stored, found := h.rows.get(key)
	if !found {
		return ledger.Row{Key: key}, nil
	}
	return ledger.DecodeRow(key, stored.token, stored.data)
}

// Get implements [ledger.Rows].
func (l *Ledger) Get(ctx context.Context, name string, keys []string) ([]ledger.Row, error) {
	rows := make([]ledger.Row, len(keys))
	return rows, l.with(ctx, name, func(h *holdings) (err error) {
		for i := 0; i < len(keys) && err == nil; i++ {
			rows[i], err = h.row(keys[i])
		}
		return err
	})
}

// Scan implements [ledger.Rows].
func (l *Ledger) Scan(ctx context.Context, name string, span keyrange.Span) iter.Seq2[ledger.Row, error] {
	return paging.All(func(last *ledger.Row) (rows []ledger.Row, more bool, err error) {
		rest := span
		if last != nil {
			rest.After = last.Key
		}
		err = l.with(ctx, name, func(h *holdings) (err error) {
			var page []*entry[storedRow]
			page, more = h.rows.page(rest)
			rows = make([]ledger.Row, len(page))
			for i := 0; i < len(page) && err == nil; i++ {
				rows[i], err = ledger.DecodeRow(page[i].key, page[i].value.token, page[i].value.data)
			}
			return err
		})
		return rows, more, err
	})
}

// Swap implements [ledger.Rows].
func (l *Ledger) Swap(ctx context.Context, name string, swaps []ledger.Swap) ([]bool, error) {
	won := make([]bool, len(swaps))
	return won, l.with(ctx, name, func(h *holdings) (err error) {
		for i := 0; i < len(swaps) && err == nil; i++ {
			won[i], err = h.swap(&swaps[i].Old, &swaps[i].New)
		}
		return err
	})
}

func (h *holdings) swap(old, next *ledger.Row) (bool, error) {
	if next.Token == 0 {
		return false, fmt.Errorf("the new row for %q has no token", next.Key)
	}
	stored, _ := h.rows.get(next.Key)
	if stored.token != old.Token {
		return stored.token == next.Token, nil
	}
	// The durable ledgers keep their lists and counts on the strength of Old.
	if old.Live != stored.live || !h.listed(old) {
		return false, fmt.Errorf("the old row for %q is not as it was read", next.Key)
	}
	data, err := next.Encode()
	if err != nil {
		return false, err
	}
	h.rows.put(next.Key, storedRow{next.Token, next.Live, data}, next.Expires())
	for _, list := range ledger.Lists {
		if place := placeOn(list, old); place != "" {
			obtain(&h.lists, list).remove(place)
		}
		if place := placeOn(list, next); place != "" {
			obtain(&h.lists, list).put(place, next.Key, time.Time{})
		}
	}
	h.totals.Count(old, -1)
	h.totals.Count(next, 1)
	return true, nil
}

// Documents implements [ledger.Rows]. It is exact.
func (l *Ledger) Documents(ctx context.Context, name string) (documents int64, err error) {
	err = l.with(ctx, name, func(h *holdings) error {
		documents = h.totals.Documents
		return nil
	})
	return documents, err
}

// Unreadable implements [ledger.Rows]. It is exact.
func (l *Ledger) Unreadable(ctx context.Context, name string) (unreadable int64, err error) {
	err = l.with(ctx, name, func(h *holdings) error {
		unreadable = h.totals.Unreadable
		return nil
	})
	return unreadable, err
}

// Recount implements [ledger.Rows].
func (l *Ledger) Recount(context.Context, string, ledger.Totals) error { return nil }
