package ledger

import (
	"context"
	"iter"

	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
)

// Store is a [kv.Store] of the entries that belong to one source.
type Store struct {
	Entries Entries
	// Source is empty for the entries that belong to none.
	Source string
	// Prefix begins the name of each namespace.
	Prefix string
}

var _ kv.Store = Store{}

func (s Store) namespace(name string) Namespace {
	return Namespace{Source: s.Source, Name: s.Prefix + name}
}

// Get implements [kv.Store].
func (s Store) Get(ctx context.Context, namespace string, names ...string) ([]kv.Entry, error) {
	return s.Entries.ReadEntries(ctx, s.namespace(namespace), names...)
}

// Put implements [kv.Store].
func (s Store) Put(ctx context.Context, namespace string, entries ...kv.Entry) error {
	distinct, index := make([]kv.Entry, 0, len(entries)), make(map[string]int, len(entries))
	for _, entry := range entries {
		entry.Token = kv.NewToken()
		if i, repeated := index[entry.Name]; repeated {
			distinct[i] = entry
			continue
		}
		index[entry.Name] = len(distinct)
		distinct = append(distinct, entry)
	}
	return s.Entries.WriteEntries(ctx, s.namespace(namespace), distinct...)
}

// Swap implements [kv.Store].
func (s Store) Swap(ctx context.Context, namespace string, old kv.Token, entry kv.Entry) (bool, error) {
	entry.Token = kv.NewToken()
	return s.Entries.SwapEntry(ctx, s.namespace(namespace), old, entry)
}

// Scan implements [kv.Store].
func (s Store) Scan(ctx context.Context, namespace string, span keyrange.Span) iter.Seq2[kv.Entry, error] {
	return s.Entries.ScanEntries(ctx, s.namespace(namespace), span)
}
