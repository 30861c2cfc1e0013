package dynamo

import (
	"context"
	"errors"
	"fmt"

	"github.com/tidemark-sync/tidemark/shared/ledger"
)

// rowPrefix keeps the sort key of an empty key from being empty.
const rowPrefix = "/"

func rowAddress(name, key string) address {
	encoded, _ := sortKey(rowPrefix, key)
	return address{rowKind.partition(name, shardOf(key)), encoded}
}

func encodeRow(name string, row *ledger.Row) (item, error) {
	it := newItem(rowKind.partition(name, shardOf(row.Key)), rowPrefix, row.Key)
	it[tokenAttribute] = number(int64(row.Token))
	it.setExpiry(row.Expires())
	it.setPositions(name, row)
	data, err := row.Encode()
	if err == nil {
		err = it.setData(data)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot store the row for %q: %w", row.Key, err)
	}
	return it, nil
}

func decodeRow(it item) (ledger.Row, error) {
	data, err := it.data()
	if err != nil {
		return ledger.Row{}, err
	}
	return ledger.DecodeRow(it.key(rowPrefix), ledger.Token(it.number(tokenAttribute)), data)
}

// Get implements [ledger.Rows].
func (l *Ledger) Get(ctx context.Context, name string, keys []string) ([]ledger.Row, error) {
	return lookUp(ctx, l, keys, func(key string) address { return rowAddress(name, key) },
		func(key string, it item) (ledger.Row, error) {
			if it == nil {
				return ledger.Row{Key: key}, nil
			}
			return decodeRow(it)
		})
}

// lookUp reads and decodes the item of each key. One that is missing is nil.
func lookUp[T any](ctx context.Context, l *Ledger, keys []string, locate func(key string) address, decode func(key string, it item) (T, error)) ([]T, error) {
	addresses := make([]address, len(keys))
	for i, key := range keys {
		addresses[i] = locate(key)
	}
	items, err := l.readAll(ctx, addresses)
	if err != nil {
		return nil, err
	}
	values := make([]T, len(keys))
	for i, it := range items {
		if values[i], err = decode(keys[i], it); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// Swap implements [ledger.Rows].
func (l *Ledger) Swap(ctx context.Context, name string, swaps []ledger.Swap) ([]bool, error) {
	stored, fresh := make([]bool, len(swaps)), make([]bool, len(swaps))
	err := inParallel(len(swaps), func(i int) error {
		old, next := &swaps[i].Old, &swaps[i].New
		it, err := encodeRow(name, next)
		if err != nil {
			return err
		}
		result, err := l.swap(ctx, old.Token, it)
		stored[i], fresh[i] = result != refused, result == swapped
		return err
	})
	var gained ledger.Totals
	for i := range swaps {
		if fresh[i] {
			gained.Count(&swaps[i].Old, -1)
			gained.Count(&swaps[i].New, 1)
		}
	}
	return stored, errors.Join(err, l.addTotals(ctx, name, gained))
}
