package notion

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/tidemark-sync/tidemark/shared/source"
	"github.com/tidemark-sync/tidemark/shared/source/notion/notiontest"
	"github.com/tidemark-sync/tidemark/shared/source/sourcetest"
)

func TestStoredStateKeepsItsFormat(t *testing.T) {
	w := newWorkspace(t, notiontest.Options{PageSize: 3})
	transcript := sourcetest.NewTranscript(t, w.env, func() source.Source { return w.open() })
	listings := 0
	list := func(title, since string) {
		w.Advance(15 * time.Minute)
		listings++
		// This is the cursor that a listing starts with, but for its random name.
		first := fmt.Sprintf(`{"version":1,"listing":"L%d"}`, listings)
		w.mark = transcript.List(title, source.ListRequest{Since: since, Cursor: first})
	}

	hr, archive := w.AddPage("", "HR", ""), w.AddPage("", "Archive", "")
	leave := w.AddPage(w.AddToggle(hr, "More"), "Leave", "")
	form := w.Attach(leave, "form.pdf", "form")
	row := w.AddPage(w.AddDatabase(leave, "People"), "Ada", "")
	w.AddSyncedCopy(archive, w.AddSyncedBlock(hr, "Notice"))
	list("first listing", "")
	list("no change", w.mark)

	w.Move(leave, archive)
	w.Edit(hr, "edited")
	list("a parent moves, and the original of a synced block is edited", w.mark)

	w.Trash(form)
	w.Trash(row)
	list("a file and a row go", w.mark)

	w.Edit(archive, "![](a.png)")
	refuse(w.Server, "/children", http.StatusForbidden, "restricted_resource")
	list("a page's blocks are refused", w.mark)
	w.Intercept(nil)

	w.SetShared(leave, false)
	list("a sweep takes up the postponed page, and misses one", "")

	transcript.Compare("testdata/transcript.txt")
}
