package groups

import (
	"bytes"
	"context"
	"encoding/json"
	"io"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/corpus"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/policy"
)

// file is a publisher's file as a round rewrites it. The groups that the round
// has dealt with come first, so their number is all that it must remember.
type file struct {
	done, rest bytes.Buffer
	seen       map[string]bool
	// inner are the groups that those seen have as members.
	inner []string
}

func newFile() *file { return &file{seen: map[string]bool{}} }

// add writes a group, unless the round has dealt with it.
func (f *file) add(m access.Membership) {
	if f.seen[m.Group] {
		return
	}
	f.seen[m.Group], f.inner = true, append(f.inner, policy.GroupsAmong(m.Members)...)
	writeMembership(&f.done, m)
}

// carry keeps a group that the round has yet to reach.
func (f *file) carry(m access.Membership) { writeMembership(&f.rest, m) }

func writeMembership(to *bytes.Buffer, m access.Membership) {
	if m.Members == nil {
		m.Members = []string{}
	}
	_ = json.NewEncoder(to).Encode(m) // Plain data always marshals.
}

func (f *file) publish(ctx context.Context, files corpus.Corpus, publisher string) error {
	location := corpus.GroupsLocation(publisher)
	if err := corpus.Write(ctx, files, location, "application/jsonl", io.MultiReader(&f.done, &f.rest)); err != nil {
		return err
	}
	return files.Sync(ctx, []string{location})
}
