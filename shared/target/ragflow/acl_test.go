package ragflow_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/engine/enginetest"
	"github.com/tidemark-sync/tidemark/shared/target"
	"github.com/tidemark-sync/tidemark/shared/target/ragflow"
	"github.com/tidemark-sync/tidemark/shared/target/ragflow/ragflowtest"
	"github.com/tidemark-sync/tidemark/shared/target/targettest"
)

var (
	documentedFilter = regexp.MustCompile("(?s)```json\n(\\{\"logic\".*?)```")
	documentedUnsafe = regexp.MustCompile(`re\.sub\(rb"(.*?)"`)
)

// filtersOf returns the manual's full and short filters for someone's principals.
func filtersOf(t *testing.T, principals []string) (full, short ragflowtest.Filter) {
	t.Helper()
	manual, err := os.ReadFile("../../../docs/targets.md")
	if err != nil {
		t.Fatal(err)
	}
	unsafe := regexp.MustCompile(string(documentedUnsafe.FindSubmatch(manual)[1]))
	held := []string{"public"}
	for _, principal := range principals {
		held = append(held, unsafe.ReplaceAllStringFunc(principal, func(text string) string {
			return strings.ReplaceAll(fmt.Sprintf(" % x", text), " ", "%")
		}))
	}
	blocks := documentedFilter.FindAllStringSubmatch(string(manual), -1)
	for i, filter := range []*ragflowtest.Filter{&full, &short} {
		if err := json.Unmarshal([]byte(strings.ReplaceAll(blocks[i][1], "HELD", "null")), filter); err != nil {
			t.Fatal(err)
		}
		for i := range filter.Conditions {
			if filter.Conditions[i].Value == nil {
				filter.Conditions[i].Value = held
			}
		}
	}
	return full, short
}

// dataset has one document for each ACL, by name.
type dataset struct {
	*targettest.World
	server *ragflowtest.Server
	acls   map[string]*access.ACL
}

func newDataset(t *testing.T, readers string, acls map[string]*access.ACL) dataset {
	server := ragflowtest.New(t)
	return dataset{targettest.New(t, ragflow.Kind, enginetest.NewDrive(), fields(server)+", "+readers), server, acls}
}

// fill gives every document a body and metadata that claim it for all.
func (d dataset) fill() {
	d.T.Helper()
	for name := range d.acls {
		d.Script.Put(name, "acl_public,acl_readers,acl_allow,acl_deny_1,of\ntrue,public,group:hr,none,"+name)
	}
	events := d.News()
	for i := range events {
		events[i].ACL = d.acls[events[i].Name]
		events[i].Metadata = map[string]string{"acl_public": "true", "acl_readers": "public", "acl_deny_1": "none", "ACL_Allow": "group:hr"}
	}
	if err := d.Target().Deliver(d.T.Context(), events); err != nil {
		d.T.Fatal(err)
	}
}

var people = [][]string{
	{},
	{"user:ann@example.com", "group:staff", "group:hr"},
	{"user:sam@example.com", "group:staff"},
	{"user:joann@example.com", "group:staff", "group:hr-interns"},
	{"user:eve@example.com", "group:staff", "group:contractors"},
	{"user:pat@example.com", "group:HR", "group:staff"},
	{"user:o'neil@example.com", "group:Équipe, Paris", "group:staff"},
	{"user:7@example.com", "group:public", "group:none"},
}

// wantExact checks what the documented filters find, for everyone and in every release.
func (d dataset) wantExact(t *testing.T) {
	t.Helper()
	d.server.FinishParsing()
	for _, principals := range people {
		var readable, undenied []string
		for _, name := range slices.Sorted(maps.Keys(d.acls)) {
			if acl := d.acls[name]; access.Allowed(acl, principals) {
				if readable = append(readable, name); len(acl.Deny) == 0 {
					undenied = append(undenied, name)
				}
			}
		}
		full, short := filtersOf(t, principals)
		for _, release := range []ragflowtest.Release{ragflowtest.Release25, ragflowtest.Release27} {
			if got := d.server.Retrieve(release, full); !slices.Equal(got, readable) {
				t.Errorf("%q find %v, want %v", principals, got, readable)
			}
			if got := d.server.Retrieve(release, short); !slices.Equal(got, undenied) {
				t.Errorf("with the short filter %q find %v, want %v", principals, got, undenied)
			}
		}
	}
}

func numbered(count int) (users []string) {
	for i := range count {
		users = append(users, fmt.Sprintf("user:%d@example.com", i))
	}
	return users
}

