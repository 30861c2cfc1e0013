package engine

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/catalog"
	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// sighting is a record made ready to compare with a row.
type sighting struct {
	*source.Record
	// label is zero for a Partial record.
	access, label identity.Hash
	// accessErr is why the ACL is unknown, if it ought to be known.
	accessErr error
	// given is the ACL before any doubt about its groups was allowed for.
	given *access.ACL
	// conflict has the two rules, if any, that leave it without a reader.
	conflict []string
}

// maxLabelBytes bounds a document's path, name, URL and metadata together.
const maxLabelBytes = 96 << 10

// sight tidies a record in place and gives it its ACL.
func (p *pipeline) sight(ctx context.Context, record *source.Record, resolver *resolver) sighting {
	tidy(record)
	s := sighting{Record: record}
	if labelSize(record) > maxLabelBytes {
		// It cannot wait in a row. The fetcher reports it.
		*record = source.Record{Key: record.Key, Path: shorten(record.Path, catalog.MaxKeyBytes), RealPath: shorten(record.RealPath, catalog.MaxKeyBytes), Partial: true, ACL: record.ACL, AccessRef: record.AccessRef}
	}
	if !record.Partial {
		s.label = labelOf(record)
	}
	var g grant
	switch {
	case !p.traits.NativeAccess:
		g, s.conflict = p.policy.grantFor(record)
	case record.AccessRef != "":
		g, s.accessErr = resolver.read(ctx, p, record.AccessRef)
	default:
		g, s.accessErr = grantOf(record.ACL)
	}
	s.given, g = g.acl, resolver.guard.narrow(g)
	record.ACL, s.access = g.acl, g.fingerprint
	return s
}

// tidy makes a record what it will be after a trip through JSON, so
// that its label is the same before and after.
func tidy(record *source.Record) {
	record.Path = validText(record.Path)
	record.RealPath = validText(record.RealPath)
	record.URL = validText(record.URL)
	if record.Modified = record.Modified.UTC(); record.Modified.Year() < 1 || record.Modified.Year() > 9999 {
		record.Modified = time.Time{}
	}
	if record.Name = validText(record.Name); record.Name == "" {
		record.Name = path.Base(record.Path)
	}
	if len(record.Metadata) > 0 {
		valid := make(map[string]string, len(record.Metadata))
		for name, value := range record.Metadata {
			valid[validText(name)] = validText(value)
		}
		record.Metadata = valid
	}
}

func validText(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	return strings.ToValidUTF8(text, string(utf8.RuneError))
}

// shorten cuts text to at most limit bytes, between characters.
func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "")
}

func labelSize(record *source.Record) int {
	size := len(record.Path) + len(record.RealPath) + len(record.Name) + len(record.URL)
	for name, value := range record.Metadata {
		size += len(name) + len(value)
	}
	return size
}

func labelOf(record *source.Record) identity.Hash {
	if len(record.Metadata) == 0 && record.RealPath == "" {
		return identity.OfFields(record.Path, record.Name, record.URL)
	}
	fields := []string{record.Path, record.Name, record.URL}
	for _, name := range slices.Sorted(maps.Keys(record.Metadata)) {
		fields = append(fields, name, record.Metadata[name])
	}
	if record.RealPath != "" {
		fields = append(fields, record.RealPath)
	}
	return identity.OfFields(fields...)
}

// recycled reports whether the record is another item than the one committed under its key.
func recycled(record *source.Record, committed *ledger.Committed) bool {
	return record.Birth != "" && !committed.Birth.IsZero() && identity.Of(record.Birth) != committed.Birth
}

// sameContent reports whether the record proves that the committed body is current.
func sameContent(record *source.Record, committed *ledger.Committed) bool {
	marker := record.Marker()
	return committed.Live && !marker.IsZero() && marker == committed.Marker && !recycled(record, committed)
}

// recordOf returns the record of a live row as it was last published.
func recordOf(row *ledger.Row, last *change.Event) *source.Record {
	record := &source.Record{
		Key: row.Key, KeyIsPath: row.KeyIsPath, Size: row.Size, Modified: last.Modified,
		Path: last.Path, RealPath: last.RealPath, Name: last.Name, URL: last.URL, Metadata: last.Metadata, ACL: last.ACL,
	}
	if last.Fingerprint == last.Content.Hash {
		record.Stamp = row.Marker
	} else {
		record.Fingerprint = row.Marker
	}
	return record
}
