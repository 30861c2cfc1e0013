package sharepoint

import (
	"context"
	"net/url"
	"testing"

	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/source/sharepoint/graphtest"
)

// rewrite edits every entry of a table.
func rewrite[T any](ctx context.Context, t *testing.T, table kv.Table[T], edit func(*T)) {
	t.Helper()
	entries, err := table.First(ctx, keyrange.Span{}, 0)
	for i := 0; i < len(entries) && err == nil; i++ {
		edit(&entries[i].Value)
		err = table.Set(ctx, entries[i].Name, &entries[i].Value)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// storeAsRelease020 gives the Store that release's form: its links have a
// $select, its nodes know nothing of drafts, and no flag has ended their own rules.
func (w *tenant) storeAsRelease020() {
	src, ctx := w.open(), w.t.Context()
	rewrite(ctx, w.t, src.libraries(), func(lib *library) {
		lib.Method, lib.Link = 0, lib.Link+"&"+url.Values{"$select": {"id,name,size,eTag,parentReference,file,root,deleted,shared"}}.Encode()
	})
	for _, shard := range nodeShards {
		rewrite(ctx, w.t, kv.NewTable[node](w.env.Store, shard), func(n *node) { n.Edition, n.ETag = editionUnknown, "" })
	}
}

func TestWhatRelease020StoredEndsUpRight(t *testing.T) {
	for _, options := range []graphtest.Options{{}, {NoDeltaPublication: true}} {
		w := newTenant(t, options)
		w.env.Address = w.site.Address()
		plain, draft, page := w.docs.Put("a/plain.txt", "text"), w.docs.Put("draft.txt", "text"), w.site.Pages().Put("Home.aspx", "text")
		w.docs.Share("a", toSam, toKim)
		w.docs.Share("a/plain.txt", toSam)
		before := w.sync().Records
		w.storeAsRelease020()
		w.docs.SetVersion("draft.txt", 1, 1)
		w.site.Pages().SetVersion("Home.aspx", 1, 1)

		w.sync()
		if w.records[plain].Fingerprint != before[plain].Fingerprint {
			t.Error("an unchanged file would be downloaded")
		}
		// That release synced the drafts of files, but not of pages.
		if w.records[draft].Fingerprint != withdrawnMarker || w.records[page].Stamp != draftMarker {
			t.Errorf("the drafts are %+v and %+v", w.records[draft], w.records[page])
		}
		w.docs.Inherit("a/plain.txt")
		if whole := w.sync().Whole; len(whole) > 0 {
			t.Errorf("%q were enumerated twice", whole)
		}
		w.wantCalls(graphtest.ListPermissions, 2) // The root's and the folder's but not the file's, so the flag has arrived.
		w.docs.Share("a", toKim)
		w.sync()
		w.wantReaders(plain, kim)
	}
}
