package sharepoint

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/source/sharepoint/graphtest"
)

// newRestrictable has a file that ada, kim and sam may read, each by another kind
// of grant, and that anyone with its link may read too.
func newRestrictable(t *testing.T) (w *tenant, key string) {
	w = newTenant(t, graphtest.Options{})
	w.useCertificate()
	w.options.TrustLinks = []string{"anonymous"}
	w.SetGroup(entraID(1), "ada@example.com")
	w.SetGroup(entraID(2), "kim@example.com")
	w.site.SetGroup(graphtest.Members, graphtest.Group(entraID(2)))
	w.docs.Share("", toSam, graphtest.Group(entraID(1)), graphtest.SiteGroup(graphtest.Members), graphtest.Grant{Link: "anonymous"})
	return w, w.docs.Put("a.txt", "text")
}

func (w *tenant) wantAdmitted(key, want string) {
	w.t.Helper()
	groups, acl := w.groups(), w.aclOf(w.records[key])
	got := slices.DeleteFunc([]string{"ada", "kim", "lee", "sam"}, func(name string) bool {
		return !access.Allowed(acl, groups.Principals(access.User(name+"@example.com")))
	})
	if fmt.Sprint(got) != want {
		w.t.Fatalf("%v may read, want %s; the ACL is %+v and the groups are %+v", got, want, acl, groups)
	}
}

func TestRestrictedAccessControlNarrowsEveryGrant(t *testing.T) {
	for name, policy := range map[string]graphtest.Restriction{
		"named groups":    {Groups: []string{entraID(9), entraID(404)}, Connected: entraID(1)},
		"connected group": {Connected: entraID(9)},
	} {
		t.Run(name, func(t *testing.T) {
			w, key := newRestrictable(t)
			w.sync()
			w.wantAdmitted(key, "[ada kim lee sam]")

			w.site.Restrict(&policy)
			w.Advance(maxRootACLAge)
			w.sync()
			for _, name := range []string{"ada", "kim", "sam"} {
				w.SetGroup(entraID(9), name+"@example.com", "lee@example.com")
				w.wantAdmitted(key, "["+name+"]")
			}

			w.site.Restrict(nil)
			w.Advance(maxRootACLAge)
			w.sync()
			w.wantAdmitted(key, "[ada kim lee sam]")
		})
	}
}

func TestManyGranteesOfARestrictedSiteComeInPages(t *testing.T) {
	w, key := newRestrictable(t)
	w.pageSize = 3 * maxFlattened / 2
	var grants []graphtest.Grant
	for n := range 3 * maxFlattened {
		w.SetGroup(entraID(100+n), "kim@example.com", "lee@example.com")
		grants = append(grants, graphtest.Group(entraID(100+n)), graphtest.User(fmt.Sprint(n, "@example.com")))
	}
	w.docs.Share("", append(grants, toSam)...)
	w.SetGroup(entraID(9), "kim@example.com", "sam@example.com")
	w.site.Restrict(&graphtest.Restriction{Groups: []string{entraID(9)}})
	w.sync()
	w.wantAdmitted(key, "[kim sam]")
	if got := len(w.groups().Members); got != len(grants)+1 {
		t.Errorf("read %d groups", got)
	}
}

func TestARestrictionOutlastsTheRightToReadIt(t *testing.T) {
	for _, status := range []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusConflict} {
		w, key := newRestrictable(t)
		w.SetGroup(entraID(9), "sam@example.com")
		w.site.Restrict(&graphtest.Restriction{Groups: []string{entraID(9)}})
		w.sync()
		w.Fail(graphtest.Fault{Route: graphtest.GetCollection, Status: status})
		w.Advance(time.Hour)
		w.sweep()
		w.sync()
		w.wantAdmitted(key, "[sam]")
	}
}

func TestAPolicyWhoseGroupsAreHiddenAdmitsNoOne(t *testing.T) {
	w, key := newRestrictable(t)
	w.SetRoles("Sites.Selected", "GroupMember.Read.All", "User.Read.All")
	w.site.Select("fullcontrol")
	w.SetGroup(entraID(9), "sam@example.com")
	w.site.Restrict(&graphtest.Restriction{Groups: []string{entraID(9)}})
	w.sync()
	w.wantAdmitted(key, "[]")
	wantError(t, w.groups().Failed[restrictedGroup(w.site.Collection, sam)], "Sites.FullControl.All")
	if advice, err := w.open().Check(t.Context()); err != nil || len(advice) != 1 || !strings.Contains(advice[0], "has Restricted Access Control") {
		t.Errorf("Check gave %q, %v", advice, err)
	}
}
