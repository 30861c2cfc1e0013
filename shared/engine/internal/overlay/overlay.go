// Package overlay lets a check or a dry run call the sources without leaving a trace.
package overlay

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"sync"

	"github.com/tidemark-sync/tidemark/shared/engine/internal/state"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/ledger/memory"
)

// Ledger keeps the entries that are written in memory, over those of the real ledger.
type Ledger struct {
	ledger.Ledger
	// sharesBudgets keeps the budgets real, as others are drawing on them.
	sharesBudgets bool

	swapping sync.Mutex
	written  *memory.Ledger
}

// New returns an overlay on a ledger. Its rows and events are the real ones, so the caller must not write those.
func New(real ledger.Ledger, sharesBudgets bool) *Ledger {
	return &Ledger{Ledger: real, written: memory.New(), sharesBudgets: sharesBudgets}
}

// erased is the token of an entry that stands for a deletion. NewToken never returns it.
const erased kv.Token = 1 << 53

func (l *Ledger) isShared(namespace ledger.Namespace) bool {
	return l.sharesBudgets && namespace.Source == "" && namespace.Name != state.Namespace
}

// ReadEntries implements [ledger.Entries].
func (l *Ledger) ReadEntries(ctx context.Context, namespace ledger.Namespace, names ...string) ([]kv.Entry, error) {
	entries, err := l.Ledger.ReadEntries(ctx, namespace, names...)
	if err != nil {
		return nil, err
	}
	written, err := l.written.ReadEntries(ctx, namespace, names...)
	for i, entry := range written {
		if entry.Token == erased {
			entries[i] = kv.Entry{Name: entry.Name}
		} else if entry.Value != nil {
			entries[i] = entry
		}
	}
	return entries, err
}

// ScanEntries implements [ledger.Entries].
func (l *Ledger) ScanEntries(ctx context.Context, namespace ledger.Namespace, span keyrange.Span) iter.Seq2[kv.Entry, error] {
	return func(yield func(kv.Entry, error) bool) {
		next, stop := iter.Pull2(l.Ledger.ScanEntries(ctx, namespace, span))
		defer stop()
		stored, storedErr, more := next()
		for entry, err := range l.written.ScanEntries(ctx, namespace, span) {
			for ; more && storedErr == nil && stored.Name <= entry.Name; stored, storedErr, more = next() {
				if stored.Name < entry.Name && !yield(stored, nil) {
					return
				}
			}
			if err = cmp.Or(err, storedErr); err != nil {
				yield(kv.Entry{}, err)
				return
			}
			if entry.Token != erased && !yield(entry, nil) {
				return
			}
		}
		for more && yield(stored, storedErr) {
			stored, storedErr, more = next()
		}
	}
}

// WriteEntries implements [ledger.Entries].
func (l *Ledger) WriteEntries(ctx context.Context, namespace ledger.Namespace, entries ...kv.Entry) error {
	if l.isShared(namespace) {
		return l.Ledger.WriteEntries(ctx, namespace, entries...)
	}
	entries = slices.Clone(entries)
	for i, entry := range entries {
		if entry.Value == nil {
			entries[i] = kv.Entry{Name: entry.Name, Value: []byte{0}, Token: erased}
		}
	}
	return l.written.WriteEntries(ctx, namespace, entries...)
}

// SwapEntry implements [ledger.Entries].
func (l *Ledger) SwapEntry(ctx context.Context, namespace ledger.Namespace, old kv.Token, entry kv.Entry) (bool, error) {
	if l.isShared(namespace) {
		return l.Ledger.SwapEntry(ctx, namespace, old, entry)
	}
	l.swapping.Lock()
	defer l.swapping.Unlock()
	current, err := l.ReadEntries(ctx, namespace, entry.Name)
	if err != nil || current[0].Token != old {
		return false, err
	}
	return true, l.WriteEntries(ctx, namespace, entry)
}
