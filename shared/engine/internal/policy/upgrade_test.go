package policy

import (
	"testing"

	"github.com/tidemark-sync/tidemark/shared/source"
)

// The hashes are those that 0.2.0 computes.
func TestEarlierHashes(t *testing.T) {
	const public = `access: [{path: "**", public: true}]`
	for _, c := range []struct {
		name, fields string
		traits       source.Traits
		path, scope  string
	}{
		{"a source with its own ACLs", "", source.Traits{NativeAccess: true}, "392fe3dfed0586264a2c6ae8f4f57792", "0c73f225655a80299320e92d63f5c5c9"},
		{"one rule for all", public, source.Traits{}, "7c455b4e4ab679bd4d9dc2b475ee6298", "cc017d7e90a7195cb06b36db2f0e9ece"},
		{
			"one rule and other settings",
			`exclude: ["drafts/**"], max_size: 1MiB, region: eu-west-1,
      access: [{path: "**", allow: ["group:staff", "user:Ann@example.com"], deny: ["user:sam@example.com"]}]`,
			source.Traits{}, "1bf83e4b5beb17e50da5559d59eb189e", "fd9e52ac7da882c21cbae3e8e356ef19",
		},
		{"files need a full pass", public, source.Traits{Files: true}, "", ""},
		{"so do two rules", `access: [{path: "**", public: true}, {path: "hr/**", allow: ["group:hr"]}]`, source.Traits{}, "", ""},
		{"so does a rule that leaves some unreadable", `access: [{path: "hr/**", public: true}]`, source.Traits{}, "", ""},
		{"so do no rules", "", source.Traits{}, "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			path, scope, same := parse(t, c.fields).EarlierHashes(c.traits)
			if same != (c.path != "") || same && (path.String() != c.path || scope.String() != c.scope) {
				t.Errorf("got %s, %s and %t, want %q and %q", path, scope, same, c.path, c.scope)
			}
		})
	}
}
