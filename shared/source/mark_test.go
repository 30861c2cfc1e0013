package source_test

import (
	"errors"
	"testing"
	"time"

	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/source"
)

var noon = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)

func TestAListingStartsAnOverlapBehindItsMark(t *testing.T) {
	const overlap = 5 * time.Minute
	for name, test := range map[string]struct {
		mark    string
		present time.Time
		want    time.Time
		err     error
	}{
		"no mark":                {"", noon, time.Time{}, nil},
		"an earlier change":      {source.TimeMark(noon.Add(-time.Hour+1), noon), noon, noon.Add(-time.Hour + 1 - overlap), nil},
		"another time zone":      {source.TimeMark(noon.In(time.FixedZone("", 3600)), noon), noon, noon.Add(-overlap), nil},
		"a row dated 2099":       {source.TimeMark(noon.AddDate(72, 0, 0), noon), noon, noon.Add(-overlap), nil},
		"a clock a little back":  {source.TimeMark(noon, noon), noon.Add(-overlap), noon.Add(-overlap), nil},
		"a clock six hours back": {source.TimeMark(noon, noon), noon.Add(-6 * time.Hour), time.Time{}, errclass.ErrCursorExpired},
		"another kind of mark":   {"delta:42", noon, time.Time{}, errclass.ErrCursorExpired},
	} {
		if got, err := source.ListFrom(test.mark, test.present, overlap); !got.Equal(test.want) || !errors.Is(err, test.err) {
			t.Errorf("%s: got %s, %v; want %s, %v", name, got, err, test.want, test.err)
		}
	}
}
