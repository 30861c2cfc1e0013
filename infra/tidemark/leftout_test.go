package main

import (
	"fmt"
	"os"
	"testing"

	"github.com/tidemark-sync/tidemark/shared/engine"
)

// writeAll gives each file under docs its own path as its body.
func (u *user) writeAll(paths ...string) {
	u.t.Helper()
	for _, path := range paths {
		u.write("docs/"+path, path)
	}
}

// holdsPaths is holds for documents whose bodies are their paths.
func (u *user) holdsPaths(paths ...string) {
	u.t.Helper()
	bodies := map[string]string{}
	for _, path := range paths {
		bodies[path] = path
	}
	u.holds(bodies)
}

func (u *user) explainsLeavingOut(reasons map[string]string) {
	u.t.Helper()
	for path, reason := range reasons {
		u.run(0, "inspect", path).says("not in the corpus", reason)
	}
}

var clutterReasons = map[string]string{
	".env":                "begins with a dot",
	".git/config":         "version control",
	".ssh/id_ed25519":     "hidden folder",
	"#recycle/hr/pay.txt": "recycle bin",
	"a/Thumbs.db":         "system file",
	"a/@eaDir/b.jpg":      "system folder",
	"a/~WRL0001.tmp":      "temporary file",
	"a/~$report.docx":     "lock file",
}

func TestABucketLeavesOutWhatIsNeverADocument(t *testing.T) {
	u := newUser(t)
	for path := range clutterReasons {
		u.bucket.Put(path, path)
	}
	u.bucket.Put("Recycling/a.md", "Recycling/a.md")
	u.run(0, "sync", "s3://docs", "--json").counts(engine.Counts{Listed: 9, Skipped: 8, Fetched: 1, Created: 1})
	u.holdsPaths("Recycling/a.md")
	u.explainsLeavingOut(clutterReasons)
}

func TestAFolderLeavesOutWhatIsNeverADocument(t *testing.T) {
	u := newUser(t)
	for path := range clutterReasons {
		u.writeAll(path)
	}
	u.writeAll("Recycling/a.md", ".ssh/id_ed25519.pub", ".ssh/config") // a folder counts once
	u.run(0, "sync", "docs", "--json").counts(engine.Counts{Listed: 9, Skipped: 8, Fetched: 1, Created: 1})
	u.holdsPaths("Recycling/a.md")
	u.explainsLeavingOut(clutterReasons)
	u.explainsLeavingOut(map[string]string{"docs/.env": "begins with a dot", "docs/#recycle": "recycle bin"})
}

func TestTheRootMayItselfBeHidden(t *testing.T) {
	u := newUser(t)
	u.write(".notes/a.md", "a.md")
	u.bucket.Put(".notes/b.md", "b.md")
	u.run(0, "sync", ".notes", "--name", "folder")
	u.run(0, "sync", "s3://docs/.notes", "--name", "bucket")
	u.holdsPaths("a.md", "b.md")
}

func TestAFileMovedToARecycleBinIsDeleted(t *testing.T) {
	for _, url := range []string{"./docs", "s3://docs"} {
		t.Run(url, func(t *testing.T) {
			u := newUser(t)
			u.write("tidemark.yaml", `sources: [{name: nas, url: "`+url+`", access: [{path: "**", public: true}, {path: "hr/**", deny: ["group:interns"]}]}]`)
			u.writeAll("a.md", "hr/pay.txt", "#recycle/desktop.ini")
			u.bucket.Put("a.md", "a.md")
			u.bucket.Put("hr/pay.txt", "hr/pay.txt")
			u.run(0, "sync")
			must(t, os.Rename(u.path("docs/hr"), u.path("docs/#recycle/hr")))
			u.bucket.Move("hr/pay.txt", "#recycle/hr/pay.txt")
			u.run(0, "sync", "--json").counts(engine.Counts{Listed: 2, Unchanged: 1, Skipped: 1, Deleted: 1})
			u.holdsPaths("a.md")
		})
	}
}

func TestAnIncludeTakesWhatItNames(t *testing.T) {
	for _, url := range []string{"./docs", "s3://docs"} {
		t.Run(url, func(t *testing.T) {
			u := newUser(t)
			u.write("tidemark.yaml", `sources: [{name: docs, url: "`+url+`", include: ["**/*.md", ".github/**", "*.tmp"], exclude: [old.yml]}]`)
			wanted := []string{"a.md", "b/c.tmp", ".github/workflows/test.yml"}
			for _, path := range append([]string{".git/x.md", "._a.md", "#recycle/a.md", ".github/.DS_Store", ".github/old.yml"}, wanted...) {
				u.writeAll(path)
				u.bucket.Put(path, path)
			}
			u.run(0, "sync", "--json").counts(engine.Counts{Listed: 8, Skipped: 5, Fetched: 3, Created: 3})
			u.holdsPaths(wanted...)
		})
	}
}

func TestAnObjectNamedLikeAFolderMustBeIncludedToo(t *testing.T) {
	u := newUser(t)
	u.write("tidemark.yaml", `sources: [{name: docs, url: "s3://docs", include: ["public/**"]}]`)
	u.bucket.Put("hr/", "hr/")
	u.bucket.Put("public/a/", "public/a/")
	u.run(0, "sync", "--json").counts(engine.Counts{Listed: 2, Skipped: 1, Fetched: 1, Created: 1})
	u.holdsPaths("public/a/")
}

func TestACheckoutLeavesOutWhatGitIgnores(t *testing.T) {
	u := newUser(t)
	u.writeAll(".git/HEAD", "README.md", "prod.env", "node_modules/a/README.md", "node_modules/a/index.js", "node_modules/b/README.md")
	u.write("docs/.gitignore", "*.env\nnode_modules/\n")
	u.write("tidemark.yaml", `sources: [{name: docs, url: ./docs}]`)
	u.run(0, "sync", "--json").counts(engine.Counts{Listed: 5, Skipped: 4, Fetched: 1, Created: 1})
	u.holdsPaths("README.md")
	u.explainsLeavingOut(map[string]string{
		"prod.env":                     `left out because it is ignored by git (line 1 of ".gitignore")`,
		"docs/node_modules":            `ignored by git (line 2`,
		"docs/node_modules/a/index.js": `left out because it is in "node_modules/", which is ignored by git (line 2 of ".gitignore")`,
	})

	u.write("tidemark.yaml", `sources: [{name: docs, url: ./docs, include: ["**", "node_modules/a/*.md"]}]`)
	u.run(0, "sync")
	u.holdsPaths("README.md", "node_modules/a/README.md")

	u.write("tidemark.yaml", `sources: [{name: docs, url: ./docs, gitignore: false, include: ["*.md"]}]`)
	u.run(0, "sync")
	u.holdsPaths("README.md", "node_modules/a/README.md", "node_modules/b/README.md")
}

func TestWhatGitBeginsToIgnoreLeavesWithoutAHold(t *testing.T) {
	u := newUser(t)
	u.write("tidemark.yaml", `sources: [{name: docs, url: ./docs, max_deletes: 0}]`)
	u.writeAll(".git/HEAD", "README.md", "prod.env")
	for n := range 3 {
		u.writeAll(fmt.Sprintf("node_modules/%d/index.js", n))
	}
	u.run(0, "sync")
	u.write("docs/.gitignore", "*.env\nnode_modules/\n")
	u.run(0, "sync", "--json").counts(engine.Counts{Listed: 5, Unchanged: 1, Skipped: 4, Deleted: 4})
	u.holdsPaths("README.md")
}
