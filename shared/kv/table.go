package kv

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/tidemark-sync/tidemark/shared/keyrange"
)

// Table is a namespace whose entries are each a T in JSON.
type Table[T any] struct {
	store     Store
	namespace string
	// stamp precedes the JSON, if it is not empty.
	stamp string
}

// NewTable returns the table in a namespace. The version of T's format belongs
// in the namespace's name, in a field of T, or in a stamp.
func NewTable[T any](store Store, namespace string) Table[T] {
	return Table[T]{store: store, namespace: namespace}
}

// Stamped returns the table whose values begin with a format's stamp. It refuses to read any other.
func (t Table[T]) Stamped(stamp string) Table[T] {
	t.stamp = stamp
	return t
}

// Named is an entry of a [Table].
type Named[T any] struct {
	Name  string
	Value T
}

// Names returns the entries' names, in order.
func Names[T any](entries []Named[T]) []string {
	names := make([]string, len(entries))
	for i := range entries {
		names[i] = entries[i].Name
	}
	return names
}

// Get returns one value for each name, nil where there is none.
func (t Table[T]) Get(ctx context.Context, names ...string) ([]*T, error) {
	if len(names) == 0 {
		return nil, nil
	}
	entries, err := t.store.Get(ctx, t.namespace, names...)
	if err != nil {
		return nil, err
	}
	values := make([]*T, len(names))
	for i, entry := range entries {
		if entry.Value == nil {
			continue
		}
		value, err := t.Decode(entry)
		if err != nil {
			return nil, err
		}
		values[i] = &value
	}
	return values, nil
}

// One returns the value of a name, or nil.
func (t Table[T]) One(ctx context.Context, name string) (*T, error) {
	values, err := t.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	return values[0], nil
}

// OrZero returns the value of a name, or the zero T.
func (t Table[T]) OrZero(ctx context.Context, name string) (T, error) {
	value, _, err := t.Read(ctx, name)
	return value, err
}

// Read is OrZero with the token that Swap needs.
func (t Table[T]) Read(ctx context.Context, name string) (value T, token Token, _ error) {
	entries, err := t.store.Get(ctx, t.namespace, name)
	if err != nil {
		return value, 0, err
	}
	value, err = t.Decode(entries[0])
	return value, entries[0].Token, err
}

// Put stores the values, and deletes those that are nil.
func (t Table[T]) Put(ctx context.Context, values map[string]*T) error {
	if len(values) == 0 {
		return nil
	}
	entries := make([]Entry, len(values))
	for i, name := range slices.Sorted(maps.Keys(values)) {
		var err error
		if entries[i], err = t.Encode(name, values[name]); err != nil {
			return err
		}
	}
	return t.store.Put(ctx, t.namespace, entries...)
}

// Set is Put for one name.
func (t Table[T]) Set(ctx context.Context, name string, value *T) error {
	return t.Put(ctx, map[string]*T{name: value})
}

// Delete removes the names that exist.
func (t Table[T]) Delete(ctx context.Context, names ...string) error {
	gone := make(map[string]*T, len(names))
	for _, name := range names {
		gone[name] = nil
	}
	return t.Put(ctx, gone)
}

// Swap is Set, provided that the stored token is still old. It reports whether that was so.
func (t Table[T]) Swap(ctx context.Context, name string, old Token, value *T) (bool, error) {
	entry, err := t.Encode(name, value)
	if err != nil {
		return false, err
	}
	return t.store.Swap(ctx, t.namespace, old, entry)
}

// Scan yields the entries whose names are in span, in order.
func (t Table[T]) Scan(ctx context.Context, span keyrange.Span) iter.Seq2[Named[T], error] {
	return func(yield func(Named[T], error) bool) {
		for entry, err := range t.store.Scan(ctx, t.namespace, span) {
			next := Named[T]{Name: entry.Name}
			if err == nil {
				next.Value, err = t.Decode(entry)
			}
			if !yield(next, err) {
				return
			}
		}
	}
}

// First returns up to limit entries from the start of a span; 0 is no limit.
func (t Table[T]) First(ctx context.Context, span keyrange.Span, limit int) ([]Named[T], error) {
	var found []Named[T]
	for entry, err := range t.Scan(ctx, span) {
		if err != nil {
			return nil, err
		}
		if found = append(found, entry); len(found) == limit {
			break
		}
	}
	return found, nil
}

// Encode returns the entry for a value, or for its deletion if that is nil.
func (t Table[T]) Encode(name string, value *T) (Entry, error) {
	if value == nil {
		return Entry{Name: name}, nil
	}
	text, err := json.Marshal(value)
	if t.stamp != "" {
		text = append([]byte(t.stamp), text...)
	}
	return Entry{Name: name, Value: text}, err
}

// Decode returns an entry's value, or the zero T if it has none.
func (t Table[T]) Decode(entry Entry) (value T, _ error) {
	if entry.Value == nil {
		return value, nil
	}
	text, stamped := bytes.CutPrefix(entry.Value, []byte(t.stamp))
	if !stamped {
		return value, fmt.Errorf("the ledger's entry %q in %s has another format: upgrade Tidemark to read it", entry.Name, t.namespace)
	}
	if err := json.Unmarshal(text, &value); err != nil {
		return value, fmt.Errorf("the ledger's entry %q in %s is damaged: %w", entry.Name, t.namespace, err)
	}
	return value, nil
}
