package sourcetest

import (
	"fmt"

	"github.com/tidemark-sync/tidemark/shared/source"
)

func (s *suite) changesAreSeen() { s.followChanges(s.warm) }

// followChanges edits, adds and removes documents twice over. Each listing from
// the last mark must show it all, and so must a full listing at the end.
func (s *suite) followChanges(next pager) {
	s.fill()
	mark := s.listAll(next).Mark
	var stale []source.Record
	var removed []string
	for round := range 2 {
		edited := s.name(1 + round)
		before := s.read(s.src, s.documents[edited])
		// The body keeps its length, so that size alone cannot tell.
		if key := s.put(edited, fmt.Sprintf("later text %02d", round)); key != before.Key {
			s.Fatalf("an edit changed key %q to %q", before.Key, key)
		}
		added := s.put(s.name(dozen+round), "new text")
		gone := s.remove(s.name(5 + round))

		listing := s.list(mark, next)
		s.wantEdit(listing, before)
		if _, ok := listing.live(added); !ok {
			s.Errorf("the listing since %q lacks the new %q", mark, added)
		}
		s.wantRemoval(mark, listing, gone)
		s.wantNoFalseRemovals(listing)
		s.read(s.src, s.documents[edited])
		mark, stale, removed = listing.Mark, append(stale, before), append(removed, gone)
	}

	full := s.listAll(next)
	for _, before := range stale {
		s.wantEdit(full, before)
	}
	for _, key := range removed {
		s.wantRemoval("", full, key)
	}
}

// wantEdit checks that a listing makes the engine read a document again, given
// what GetValue said before the edit.
func (s *suite) wantEdit(listing Listing, before source.Record) {
	s.Helper()
	after, ok := listing.live(before.Key)
	if !ok {
		s.Errorf("edited %q was not listed", before.Key)
	} else if !after.ChangeMarker().IsZero() && after.ChangeMarker() == before.ChangeMarker() {
		s.Errorf("edited %q kept its marker", before.Key)
	}
}

func (s *suite) wantRemoval(since string, listing Listing, key string) {
	s.Helper()
	if since != "" && s.harness.NoTombstones {
		return
	}
	if _, ok := listing.live(key); ok {
		s.Errorf("removed %q is still listed", key)
	} else if since != "" && !listing.showsRemoval(key) {
		s.Errorf("the listing since %q shows the removal of %q by neither a tombstone nor Whole", since, key)
	}
}

func (s *suite) wantNoFalseRemovals(listing Listing) {
	s.Helper()
	for name, document := range s.documents {
		if listing.showsRemoval(document.key) {
			s.Errorf("the listing says that %q is gone", name)
		}
	}
}

func (s *suite) renamesAreSeen() {
	if s.harness.Rename == nil {
		s.Skip("documents cannot be renamed")
	}
	s.fill()
	mark := s.listAll(s.warm).Mark
	from, to := s.name(1), s.name(dozen+2)
	moved := s.documents[from]
	before := s.read(s.src, moved)
	moved.key = s.harness.Rename(from, to)
	delete(s.documents, from)
	s.documents[to] = moved

	listing := s.list(mark, s.cold)
	s.wantNoFalseRemovals(listing)
	after, ok := listing.live(moved.key)
	switch {
	case !ok:
		s.Fatalf("renamed %q was not listed", moved.key)
	case before.KeyIsPath == (moved.key == before.Key):
		s.Errorf("KeyIsPath is %t, but a rename turned key %q into %q", before.KeyIsPath, before.Key, moved.key)
	case before.KeyIsPath:
		s.wantRemoval(mark, listing, before.Key)
	case after.Path == before.Path && (after.Partial || after.Name == before.Name):
		s.wantEdit(listing, before)
	}
	s.wantAgreement("GetValue", after, s.read(s.src, moved))
}
