package notion

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-sync/tidemark/shared/source/notion/notiontest"
	"github.com/tidemark-sync/tidemark/shared/source/sourcetest"
)

type fields = map[string]any

func TestABodyChangesOnlyWithItsPage(t *testing.T) {
	w := newWorkspace(t, notiontest.Options{})
	page := w.AddPage("", "Page", "See [this](https://example.com/watch?v=1&design=2).")
	w.Attach(page, "chart.png", "")
	w.Attach(page, "report.pdf", "")
	child := w.AddPage(page, "Secret plans", "")
	_, before := w.read(page)
	w.Advance(time.Hour)
	w.Rename(page, "Renamed")
	w.Rename(child, "Other plans")
	if _, after := w.read(page); after != before {
		t.Errorf("the body went from\n%s\nto\n%s", before, after)
	}
	if strings.Contains(before, "X-Amz") || strings.Contains(before, "plans") || !strings.Contains(before, "/chart.png)") || !strings.Contains(before, "?v=1&design=2") {
		t.Errorf("the body is\n%s", before)
	}
}

func TestALongPageArrivesWholeAndWithoutItsSubpages(t *testing.T) {
	bodies := make([]string, 2)
	t.Run("read", func(t *testing.T) {
		for i, limit := range []int{0, 2} {
			t.Run(fmt.Sprint(limit), func(t *testing.T) {
				w := newWorkspace(t, notiontest.Options{BlockLimit: limit})
				page := w.AddPage("", "Page", "start")
				for n := range 3 {
					w.AddToggle(w.AddToggle(w.AddToggle(page, "outer"), "middle"), fmt.Sprint("inner ", n))
				}
				w.HideFromSearch(w.AddPage(page, "Child", "the child's text"))
				w.SetShared(w.AddPage(page, "Private", ""), false)
				w.sweep()
				w.wantPaths("Page", "Page/Child")
				_, bodies[i] = w.read(page)
			})
		}
	})
	if bodies[0] != bodies[1] || !strings.Contains(bodies[1], "inner 2") || strings.Contains(bodies[1], "child's") {
		t.Errorf("read at once:\n%s\nread in parts:\n%s", bodies[0], bodies[1])
	}
}

func TestARowBeginsWithItsProperties(t *testing.T) {
	w := newWorkspace(t, notiontest.Options{PageSize: 10})
	row := w.AddPage(w.AddDatabase("", "Table"), "Row", "Text")
	var people []any
	var names []string
	for i := range 30 {
		names = append(names, fmt.Sprint("P", i))
		people = append(people, fields{"object": "user", "id": fmt.Sprint(i), "name": names[i]})
	}
	number := func(n float64) fields { return fields{"type": "number", "number": n} }
	for kind, value := range (fields{
		"checkbox": true, "number": 1.5, "url": nil, "people": people, "last_edited_time": nil, "button": fields{},
		"rich_text":    notiontest.Text("two\nlines"),
		"date":         fields{"start": "2026-01-01", "end": "2026-01-02"},
		"select":       fields{"id": "a", "name": "Red"},
		"multi_select": []any{fields{"name": "A"}, fields{"name": "B"}},
		"unique_id":    fields{"prefix": "T", "number": 7},
		"formula":      fields{"type": "string", "string": "sum"},
		"rollup":       fields{"type": "array", "array": []any{number(1), number(2)}},
	}) {
		w.SetProperty(row, kind, notiontest.Property{Type: kind, Value: value})
	}
	want := `- **checkbox:** true
- **date:** 2026-01-01 to 2026-01-02
- **formula:** sum
- **multi_select:** A, B
- **number:** 1.5
- **people:** ` + strings.Join(names, ", ") + `
- **rich_text:** two
  lines
- **rollup:** 1, 2
- **select:** Red
- **unique_id:** T-7

Text`
	if _, body := w.read(row); body != want {
		t.Errorf("got\n%s\nwant\n%s", body, want)
	}

	w.sweep()
	stamp := w.records[row].Stamp
	w.SetProperty(row, "rollup", notiontest.Property{Type: "rollup", Value: number(3)})
	if w.sweep(); w.records[row].Stamp == stamp {
		t.Error("a changed rollup left the stamp alone")
	}
}

