package ledgertest

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
)

var tree = ledger.Namespace{Source: docs, Name: "tree"}

func note(name string) kv.Entry {
	return kv.Entry{Name: name, Value: []byte(name), Token: kv.NewToken()}
}

func (s *subject) write(shelf ledger.Namespace, notes ...kv.Entry) {
	s.Helper()
	s.check(s.ledger.WriteEntries(s.ctx, shelf, notes...))
}

func (s *subject) read(shelf ledger.Namespace, names ...string) []kv.Entry {
	s.Helper()
	notes, err := s.ledger.ReadEntries(s.ctx, shelf, names...)
	s.check(err)
	return notes
}

func (s *subject) swapNote(old ledger.Token, note kv.Entry) bool {
	s.Helper()
	stored, err := s.ledger.SwapEntry(s.ctx, tree, old, note)
	s.check(err)
	return stored
}

func notesRoundTrip(s *subject) {
	largest, empty, expiring := note(strings.Repeat("é", 200)), note("empty"), note("expiring")
	largest.Value, empty.Value, expiring.Expires = make([]byte, 350<<10), []byte{}, epoch.Add(700*time.Millisecond)
	_, _ = rand.NewChaCha8([32]byte{}).Read(largest.Value) // Random bytes do not compress.
	s.write(tree, largest, empty, expiring, note("replaced"), note("deleted"))
	replaced := kv.Entry{Name: "replaced", Value: []byte("\x00\xff")}
	s.write(tree, replaced, kv.Entry{Name: "deleted"}, kv.Entry{Name: "never written"})

	expiring.Expires = epoch
	got := s.read(tree, "empty", "expiring", "deleted", "replaced", "empty")
	equal(s, "notes", got, []kv.Entry{empty, expiring, {Name: "deleted"}, replaced, empty})
	equal(s, "an empty value is nil", got[0].Value == nil, false)
	equal(s, "a missing value is nil", got[2].Value == nil, true)
	equal(s, "the largest note is whole", bytes.Equal(s.read(tree, largest.Name)[0].Value, largest.Value), true)
	for _, shelf := range []ledger.Namespace{{Source: other, Name: "tree"}, {Source: docs, Name: "tree-2"}, {Name: "tree"}, {Name: "docstree"}} {
		equal(s, fmt.Sprint("a note on ", shelf), s.read(shelf, "empty"), []kv.Entry{{Name: "empty"}})
	}
}

func notesScanInOrder(s *subject) {
	names := append(numbered(), "A", "a", "a\x00", "a/", "a/b", "a/é", "a0", "\uffff", "\U0001F30A")
	notes := each(names, note)
	s.write(tree, notes...)
	s.write(ledger.Namespace{Source: docs, Name: "tree-2"}, note("elsewhere"))
	equal(s, "ReadEntries", s.read(tree, names...), notes)
	for _, span := range []keyrange.Span{{}, {After: "100"}, {Through: "100"}, {After: "010", Through: "011"}, keyrange.Under("a/"), keyrange.Under("b")} {
		want := slices.DeleteFunc(slices.Clone(notes), func(note kv.Entry) bool { return !span.Contains(note.Name) })
		equal(s, fmt.Sprintf("ScanEntries %q", span), collect(s, s.ledger.ScanEntries(s.ctx, tree, span)), want)
	}
	s.check(firstError(s.ledger.ScanEntries(s.ctx, tree, keyrange.Span{})))
	for note, err := range s.ledger.ScanEntries(s.ctx, tree, keyrange.Span{}) {
		s.check(err)
		s.write(tree, kv.Entry{Name: note.Name})
	}
	equal(s, "notes left after deleting each one scanned", s.holdings(docs).Notes, 0)
}

func noteSwapNeedsToken(s *subject) {
	first, second, none := note("mark"), note("mark"), kv.Entry{Name: "mark"}
	for _, step := range []struct {
		what   string
		old    ledger.Token
		note   kv.Entry
		stored bool
		after  kv.Entry
	}{
		{"replacing what is not there", second.Token, first, false, none},
		{"creating", 0, first, true, first},
		{"creating after a lost response", 0, first, true, first},
		{"creating what is there", 0, second, false, first},
		{"replacing", first.Token, second, true, second},
		{"replacing after a lost response", first.Token, second, true, second},
		{"replacing with a stale token", first.Token, note("mark"), false, second},
		{"deleting with a stale token", first.Token, none, false, second},
		{"deleting", second.Token, none, true, none},
		{"deleting after a lost response", second.Token, none, true, none},
	} {
		equal(s, step.what, s.swapNote(step.old, step.note), step.stored)
		equal(s, "the note after "+step.what, s.read(tree, "mark")[0], step.after)
	}
}

func racingNoteSwaps(s *subject) {
	for range 4 {
		old := s.read(tree, "mark")[0].Token
		equal(s, "winners", s.race(func() (bool, error) { return s.ledger.SwapEntry(s.ctx, tree, old, note("mark")) }), 1)
	}
}
