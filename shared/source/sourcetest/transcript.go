package sourcetest

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tidemark-sync/tidemark/shared/source"
)

// Transcript pins what a source stores. For each call of ListKeys it records the
// cost, the page, the cursor or mark, and the entries that changed in the Store.
//
// Each call starts the source cold. So if a transcript equals the one that an
// earlier version recorded, then this version goes on from that version's state,
// at any point of a listing, with the same requests and the same results.
type Transcript struct {
	t      *testing.T
	open   func() source.Source
	gate   *Gate
	store  *store
	stored map[string]string
	text   strings.Builder
}

// NewTranscript takes the [Env] in which open starts the source.
func NewTranscript(t *testing.T, env source.Env, open func() source.Source) *Transcript {
	return &Transcript{t: t, open: open, gate: env.Gate.(*Gate), store: env.Store.(*store)}
}

// List records a listing from its first request on, and returns its mark.
func (tr *Transcript) List(title string, first source.ListRequest) (mark string) {
	tr.t.Helper()
	fmt.Fprintf(&tr.text, "# %s\n", title)
	return collect(tr.t, tr.open().Traits(), first, tr.call).Mark
}

func (tr *Transcript) call(request source.ListRequest) (source.Page, error) {
	spent := tr.gate.Spent()
	page, err := tr.open().ListKeys(tr.t.Context(), request)
	fmt.Fprintf(&tr.text, "call, costing %d\n", tr.gate.Spent()-spent)
	tr.recordWrites()
	for _, r := range page.Records {
		if r.Deleted {
			tr.line("deleted", r.Key)
			continue
		}
		acl, _ := json.Marshal(r.ACL)
		tr.line("record", fmt.Sprintf("%s %q %s %s%s", r.Key, r.Path, r.ChangeMarker(), acl, r.AccessRef))
	}
	for _, gap := range page.Gaps {
		tr.line("gap", fmt.Sprintf("%q, access lost: %t", gap.Prefix, gap.AccessLost))
	}
	tr.line("whole", strings.Join(page.Whole, " "))
	tr.line("cursor", page.Cursor)
	tr.line("mark", page.Mark)
	return page, err
}

func (tr *Transcript) line(label, text string) {
	if text != "" {
		fmt.Fprintf(&tr.text, "\t%s %s\n", label, text)
	}
}

func (tr *Transcript) recordWrites() {
	now := map[string]string{}
	for namespace, entries := range tr.store.namespaces {
		for name, value := range entries {
			now[namespace+" "+name] = string(value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(now)) {
		if now[name] != tr.stored[name] {
			tr.line("put", name+" "+now[name])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(tr.stored)) {
		if now[name] == "" {
			tr.line("remove", name)
		}
	}
	tr.stored = now
}

// Compare fails the test unless the file holds the transcript. Volatile has regular
// expressions for what differs from run to run, such as a fake's address.
// A missing file is recorded, and fails the test once.
func (tr *Transcript) Compare(file string, volatile ...string) {
	tr.t.Helper()
	got := tr.text.String()
	for _, pattern := range volatile {
		got = regexp.MustCompile(pattern).ReplaceAllString(got, "*")
	}
	want, err := os.ReadFile(file)
	if os.IsNotExist(err) {
		if err = os.WriteFile(file, []byte(got), 0o644); err == nil {
			tr.t.Fatalf("recorded %s: review it, then run the test again", file)
		}
	}
	if err != nil {
		tr.t.Fatal(err)
	}
	if diff := cmp.Diff(strings.Split(string(want), "\n"), strings.Split(got, "\n")); diff != "" {
		tr.t.Errorf("the source no longer does what %s records, so check that stored state still goes on (-recorded +now):\n%s", file, diff)
	}
}
