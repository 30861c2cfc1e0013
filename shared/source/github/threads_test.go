package github

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/source/github/githubtest"
	"github.com/tidemark-sync/tidemark/shared/source/sourcetest"
)

func TestAPullRequestReadsAsItWasWritten(t *testing.T) {
	f := newFixture(t, repositoryURL, githubtest.Options{})
	pull := f.repo.OpenPull("ada", "Retry on\n5xx/429", "First line.\r\n\r\nSecond.\r\n")
	pull.Change(func(d *githubtest.Details) {
		d.State, d.Labels, d.Assignees = "MERGED", []string{"net", "bug"}, []string{"lin"}
	})
	f.Advance(time.Minute)
	pull.Review("lin", "CHANGES_REQUESTED", "").Remark("http.go", 12, "Add jitter.")
	pull.Review("lin", "PENDING", "A draft.").Remark("http.go", 1, "Also a draft.")
	f.Advance(time.Minute)
	pull.Comment("", "Done. 完了")
	f.list()

	got := f.readOne(threadKey(f.repo, pulls, pull))
	if diff := cmp.Diff(`# Retry on 5xx/429

- Pull request: #1
- State: merged
- Author: ada
- Opened: 2026-06-01T12:00:00Z
- Labels: bug, net
- Assignees: lin
- From branch: topic
- Into branch: main

First line.

Second.

## Review (changes requested) by lin, 2026-06-01T12:01:00Z

### Comment on http.go:12 by lin, 2026-06-01T12:01:00Z

Add jitter.

## Comment by ghost, 2026-06-01T12:02:00Z

Done. 完了
`, got.body); diff != "" {
		t.Errorf("body (-want +got):\n%s", diff)
	}
	if got.Path != "@pulls/1.md" || got.Name != "Retry on 5xx-429 (#1).md" || got.URL != repositoryURL+"/pull/1" || got.Metadata["state"] != "merged" {
		t.Errorf("record: %+v", got.Record)
	}
}

func TestLongThreadsAreReadToTheEnd(t *testing.T) {
	f := newFixture(t, repositoryURL, githubtest.Options{})
	pull := f.repo.OpenPull("ada", "Long", "")
	first := pull.Review("lin", "COMMENTED", "")
	for range 140 {
		pull.Comment("ada", "a comment")
		first.Remark("a.go", 1, "an early remark")
		pull.Review("lin", "COMMENTED", "a review").Remark("b.go", 1, "a late remark")
	}
	key := threadKey(f.repo, pulls, pull)
	listed := f.list().Records[key]
	got := f.readOne(key)
	for _, text := range []string{"a comment", "an early remark", "a review", "a late remark"} {
		if n := strings.Count(got.body, text); n != 140 {
			t.Errorf("%q is there %d times; error %v", text, n, got.err)
		}
	}
	if listed.Stamp.IsZero() || listed.Stamp != got.Stamp {
		t.Errorf("listed with the stamp %s, read with %s", listed.Stamp, got.Stamp)
	}
}

func TestListingStopsAtTheMark(t *testing.T) {
	f := newFixture(t, repositoryURL, githubtest.Options{})
	oldest := f.repo.OpenIssue("ada", "Oldest", "")
	for range 300 {
		f.repo.OpenIssue("ada", "Old", "")
	}
	f.repo.Put("untouched.md", "text")
	f.list()
	oldest.Comment("lin", "news")
	f.Usage()
	f.wantPaths(f.list(), "@issues/1.md")
	if used := f.Usage(); used.Quota != 2 {
		t.Errorf("used %+v", used)
	}
}

func TestAFullListingSeesWhatLeftTheIssuesTimeAlone(t *testing.T) {
	f := newFixture(t, repositoryURL, githubtest.Options{})
	issue := f.repo.OpenIssue("ada", "Title", "")
	comment, key := issue.Comment("lin", "a password"), threadKey(f.repo, issues, issue)
	stamps := map[string]bool{}
	for _, change := range []func(){func() {}, func() { comment.Edit("redacted") }, comment.Delete} {
		change()
		f.mark = ""
		stamps[f.list().Records[key].Stamp.String()] = true
	}
	if len(stamps) != 3 {
		t.Errorf("stamps: %v", stamps)
	}
}

func TestASecondEditWithinTheSecondIsSeen(t *testing.T) {
	f := newFixture(t, repositoryURL, githubtest.Options{})
	issue := f.repo.OpenIssue("ada", "Title", "")
	key := threadKey(f.repo, issues, issue)
	issue.Edit("first")
	f.mark = sourcetest.List(t, f.open(), "").Mark
	if got := f.readOne(key); got.err != nil || !got.ChangeMarker().IsZero() {
		t.Errorf("a read within the second of an edit gives %+v", got)
	}
	issue.Edit("second")
	f.wantPaths(f.list(), "@issues/1.md")
	f.wantPaths(f.list())
}

