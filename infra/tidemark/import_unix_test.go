//go:build unix

package main

import "testing"

func TestImportedDocumentsFollowAnEditUnderAWatcher(t *testing.T) {
	m := newMigration(t, migrationRules, `audience: "group:hr"`)
	watcher := m.watch()
	m.configure(migrationRules, "audience: public")
	m.await("the removal of pay.md", func() bool {
		held := m.ragflow.Documents()
		return len(held) == 1 && held[0].Name == "open.md"
	})
	watcher.stop()
}
