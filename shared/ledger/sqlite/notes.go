package sqlite

import (
	"context"
	"database/sql"
	"iter"
	"time"

	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/ledger/internal/paging"
)

const noteColumns = "token, expires, value"

// scanNote reads one column into first, then noteColumns.
func scanNote[T int | string](result *sql.Rows, first *T) (note kv.Entry, err error) {
	var token int64
	var expires sql.NullInt64
	err = result.Scan(first, &token, &expires, &note.Value)
	note.Token = ledger.Token(token)
	if expires.Valid {
		note.Expires = time.UnixMilli(expires.Int64)
	}
	return note, err
}

// ReadEntries implements [ledger.Entries].
func (l *Ledger) ReadEntries(ctx context.Context, shelf ledger.Namespace, names ...string) ([]kv.Entry, error) {
	const join = "notes ON source = ?2 AND shelf = ?3 AND name = wanted"
	notes := make([]kv.Entry, len(names))
	err := l.lookUp(ctx, noteColumns, join, names, []any{shelf.Source, shelf.Name}, func(result *sql.Rows) error {
		var i int
		note, err := scanNote(result, &i)
		notes[i] = note
		return err
	})
	for i, name := range names {
		notes[i].Name = name
	}
	return notes, err
}

// ScanEntries implements [ledger.Entries].
func (l *Ledger) ScanEntries(ctx context.Context, shelf ledger.Namespace, span keyrange.Span) iter.Seq2[kv.Entry, error] {
	const pageSize = 32 // At most 11 MiB.
	query := "SELECT name, " + noteColumns + " FROM notes WHERE source = ?1 AND shelf = ?2 AND name > ?3" +
		upTo(span, "name", "?4") + " ORDER BY name" + limit(pageSize)
	return paging.All(func(last *kv.Entry) (notes []kv.Entry, more bool, err error) {
		after := span.After
		if last != nil {
			after = last.Name
		}
		err = l.read(ctx, query, []any{shelf.Source, shelf.Name, blob(after), blob(span.Through)}, func(result *sql.Rows) error {
			var name string
			note, err := scanNote(result, &name)
			note.Name = name
			notes = append(notes, note)
			return err
		})
		return notes, len(notes) == pageSize, err
	})
}

// WriteEntries implements [ledger.Entries].
func (l *Ledger) WriteEntries(ctx context.Context, shelf ledger.Namespace, notes ...kv.Entry) error {
	if len(notes) == 0 {
		return ctx.Err()
	}
	return l.write(ctx, func(tx *transaction) {
		for _, note := range notes {
			tx.writeNote(shelf, note)
		}
	})
}

// SwapEntry implements [ledger.Entries].
func (l *Ledger) SwapEntry(ctx context.Context, shelf ledger.Namespace, old ledger.Token, note kv.Entry) (stored bool, err error) {
	if note.Value == nil {
		note.Token = 0
	}
	err = l.write(ctx, func(tx *transaction) {
		current := ledger.Token(tx.number("SELECT token FROM notes WHERE source = ? AND shelf = ? AND name = ?", shelf.Source, shelf.Name, blob(note.Name)))
		if current == old {
			tx.writeNote(shelf, note)
		}
		stored = current == old || current == note.Token
	})
	return stored && err == nil, err
}

func (tx *transaction) writeNote(shelf ledger.Namespace, note kv.Entry) {
	if note.Value == nil {
		tx.exec("DELETE FROM notes WHERE source = ? AND shelf = ? AND name = ?", shelf.Source, shelf.Name, blob(note.Name))
		return
	}
	tx.exec("INSERT OR REPLACE INTO notes VALUES (?, ?, ?, ?, ?, ?)",
		shelf.Source, shelf.Name, blob(note.Name), int64(note.Token), expiry(note.Expires.Truncate(time.Second)), note.Value)
}
