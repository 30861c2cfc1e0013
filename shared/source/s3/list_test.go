package s3

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/source"
	"github.com/tidemark-sync/tidemark/shared/source/s3/s3test"
	"github.com/tidemark-sync/tidemark/shared/source/sourcetest"
)

func TestConformance(t *testing.T) {
	sourcetest.Run(t, func(t *testing.T) sourcetest.Harness {
		f := newFixture(t)
		f.server.SetPageSize(3)
		return sourcetest.Harness{
			Open:   func() source.Source { return f.open() },
			Put:    f.put,
			Remove: func(name string) { f.bucket.Delete("in/" + name) },
			Rename: func(from, to string) string {
				f.bucket.Move("in/"+from, "in/"+to)
				return keyPrefix + to
			},
		}
	})
}

func TestARecordNamesItsObject(t *testing.T) {
	f := newFixture(t)
	f.options.Provider = "R2"
	f.put("hr/leave 1.pdf", "")
	got := sourcetest.List(t, f.open(), "").Records["r2:docs:in/hr/leave 1.pdf"]
	if got.Path != "hr/leave 1.pdf" || got.URL != "s3://docs/in/hr/leave 1.pdf" || !got.KeyIsPath || got.Modified.IsZero() ||
		got.Fingerprint != identity.OfETag("d41d8cd98f00b204e9800998ecf8427e") {
		t.Errorf("got %+v", got)
	}
	f.wantRequests(map[s3test.Kind]int{s3test.List: 1})
}

// The expected values come from the reference xxHash library, 0.8.3.
func TestIDsAndFingerprintsAreTheReferenceValues(t *testing.T) {
	f := newFixture(t)
	f.env.Address = "s3://docs"
	f.bucket.Put("hr/leave.pdf", "")
	for key, record := range sourcetest.List(t, f.open(), "").Records {
		if id := identity.ID("default", "docs", key); id.String() != "bf60cfc6d7a46713931beb63cf563347" || record.Fingerprint.String() != "b0396b369eb36be7a2cf453cf9e25247" {
			t.Errorf("%q has ID %s and fingerprint %s", key, id, record.Fingerprint)
		}
	}
	f.wantPaths(f.open(), "hr/leave.pdf")
}

func FuzzStartAfterSkipsNothing(f *testing.F) {
	for _, bound := range []string{"a", "a\x00b", "a\x80é", strings.Repeat("€", 400)} {
		f.Add(bound)
	}
	f.Fuzz(func(t *testing.T, bound string) {
		if got := startAfter(bound); got > bound || len(got) > maxObjectKey || !utf8.ValidString(got) {
			t.Errorf("%q became %q", bound, got)
		}
	})
}

func TestAPrefixIsAFolderAndPlaceholdersAreNoDocuments(t *testing.T) {
	f := newFixture(t, "a.md", "odd/")
	placeholders := []string{"", "sub/", "sub_$folder$"}
	for _, name := range placeholders {
		f.put(name, "")
	}
	f.bucket.Put("in-old/b.md", "text")
	f.bucket.Put("in", "text")
	src := f.open()
	f.wantPaths(src, "a.md", "odd/")
	for _, key := range []string{keyPrefix, keyPrefix + "sub/", "s3:docs:in-old/b.md", "r2:docs:in/a.md"} {
		_, err := src.Lookup(t.Context(), key)
		f.wantError(err, errclass.ErrNotFound, key)
	}
}

func TestAnObjectGivenAsTheFolderIsPointedOut(t *testing.T) {
	f := newFixture(t, "a.md")
	for address, want := range map[string]int{"s3://docs/in": 0, "s3://docs/in/a.md": 1, "s3://docs/IN": 1} {
		f.env.Address = address
		if got := sourcetest.List(t, f.open(), "").Warnings; len(got) != want {
			t.Errorf("%s: warned %q", address, got)
		}
	}
}

func TestKeysAreBytes(t *testing.T) {
	names := []string{"\x01\r\n", " ", "\"<&>?#", "../x", "./y", "/lead", "A", "a", "a//b", "e\u0301", strings.Repeat("é", 510), "\uffff"}
	f := newFixture(t)
	f.server.SetPageSize(1)
	for _, name := range names {
		f.put(name, name)
	}
	src := f.open()
	f.wantPaths(src, names...)
	for _, name := range names {
		if _, body, err := f.read(src, keyPrefix+name); body != name {
			t.Errorf("%q holds %q: %v", name, body, err)
		}
	}
}

func TestEmptyPagesDoNotEndAListing(t *testing.T) {
	f := newFixture(t, "a", "b", "c")
	f.server.SetPageSize(2)
	f.fail(s3test.List, 3, s3test.Fault{EmptyPage: true})
	f.wantPaths(f.open(), "a", "b", "c")
}

