//go:build unix

package main

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tidemark-sync/tidemark/shared/engine"
	"github.com/tidemark-sync/tidemark/shared/engine/enginetest"
)

// symlink makes a link under docs, in place of whatever has its name.
func (u *user) symlink(name, target string) {
	u.t.Helper()
	link := u.path("docs/" + name)
	must(u.t, os.MkdirAll(filepath.Dir(link), 0o755))
	must(u.t, os.RemoveAll(link))
	must(u.t, os.Symlink(target, link))
}

// admits checks who may read each document, by path, as a consumer of the feed sees it.
func (u *user) admits(want map[string]string) {
	u.t.Helper()
	got := map[string]string{}
	for _, document := range enginetest.Consume(parseFeed(u.t, u.feedText())) {
		got[document.Path] = describeACL(document.ACL)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		u.t.Fatalf("readers (-want +got):\n%s", diff)
	}
}

const linkRules = `sources:
  - name: docs
    url: ./docs
    access:
      - {path: "{public,open,board}/**", public: true}
      - {path: "hr/**", allow: ["group:hr"]}
      - {path: "board/**", deny: ["group:interns"]}
`

func TestALinkGivesAFileNoFurtherReaders(t *testing.T) {
	u := newUser(t)
	u.write("tidemark.yaml", linkRules)
	u.writeAll("hr/pay.txt", "board/minutes.txt", "unruled/a.txt", "open/menu.txt")
	u.symlink("public/shortcut", "../hr")
	u.symlink("public/pay.txt", "../hr/pay.txt")
	u.symlink("public/chain.txt", "shortcut/../public/pay.txt")
	u.symlink("public/minutes.txt", "../board/minutes.txt")
	u.symlink("public/a.txt", "../unruled/a.txt")
	u.symlink("hr/menu.txt", "../open/menu.txt")
	u.run(0, "sync")
	u.admits(map[string]string{
		"hr/pay.txt": "group:hr", "public/shortcut/pay.txt": "group:hr", "public/pay.txt": "group:hr", "public/chain.txt": "group:hr",
		"board/minutes.txt": "everyone; denied: group:interns", "public/minutes.txt": "everyone; denied: group:interns",
		"unruled/a.txt": "unknown, so no one", "public/a.txt": "unknown, so no one",
		"open/menu.txt": "everyone", "hr/menu.txt": "group:hr", "public/shortcut/menu.txt": "everyone",
	})
}

// The file keeps its key and its fingerprint throughout.
func TestAFolderThatBecomesALinkLosesItsReaders(t *testing.T) {
	u := newUser(t)
	u.write("tidemark.yaml", linkRules)
	u.writeAll("public/team/pay.txt")
	u.run(0, "sync")
	for _, step := range []struct{ from, to, readers string }{
		{"public/team", "open", "everyone"},
		{"open", "hr", "group:hr"},
	} {
		must(t, os.Rename(u.path("docs/"+step.from), u.path("docs/"+step.to)))
		u.symlink("public/team", "../"+step.to)
		u.run(0, "sync")
		u.admits(map[string]string{"public/team/pay.txt": step.readers, step.to + "/pay.txt": step.readers})
	}

	u.write("tidemark.yaml", linkRules+`      - {path: "hr/pay.txt", deny: ["group:interns"]}`)
	u.run(0, "sync").says("0 fetched")
	u.admits(map[string]string{"public/team/pay.txt": "group:hr; denied: group:interns", "hr/pay.txt": "group:hr; denied: group:interns"})
}

func TestALinkDoesNotPublishWhatIsLeftOut(t *testing.T) {
	u := newUser(t)
	u.write("tidemark.yaml", linkRules+"    max_deletes: 0\n")
	u.writeAll(".git/HEAD", ".env", "prod.env", "hr/pay.txt", "public/a.md", "../outside.md")
	u.write("docs/.gitignore", "*.env")
	u.symlink("public/shortcut", "../hr")
	u.symlink("public/pay.txt", "../hr/pay.txt")
	u.symlink("public/config", "../.git/HEAD")
	u.symlink("public/settings", "../prod.env")
	u.symlink("public/outside.md", "../../outside.md")
	u.symlink("public/dangling", "nowhere")
	must(t, syscall.Mkfifo(u.path("docs/public/pipe"), 0o644))
	u.run(0, "sync")

	u.write("tidemark.yaml", linkRules+"    max_deletes: 0\n    exclude: [hr/**]\n")
	u.run(0, "sync", "--json").counts(engine.Counts{Listed: 13, Unchanged: 1, Skipped: 12, Deleted: 3})
	u.holdsPaths("public/a.md")
	u.explainsLeavingOut(map[string]string{
		"public/shortcut/pay.txt": "exclude pattern",
		"public/pay.txt":          `left out because it links to "hr/pay.txt", which matches an exclude pattern`,
		"public/config":           "version control",
		"public/settings":         "ignored by git",
		"public/outside.md":       "leads out of the source",
		"public/dangling":         "leads nowhere",
		"public/pipe":             "a pipe",
	})
}

func TestALinkDoesNotPublishTheConfigurationOrAGroupsFile(t *testing.T) {
	u := newUser(t)
	u.writeAll("a.md")
	u.write("docs/etc/real.yaml", `groups: [{url: ./people.csv}]
sources: [{name: docs, url: ./docs, `+allPublic+`}]`)
	u.write("docs/etc/export.csv", annInHR)
	u.symlink("../tidemark.yaml", "docs/etc/real.yaml")
	u.symlink("../people.csv", "docs/etc/export.csv")
	u.symlink("copy.csv", "etc/export.csv")
	u.symlink("shortcut", "etc")
	u.run(0, "sync")
	u.holdsPaths("a.md")
	u.explainsLeavingOut(map[string]string{
		"etc/real.yaml": configuration, "shortcut/real.yaml": configuration, "etc/export.csv": groupsFile, "copy.csv": groupsFile,
	})
}
