package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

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
