package github

import (
	"strings"
	"testing"
	"time"

	"github.com/tidemark-sync/tidemark/shared/source"
	"github.com/tidemark-sync/tidemark/shared/source/github/githubtest"
	"github.com/tidemark-sync/tidemark/shared/source/sourcetest"
)

func smallPages(t *testing.T, address string, limits githubtest.Options) *fixture {
	f := newFixture(t, address, limits)
	f.pages = pageSizes{repositories: 1, threads: 5, files: 5}
	f.repo.Configure(private("Ada"))
	return f
}

func permissionsOf(repositoryOf func(name string) *githubtest.Repository) sourcetest.Permissions {
	return sourcetest.Permissions{Share: func(name string, readers sourcetest.Readers) {
		if repo := repositoryOf(name); readers.Public {
			repo.Configure(func(s *githubtest.Settings) { s.Visibility = "PUBLIC" })
		} else {
			repo.Configure(private(readers.People...))
		}
	}}
}

// membership is that of a repository outside the source.
func (f *fixture) membership() sourcetest.Membership {
	repo := f.Create("other/team")
	return sourcetest.Membership{
		Set: func(people ...string) string {
			repo.Configure(private(people...))
			return groupOf(repo)
		},
		Hide: func() { repo.Configure(func(s *githubtest.Settings) { s.ReadOnly = true }) },
	}
}

func filesHarness(f *fixture, repositoryOf func(name string) *githubtest.Repository) sourcetest.Harness {
	return sourcetest.Harness{
		Permissions: permissionsOf(repositoryOf),
		Membership:  f.membership(),
		Open:        func() source.Source { return f.open() },
		Put: func(name, body string) string {
			repositoryOf(name).Put(name, body)
			return fileKey(repositoryOf(name), name)
		},
		Remove: func(name string) { repositoryOf(name).Remove(name) },
		Rename: func(from, to string) string {
			repositoryOf(from).Move(from, to)
			return fileKey(repositoryOf(from), to)
		},
	}
}

func TestConformanceOfFiles(t *testing.T) {
	sourcetest.Run(t, func(t *testing.T) sourcetest.Harness {
		f := smallPages(t, repositoryURL, githubtest.Options{})
		return filesHarness(f, func(string) *githubtest.Repository { return f.repo })
	})
}

func TestConformanceOfTruncatedTrees(t *testing.T) {
	sourcetest.Run(t, func(t *testing.T) sourcetest.Harness {
		f := smallPages(t, repositoryURL, githubtest.Options{TreeLimit: 17})
		for _, name := range strings.Fields("a b c d e f g h i j") {
			f.repo.Put("a/more/"+name, name)
		}
		return filesHarness(f, func(string) *githubtest.Repository { return f.repo })
	})
}

func TestConformanceOfAnOwner(t *testing.T) {
	sourcetest.Run(t, func(t *testing.T) sourcetest.Harness {
		f := smallPages(t, ownerURL, githubtest.Options{})
		f.Create("acme/empty")
		other := f.Create("acme/web")
		return filesHarness(f, func(name string) *githubtest.Repository {
			if strings.HasPrefix(name, "part1/") {
				return other
			}
			return f.repo
		})
	})
}

func TestConformanceOfThreads(t *testing.T) {
	for _, stage := range []stage{issues, pulls} {
		t.Run(stage.plural(), func(t *testing.T) {
			sourcetest.Run(t, func(t *testing.T) sourcetest.Harness {
				f := smallPages(t, repositoryURL, githubtest.Options{})
				open := f.repo.OpenIssue
				if stage == pulls {
					open = f.repo.OpenPull
				}
				threads := map[string]*githubtest.Thread{}
				return sourcetest.Harness{
					Rendered:    true,
					Permissions: permissionsOf(func(string) *githubtest.Repository { return f.repo }),
					Membership:  f.membership(),
					Open:        func() source.Source { return f.open() },
					Put: func(name, body string) string {
						if threads[name] == nil {
							threads[name] = open("ada", name, body)
						} else {
							threads[name].Edit(body)
						}
						f.Advance(10 * time.Minute)
						return threadKey(f.repo, stage, threads[name])
					},
					Remove: func(name string) { threads[name].Delete() },
					Rename: func(from, to string) string {
						threads[from].Change(func(d *githubtest.Details) { d.Title = to })
						return threadKey(f.repo, stage, threads[from])
					},
				}
			})
		})
	}
}