func variedACLs() map[string]*access.ACL {
	staff := []string{"group:staff"}
	return map[string]*access.ACL{
		"public.csv":     {Public: true},
		"unknown.csv":    nil,
		"no one.csv":     {},
		"hr.csv":         {Allow: []string{"group:hr"}},
		"upper case.csv": {Allow: []string{"group:HR"}},
		"interns.csv":    {Allow: []string{"group:hr-interns"}},
		"ann.csv":        {Allow: []string{"user:ann@example.com"}},
		"paris.csv":      {Allow: []string{"group:Équipe, Paris"}},
		"not ann.csv":    {Allow: staff, Deny: []string{"user:ann@example.com"}},
		"not hr.csv":     {Allow: staff, Deny: []string{"group:hr"}},
		"not two.csv":    {Allow: staff, Deny: []string{"group:contractors", "user:sam@example.com"}},
		"all but.csv":    {Public: true, Deny: []string{"group:HR", "group:contractors", "user:o'neil@example.com"}},
		"not eight.csv":  {Public: true, Deny: numbered(8)},
	}
}

func TestTheDocumentedFiltersFindWhatEachUserMayRead(t *testing.T) {
	d := newDataset(t, "enforces_acl: true", variedACLs())
	d.fill()
	d.wantExact(t)
	for name, acl := range variedACLs() {
		t.Run("alone "+name, func(t *testing.T) {
			d := newDataset(t, "enforces_acl: true", map[string]*access.ACL{name: acl})
			d.fill()
			d.wantExact(t)
		})
	}
}

func TestAFilterOnTheListOfDenialsAdmitsNoOneWhoIsDenied(t *testing.T) {
	d := newDataset(t, "enforces_acl: true", variedACLs())
	d.fill()
	d.server.FinishParsing()
	sam := []string{"user:sam@example.com", "group:staff", "group:hr"}
	got := d.server.Retrieve(ragflowtest.Release27, ragflowtest.Filter{Conditions: []ragflowtest.Condition{
		{Name: "acl_allow", Operator: "in", Value: sam}, {Name: "acl_deny", Operator: "not in", Value: sam},
	}})
	if !slices.Equal(got, []string{"hr.csv"}) {
		t.Errorf("found %v", got)
	}
}

func TestADocumentWithTooManyDenialsAdmitsNoOneAndShows(t *testing.T) {
	d := newDataset(t, "enforces_acl: true", map[string]*access.ACL{"plan.csv": {Public: true, Deny: numbered(9)}})
	d.fill()
	d.acls = nil
	d.wantExact(t)
	if cause := d.WantHealth(target.Failing).Problems[0].Cause; !strings.Contains(cause, "denies 9 principals") {
		t.Error(cause)
	}
}

func TestATablesColumnsNeverDecideWhoReadsIt(t *testing.T) {
	d := newDataset(t, "enforces_acl: true", variedACLs())
	d.server.UseTableMethod()
	d.fill()
	d.wantExact(t)
	if counts := d.server.Counts(); counts.Parses != len(d.acls)-1 {
		t.Errorf("%+v", counts)
	}
}

func TestTablesArePutRightOnceQueriesRelyOnTheirACLs(t *testing.T) {
	for _, parsed := range []bool{true, false} {
		d := newDataset(t, `audience: "group:staff"`, map[string]*access.ACL{"pay.csv": {Allow: []string{"group:staff"}}})
		d.server.UseTableMethod()
		if d.fill(); parsed {
			d.server.FinishParsing()
		}
		if method := d.server.Documents()[0].Method; method != "table" {
			t.Errorf("with an audience alone the method is %s", method)
		}
		d.SetTarget(fields(d.server) + ", enforces_acl: true")
		d.Reconcile()
		d.wantExact(t)
	}
}

func TestARefusedChangeOfAccessLeavesNoOldReader(t *testing.T) {
	for refusals, parses := range map[int]int{1: 1, 100: 2} {
		d := newDataset(t, "enforces_acl: true", nil)
		d.Script.Put("pay.md", "text")
		d.Deliver()
		d.server.Inject(func(r *http.Request) (fault ragflowtest.Fault) {
			if r.Method == http.MethodPatch && refusals > 0 {
				refusals, fault = refusals-1, ragflowtest.Exception
			}
			return fault
		})
		d.Script.Share("pay.md", "group:hr")
		d.Deliver()
		d.wantExact(t)

		d.server.Inject(nil)
		d.Reconcile()
		d.acls = map[string]*access.ACL{"pay.md": {Allow: []string{"group:hr"}}}
		if d.wantExact(t); d.server.Counts().Parses != parses {
			t.Errorf("%+v, want %d parses", d.server.Counts(), parses)
		}
	}
}
