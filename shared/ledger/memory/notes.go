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

func (l *Ledger) withShelf(ctx context.Context, shelf ledger.Namespace, use func(*table[kv.Entry])) error {
	return l.with(ctx, shelf.Source, func(h *holdings) error {
		use(obtain(&h.shelves, shelf.Name))
		return nil
	})
}

// detached returns the note as a durable ledger would give it back.
func detached(note kv.Entry) kv.Entry {
	note.Value = bytes.Clone(note.Value)
	note.Expires = note.Expires.Truncate(time.Second)
	return note
}

func write(shelf *table[kv.Entry], note kv.Entry) {
	if note = detached(note); note.Value == nil {
		shelf.remove(note.Name)
	} else {
		shelf.put(note.Name, note, note.Expires)
	}
}

// ReadEntries implements [ledger.Entries].
func (l *Ledger) ReadEntries(ctx context.Context, shelf ledger.Namespace, names ...string) ([]kv.Entry, error) {
	notes := make([]kv.Entry, len(names))
	return notes, l.withShelf(ctx, shelf, func(stored *table[kv.Entry]) {
		for i, name := range names {
			note, _ := stored.get(name)
			note.Name = name
			notes[i] = detached(note)
		}
	})
}

// ScanEntries implements [ledger.Entries].
func (l *Ledger) ScanEntries(ctx context.Context, shelf ledger.Namespace, span keyrange.Span) iter.Seq2[kv.Entry, error] {
	return paging.All(func(last *kv.Entry) (notes []kv.Entry, more bool, err error) {
		rest := span
		if last != nil {
			rest.After = last.Name
		}
		err = l.withShelf(ctx, shelf, func(stored *table[kv.Entry]) {
			var page []*entry[kv.Entry]
			page, more = stored.page(rest)
			for _, e := range page {
				notes = append(notes, detached(e.value))
			}
		})
		return notes, more, err
	})
}

// WriteEntries implements [ledger.Entries].
func (l *Ledger) WriteEntries(ctx context.Context, shelf ledger.Namespace, notes ...kv.Entry) error {
	return l.withShelf(ctx, shelf, func(stored *table[kv.Entry]) {
		for _, note := range notes {
			write(stored, note)
		}
	})
}

// SwapEntry implements [ledger.Entries].
func (l *Ledger) SwapEntry(ctx context.Context, shelf ledger.Namespace, old ledger.Token, note kv.Entry) (won bool, err error) {
	if note.Value == nil {
		note.Token = 0
	}
	err = l.withShelf(ctx, shelf, func(stored *table[kv.Entry]) {
		current, _ := stored.get(note.Name)
		if current.Token == old {
			write(stored, note)
		}
		won = current.Token == old || current.Token == note.Token
	})
	return won, err
}
