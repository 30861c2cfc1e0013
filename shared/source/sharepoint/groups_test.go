package sharepoint

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/source/sharepoint/graphtest"
	"github.com/tidemark-sync/tidemark/shared/source/sourcetest"
)

func entraID(n int) string { return fmt.Sprintf("e47a0000-0000-4000-8000-%012x", n) }

func entraGroup(n int) string { return access.Group(entraID(n)) }

func groupOfSite(site *graphtest.Site, number int) string {
	return scopedGroup(site.Collection, fmt.Sprint(number))
}

func (w *tenant) groups(named ...string) sourcetest.Groups {
	w.t.Helper()
	return sourcetest.ReadGroups(w.t, w.open, named...)
}

func TestOwnsGroup(t *testing.T) {
	w := newTenant(t, graphtest.Options{})
	for principal, want := range map[string]bool{
		entraGroup(1): true, entraGroup(1) + "_o": true, access.Group(strings.ToUpper(entraID(1))): true,
		groupOfSite(w.site, 3): true, employees: true, "group:sharepoint:acme.sharepoint.com:everyone": true,
		"group:hr": false, "user:" + entraID(1): false, entraGroup(1) + "/owners": false,
		"group:sharepoint:other.sharepoint.com:everyone": false, "group:github:github.com:1": false,
	} {
		if got := w.open().OwnsGroup(principal); got != want {
			t.Errorf("%s: %t", principal, got)
		}
	}
}

func TestNamedGroupsNeedNoListing(t *testing.T) {
	w := newTenant(t, graphtest.Options{})
	w.useCertificate()
	team := w.AddSite("/teams/x")
	team.SetGroup(graphtest.Members, toKim, graphtest.Group(entraID(1)))
	w.SetGroup(entraID(1), "sam@example.com")
	w.SetGroup(entraID(10))
	gone := w.AddSite("/teams/gone")
	gone.Remove()
	members, shouted := groupOfSite(team, graphtest.Members), access.Group(strings.ToUpper(entraID(10)))

	got := w.groups(members, shouted, entraGroup(2), groupOfSite(team, 99), groupOfSite(gone, 3))
	want := map[string][]string{members: {entraGroup(1), kim}, entraGroup(1): {sam}, shouted: {}}
	if diff := cmp.Diff(want, got.Members); diff != "" || len(got.Failed) > 0 {
		t.Errorf("failed: %v; members (-want +got):\n%s", got.Failed, diff)
	}
}

func TestANamedGroupThatCannotBeSeenFailsAlone(t *testing.T) {
	directory := []string{"GroupMember.Read.All", "User.Read.All"}
	for name, test := range map[string]struct {
		shrink    func(w *tenant)
		ofSite    bool
		says      string
		transient bool
	}{
		"weak roles":     {shrink: func(w *tenant) { w.SetRoles(append(directory, "Sites.Read.All")...) }, ofSite: true, says: "full control"},
		"no certificate": {shrink: func(w *tenant) { w.options.Certificate, w.options.ClientSecret = "", graphtest.ClientSecret }, ofSite: true, says: "certificate"},
		"locked site":    {shrink: func(w *tenant) { w.site.SetLocked(true) }, ofSite: true, says: "locked"},
		"selected to read": {shrink: func(w *tenant) {
			w.SetRoles(append(directory, "Sites.Selected")...)
			w.site.Select("read")
		}, ofSite: true, says: "full control"},
		"no such API": {shrink: func(w *tenant) {
			w.Fail(graphtest.Fault{Route: graphtest.ListSiteGroups, Status: http.StatusNotFound})
		}, ofSite: true, says: "site_endpoint"},
		"hidden and refused": {shrink: func(w *tenant) { w.HideMembers(entraID(1), http.StatusForbidden) }, says: roleHidden},
		"hidden and empty":   {shrink: func(w *tenant) { w.HideMembers(entraID(1), http.StatusOK) }, says: roleHidden},
		"a fault": {shrink: func(w *tenant) {
			w.Fail(graphtest.Fault{Route: graphtest.ListMembers, Match: entraID(1), Status: http.StatusConflict})
		}, says: "409", transient: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newTenant(t, graphtest.Options{})
			w.useCertificate()
			w.site.SetGroup(graphtest.Members, toSam)
			w.SetGroup(entraID(1), "sam@example.com")
			w.SetGroup(entraID(2), "kim@example.com")
			group := entraGroup(1)
			if test.ofSite {
				group = groupOfSite(w.site, graphtest.Members)
			}
			test.shrink(w)
			got := w.groups(group, entraGroup(2))
			wantError(t, got.Failed[group], test.says)
			if errors.Is(got.Failed[group], errclass.ErrPermanent) == test.transient || !cmp.Equal(got.Members, map[string][]string{entraGroup(2): {kim}}) {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestAGroupInManySiteGroupsIsReadOnce(t *testing.T) {
	w := newTenant(t, graphtest.Options{})
	w.useCertificate()
	w.SetUsers("sam@example.com")
	var named []string
	for n := range 5 {
		site := w.AddSite(fmt.Sprint("/teams/", n))
		site.SetGroup(graphtest.Visitors, graphtest.Employees)
		named = append(named, groupOfSite(site, graphtest.Visitors))
	}
	if got := w.groups(append(named, employees)...).Principals(sam); len(got) != len(named)+2 {
		t.Errorf("sam holds %q", got)
	}
	w.wantCalls(graphtest.ListMembers, 1)
}

func TestASiteGroupMayHoldMoreGroupsThanACursor(t *testing.T) {
	w := newTenant(t, graphtest.Options{})
	w.useCertificate()
	nested := make([]graphtest.Grant, 4*maxCarried)
	for n := range nested {
		w.SetGroup(entraID(n), "sam@example.com")
		nested[n] = graphtest.Group(entraID(n))
	}
	w.site.SetGroup(graphtest.Members, nested...)
	src := w.open()
	got := sourcetest.ReadGroups(t, func() *Source { return src }, groupOfSite(w.site, graphtest.Members))
	if len(got.Members) != len(nested)+1 || !slices.Equal(got.Members[entraGroup(len(nested)-1)], []string{sam}) {
		t.Errorf("read %d groups", len(got.Members))
	}
}
