// Package sourcetest checks that a source keeps the promises of package source.
package sourcetest

import (
	"fmt"
	"io"
	"testing"

	"github.com/tidemark-sync/tidemark/shared/source"
)

// Harness is an empty place for documents, and the source that reads it. The
// source may list records that the harness did not put. Its pages should be
// small, so that a dozen documents fill several.
type Harness struct {
	// Open starts the source cold, on the same Store each time. The suite closes it.
	Open func() source.Source
	// Put creates a document, or edits the one of that name.
	Put    func(name, body string) (key string)
	Remove func(name string)
	// Rename is nil where documents cannot be renamed.
	Rename      func(from, to string) (key string)
	Permissions Permissions
	Membership  Membership

	// Rendered says that bodies contain, rather than equal, what was put.
	Rendered bool
	// NoTombstones says that only a full listing shows removals.
	NoTombstones bool
	// PlainNames says that names cannot hold slashes or awkward characters.
	PlainNames bool
}

// Run checks a source, with a new harness for each case.
func Run(t *testing.T, newHarness func(*testing.T) Harness) {
	for _, test := range []struct {
		name string
		run  func(*suite)
	}{
		{"traits are consistent", (*suite).traitsAreConsistent},
		{"markers are stable", (*suite).markersAreStable},
		{"each page resumes cold", (*suite).eachPageResumesCold},
		{"a call may be repeated after a crash", (*suite).callsMayBeRepeated},
		{"changes between pages hide nothing", (*suite).changesBetweenPagesHideNothing},
		{"spans divide the listing", (*suite).spansDivideTheListing},
		{"a span may shrink", (*suite).spanMayShrink},
		{"changes are seen", (*suite).changesAreSeen},
		{"renames are seen", (*suite).renamesAreSeen},
		{"reads agree with the listing", (*suite).readsAgreeWithTheListing},
		{"awkward names survive", (*suite).awkwardNamesSurvive},
		{"a removed document is not found", (*suite).removedIsNotFound},
		{"revocations are seen", (*suite).revocationsAreSeen},
		{"named groups are answered", (*suite).namedGroupsAreAnswered},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := &suite{T: t, harness: newHarness(t), documents: map[string]document{}}
			s.src = s.harness.Open()
			defer closeSource(s.src)
			s.traits = s.src.Traits()
			test.run(s)
		})
	}
}

type suite struct {
	*testing.T
	harness Harness
	// src stays open for the whole case.
	src    source.Source
	traits source.Traits
	// documents is what the place holds now, by name.
	documents map[string]document
}

type document struct{ key, body string }

func closeSource(src source.Source) {
	if closer, ok := src.(io.Closer); ok {
		closer.Close()
	}
}

func (s *suite) put(name, body string) (key string) {
	key = s.harness.Put(name, body)
	s.documents[name] = document{key: key, body: body}
	return key
}

func (s *suite) remove(name string) (key string) {
	key = s.documents[name].key
	s.harness.Remove(name)
	delete(s.documents, name)
	return key
}

const dozen = 12

// name is what fill calls its nth document.
func (s *suite) name(n int) string {
	if s.harness.PlainNames || n%3 == 0 {
		return fmt.Sprintf("doc%02d.md", n)
	}
	return fmt.Sprintf("part%d/doc%02d.md", n%3, n)
}

func (s *suite) fill() {
	for n := range dozen {
		s.put(s.name(n), fmt.Sprintf("first text %02d", n))
	}
}

// list runs a listing that must have no gaps.
func (s *suite) list(since string, next pager) Listing {
	s.Helper()
	listing := collect(s, s.traits, source.ListRequest{Since: since}, next)
	if len(listing.Gaps) > 0 {
		s.Errorf("the listing has gaps: %v", listing.Gaps)
	}
	return listing
}

// listAll runs a full listing, which must hold every document.
func (s *suite) listAll(next pager) Listing {
	s.Helper()
	listing := s.list("", next)
	for name, document := range s.documents {
		if _, ok := listing.live(document.key); !ok {
			s.Fatalf("a full listing lacks %q (key %q)", name, document.key)
		}
	}
	return listing
}

func (s *suite) warm(request source.ListRequest) (source.Page, error) {
	return s.src.ListKeys(s.Context(), request)
}

func (s *suite) cold(request source.ListRequest) (source.Page, error) {
	src := s.harness.Open()
	defer closeSource(src)
	return src.ListKeys(s.Context(), request)
}

// crashing loses three answers before it keeps one: two from processes that
// die partway through their writes to the Store, one that made them all.
func (s *suite) crashing(request source.ListRequest) (source.Page, error) {
	for _, entries := range []int{1, 3} {
		src := s.harness.Open()
		_, _ = src.ListKeys(CrashAfter(s.Context(), entries), request)
		closeSource(src)
	}
	if _, err := s.cold(request); err != nil {
		return source.Page{}, err
	}
	return s.cold(request)
}
