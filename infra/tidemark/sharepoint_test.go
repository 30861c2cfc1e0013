package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/engine/enginetest"
	"github.com/tidemark-sync/tidemark/shared/source/sharepoint/graphtest"
)

var toSam, toKim = graphtest.User("sam@example.com"), graphtest.User("kim@example.com")

// tenantUser syncs a whole tenant, which begins with one library that kim and sam may read.
func tenantUser(t *testing.T) (*user, *graphtest.Server, *graphtest.Library) {
	u, tenant := newUser(t), graphtest.New(graphtest.Options{})
	t.Cleanup(tenant.Close)
	docs := tenant.AddSite("/sites/hr").AddLibrary("Docs")
	docs.Share("", toKim, toSam)
	u.write("tidemark.yaml", fmt.Sprintf("sources: [{name: intranet, url: 'https://%s', %s, client_secret: %q, budget: {rate: 10000/s, burst: 10000}}]",
		graphtest.Host, tenant.Settings(), graphtest.ClientSecret))
	return u, tenant, docs
}

// wantReadersByName compares the feed's documents, by the last part of their paths.
func (u *user) wantReadersByName(want map[string]string) {
	u.t.Helper()
	got := map[string]string{}
	for _, document := range enginetest.Consume(parseFeed(u.t, u.feedText())) {
		readers := "unknown"
		if document.ACL != nil {
			readers = strings.NewReplacer("user:", "", "@example.com", "").Replace(strings.Join(document.ACL.Allow, " "))
		}
		got[document.Path[strings.LastIndexByte(document.Path, '/')+1:]] = readers
	}
	if diff := cmp.Diff(want, got); diff != "" {
		u.t.Fatalf("readers (-want +got):\n%s", diff)
	}
}

func TestASharePointFileThatInheritsAgainLosesReadersWithItsFolder(t *testing.T) {
	u, _, docs := tenantUser(t)
	docs.Put("pay/2026.txt", "text")
	docs.Share("pay", toKim, toSam)
	docs.Share("pay/2026.txt", toSam)
	u.run(0, "sync")
	docs.Inherit("pay/2026.txt")
	u.run(0, "sync")
	docs.Share("pay", toKim)
	u.run(0, "sync")
	u.wantReadersByName(map[string]string{"2026.txt": "kim"})
}

func TestASharePointSiteThatAnswers401ClosesAlone(t *testing.T) {
	u, tenant, docs := tenantUser(t)
	team := tenant.AddSite("/teams/x")
	team.AddLibrary("Docs").Put("closed.txt", "text")
	u.run(0, "sync")
	team.SetUnauthorized(true)
	docs.Put("new.txt", "text")
	u.run(exitFailed, "sync").says("/teams/x/Docs", "HTTP 401")
	u.wantReadersByName(map[string]string{"closed.txt": "unknown", "new.txt": "kim sam"})
}

func TestADeletedSharePointLibraryLeaves(t *testing.T) {
	u, tenant, docs := tenantUser(t)
	docs.Put("kept.txt", "text")
	old := tenant.Site("/sites/hr").AddLibrary("Old")
	old.Put("gone.txt", "text")
	u.run(0, "sync")
	old.DeleteLeaving(http.StatusBadRequest)
	u.run(0, "sync")
	u.wantReadersByName(map[string]string{"kept.txt": "kim sam"})
}

func TestASharePointLibraryThatIsOnlyUnlistedClosesUntilItIsExcluded(t *testing.T) {
	u, tenant, docs := tenantUser(t)
	docs.Put("kept.txt", "text")
	old := tenant.Site("/sites/hr").AddLibrary("Old")
	old.Put("gone.txt", "text")
	u.run(0, "sync")
	old.DeleteLeaving(http.StatusOK)
	u.run(exitFailed, "sync").says("no longer lists it")
	u.wantReadersByName(map[string]string{"kept.txt": "kim sam", "gone.txt": "unknown"})

	settings := readTree(t, u.dir)["tidemark.yaml"]
	u.write("tidemark.yaml", strings.Replace(settings, "budget:", `exclude: ["sites/hr/Old/**"], budget:`, 1))
	u.run(0, "sync")
	u.wantReadersByName(map[string]string{"kept.txt": "kim sam"})
}

