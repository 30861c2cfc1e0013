package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/engine"
	"github.com/tidemark-sync/tidemark/shared/engine/enginetest"
)

// configureAccess gives the bucket some rules, and the configuration some entries under groups.
func (u *user) configureAccess(rules string, groups ...string) {
	u.t.Helper()
	u.write("tidemark.yaml", "sources: [{name: docs, url: s3://docs, access: ["+rules+"]}]\ngroups: ["+strings.Join(groups, ", ")+"]\n")
}

func (u *user) putDocuments(paths ...string) {
	for _, path := range paths {
		u.bucket.Put(path, "the text of "+path)
	}
}

// mayOpen checks which documents a consumer would show to someone, by the feed and `tidemark principals`.
func (u *user) mayOpen(who string, want ...string) {
	u.t.Helper()
	principals := strings.Fields(u.run(0, "principals", who).stdout.String())
	var got []string
	for _, document := range enginetest.Consume(parseFeed(u.t, u.feedText())) {
		if access.Allowed(document.ACL, principals) {
			got = append(got, document.Path)
		}
	}
	slices.Sort(got)
	if diff := cmp.Diff(want, got); diff != "" {
		u.t.Errorf("%s, who holds %s, may open (-want +got):\n%s", who, principals, diff)
	}
}

const staffAndHR = `{path: "**", allow: [group:staff]}, {path: "hr/**", allow: [group:hr]}`

func TestTheNarrowestRuleDecidesUnlessItInherits(t *testing.T) {
	u := newUser(t)
	u.putDocuments("guide.txt", "hr/pay.txt")
	u.configureAccess(staffAndHR)
	u.run(0, "sync")
	u.mayOpen("group:staff", "guide.txt")
	u.mayOpen("group:hr", "hr/pay.txt")

	u.configureAccess(`{path: "hr/**", allow: [group:hr], inherit: true}, {path: "**", allow: [group:staff]}`)
	if got := onlySource[engine.Counts](u.run(0, "sync", "--json")); got.Permissions != 1 || got.Fetched != 0 {
		t.Errorf("inherit gave %+v, want one change of permissions and no download", got)
	}
	u.mayOpen("group:staff", "guide.txt", "hr/pay.txt")
	u.mayOpen("group:hr", "hr/pay.txt")
}

func TestRulesThatOverlapAdmitOnlyThoseWhomBothAdmit(t *testing.T) {
	u := newUser(t)
	u.putDocuments("guide.pdf", "hr/pay.pdf", "hr/pay.txt")
	u.configureAccess(`{path: "**/*.pdf", public: true}, {path: "hr/**", allow: [group:hr]}`)
	u.run(0, "sync")
	u.mayOpen("visitor@example.com", "guide.pdf")
	u.mayOpen("group:hr", "guide.pdf", "hr/pay.pdf", "hr/pay.txt")

	u.configureAccess(`{path: "**/*.pdf", allow: [group:legal]}, {path: "hr/**", allow: [group:hr]}`)
	u.run(0, "sync")
	u.mayOpen("group:hr", "hr/pay.txt")
	u.mayOpen("group:legal", "guide.pdf")
}