func TestASpanCostsNoMoreRequestsThanItMust(t *testing.T) {
	f := newFixture(t, "a", "b", "c", "d", "e", "f", "g")
	f.server.SetPageSize(2)
	src := f.open()
	for _, test := range []struct {
		span           keyrange.Span
		keys, requests int
	}{
		{keyrange.Span{}, 7, 4},
		{keyrange.Span{Through: keyPrefix + "d"}, 4, 2},
		{keyrange.Span{After: keyPrefix + "b\x00", Through: keyPrefix + "cc"}, 1, 1},
		{keyrange.Span{After: keyPrefix + "e" + strings.Repeat("é", 600)}, 2, 1},
		{keyrange.Span{Through: keyPrefix}, 0, 0},
		{keyrange.Span{After: "s3:docs:in0"}, 0, 0},
	} {
		keys := 0
		for request, more := (source.ListRequest{Span: test.span}), true; more; more = request.Cursor != "" {
			page, err := src.ListKeys(t.Context(), request)
			f.must(err)
			keys, request.Cursor = keys+len(page.Records), page.Cursor
		}
		if requests := f.server.ResetRequests()[s3test.List]; keys != test.keys || requests != test.requests {
			t.Errorf("%.40q: %d keys in %d requests, want %d in %d", test.span, keys, requests, test.keys, test.requests)
		}
	}
}

func entryXML(key string) string {
	return "<Contents><Key>" + key + "</Key><LastModified>2027-01-01T00:00:00.123Z</LastModified>" +
		"<ETag>&quot;d41d8cd98f00b204e9800998ecf8427e&quot;</ETag><Size>4</Size><StorageClass>STANDARD</StorageClass></Contents>"
}

func listingXML(truncated bool, entries string) string {
	return fmt.Sprintf("<ListBucketResult><IsTruncated>%t</IsTruncated>%s</ListBucketResult>", truncated, entries)
}

func TestKeysAreDecodedOnlyIfTheStoreEncodedThem(t *testing.T) {
	f := newFixture(t)
	f.serve(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, listingXML(false, entryXML("in/q+1%20&amp;é")))
	})
	f.wantPaths(f.open(), "q+1%20&é")
}

func TestAFaultyAnswerIsNeverAShortListing(t *testing.T) {
	whole := listingXML(false, entryXML("in/a"))
	for name, test := range map[string]struct {
		answer string
		kind   error
		text   string
	}{
		"cut short":      {strings.TrimSuffix(whole, "</ListBucketResult>"), nil, "not a whole S3 listing"},
		"a web page":     {"<html><body>Sign in</body></html>", nil, "not a whole S3 listing"},
		"no token":       {listingXML(true, entryXML("in/a")), errclass.ErrPermanent, "ListObjectsV2"},
		"out of order":   {listingXML(false, entryXML("in/b")+entryXML("in/a")), errclass.ErrPermanent, "byte order"},
		"another prefix": {listingXML(false, entryXML("out/a")), errclass.ErrPermanent, "not under the prefix"},
		"a bad size":     {strings.Replace(whole, ">4<", "><", 1), errclass.ErrPermanent, "faulty entry"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.serve(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, test.answer) })
			_, err := f.open().ListKeys(t.Context(), source.ListRequest{})
			f.wantError(err, test.kind, test.text)
		})
	}
}

func TestARefusedTokenHasExpired(t *testing.T) {
	f := newFixture(t)
	for _, text := range []string{"nonsense", cursor{token: "stale"}.String()} {
		_, err := f.open().ListKeys(t.Context(), source.ListRequest{Cursor: text})
		f.wantError(err, errclass.ErrCursorExpired, "")
	}
}

func FuzzCursor(f *testing.F) {
	f.Add("", "1ueGcxLPRx1Tr/XYExHnhbYLgveDs2J/wm36Hy4vbOwM=")
	f.Add("a b+%\xff", " a b")
	f.Fuzz(func(t *testing.T, last, token string) {
		_, _ = parseCursor(token)
		want := cursor{last: last, token: token}
		if got, err := parseCursor(want.String()); token != "" && (got != want || utf8.ValidString(token) != utf8.ValidString(want.String())) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	})
}

func TestKeyForCoversWhatAListingWould(t *testing.T) {
	src := newFixture(t).open()
	for where, want := range map[[2]string]string{
		{"docs", "in/q 1+.txt"}: keyPrefix + "q 1+.txt",
		{"docs", "in-old/a"}:    "",
		{"docs", "in/"}:         "",
		{"docs", "in/sub/"}:     "",
		{"other", "in/a"}:       "",
	} {
		if got, ok := KeyFor(src, where[0], where[1]); got != want || ok != (want != "") {
			t.Errorf("%q: got %q, %t", where, got, ok)
		}
	}
	if _, ok := KeyFor(nil, "docs", "in/a"); ok {
		t.Error("another kind of source covers an object")
	}
}

// The CPU figures of these benchmarks include the fake's share.
func BenchmarkListKeys(b *testing.B) {
	f := newFixture(b)
	for n := range 1000 {
		f.put(identity.Of(fmt.Sprint(n)).String()+".pdf", "text")
	}
	src := f.open()
	b.ReportAllocs()
	for b.Loop() {
		_, err := src.ListKeys(b.Context(), source.ListRequest{})
		f.must(err)
	}
}

func BenchmarkGetValue(b *testing.B) {
	f := newFixture(b)
	f.bucket.Generate("in/a", 4096)
	src := f.open()
	b.ReportAllocs()
	for b.Loop() {
		value, err := src.GetValue(b.Context(), keyPrefix+"a")
		f.must(err)
		_, err = io.Copy(io.Discard, value.Body)
		f.must(err)
		f.must(value.Body.Close())
	}
}
