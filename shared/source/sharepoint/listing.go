package sharepoint

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark-sync/tidemark/shared/errclass"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// stage is the kind of step that a listing takes next. Each call takes one.
type stage string

const (
	// First the catalogue of libraries is brought up to date.
	stageStart  stage = ""
	stageTenant stage = "tenant"
	stageSites  stage = "sites"
	// Then each library in turn goes through these.
	stageLibrary stage = "library"
	stageDelta   stage = "delta"
	stageRecheck stage = "recheck"
	stageRevisit stage = "revisit"
	stagePrune   stage = "prune"

	stageEnd stage = "end"
)

// cursor is a listing's progress.
type cursor struct {
	Format string `json:"format"`
	// Run numbers the listing, and becomes its mark.
	Run   int   `json:"run"`
	Step  int   `json:"step"`
	Stage stage `json:"stage"`
	// Discover says that this listing looks for new sites.
	Discover bool `json:"discover,omitempty"`
	// Patchy says that a failure has left some documents with the ACLs of an earlier listing.
	Patchy bool `json:"patchy,omitempty"`
	// At is the latest site or library that the listing reached.
	At   string `json:"at,omitempty"`
	Link string `json:"link,omitempty"`
	// Changes is where the next listing goes on after an enumeration.
	Changes string `json:"changes,omitempty"`
	// Enumerating says that the library is being listed from nothing.
	Enumerating bool `json:"enumerating,omitempty"`
	// Visited names the visits that the last page made, which can now be forgotten.
	Visited string `json:"visited,omitempty"`
	// Part and After are how far rechecking or pruning has come.
	Part  int    `json:"part,omitempty"`
	After string `json:"after,omitempty"`
}

func parseCursor(text string) (cursor, error) {
	if text == "" {
		return cursor{Format: format}, nil
	}
	var c cursor
	if err := json.Unmarshal([]byte(text), &c); err != nil || c.Format != format || c.Part < 0 || c.Part >= spread {
		return c, errUnreadable
	}
	return c, nil
}

var errUnreadable = errclass.Errorf(errclass.ErrCursorExpired, "the stored position cannot be read")

// A mark is only the number of its listing, since a tenant's delta links would
// not fit in one. Each library keeps its own; see [progress]. Zero is before all listings.
func markOf(run int) string { return format + ":" + strconv.Itoa(run) }

func parseMark(text string) (int, error) {
	if text == "" {
		return 0, nil
	}
	digits, known := strings.CutPrefix(text, format+":")
	run, err := strconv.Atoi(digits)
	if err != nil || !known || run < 0 {
		return 0, errUnreadable
	}
	return run, nil
}

// listing is one call of ListKeys.
type listing struct {
	*Source
	cursor
	since int
	page  source.Page
}

// ListKeys implements [source.Source].
func (s *Source) ListKeys(ctx context.Context, request source.ListRequest) (source.Page, error) {
	l := &listing{Source: s}
	var err error
	if l.since, err = parseMark(request.Since); err != nil {
		return source.Page{}, err
	}
	if l.cursor, err = parseCursor(request.Cursor); err != nil {
		return source.Page{}, err
	}
	if err := l.step(ctx); err != nil {
		return source.Page{}, err
	}
	if request.Since == "" {
		l.page.Whole = nil
	}
	if l.Stage == stageEnd {
		l.page.Mark = markOf(l.Run)
		return l.page, nil
	}
	l.Step++
	l.Patchy = l.Patchy || slices.ContainsFunc(l.page.Gaps, func(gap source.Gap) bool { return !gap.AccessLost }) ||
		slices.ContainsFunc(l.page.Records, func(record source.Record) bool { return record.AccessRef != "" })
	next, err := json.Marshal(l.cursor)
	l.page.Cursor = string(next)
	return l.page, err
}

func (l *listing) step(ctx context.Context) error {
	switch l.Stage {
	case stageStart:
		return l.start(ctx)
	case stageTenant:
		return l.findSites(ctx)
	case stageSites:
		return l.nextSite(ctx)
	case stageLibrary, stageDelta, stageRecheck, stageRevisit, stagePrune:
		return l.stepLibrary(ctx)
	}
	return errUnreadable
}

// leave goes on to the next library.
func (l *listing) leave() {
	l.cursor = cursor{Format: format, Run: l.Run, Step: l.Step, Stage: stageLibrary, At: l.At, Patchy: l.Patchy}
}
