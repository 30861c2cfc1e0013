package sourcetest

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// awkwardNames are legal in every service that has paths.
var awkwardNames = []string{
	"q 1.md", "q+1.md", "q%201.md", "100%.md",
	"R&D's #1; a=b.md", "café.md", "报告/年度 2026.md", "tide 🌊.md", "\uff5e.md",
	// As whole keys these sort otherwise than a walk by name would give them.
	"a.md", "a/b.md", "a-b.md", "a0.md", "a b/c.md",
	"d/e/e/p/e/r.md", strings.Repeat("long", 50) + ".md",
}

func (s *suite) awkwardNamesSurvive() {
	if s.harness.PlainNames {
		s.Skip("names are plain")
	}
	for n, name := range awkwardNames {
		s.put(name, fmt.Sprintf("awkward text %02d", n))
	}
	s.readEverything()
}

func (s *suite) readsAgreeWithTheListing() {
	s.fill()
	if !s.harness.Rendered {
		s.put("large.md", strings.Repeat("line\r\n", 10_000))
	}
	s.readEverything()
	if checker, ok := s.src.(source.Checker); ok {
		if _, err := checker.Check(readOnly(s.Context())); err != nil {
			s.Errorf("Check: %v", err)
		}
	}
}

// readEverything reads every document in every way, all at once, on a source that has listed nothing.
func (s *suite) readEverything() {
	listing := s.listAll(s.cold)
	var readers sync.WaitGroup
	for _, document := range s.documents {
		readers.Go(func() {
			listed := listing.Records[document.key]
			s.wantAgreement("GetValue", listed, s.read(s.src, document))
			if finder, ok := s.src.(source.Finder); ok {
				found, err := finder.Lookup(readOnly(s.Context()), document.key)
				if err != nil {
					s.Errorf("Lookup(%q): %v", document.key, err)
					return
				}
				s.wantAgreement("Lookup", listed, found)
			}
		})
	}
	readers.Wait()
	s.readBatches(listing, nil)
	if rester, ok := s.src.(source.Rester); ok {
		rester.Rest()
		s.listAll(s.warm)
	}
}

func (s *suite) removedIsNotFound() {
	s.fill()
	s.listAll(s.warm)
	key := s.remove(s.name(4))
	listing := s.listAll(s.warm)
	ctx := readOnly(s.Context())
	if _, err := s.src.GetValue(ctx, key); !errors.Is(err, errclass.ErrNotFound) {
		s.Errorf("GetValue of a removed document: got %v, want ErrNotFound", err)
	}
	if finder, ok := s.src.(source.Finder); ok {
		if _, err := finder.Lookup(ctx, key); !errors.Is(err, errclass.ErrNotFound) {
			s.Errorf("Lookup of a removed document: got %v, want ErrNotFound", err)
		}
	}
	s.readBatches(listing, []string{key})
}

// readBatches asks a BatchGetter for every document and for keys that are gone.
func (s *suite) readBatches(listing Listing, gone []string) {
	getter, ok := s.src.(source.BatchGetter)
	if !ok {
		return
	}
	unvisited := map[string]document{}
	for _, document := range s.documents {
		unvisited[document.key] = document
	}
	for _, key := range gone {
		unvisited[key] = document{}
	}
	visit := func(key string, value source.Value, err error) {
		document, expected := unvisited[key]
		delete(unvisited, key)
		switch {
		case !expected:
			s.Errorf("GetValues visited %q twice or unasked", key)
		case !slices.Contains(gone, key):
			s.wantAgreement("GetValues", listing.Records[key], s.consume(document, value, err))
		case !errors.Is(err, errclass.ErrNotFound):
			s.Errorf("GetValues of a removed document: got %v, want ErrNotFound", err)
		}
	}
	for keys := range slices.Chunk(slices.Sorted(maps.Keys(unvisited)), getter.BatchSize()) {
		if err := getter.GetValues(readOnly(s.Context()), keys, visit); err != nil {
			s.Errorf("GetValues: %v", err)
		}
	}
	for key := range unvisited {
		s.Errorf("GetValues never visited %q", key)
	}
}

// Read returns a document's record and body, and fails the test on an error.
func Read(t testing.TB, src source.Source, key string) (source.Record, string) {
	t.Helper()
	value, err := src.GetValue(t.Context(), key)
	if err != nil {
		t.Fatal(err)
	}
	defer value.Body.Close()
	body, err := io.ReadAll(value.Body)
	if err != nil {
		t.Fatal(err)
	}
	return value.Record, string(body)
}

// read checks a document's body and returns its record.
func (s *suite) read(src source.Source, want document) source.Record {
	s.Helper()
	value, err := src.GetValue(readOnly(s.Context()), want.key)
	return s.consume(want, value, err)
}

func (s *suite) consume(want document, value source.Value, err error) source.Record {
	s.Helper()
	if err != nil {
		s.Errorf("open %q: %v", want.key, err)
		return source.Record{}
	}
	body, err := io.ReadAll(value.Body)
	if err := errors.Join(err, value.Body.Close()); err != nil {
		s.Errorf("read %q: %v", want.key, err)
	}
	if text := string(body); text != want.body && (!s.harness.Rendered || !strings.Contains(text, want.body)) {
		s.Errorf("%q holds %.200q, want %.200q", want.key, text, want.body)
	}
	record := value.Record
	if record.Key != want.key || record.Partial || record.Deleted {
		s.Errorf("the record of %q is another key's, Partial or Deleted: %+v", want.key, record)
	}
	if record.Size != 0 && record.Size != int64(len(body)) && !s.harness.Rendered {
		s.Errorf("%q has %d bytes but a Size of %d", want.key, len(body), record.Size)
	}
	checkRecord(s, s.traits, record)
	return record
}

// wantAgreement checks that the engine would see no change between two records of one document.
func (s *suite) wantAgreement(how string, listed, got source.Record) {
	s.Helper()
	whole := !listed.Partial && !got.Partial
	for field, agrees := range map[string]bool{
		"Key":       listed.Key == got.Key,
		"marker":    listed.ChangeMarker() == got.ChangeMarker() || listed.ChangeMarker().IsZero() || got.ChangeMarker().IsZero(),
		"Birth":     listed.Birth == got.Birth || listed.Birth == "" || got.Birth == "",
		"KeyIsPath": listed.KeyIsPath == got.KeyIsPath,
		"Path":      listed.Path == got.Path,
		"Size":      listed.Size == got.Size || listed.Size == 0 || got.Size == 0,
		"Modified":  listed.Modified.Equal(got.Modified) || listed.Modified.IsZero(),
		"Name":      !whole || listed.Name == got.Name,
		"URL":       !whole || listed.URL == got.URL,
		"Metadata":  !whole || maps.Equal(listed.Metadata, got.Metadata),
		"access":    !whole || s.aclOf(listed).Fingerprint() == s.aclOf(got).Fingerprint(),
	} {
		if !agrees {
			s.Errorf("%s disagrees with the listing on %s:\nlisted %+v\ngot    %+v", how, field, listed, got)
		}
	}
}

func (s *suite) aclOf(record source.Record) *access.ACL {
	if record.AccessRef == "" {
		return record.ACL
	}
	reader, ok := s.src.(source.AccessReader)
	if !ok {
		s.Errorf("%q has an AccessRef, but the source is no AccessReader", record.Key)
		return nil
	}
	acl, err := reader.ReadAccess(readOnly(s.Context()), record.AccessRef)
	if err != nil {
		s.Errorf("ReadAccess(%q): %v", record.AccessRef, err)
	}
	return acl
}
