package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// stream is how far a pass has come through a source that lists in no order.
type stream struct {
	Since  string `json:"since,omitempty"`
	Cursor string `json:"cursor,omitempty"`
	// Receipts counts the notes that record what the pages held.
	Receipts int `json:"receipts,omitempty"`
	// Whole says that some page vouched for a whole prefix.
	Whole bool `json:"whole,omitempty"`
	// Ended says that the last page is done. The ledger is then searched for the
	// rows that no page held, and has been up to Searched.
	Ended    bool   `json:"ended,omitempty"`
	Searched rawKey `json:"searched,omitempty"`
}

func (l *listing) listStream(ctx context.Context) error {
	for !l.Stream.Ended {
		page, err := l.page(ctx, source.ListRequest{Since: l.Stream.Since, Cursor: l.Stream.Cursor})
		if err != nil {
			return err
		}
		if max(len(page.Cursor), len(page.Mark)) > source.MaxCursorBytes {
			return l.blame(errors.New("the source's cursor is larger than 64 KiB"))
		}
		if err := l.compareUnordered(ctx, page.Records); err != nil {
			return err
		}
		l.Stream.Whole = l.Stream.Whole || len(page.Whole) > 0
		if page.Cursor != "" || l.Full || l.Stream.Whole {
			if err := l.keepReceipts(ctx, page); err != nil {
				return err
			}
		}
		l.Stream.Cursor, l.Stream.Ended, l.Mark = page.Cursor, page.Cursor == "", page.Mark
		if l.Stream.Ended {
			break
		}
		// Sources rely on never being asked for an earlier page again.
		if err := l.checkpoint(ctx); err != nil {
			return err
		}
		if err := pastTime(l.stop); err != nil {
			return err
		}
	}
	if l.Full || l.Stream.Whole {
		if err := l.searchForMissing(ctx); err != nil {
			return err
		}
	}
	return l.dropReceipts(ctx)
}

func (l *listing) compareUnordered(ctx context.Context, records []source.Record) error {
	latest := make(map[string]*source.Record, len(records))
	var keys []string
	for i := range records {
		if latest[records[i].Key] == nil {
			keys = append(keys, records[i].Key)
		}
		latest[records[i].Key] = &records[i]
	}
	c := l.compare()
	for keys := range slices.Chunk(keys, batchSize) {
		rows, err := l.ledger.Get(ctx, l.name, keys)
		if err != nil {
			return err
		}
		for _, row := range rows {
			if err := c.listed(ctx, row, latest[row.Key]); err != nil {
				return err
			}
		}
	}
	// A key may come twice in such a listing, so the search counts the rows instead.
	c.met = ledger.Totals{}
	return c.flush(ctx)
}

// searchOver sorts after every key.
const searchOver rawKey = "\xff\xff\xff\xff"

// searchForMissing finds the rows that the pages should have held and did not.
func (l *listing) searchForMissing(ctx context.Context) error {
	if l.Stream.Searched == searchOver {
		return nil
	}
	seen, whole, gaps, err := l.readReceipts(ctx)
	if err != nil {
		return err
	}
	if l.Full {
		whole = []rawKey{""}
	}
	slices.Sort(whole)
	inGap := newPrefixSet(gaps)
	for _, prefix := range whole {
		span := spanOf(string(prefix))
		if span.After = max(span.After, string(l.Stream.Searched)); span.Through != "" && span.After >= span.Through {
			continue
		}
		err := inBatches(l.ledger.Scan(ctx, l.name, span), nil, func(rows []ledger.Row) error {
			c := l.compare()
			for _, row := range rows {
				if _, listed := slices.BinarySearch(seen, l.seenHash(row.Key)); !listed && !inGap.covers(row.Key) {
					if err := c.unlisted(ctx, row); err != nil {
						return err
					}
				} else {
					c.met.Count(&row, 1)
				}
			}
			if err := c.flush(ctx); err != nil {
				return err
			}
			l.Stream.Searched = rawKey(rows[len(rows)-1].Key)
			return pastTime(l.stop)
		})
		if err != nil {
			return err
		}
	}
	l.Stream.Searched = searchOver
	return nil
}

// spanOf returns the span of the keys that begin with prefix, itself included.
func spanOf(prefix string) keyrange.Span {
	span := keyrange.Under(prefix)
	if last := len(prefix) - 1; last >= 0 && prefix[last] > 0 {
		span.After = prefix[:last] + string([]byte{prefix[last] - 1}) + string(searchOver)
	}
	return span
}

// prefixSet is sorted prefixes of which none begins another.
type prefixSet []rawKey

func newPrefixSet(prefixes []rawKey) prefixSet {
	var set prefixSet
	for _, prefix := range slices.Sorted(slices.Values(prefixes)) {
		if !set.covers(string(prefix)) {
			set = append(set, prefix)
		}
	}
	return set
}

func (s prefixSet) covers(key string) bool {
	i, exact := slices.BinarySearch(s, rawKey(key))
	return exact || i > 0 && underAny(key, s[i-1:i])
}