func TestEditsArriveWhateverTheClockDoes(t *testing.T) {
	f := newFixture(t, repositoryURL, githubtest.Options{})
	issue := f.repo.OpenIssue("ada", "Title", "")
	const future = 73 * 365 * 24 * time.Hour
	f.Advance(future)
	for range 2 * recentThreads {
		f.repo.OpenIssue("ada", "From 2099", "")
	}
	f.Advance(-future)
	f.list()
	for _, jump := range []time.Duration{0, -6 * time.Hour, 0, 12 * time.Hour, -time.Minute} {
		f.Advance(jump)
		issue.Edit(jump.String())
		if _, listed := f.list().Records[threadKey(f.repo, issues, issue)]; !listed {
			t.Errorf("the edit after a jump of %s was missed", jump)
		}
	}
}

func TestATransferredIssueLeavesOneRepositoryForAnother(t *testing.T) {
	f := newFixture(t, ownerURL, githubtest.Options{})
	web := f.Create("acme/web")
	issue := f.repo.OpenIssue("ada", "Moves", "")
	f.repo.OpenIssue("ada", "Stays", "")
	web.OpenIssue("ada", "Was there", "")
	f.list()

	moved := issue.Transfer(web)
	f.Advance(time.Minute)
	f.repo.OpenIssue("ada", "Keeps the count level", "")
	listing := f.list()
	f.wantPaths(listing, "api/@issues/2.md", "api/@issues/3.md", "web/@issues/2.md")
	if want := []string{fmt.Sprint(f.repo.ID, ":issue:")}; !cmp.Equal(listing.Whole, want) {
		t.Errorf("Whole is %q, want %q", listing.Whole, want)
	}
	if err := f.readOne(threadKey(f.repo, issues, issue)).err; !errors.Is(err, errclass.ErrNotFound) {
		t.Errorf("under its old key: %v", err)
	}
	if got := f.readOne(threadKey(web, issues, moved)); !strings.Contains(got.body, "Moves") {
		t.Errorf("under its new key: %+v", got)
	}
}

func TestOneBrokenIssueFailsAlone(t *testing.T) {
	f := newFixture(t, repositoryURL, githubtest.Options{})
	good, bad := f.repo.OpenIssue("ada", "Good", ""), f.repo.OpenIssue("ada", "Bad", "")
	bad.Change(func(d *githubtest.Details) { d.Broken = true })
	results := f.read(keysOf(f.list())...)
	if err := results[threadKey(f.repo, issues, good)].err; err != nil {
		t.Error(err)
	}
	if err := results[threadKey(f.repo, issues, bad)].err; !says(err, "Something went wrong") || errors.Is(err, errclass.ErrNotFound) {
		t.Errorf("the broken issue gives %v", err)
	}
}

func TestQueriesShrinkUntilGitHubCanBearThem(t *testing.T) {
	f := newFixture(t, repositoryURL, githubtest.Options{NodeLimit: 1000})
	for range 30 {
		f.repo.OpenIssue("ada", "Title", "")
	}
	results := f.read(keysOf(f.list())...)
	for key, got := range results {
		if got.err != nil {
			t.Errorf("%s: %v", key, got.err)
		}
	}
	if len(results) != 30 {
		t.Errorf("read %d issues", len(results))
	}
}

func TestAQueryThatTimedOutIsRepeatedOnlyIfItCannotShrink(t *testing.T) {
	f := newFixture(t, repositoryURL, githubtest.Options{})
	for range 8 {
		f.repo.OpenIssue("ada", "Title", "")
	}
	keys := keysOf(f.list())
	for _, batch := range [][]string{keys, keys[:1]} {
		var queries []string
		f.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(body))
			if queries = append(queries, string(body)); len(queries) == 1 {
				githubtest.Refuse(w, http.StatusGatewayTimeout, "We couldn't respond to your request in time.")
			}
			return len(queries) == 1
		})
		for key, got := range f.read(batch...) {
			if got.err != nil {
				t.Errorf("%s: %v", key, got.err)
			}
		}
		if repeated := queries[1] == queries[0]; repeated != (len(batch) == 1) {
			t.Errorf("the query for %d issues was repeated: %t", len(batch), repeated)
		}
	}
}

func TestContentChoosesTheStagesAndThePermissionsNeeded(t *testing.T) {
	f := newFixture(t, repositoryURL, githubtest.Options{})
	f.repo.Put("a.md", "text")
	f.repo.OpenIssue("ada", "Issue", "")
	f.repo.OpenPull("ada", "Pull", "")
	f.repo.Configure(func(s *githubtest.Settings) { s.NoContents, s.NoPulls = true, true })
	if err := f.listError(); !says(err, "need read access") {
		t.Errorf("without permissions: %v", err)
	}
	f.options.Content = []string{" Issues"}
	f.wantPaths(f.list(), "@issues/1.md")
	if err := f.readOne(fileKey(f.repo, "a.md")).err; !errors.Is(err, errclass.ErrNotFound) {
		t.Errorf("a file that is left out gives %v", err)
	}
}
