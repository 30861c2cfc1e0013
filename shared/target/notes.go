package target

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
)

// A note is this byte and then JSON.
const noteFormat = '1'

const (
	stateShelf  = "state"
	inboxShelf  = "inbox"
	asideShelf  = "aside"
	recordShelf = "records"

	stateNote    = "state"
	leaseNote    = "lease"
	positionNote = "position"
	damageNote   = "damage"
)

// ledgerName is what a target's events and shelves are kept under, as if it
// were a source. No source has a slash in its name.
func ledgerName(target string) string { return "target/" + target }

func shelfOf(target, name string) ledger.Namespace {
	return ledger.Namespace{Source: ledgerName(target), Name: name}
}

func (t *Target) shelf(name string) ledger.Namespace { return shelfOf(t.Name(), name) }

// placeShelf is a shelf whose notes are true of one [Traits.Place] only.
func (t *Target) placeShelf(name, place string) ledger.Namespace {
	return t.shelf(name + "/" + identity.OfFields(t.kind.Name, place).String())
}

// NewNote returns a note that holds plain data.
func NewNote[T any](name string, value T) kv.Entry {
	text, _ := json.Marshal(value) // Plain data always marshals.
	return kv.Entry{Name: name, Value: append([]byte{noteFormat}, text...), Token: kv.NewToken()}
}

func decodeNote[T any](note kv.Entry) (value T, err error) {
	switch {
	case len(note.Value) == 0:
	case note.Value[0] != noteFormat:
		err = fmt.Errorf("the ledger's note %q has another format: upgrade Tidemark to read it", note.Name)
	default:
		if err = json.Unmarshal(note.Value[1:], &value); err != nil {
			err = fmt.Errorf("the ledger's note %q is damaged: %w", note.Name, err)
		}
	}
	return value, err
}

// ReadNotes returns what [NewNote] stored under each name, or the zero T.
func ReadNotes[T any](ctx context.Context, store ledger.Entries, shelf ledger.Namespace, names ...string) ([]T, error) {
	notes, err := store.ReadEntries(ctx, shelf, names...)
	values := make([]T, len(names))
	for i := 0; err == nil && i < len(names); i++ {
		values[i], err = decodeNote[T](notes[i])
	}
	return values, err
}

// Named is a note's value and its name.
type Named[T any] struct {
	Name  string
	Value T
}

// NamesOf returns the notes' names, in order.
func NamesOf[T any](notes []Named[T]) []string {
	names := make([]string, len(notes))
	for i := range notes {
		names[i] = notes[i].Name
	}
	return names
}

// ScanNotes returns the first notes in a span, as [NewNote] stored them.
func ScanNotes[T any](ctx context.Context, store ledger.Entries, shelf ledger.Namespace, span keyrange.Span, limit int) (found []Named[T], _ error) {
	for note, err := range store.ScanEntries(ctx, shelf, span) {
		if err != nil {
			return nil, err
		}
		value, err := decodeNote[T](note)
		if err != nil {
			return nil, err
		}
		if found = append(found, Named[T]{note.Name, value}); len(found) == limit {
			break
		}
	}
	return found, nil
}

func readState[T any](ctx context.Context, t *Target, name string) (T, error) {
	values, err := ReadNotes[T](ctx, t.opt.Ledger, t.shelf(stateShelf), name)
	return values[0], err
}