func TestASharePointDraftIsSkipped(t *testing.T) {
	u, _, docs := tenantUser(t)
	docs.Put("layoffs.txt", "text")
	docs.SetVersion("layoffs.txt", 0, 1)
	u.run(0, "sync").says("1 skipped")
	u.wantReadersByName(map[string]string{})
	docs.SetVersion("layoffs.txt", 1, 0)
	u.run(0, "sync")
	u.wantReadersByName(map[string]string{"layoffs.txt": "kim sam"})
}

func TestCheckSaysThatASecretCannotReadRestrictedAccessControl(t *testing.T) {
	u, _, _ := tenantUser(t)
	u.run(0, "check").says("Restricted Access Control cannot be read", "set certificate")
}

// mayRead judges the document at a path as a consumer would.
func (u *user) mayRead(person, path string) bool {
	u.t.Helper()
	principals := strings.Fields(u.run(0, "principals", person).stdout.String())
	for _, document := range enginetest.Consume(parseFeed(u.t, u.feedText())) {
		if document.Path == path {
			return access.Allowed(document.ACL, principals)
		}
	}
	u.t.Fatalf("there is no %s", path)
	return false
}

func TestABucketsDenialOutlastsWhatSharePointNamesOrShows(t *testing.T) {
	const contractors = "e47a0000-0000-4000-8000-000000000001"
	u, tenant, docs := tenantUser(t)
	tenant.SetGroup(contractors, "sam@example.com")
	docs.Put("a.txt", "text")
	docs.Share("", graphtest.Group(contractors))
	u.bucket.Put("plan.txt", "text")
	bucket := `{name: docs, url: "s3://docs", access: [{path: "**", public: true, deny: ["group:` + contractors + `"]}]}, `
	u.write("tidemark.yaml", strings.Replace(readTree(t, u.dir)["tidemark.yaml"], "sources: [", "sources: ["+bucket, 1))
	u.run(0, "sync")

	docs.Share("", toKim)
	u.run(0, "sweep")
	if u.mayRead("sam@example.com", "plan.txt") || !u.mayRead("kim@example.com", "plan.txt") {
		t.Fatal("once no library names the group, the denial is wrong")
	}
	tenant.SetRoles("Sites.Read.All")
	u.run(exitFailed, "sweep").says("GroupMember.Read.All")
	if u.mayRead("sam@example.com", "plan.txt") {
		t.Fatal("a denied member got in when the app's rights shrank")
	}
}

func TestSharePointSourcesThatSeeOnlyTheirOwnSitesAreWell(t *testing.T) {
	u := newUser(t)
	var sources []string
	for _, name := range []string{"sam", "kim"} {
		// Each source is refused any site but its own.
		tenant := graphtest.New(graphtest.Options{Roles: []string{"Sites.Selected", "GroupMember.Read.All", "User.Read.All"}})
		t.Cleanup(tenant.Close)
		tenant.RegisterCertificate()
		for _, owner := range []string{"sam", "kim"} {
			site := tenant.AddSite("/sites/" + owner)
			site.SetGroup(graphtest.Members, graphtest.User(owner+"@example.com"))
			site.AddLibrary("Docs").Put(owner+".txt", "text")
		}
		site := tenant.Site("/sites/" + name)
		site.Select("fullcontrol")
		sources = append(sources, fmt.Sprintf("{name: %s, url: %q, %s, certificate: app.pem}", name, site.Address(), tenant.Settings()))
	}
	u.write("app.pem", graphtest.Certificate())
	u.write("tidemark.yaml", "sources: ["+strings.Join(sources, ", ")+"]")
	u.run(0, "sync")
	u.run(0, "sweep")
	if !u.mayRead("sam@example.com", "Docs/sam.txt") || !u.mayRead("kim@example.com", "Docs/kim.txt") || u.mayRead("sam@example.com", "Docs/kim.txt") {
		t.Error("the readers are not each site's own members")
	}
}
