package source

import (
	"time"

	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
)

// TimeMark returns the mark for a listing that began when the source's clock
// read present. Newest is the latest change that the listing is sure to cover;
// one dated in the future cannot carry the mark past the present.
func TimeMark(newest, present time.Time) string {
	if newest.After(present) {
		newest = present
	}
	return newest.UTC().Format(time.RFC3339Nano)
}

// ListFrom returns the time from which to list after a [TimeMark], or the zero
// time for no mark. It reaches back by overlap to catch ties and late commits.
// If the source's clock has gone back further than that, edits may be hiding
// behind the mark, so the mark has expired.
func ListFrom(mark string, present time.Time, overlap time.Duration) (time.Time, error) {
	if mark == "" {
		return time.Time{}, nil
	}
	at, err := time.Parse(time.RFC3339Nano, mark)
	if err != nil {
		return time.Time{}, errclass.Errorf(errclass.ErrCursorExpired, "the stored mark is not a time: %w", err)
	}
	from := at.Add(-overlap)
	if from.After(present) {
		return time.Time{}, errclass.Errorf(errclass.ErrCursorExpired, "the source's clock went back from %s to %s", at, present)
	}
	return from, nil
}
