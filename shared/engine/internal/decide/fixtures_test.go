package decide

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/internal/catalog"
	"github.com/tidemark-sync/tidemark/shared/ledger"
)

func check[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

var (
	staff = &access.ACL{Allow: []string{"group:staff"}}
	hr    = &access.ACL{Allow: []string{"group:hr"}}
	pdf   = ledger.Location{Extension: "pdf"}
	docx  = ledger.Location{Extension: "docx"}
	txt   = ledger.Location{Extension: "txt"}
)

// document returns the record of the one document that the tests are about, with some changes.
func document(changes ...func(*catalog.Record)) *catalog.Record {
	record := &catalog.Record{
		Key: "hr/leave.pdf", KeyIsPath: true, Path: "hr/leave.pdf", Name: "leave.pdf",
		Fingerprint: identity.Of("v1"), Birth: "first", Size: 100, Modified: earlier, ACL: staff,
	}
	for _, change := range changes {
		change(record)
	}
	return record
}

func edited(r *catalog.Record)     { r.Fingerprint = identity.Of("v2") }
func unmarked(r *catalog.Record)   { r.Fingerprint = identity.Hash{} }
func moved(r *catalog.Record)      { r.Path = "archive/leave.pdf" }
func restricted(r *catalog.Record) { r.ACL = hr }
func recreated(r *catalog.Record)  { r.Birth = "second" }
func partial(r *catalog.Record)    { r.Partial = true }

// published returns the row of the unchanged document, with some changes.
func published(changes ...func(*ledger.Row)) ledger.Row {
	record := document()
	row := ledger.Row{Key: record.Key, Version: earlier.UnixMilli(), Committed: ledger.Committed{
		Live: true, KeyIsPath: true, Location: pdf, Size: record.Size, ChangeMarker: record.Fingerprint,
		Access: staff.Fingerprint(), Metadata: MetadataHash(record), Birth: identity.Of(record.Birth),
	}}
	for _, change := range changes {
		change(&row)
	}
	return row
}

// unpublished returns the row of a key that is not in the corpus, with some changes.
func unpublished(changes ...func(*ledger.Row)) ledger.Row {
	row := ledger.Row{Key: document().Key}
	for _, change := range changes {
		change(&row)
	}
	return row
}

func keyedByID(r *ledger.Row)   { r.KeyIsPath = false }
func adopted(r *ledger.Row)     { r.Adopted = true }
func justWritten(r *ledger.Row) { r.Version = during.UnixMilli() }
func halfWritten(r *ledger.Row) { r.Uncommitted = []ledger.Location{docx} }
func leased(r *ledger.Row)      { r.Lease = &ledger.Lease{Until: now.Add(time.Minute)} }

func missing(since time.Time) func(*ledger.Row) {
	return func(r *ledger.Row) { r.Absence = &ledger.Absence{Since: since} }
}

func reported(since time.Time) func(*ledger.Row) {
	return func(r *ledger.Row) { r.Absence = &ledger.Absence{Since: since, Reported: true} }
}

func excluded(since time.Time) func(*ledger.Row) {
	return func(r *ledger.Row) { r.Absence = &ledger.Absence{Since: since, Excluded: true} }
}

func claimed(record *catalog.Record) func(*ledger.Row) {
	return func(r *ledger.Row) { r.Claim = &ledger.Claim{Serial: 1, At: earlier, Record: record} }
}

// These change a row that is claimed.
func duringScan(r *ledger.Row) { r.Claim.At = during }
func forReindex(r *ledger.Row) { r.Claim.Reindex = true }
func failing(r *ledger.Row)    { r.Claim.Failure = &ledger.Failure{Attempts: 1} }
func evicted(r *ledger.Row)    { r.Claim.Failure = &ledger.Failure{Attempts: 1, Evicts: true} }

// listed returns the finding of a record that the source shows.
func listed(record *catalog.Record, row ledger.Row) Finding {
	observed := Observed{Record: record, Access: record.ACL.Fingerprint()}
	if !record.Partial {
		observed.Metadata = MetadataHash(record)
	}
	return Finding{Row: row, Observed: observed}
}
