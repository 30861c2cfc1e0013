// Package ledger is Tidemark's memory: a row for each key, each document's
// last event, and small notes. Adapters offer reads and compare-and-swap and
// decide nothing. Package ledgertest checks what these comments promise.
//
// Writes are durable when they return. Reads see every finished write unless
// they say otherwise. Callers may write while they range over an iterator.
package ledger

import (
	"context"
	"iter"
	"math/rand/v2"
	"time"

	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// Ledger is safe for concurrent use.
type Ledger interface {
	Rows
	Events
	Notes

	// Prune removes the source's expired rows, events and notes, unless the store
	// does that by itself. Until then they can still be read.
	Prune(ctx context.Context, name string, now time.Time) error
	// Drop removes the source's rows, events and shelves.
	Drop(ctx context.Context, name string) error
}

// Rows holds one row for each key of each named source.
type Rows interface {
	// Get returns one row for each key, in order. A key without one gets a Row
	// with only Key set.
	Get(ctx context.Context, name string, keys []string) ([]Row, error)
	// Scan yields the rows whose keys are in span, in byte order.
	Scan(ctx context.Context, name string, span source.Span) iter.Seq2[Row, error]
	// Swap stores each New row if the stored token is still Old's, and reports
	// which it stored. Keys are distinct. The swaps need not be atomic together,
	// and after an error any of them may have been made. Finding New's token
	// already stored counts as success, so a lost response is harmless.
	Swap(ctx context.Context, name string, swaps []Swap) ([]bool, error)

	// Select yields the rows on a list whose position is in span, in no promised
	// order. It reads lazily, so stopping early is cheap. The rows are current
	// and do belong on the list, but one added a moment ago may be left out.
	Select(ctx context.Context, name string, list List, span source.Span) iter.Seq2[Row, error]
	// Count returns the length of a list. It may lag as Select does.
	Count(ctx context.Context, name string, list List) (int64, error)

	// Documents returns the number of live rows in constant time. A crash during
	// a Swap may leave it off until the next Recount.
	Documents(ctx context.Context, name string) (int64, error)
	// Unreadable is Documents for the rows that are Unreadable.
	Unreadable(ctx context.Context, name string) (int64, error)
	// Recount offers the totals that a whole scan found. An adapter whose counts
	// are always exact ignores it.
	Recount(ctx context.Context, name string, totals Totals) error
}

// Swap replaces one row. Old is the row as it was read.
type Swap struct {
	Old, New Row
}

// Events holds the last event of each ID, apart from the rows so that a rescan
// does not pay to read it.
type Events interface {
	// Remember stores each event unless its ID has one of a higher version. IDs
	// are distinct. A deletion expires TombstoneLife after its version, taken as
	// Unix milliseconds.
	Remember(ctx context.Context, name string, events []change.Event) error
	// Recall returns one event for each ID, in order; nil where there is none.
	Recall(ctx context.Context, name string, ids []string) ([]*change.Event, error)
	// Events yields every stored event, in no promised order.
	Events(ctx context.Context, name string) iter.Seq2[change.Event, error]
}

// TombstoneLife is how long a deleted document is remembered.
const TombstoneLife = 90 * 24 * time.Hour

// Notes holds everything else: marks, budgets, the sources' own state.
type Notes interface {
	// ReadNotes returns one note for each name, in order. A name without one gets
	// a Note with only Name set.
	ReadNotes(ctx context.Context, shelf Shelf, names ...string) ([]Note, error)
	// ScanNotes yields the notes whose names are in span, in byte order.
	ScanNotes(ctx context.Context, shelf Shelf, span source.Span) iter.Seq2[Note, error]
	// WriteNotes stores notes with distinct names, whatever was there. A nil Value deletes.
	WriteNotes(ctx context.Context, shelf Shelf, notes ...Note) error
	// SwapNote stores a note if the stored token is still old, as Rows.Swap does.
	SwapNote(ctx context.Context, shelf Shelf, old Token, note Note) (bool, error)
}

// Shelf is a set of notes that are stored together.
type Shelf struct {
	// Source is empty for a shelf that belongs to no source.
	Source string
	Name   string
}

// Note is a UTF-8 name of at most 400 bytes and a value of at most 350 KiB.
type Note struct {
	Name  string
	Value []byte
	Token Token
	// Expires, to the second, is zero for a note that stays.
	Expires time.Time
}

// Token identifies one write. The writer chooses it; zero means nothing is stored.
type Token uint64

// NewToken returns a random token that every number type can hold exactly.
func NewToken() Token { return Token(rand.Uint64N(1<<53-1) + 1) }
