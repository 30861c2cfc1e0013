package sharepoint

import (
	"errors"
	"fmt"
	"testing"

	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/source"
	"github.com/tidemark-sync/tidemark/shared/source/sharepoint/graphtest"
)

func FuzzCursorAndMark(f *testing.F) {
	f.Add(`{"format":"v1","run":2,"step":7,"stage":"prune","at":"b!a","link":"/x","after":"a","part":3}`, "v1:12")
	f.Add(`{"format":"v1","part":4}`, "v1:-1")
	f.Add(`{"format":"v0"}`, "v0:1")
	f.Fuzz(func(t *testing.T, text, mark string) {
		c, err := cursors.Decode(text)
		if err == nil {
			written, _ := cursors.Encode(c)
			if again, err := cursors.Decode(written); err != nil || again != c || c.Part < 0 || c.Part >= len(nodeShards) {
				t.Errorf("%q gives %+v, then %+v, %v", text, c, again, err)
			}
		} else if !errors.Is(err, errclass.ErrCursorExpired) {
			t.Errorf("%q gives %v", text, err)
		}
		run, err := marks.Decode(mark)
		if again, _ := marks.Decode(marks.Encode(run)); again != run || run < 0 || err != nil && !errors.Is(err, errclass.ErrCursorExpired) {
			t.Errorf("%q gives %d, %v", mark, run, err)
		}
	})
}

func TestACursorThatOutlivedItsStoreStartsAfresh(t *testing.T) {
	w := newTenant(t, graphtest.Options{})
	for _, stage := range []stage{stageDelta, stageRecheck, stageRevisit, stagePrune, "unknown"} {
		text := fmt.Sprintf(`{"format": %q, "run": 2, "stage": %q, "at": %q}`, format, stage, w.docs.ID)
		if _, err := w.open().ListKeys(t.Context(), source.ListRequest{Cursor: text}); !errors.Is(err, errclass.ErrCursorExpired) {
			t.Errorf("%s: got %v", stage, err)
		}
	}
}
