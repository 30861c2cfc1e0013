package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// keyRange is the part of an ordered listing that one goroutine has left to do.
type keyRange struct {
	After   rawKey `json:"after"`
	Through rawKey `json:"through"`
	Cursor  string `json:"cursor,omitempty"`
	// Gaps are the prefixes that could not be listed and still lie ahead.
	Gaps  []rawKey `json:"gaps,omitempty"`
	Pages int      `json:"pages,omitempty"`
	// Uncharted counts the latest pages of keys that no earlier listing met.
	Uncharted int `json:"uncharted,omitempty"`
}

func rangesBetween(landmarks []string) []*keyRange {
	ranges := []*keyRange{{}}
	for _, landmark := range landmarks {
		ranges[len(ranges)-1].Through = rawKey(landmark)
		ranges = append(ranges, &keyRange{After: rawKey(landmark)})
	}
	return ranges
}

const checkpointEvery = 10 * time.Second

// listRanges lists every range at once. The first error stops the others after
// their current page, which leaves each at a point that can be saved.
func (l *listing) listRanges(ctx context.Context) error {
	var (
		listers sync.WaitGroup
		stopped error
		start   func(*keyRange)
	)
	start = func(r *keyRange) {
		listers.Go(func() {
			for more := true; more; {
				added, done, err := l.advance(ctx, r)
				if err == nil && !done {
					err = pastTime(l.stop)
				}
				l.mu.Lock()
				if stopped == nil || stopped == errOutOfTime && err != nil { //nolint:errorlint // Ours, and never wrapped.
					stopped = err
				}
				going := stopped == nil
				l.mu.Unlock()
				for _, r := range added {
					if going {
						start(r)
					}
				}
				more = going && !done
			}
		})
	}
	for _, r := range slices.Clone(l.Ranges) {
		start(r)
	}
	listers.Wait()
	return stopped
}

// advance lists one page of a range and merges it with the ledger. It returns
// any ranges that it split off.
func (l *listing) advance(ctx context.Context, r *keyRange) (added []*keyRange, done bool, err error) {
	span := keyrange.Span{After: string(r.After), Through: string(r.Through)}
	request := source.ListRequest{Cursor: r.Cursor}
	if l.traits.Ranged {
		request.Span = span
	}
	page, err := l.page(ctx, request)
	if err != nil {
		return nil, false, err
	}
	if err := checkOrder(page.Records, span); err != nil {
		return nil, false, l.blame(err)
	}
	gaps := slices.Clone(r.Gaps)
	for _, gap := range page.Gaps {
		gaps = append(gaps, rawKey(gap.Prefix))
	}

	// The page speaks for the keys up to its last, or to the end if it is the last.
	done = page.Cursor == ""
	c, reached := l.compare(), span.After
	if n := len(page.Records); n > 0 {
		// The clone lets go of whatever buffer the key is a part of.
		reached = strings.Clone(page.Records[n-1].Key)
		if !done {
			span.Through = reached
		}
	}
	if done || len(page.Records) > 0 {
		if err := c.merge(ctx, page.Records, span, gaps); err != nil {
			return nil, false, err
		}
	}

	l.mu.Lock()
	r.After, r.Cursor, r.Pages = rawKey(reached), strings.Clone(page.Cursor), r.Pages+1
	r.Gaps = slices.DeleteFunc(gaps, func(gap rawKey) bool { return gap < r.After && !strings.HasPrefix(reached, string(gap)) })
	if l.traits.Ranged {
		l.Samples.add(reached, len(page.Records))
	}
	if done {
		l.Ranges = slices.DeleteFunc(l.Ranges, func(other *keyRange) bool { return other == r })
	} else if l.traits.Ranged {
		added = l.split(r, page.Records, c.unknown)
	}
	due := l.now().Sub(l.saved) > checkpointEvery
	if due {
		l.saved = l.now()
	}
	l.mu.Unlock()
	if due {
		err = l.checkpoint(ctx)
	}
	return added, done, err
}

// checkOrder guards the merge, which would take a misplaced key for a missing one.
func checkOrder(records []source.Record, span keyrange.Span) error {
	for i := range records {
		if !span.Contains(records[i].Key) {
			return fmt.Errorf("the source listed %q out of order, after %q", records[i].Key, span.After)
		}
		span.After = records[i].Key
	}
	return nil
}

// merge walks sorted records beside the rows of the span that they cover.
func (c *comparison) merge(ctx context.Context, records []source.Record, span keyrange.Span, gaps []rawKey) error {
	takeNewBefore := func(bound *string) error {
		for ; len(records) > 0 && (bound == nil || records[0].Key < *bound); records = records[1:] {
			if err := c.listed(ctx, ledger.Row{Key: records[0].Key}, &records[0]); err != nil {
				return err
			}
		}
		return nil
	}
	for row, err := range c.ledger.Scan(ctx, c.name, span) {
		if err == nil {
			err = takeNewBefore(&row.Key)
		}
		switch {
		case err != nil:
		case len(records) > 0 && records[0].Key == row.Key:
			err, records = c.listed(ctx, row, &records[0]), records[1:]
		case !underAny(row.Key, gaps):
			err = c.unlisted(ctx, row)
		}
		if err != nil {
			return err
		}
	}
	if err := takeNewBefore(nil); err != nil {
		return err
	}
	return c.flush(ctx)
}

func underAny(key string, prefixes []rawKey) bool {
	return slices.ContainsFunc(prefixes, func(prefix rawKey) bool { return strings.HasPrefix(key, string(prefix)) })
}

// split shares out the rest of a range that has run into uncharted keys, or far
// beyond the size of the others. The caller holds l.mu.
func (l *listing) split(r *keyRange, page []source.Record, unknown int64) []*keyRange {
	if len(l.before.Landmarks) == 0 && (l.First || r.Pages > 2*pagesPerRange) || unknown*10 >= int64(len(page))*9 {
		r.Uncharted++
	} else {
		r.Uncharted = 0
	}
	// A guess may cost a request and find nothing, so each is earned by a page of keys.
	room := min(maxRanges-len(l.Ranges), minSplit+int(l.Listed)/max(l.Samples.PageSize, 1)-l.Guesses)
	if r.Uncharted < unchartedPages || room < minSplit || len(page) < 2 {
		return nil
	}
	points := splitPoints(page, string(r.Through), min(room, maxSplit))
	if len(points) == 0 {
		return nil
	}
	added := rangesBetween(points)[1:]
	added[len(added)-1].Through, r.Through = r.Through, rawKey(points[0])
	for _, part := range added {
		// One full page is enough to show that the guess found more of the same.
		part.Gaps, part.Uncharted = slices.Clone(r.Gaps), unchartedPages-1
	}
	r.Uncharted = 0
	l.Ranges, l.Guesses = append(l.Ranges, added...), l.Guesses+len(added)
	return added
}
