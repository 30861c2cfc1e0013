package sourcetest

import (
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/source"
)

func (s *suite) traitsAreConsistent() {
	if s.traits.Place == "" {
		s.Error("Place is empty")
	}
	if s.traits.Ranged && !s.traits.Ordered {
		s.Error("a Ranged source must be Ordered")
	}
	other := s.harness.Open()
	defer closeSource(other)
	if got := other.Traits(); got != s.traits {
		s.Errorf("traits changed from %+v to %+v", s.traits, got)
	}
	s.listAll(s.warm) // an empty place lists without error
}

func (s *suite) markersAreStable() {
	s.fill()
	first, second := s.listAll(s.warm), s.listAll(s.cold)
	for _, document := range s.documents {
		before, after := first.Records[document.key], second.Records[document.key]
		if before.ChangeMarker() != after.ChangeMarker() {
			s.Errorf("the marker of untouched %q changed", document.key)
		}
		s.wantAgreement("a second listing", before, after)
	}
}

func (s *suite) eachPageResumesCold() { s.followChanges(s.cold) }

func (s *suite) callsMayBeRepeated() { s.followChanges(s.crashing) }

func (s *suite) changesBetweenPagesHideNothing() {
	s.fill()
	var added, removed []string
	first := s.list("", func(request source.ListRequest) (source.Page, error) {
		page, err := s.warm(request)
		if len(page.Records) == 0 || page.Cursor == "" || len(added) > 0 {
			return page, err
		}
		// Removing what was just listed shifts the pages of a source that counts offsets.
		for name, document := range s.documents {
			if document.key == page.Records[0].Key || document.key == page.Records[len(page.Records)-1].Key {
				removed = append(removed, s.remove(name))
			}
		}
		added = append(added, s.put("aaa.md", "before the rest"), s.put("zzz.md", "after the rest"))
		return page, err
	})
	if len(added) == 0 {
		s.Skip("the documents fit on one page")
	}
	next := s.list(first.Mark, s.warm)
	for name, document := range s.documents {
		_, inFirst := first.live(document.key)
		_, inNext := next.live(document.key)
		if !inFirst && !slices.Contains(added, document.key) {
			s.Errorf("untouched %q was skipped", name)
		} else if !inFirst && !inNext {
			s.Errorf("%q, added during a listing, is in neither that one nor the next", name)
		}
	}
	for _, key := range removed {
		if _, ok := first.live(key); ok {
			s.wantRemoval(first.Mark, next, key)
		}
	}
}

// rangedKeys fills a Ranged source and returns its keys in order.
func (s *suite) rangedKeys() []string {
	if !s.traits.Ranged {
		s.Skip("the source is not Ranged")
	}
	s.fill()
	return slices.Sorted(maps.Keys(s.listAll(s.warm).Records))
}

func (s *suite) wantSpan(keys []string, span keyrange.Span, listing Listing) {
	s.Helper()
	want := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !span.Contains(key) })
	if got := slices.Sorted(maps.Keys(listing.Records)); !slices.Equal(got, want) {
		s.Errorf("span %q: got %q, want %q", span, got, want)
	}
}

func (s *suite) spansDivideTheListing() {
	keys := s.rangedKeys()
	// Bounds need not be keys, nor look like them.
	bounds := []string{"", " ", keys[0][:1], keys[0], keys[3], keys[3] + " é+%", keys[len(keys)-1], string(utf8.MaxRune)}
	bounds = append(bounds, keys[8][:len(keys[8])-2])
	for _, after := range bounds {
		for _, through := range bounds {
			span := keyrange.Span{After: after, Through: through}
			s.wantSpan(keys, span, collect(s, s.traits, source.ListRequest{Span: span}, s.warm))
		}
	}
}

func (s *suite) spanMayShrink() {
	keys := s.rangedKeys()
	var span keyrange.Span
	listing := collect(s, s.traits, source.ListRequest{}, func(request source.ListRequest) (source.Page, error) {
		request.Span = span
		page, err := s.cold(request)
		if span.Through == "" && len(page.Records) > 0 {
			reached := slices.Index(keys, page.Records[len(page.Records)-1].Key)
			span.Through = keys[min(reached+1, len(keys)-1)]
		}
		return page, err
	})
	s.wantSpan(keys, span, listing)
}
