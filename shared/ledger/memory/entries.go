package memory

import (
	"bytes"
	"context"
	"iter"
	"time"

	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/ledger/internal/paging"
)

func (l *Ledger) withNamespace(ctx context.Context, namespace ledger.Namespace, use func(*table[kv.Entry])) error {
	return l.with(ctx, namespace.Source, func(h *holdings) error {
		use(obtain(&h.namespaces, namespace.Name))
		return nil
	})
}

// detached returns the entry as a durable ledger would give it back.
func detached(entry kv.Entry) kv.Entry {
	entry.Value = bytes.Clone(entry.Value)
	entry.Expires = entry.Expires.Truncate(time.Second)
	return entry
}

func write(namespace *table[kv.Entry], entry kv.Entry) {
	if entry = detached(entry); entry.Value == nil {
		namespace.remove(entry.Name)
	} else {
		namespace.put(entry.Name, entry, entry.Expires)
	}
}

// ReadEntries implements [ledger.Entries].
func (l *Ledger) ReadEntries(ctx context.Context, namespace ledger.Namespace, names ...string) ([]kv.Entry, error) {
	entries := make([]kv.Entry, len(names))
	return entries, l.withNamespace(ctx, namespace, func(stored *table[kv.Entry]) {
		for i, name := range names {
			entry, _ := stored.get(name)
			entry.Name = name
			entries[i] = detached(entry)
		}
	})
}

// ScanEntries implements [ledger.Entries].
func (l *Ledger) ScanEntries(ctx context.Context, namespace ledger.Namespace, span keyrange.Span) iter.Seq2[kv.Entry, error] {
	return paging.All(func(last *kv.Entry) (entries []kv.Entry, more bool, err error) {
		rest := span
		if last != nil {
			rest.After = last.Name
		}
		err = l.withNamespace(ctx, namespace, func(stored *table[kv.Entry]) {
			var page []*entry[kv.Entry]
			page, more = stored.page(rest)
			for _, e := range page {
				entries = append(entries, detached(e.value))
			}
		})
		return entries, more, err
	})
}

// WriteEntries implements [ledger.Entries].
func (l *Ledger) WriteEntries(ctx context.Context, namespace ledger.Namespace, entries ...kv.Entry) error {
	return l.withNamespace(ctx, namespace, func(stored *table[kv.Entry]) {
		for _, entry := range entries {
			write(stored, entry)
		}
	})
}

// SwapEntry implements [ledger.Entries].
func (l *Ledger) SwapEntry(ctx context.Context, namespace ledger.Namespace, old ledger.Token, entry kv.Entry) (won bool, err error) {
	if entry.Value == nil {
		entry.Token = 0
	}
	err = l.withNamespace(ctx, namespace, func(stored *table[kv.Entry]) {
		current, _ := stored.get(entry.Name)
		if current.Token == old {
			write(stored, entry)
		}
		won = current.Token == old || current.Token == entry.Token
	})
	return won, err
}
