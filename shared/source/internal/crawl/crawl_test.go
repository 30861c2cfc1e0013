package crawl_test

import (
	"errors"
	"testing"

	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/source"
	"github.com/tidemark-sync/tidemark/shared/source/internal/crawl"
)

type position struct{ N int }

var positions = crawl.Cursors[position]{Service: "Test", Prefix: "2:", Valid: func(p *position) bool { return p.N >= 0 }}

func TestOneCallOfAListing(t *testing.T) {
	errStep := errors.New("the step failed")
	start := func() (position, error) { return position{N: 10}, nil }
	step := func(p *position, page *source.Page) error {
		page.Warnings = []string{"stepped"}
		p.N++
		switch p.N {
		case 12:
			page.Mark = "end"
		case 13:
			return errStep
		}
		return nil
	}
	for _, test := range []struct {
		name, cursor, wantCursor, wantMark string
		wantErr                            error
	}{
		{name: "a new listing", wantCursor: `2:{"N":11}`},
		{name: "a resumed listing", cursor: `2:{"N":3}`, wantCursor: `2:{"N":4}`},
		{name: "the last page", cursor: `2:{"N":11}`, wantMark: "end"},
		{name: "a failed step", cursor: `2:{"N":12}`, wantErr: errStep},
		{name: "another version", cursor: `1:{"N":3}`, wantErr: errclass.ErrCursorExpired},
		{name: "no version", cursor: `{"N":3}`, wantErr: errclass.ErrCursorExpired},
		{name: "damaged", cursor: `2:{"N":`, wantErr: errclass.ErrCursorExpired},
		{name: "not valid", cursor: `2:{"N":-1}`, wantErr: errclass.ErrCursorExpired},
	} {
		t.Run(test.name, func(t *testing.T) {
			page, err := positions.ListKeys(source.ListRequest{Cursor: test.cursor}, start, step)
			if !errors.Is(err, test.wantErr) || page.Cursor != test.wantCursor || page.Mark != test.wantMark {
				t.Errorf("got %+v, %v", page, err)
			}
			if kept := len(page.Warnings) > 0; kept != (err == nil) {
				t.Errorf("the page is %+v after error %v", page, err)
			}
		})
	}
}

func TestMarks(t *testing.T) {
	marks := crawl.Marks{Service: "Test", Prefix: "v1:"}
	if got := marks.Encode(12); got != "v1:12" {
		t.Errorf("the mark is %q", got)
	}
	for mark, want := range map[string]int64{"": 0, "v1:0": 0, "v1:12": 12} {
		if got, err := marks.Decode(mark); got != want || err != nil {
			t.Errorf("%q gives %d, %v", mark, got, err)
		}
	}
	for _, mark := range []string{"12", "v2:12", "v1:", "v1:-1", "v1:99999999999999999999"} {
		if _, err := marks.Decode(mark); !errors.Is(err, errclass.ErrCursorExpired) {
			t.Errorf("%q gives %v", mark, err)
		}
	}
}

func TestABookmarkNeverSkipsAChange(t *testing.T) {
	bookmark := crawl.Bookmark{Run: 7, Link: "after 7", Since: 5, Before: "after 5"}
	for _, test := range []struct {
		name string
		mark int64
		want string
	}{
		{"a full listing", 0, ""},
		{"a mark from before both links", 4, ""},
		{"the mark of listing 7 was lost", 5, "after 5"},
		{"a listing in between", 6, "after 5"},
		{"the mark of listing 7 is safe", 7, "after 7"},
		{"a later listing did not move the bookmark", 9, "after 7"},
	} {
		if got := bookmark.LinkAfter(test.mark); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}
