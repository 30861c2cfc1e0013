package memory

import (
	"context"
	"iter"

	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/ledger/internal/paging"
)

// A list maps places to keys. A place is a position, beforeKey and the key, so
// a position followed by pastKeys sorts after every place that shares it.
const (
	beforeKey = "\x00"
	pastKeys  = "\x01"
)

// placeOn returns "" for a row that is not on the list.
func placeOn(list ledger.List, row *ledger.Row) string {
	if position := row.Position(list); position != "" {
		return position + beforeKey + row.Key
	}
	return ""
}

// listed reports whether the row is on every list that it belongs on.
func (h *holdings) listed(row *ledger.Row) bool {
	for _, list := range ledger.Lists {
		if place := placeOn(list, row); place != "" {
			if _, found := obtain(&h.lists, list).get(place); !found {
				return false
			}
		}
	}
	return true
}

// Select implements [ledger.Rows]. It stops where the list ended when it began,
// so a caller that postpones each row it is given does not chase them for ever.
func (l *Ledger) Select(ctx context.Context, name string, list ledger.List, span keyrange.Span) iter.Seq2[ledger.Row, error] {
	return func(yield func(ledger.Row, error) bool) {
		rest := keyrange.Span{After: span.After + pastKeys}
		paging.All(func(last *ledger.Row) (rows []ledger.Row, more bool, err error) {
			err = l.with(ctx, name, func(h *holdings) (err error) {
				places := obtain(&h.lists, list)
				if last != nil {
					rest.After = placeOn(list, last)
				} else if end, found := places.entries().Max(); found {
					rest.Through = end.key
					if span.Through != "" {
						rest.Through = min(end.key, span.Through+pastKeys)
					}
				}
				var page []*entry[string]
				page, more = places.page(rest)
				rows = make([]ledger.Row, len(page))
				for i := 0; i < len(page) && err == nil; i++ {
					rows[i], err = h.row(page[i].value)
				}
				return err
			})
			return rows, more, err
		})(yield)
	}
}

// Count implements [ledger.Rows]. It is exact.
func (l *Ledger) Count(ctx context.Context, name string, list ledger.List) (count int64, err error) {
	err = l.with(ctx, name, func(h *holdings) error {
		count = int64(obtain(&h.lists, list).entries().Len())
		return nil
	})
	return count, err
}