func TestFilesAreDocumentsThatLeaveWithTheirBlock(t *testing.T) {
	w := newWorkspace(t, notiontest.Options{PageSize: 2})
	page, other := w.AddPage("", "Page", ""), w.AddPage("", "Other", "")
	toggle := w.AddToggle(page, "More")
	kept, moved := w.Attach(page, "a 100%.docx", "first"), w.Attach(page, "b.pdf", "")
	nested := fileKey(page, w.Attach(toggle, "c.png", ""))
	w.AddExternalImage(page, w.URL+"/elsewhere.png?X-Amz-Signature=1")
	row := w.AddPage(w.AddDatabase("", "Table"), "Row", "")
	w.AttachToProperty(row, "CV", "cv.pdf", "career")
	w.sweep()
	w.wantPaths("Page", "Other", "Page/a 100%.docx", "Page/b.pdf", "Page/c.png", "Table/Row", "Table/Row/cv.pdf")

	w.Advance(90 * time.Minute) // Every link of the listing has expired.
	for key, listed := range w.records {
		if got, body := w.read(key); got.ChangeMarker() != listed.ChangeMarker() || got.Path != listed.Path || got.Name == "cv.pdf" && body != "career" {
			t.Errorf("listed %+v, read %+v with %q", listed, got, body)
		}
	}
	key := fileKey(page, kept)
	before := w.records[key].Fingerprint
	w.Replace(kept, "second")
	w.Move(moved, other)
	w.Trash(toggle)
	w.AttachToProperty(row, "CV", "new.pdf", "")
	w.sync()
	w.wantPaths("Page", "Other", "Page/a 100%.docx", "Other/b.pdf", "Table/Row", "Table/Row/new.pdf")
	w.wantGone(nested, fileKey(page, moved))
	if _, body := w.read(key); body != "second" || w.records[key].Fingerprint == before {
		t.Errorf("a replaced file holds %q, or kept its fingerprint", body)
	}
}

func TestAnEditOfASyncedBlockReachesItsCopies(t *testing.T) {
	w := newWorkspace(t, notiontest.Options{})
	original := w.AddSyncedBlock(w.AddToggle(w.AddPage("", "Outside the root", ""), "More"), "first")
	page := w.AddPage("", "Page", "")
	w.AddSyncedCopy(page, original)
	w.env.Address += page
	w.sweep()
	for _, text := range []string{"second", "third, in the same minute"} {
		stamp := w.records[page].Stamp
		w.Edit(original, text)
		w.listAfter(10*time.Second, w.mark)
		if record, body := w.read(page); w.records[page].Stamp == stamp || record.Stamp != w.records[page].Stamp || !strings.Contains(body, text) {
			t.Errorf("after %q the stamp is wrong or the body is %q", text, body)
		}
	}
	w.sync()
	stamp := w.records[page].Stamp
	if w.sweep(); w.records[page].Stamp != stamp {
		t.Error("the stamp changed without an edit")
	}
}

func TestOneProcessReadsABodyOnce(t *testing.T) {
	w := newWorkspace(t, notiontest.Options{})
	steady, edited := w.AddPage("", "Steady", "steady"), w.AddPage("", "Edited", "old")
	w.Advance(time.Minute)
	src := w.open()
	sourcetest.List(t, src, "")
	w.Edit(edited, "new")
	w.Requests()
	for key, want := range map[string]string{steady: "steady", edited: "new"} {
		value, err := src.GetValue(t.Context(), key)
		if err != nil {
			t.Fatal(err)
		}
		if body, _ := io.ReadAll(value.Body); string(body) != want {
			t.Errorf("got %q, want %q", body, want)
		}
	}
	if counts := w.Requests(); counts[notiontest.GetMarkdown] != 1 {
		t.Errorf("want only the edited page read again, got %v", counts)
	}
}

func TestAFailedDownloadShowsNoLinkAndIsNoAbsence(t *testing.T) {
	w := newWorkspace(t, notiontest.Options{})
	page := w.AddPage("", "Page", "")
	key := fileKey(page, w.Attach(page, "a.pdf", ""))
	refuse(w.Server, "a.pdf", http.StatusNotFound, "")
	if _, err := w.open().GetValue(t.Context(), key); err == nil || kindOf(err) != nil || strings.Contains(err.Error(), "X-Amz") {
		t.Errorf("got %v, want a transient error", err)
	}
}
