package github

import (
	"net/http"
	"testing"
	"time"

	"github.com/tidemark-sync/tidemark/shared/source"
	"github.com/tidemark-sync/tidemark/shared/source/github/githubtest"
	"github.com/tidemark-sync/tidemark/shared/source/sourcetest"
)

func TestStoredStateKeepsItsFormat(t *testing.T) {
	for name, address := range map[string]string{"repository": repositoryURL, "owner": ownerURL} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, address, githubtest.Options{})
			f.pages = pageSizes{repositories: 1, threads: 1, files: 2}
			transcript := sourcetest.NewTranscript(t, f.env, func() source.Source { return f.open() })
			list := func(title, since string) {
				f.Advance(15 * time.Minute)
				f.mark = transcript.List(title, source.ListRequest{Since: since})
			}

			for _, path := range []string{"a.md", "b.md", "docs/c.md"} {
				f.repo.Put(path, path)
			}
			issue := f.repo.OpenIssue("ada", "First", "")
			f.repo.OpenIssue("ada", "Second", "")
			f.Create("acme/web").OpenPull("lin", "Third", "")
			list("first listing", "")
			list("no change", f.mark)

			issue.Comment("lin", "news")
			list("a comment", f.mark)

			f.repo.Configure(private("ada"))
			f.answer(githubtest.GetTree, 1, func(w http.ResponseWriter) { githubtest.Refuse(w, http.StatusForbidden, "Refused") })
			list("the repository turns private, and its files are refused", f.mark)
			list("the files are still due", f.mark)

			transcript.Compare("testdata/"+name+".txt", f.URL, `[0-9a-f]{64}`) // An ETag depends on the address.
		})
	}
}
