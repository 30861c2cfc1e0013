package sqldb

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// Marks hold times as timestamp_column reads: UTC if its type has a zone, and
// otherwise the wall clock, labelled UTC.

const (
	// westmost is the offset of the clocks that are furthest behind UTC.
	westmost = -12 * time.Hour
	// clockChange is longer than any change to or from summer time.
	clockChange = 3 * time.Hour
)

// earliestStamp is the least that a column can be stamped with from now on. A
// mark that stays below it is safe in any zone, and when the clocks go back.
func earliestStamp(kind kind, zone *time.Location, now time.Time) time.Time {
	now = now.UTC()
	switch {
	case kind == kindInstant:
		return now
	case zone == nil:
		return now.Add(westmost)
	}
	_, offset := now.In(zone).Zone()
	_, coming := now.Add(clockChange).In(zone).Zone()
	return now.Add(time.Duration(min(offset, coming)) * time.Second)
}

// incremental reports whether a listing may pass over rows by their time. Readers often
// come from a joined table and change without a new stamp, so with those it may not.
func (l *layout) incremental() bool { return l.timestamp != nil && l.acl == nil }

// window returns where a listing starts, zero for everything, and the mark that
// it will end with. The listing has no upper bound: it pages by ID, and rows
// dated in the future must arrive too.
func (s *Source) window(ctx context.Context, l *layout, since string) (from time.Time, mark string, err error) {
	if !l.incremental() {
		if since != "" {
			return time.Time{}, "", errLayoutChanged
		}
		return time.Time{}, "", nil
	}
	stamp := l.signature.String() + " "
	previous, ours := strings.CutPrefix(since, stamp)
	if since != "" && !ours {
		return time.Time{}, "", errLayoutChanged
	}

	var now time.Time
	if err := s.scan(ctx, "SELECT "+l.dialect.present(), s.parameters(), []any{&now}, nil); err != nil {
		return time.Time{}, "", err
	}
	present := earliestStamp(l.timestamp.kind, s.zone, now)
	if from, err = source.ListFrom(previous, present, s.env.Overlap); err != nil {
		return time.Time{}, "", err
	}

	// Leaving out the future keeps the mark with the writers' clock, which may lag the server's.
	p := s.parameters()
	statement := fmt.Sprintf("SELECT MAX(%s) FROM %s WHERE %[1]s <= %[3]s", l.timestamp.expression, s.from, l.timeOperand(p, present))
	var value any
	if err := s.scan(ctx, statement, p, []any{&value}, nil); err != nil {
		return time.Time{}, "", err
	}
	if newest := realTime(value); !newest.IsZero() {
		mark = stamp + source.TimeMark(newest, present)
	}
	return from, mark, nil
}

var errLayoutChanged = errclass.Errorf(errclass.ErrCursorExpired, "the columns have changed since the last listing")

// changedSince is the condition that a row may have changed. Nothing says when
// a row without a time did, so it is looked at in every sync.
func (l *layout) changedSince(p *parameters, from time.Time) string {
	c := l.timestamp.expression
	return fmt.Sprintf("(%s >= %s OR %[1]s IS NULL OR %[1]s < %[3]s)", c, l.timeOperand(p, from), l.timeOperand(p, firstRealTime))
}

func (l *layout) timeOperand(p *parameters, at time.Time) string {
	return p.operand(*l.timestamp, at.UTC().Format("2006-01-02 15:04:05.999999"))
}

// firstRealTime comes after the values that stand for "no time": MySQL's zero
// date, -infinity and the Unix epoch.
var firstRealTime = time.Date(1970, time.January, 2, 0, 0, 0, 0, time.UTC)

// realTime returns a driver's value as a time, or zero if it is not a real one.
func realTime(value any) time.Time {
	at, _ := value.(time.Time)
	if at.Before(firstRealTime) || at.Year() >= 9999 {
		return time.Time{}
	}
	return at.UTC()
}

// instant returns the moment that a value of the timestamp column stands for.
func (s *Source) instant(c *column, value any) time.Time {
	at := realTime(value)
	if at.IsZero() || c.kind == kindInstant || s.zone == nil {
		return at
	}
	return time.Date(at.Year(), at.Month(), at.Day(), at.Hour(), at.Minute(), at.Second(), at.Nanosecond(), s.zone).UTC()
}
