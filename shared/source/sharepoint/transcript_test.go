package sharepoint

import (
	"testing"
	"time"

	"github.com/tidemark-sync/tidemark/shared/source"
	"github.com/tidemark-sync/tidemark/shared/source/sharepoint/graphtest"
	"github.com/tidemark-sync/tidemark/shared/source/sourcetest"
)

func TestStoredStateKeepsItsFormat(t *testing.T) {
	w := newTenant(t, graphtest.Options{Now: func() time.Time { return time.Date(2026, time.June, 1, 12, 0, 0, 0, time.UTC) }})
	w.pageSize = 3
	transcript := sourcetest.NewTranscript(t, w.env, func() source.Source { return w.open() })
	list := func(title, since string) {
		w.Advance(time.Minute)
		w.mark = transcript.List(title, source.ListRequest{Since: since})
	}

	for _, path := range []string{"a/1.txt", "a/2.txt", "a/3.txt", "a/b/4.txt", "c/5.txt"} {
		w.docs.Put(path, path)
	}
	w.docs.ShareFromSite(graphtest.SiteGroup(3))
	w.docs.Share("a/b", toSam, toKim)
	list("first listing", "")
	list("no change", w.mark)

	w.docs.Move("a", "c/a")
	list("a folder moves", w.mark)

	w.docs.Share("c/a/b", toKim)
	w.docs.Remove("c/a/1.txt")
	earlier := w.mark
	list("a reader and a file go", w.mark)
	list("the last mark was lost", earlier)

	w.docs.Inherit("c/a/b")
	w.docs.ShareFromSite(toSam)
	w.Advance(time.Hour)
	list("a folder inherits again, and the root's readers are due", w.mark)

	w.docs.Remove("c/a/b")
	list("a folder is deleted", w.mark)

	w.docs.RemoveSilently("c/a")
	list("a sweep prunes the tree", "")

	w.site.SetLocked(true)
	list("the site is locked", w.mark)
	w.site.SetLocked(false)
	list("the site is open again", w.mark)

	transcript.Compare("testdata/transcript.txt", w.URL)
}
