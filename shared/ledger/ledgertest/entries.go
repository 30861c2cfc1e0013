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

func entry(name string) kv.Entry {
	return kv.Entry{Name: name, Value: []byte(name), Token: kv.NewToken()}
}

func (s *subject) write(namespace ledger.Namespace, entries ...kv.Entry) {
	s.Helper()
	s.check(s.ledger.WriteEntries(s.ctx, namespace, entries...))
}

func (s *subject) read(namespace ledger.Namespace, names ...string) []kv.Entry {
	s.Helper()
	entries, err := s.ledger.ReadEntries(s.ctx, namespace, names...)
	s.check(err)
	return entries
}

func (s *subject) swapEntry(old ledger.Token, entry kv.Entry) bool {
	s.Helper()
	stored, err := s.ledger.SwapEntry(s.ctx, tree, old, entry)
	s.check(err)
	return stored
}

func entriesRoundTrip(s *subject) {
	largest, empty, expiring := entry(strings.Repeat("é", 200)), entry("empty"), entry("expiring")
	largest.Value, empty.Value, expiring.Expires = make([]byte, 350<<10), []byte{}, epoch.Add(700*time.Millisecond)
	_, _ = rand.NewChaCha8([32]byte{}).Read(largest.Value) // Random bytes do not compress.
	s.write(tree, largest, empty, expiring, entry("replaced"), entry("deleted"))
	replaced := kv.Entry{Name: "replaced", Value: []byte("\x00\xff")}
	s.write(tree, replaced, kv.Entry{Name: "deleted"}, kv.Entry{Name: "never written"})

	expiring.Expires = epoch
	got := s.read(tree, "empty", "expiring", "deleted", "replaced", "empty")
	equal(s, "entries", got, []kv.Entry{empty, expiring, {Name: "deleted"}, replaced, empty})
	equal(s, "an empty value is nil", got[0].Value == nil, false)
	equal(s, "a missing value is nil", got[2].Value == nil, true)
	equal(s, "the largest entry is whole", bytes.Equal(s.read(tree, largest.Name)[0].Value, largest.Value), true)
	for _, namespace := range []ledger.Namespace{{Source: other, Name: "tree"}, {Source: docs, Name: "tree-2"}, {Name: "tree"}, {Name: "docstree"}} {
		equal(s, fmt.Sprint("an entry on ", namespace), s.read(namespace, "empty"), []kv.Entry{{Name: "empty"}})
	}
}

func entriesScanInOrder(s *subject) {
	names := append(numbered(), "A", "a", "a\x00", "a/", "a/b", "a/é", "a0", "\uffff", "\U0001F30A")
	entries := each(names, entry)
	s.write(tree, entries...)
	s.write(ledger.Namespace{Source: docs, Name: "tree-2"}, entry("elsewhere"))
	equal(s, "ReadEntries", s.read(tree, names...), entries)
	for _, span := range []keyrange.Span{{}, {After: "100"}, {Through: "100"}, {After: "010", Through: "011"}, keyrange.Under("a/"), keyrange.Under("b")} {
		want := slices.DeleteFunc(slices.Clone(entries), func(entry kv.Entry) bool { return !span.Contains(entry.Name) })
		equal(s, fmt.Sprintf("ScanEntries %q", span), collect(s, s.ledger.ScanEntries(s.ctx, tree, span)), want)
	}
	s.check(firstError(s.ledger.ScanEntries(s.ctx, tree, keyrange.Span{})))
	for entry, err := range s.ledger.ScanEntries(s.ctx, tree, keyrange.Span{}) {
		s.check(err)
		s.write(tree, kv.Entry{Name: entry.Name})
	}
	equal(s, "entries left after deleting each one scanned", s.holdings(docs).Entries, 0)
}

func entrySwapNeedsToken(s *subject) {
	first, second, none := entry("mark"), entry("mark"), kv.Entry{Name: "mark"}
	for _, step := range []struct {
		what   string
		old    ledger.Token
		entry  kv.Entry
		stored bool
		after  kv.Entry
	}{
		{"replacing what is not there", second.Token, first, false, none},
		{"creating", 0, first, true, first},
		{"creating after a lost response", 0, first, true, first},
		{"creating what is there", 0, second, false, first},
		{"replacing", first.Token, second, true, second},
		{"replacing after a lost response", first.Token, second, true, second},
		{"replacing with a stale token", first.Token, entry("mark"), false, second},
		{"deleting with a stale token", first.Token, none, false, second},
		{"deleting", second.Token, none, true, none},
		{"deleting after a lost response", second.Token, none, true, none},
	} {
		equal(s, step.what, s.swapEntry(step.old, step.entry), step.stored)
		equal(s, "the entry after "+step.what, s.read(tree, "mark")[0], step.after)
	}
}

func racingEntrySwaps(s *subject) {
	for range 4 {
		old := s.read(tree, "mark")[0].Token
		equal(s, "winners", s.race(func() (bool, error) { return s.ledger.SwapEntry(s.ctx, tree, old, entry("mark")) }), 1)
	}
}
