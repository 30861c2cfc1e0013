package sourcetest

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tidemark-sync/tidemark/shared/internal/catalog"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// maxPages stops a listing that would never end.
const maxPages = 100_000

// Listing is all the pages of one listing.
type Listing struct {
	// Records holds the last record of each key, tombstones included.
	Records  map[string]source.Record
	Mark     string
	Whole    []string
	Gaps     []source.Gap
	Warnings []string
}

// List pages through a listing, and fails the test on an error or on a page
// that breaks the contract.
func List(t testing.TB, src source.Source, since string) Listing {
	t.Helper()
	return collect(t, src.Traits(), source.ListRequest{Since: since}, func(request source.ListRequest) (source.Page, error) {
		return src.ListKeys(t.Context(), request)
	})
}

// pager gets one page, in whichever awkward way a test likes.
type pager func(source.ListRequest) (source.Page, error)

func collect(t testing.TB, traits source.Traits, request source.ListRequest, next pager) Listing {
	t.Helper()
	listing := Listing{Records: map[string]source.Record{}}
	last := ""
	for range maxPages {
		page, err := next(request)
		if err != nil {
			t.Fatalf("ListKeys(%+v): %v", request, err)
		}
		checkPage(t, traits, page, last)
		for _, record := range page.Records {
			checkRecord(t, traits, record)
			if traits.Ordered && record.Key <= last {
				t.Errorf("an Ordered source listed %q after %q", record.Key, last)
			}
			listing.Records[record.Key], last = record, record.Key
		}
		listing.Whole = append(listing.Whole, page.Whole...)
		listing.Gaps = append(listing.Gaps, page.Gaps...)
		listing.Warnings = append(listing.Warnings, page.Warnings...)
		if request.Cursor = page.Cursor; page.Cursor == "" {
			listing.Mark = page.Mark
			return listing
		}
	}
	t.Fatalf("the listing has not ended after %d pages", maxPages)
	return listing
}

// checkPage is given the last key of the pages before.
func checkPage(t testing.TB, traits source.Traits, page source.Page, last string) {
	t.Helper()
	for _, text := range []string{page.Cursor, page.Mark} {
		if !utf8.ValidString(text) || len(text) > source.MaxCursorBytes {
			t.Errorf("cursor or mark %.80q, of %d bytes, is not short UTF-8 text", text, len(text))
		}
	}
	if page.Mark != "" && (traits.Ordered || page.Cursor != "") {
		t.Errorf("mark %q comes from an Ordered source or before the last page", page.Mark)
	}
	for _, gap := range page.Gaps {
		if gap.Err == nil {
			t.Errorf("gap %q gives no reason", gap.Prefix)
		}
		if traits.Ordered && last > gap.Prefix && !strings.HasPrefix(last, gap.Prefix) {
			t.Errorf("gap %q was reported after key %q", gap.Prefix, last)
		}
	}
}

func checkRecord(t testing.TB, traits source.Traits, record source.Record) {
	t.Helper()
	switch {
	case record.Key == "" || len(record.Key) > catalog.MaxKeyBytes:
		t.Errorf("key %.80q has %d bytes", record.Key, len(record.Key))
	case record.Deleted:
	case record.Path == "":
		t.Errorf("%q has no Path", record.Key)
	case record.ACL != nil && record.AccessRef != "":
		t.Errorf("%q has both an ACL and an AccessRef", record.Key)
	case !traits.NativeAccess && (record.ACL != nil || record.AccessRef != ""):
		t.Errorf("%q says who may read it, but the source has no NativeAccess", record.Key)
	}
}

// live returns the key's record, unless it is missing or a tombstone.
func (l Listing) live(key string) (source.Record, bool) {
	record, listed := l.Records[key]
	return record, listed && !record.Deleted
}

// showsRemoval reports whether an incremental listing says that the key is gone.
func (l Listing) showsRemoval(key string) bool {
	if record, listed := l.Records[key]; listed {
		return record.Deleted
	}
	return slices.ContainsFunc(l.Whole, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}
