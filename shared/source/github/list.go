package github

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"time"

	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/internal/rest"
	"github.com/tidemark-sync/tidemark/shared/source"
	"github.com/tidemark-sync/tidemark/shared/source/internal/crawl"
)

const (
	// formatVersion begins every mark and cursor.
	formatVersion = "1:"
	// maxSurveyPages is a page for each of the most repositories that GitHub lets an owner have.
	maxSurveyPages = 100_000
)

var (
	cursors = crawl.Cursors[cursor]{Service: "GitHub", Prefix: formatVersion, Valid: (*cursor).valid}
	// The checkpoints of an owner's repositories would not fit in a mark.
	marks = crawl.Marks{Service: "GitHub", Prefix: formatVersion}
)

// cursor is the state of a listing, which surveys a page of repositories,
// works through the tasks that this gives, and so on to the last page.
type cursor struct {
	listing
	// Pages counts the survey's pages so far, and After continues it.
	Pages int
	After string `json:",omitzero"`
	// Refusal and Fault are why the survey could not see everything, if GitHub
	// said: for want of permission, or through a failure of its own.
	Refusal, Fault string `json:",omitzero"`
	Tasks          []task `json:",omitzero"`
}

// task lists one stage of one repository.
type task struct {
	Repository int64
	Stage      stage
	// From, After and Size place a list of issues or pull requests.
	From  time.Time `json:",omitzero"`
	After string    `json:",omitzero"`
	Size  int       `json:",omitzero"`
	// Branch and Walk place a list of files.
	Branch string  `json:",omitzero"`
	Walk   []frame `json:",omitzero"`
}

func (t task) part() part { return part{t.Repository, t.Stage} }

func (c *cursor) surveyed() bool { return c.Pages > 0 && c.After == "" }

// ListKeys implements [source.Source]. Each call takes one step, so that a
// throttle or a deadline loses little.
func (s *Source) ListKeys(ctx context.Context, request source.ListRequest) (source.Page, error) {
	start := func() (cursor, error) { return s.startListing(ctx, request.Since) }
	return cursors.ListKeys(request, start, func(c *cursor, page *source.Page) error {
		step := s.survey
		if len(c.Tasks) > 0 {
			step = s.work
		}
		if err := step(ctx, c, page); err != nil {
			return err
		}
		if len(c.Tasks) == 0 && c.surveyed() {
			page.Mark = marks.Encode(c.Number)
		}
		return nil
	})
}

// startListing gives a new listing a number above all before it.
func (s *Source) startListing(ctx context.Context, mark string) (cursor, error) {
	since, err := marks.Decode(mark)
	if err != nil {
		return cursor{}, err
	}
	if since == 0 && mark != "" {
		return cursor{}, cursors.Expired() // No listing has that number.
	}
	latest, err := s.counters().OrZero(ctx, "listing")
	if err != nil {
		return cursor{}, err
	}
	c := cursor{listing: listing{Number: max(latest, since) + 1, Since: since}}
	return c, s.counters().Set(ctx, "listing", &c.Number)
}

func (c *cursor) valid() bool {
	return c.Number > 0 && c.Pages >= 0 && c.Pages <= maxSurveyPages && !slices.ContainsFunc(c.Tasks, task.malformed)
}

var objectName = regexp.MustCompile(`^[0-9a-f]+$`)

func (t task) malformed() bool {
	if slices.ContainsFunc(t.Walk, func(f frame) bool { return !objectName.MatchString(f.SHA) }) {
		return true
	}
	if t.Stage == files {
		return len(t.Walk) == 0
	}
	return t.Stage != issues && t.Stage != pulls || t.Size <= 0
}

// work lists one page for the first task. If that fails, the stage is a gap
// and the other stages and repositories go on. An outage fails the call instead,
// so that the listing resumes here, unless there are documents to close first.
func (s *Source) work(ctx context.Context, c *cursor, page *source.Page) error {
	t := &c.Tasks[0]
	repo, err := s.known().OrZero(ctx, repositoryPrefix(t.Repository))
	if err != nil {
		return err
	}
	if repo.ID == 0 {
		return errclass.Errorf(errclass.ErrCursorExpired, "the stored cursor names a repository that is not on record")
	}
	list := s.listThreads
	if t.Stage == files {
		list = s.listFiles
	}
	more, failure := list(ctx, repo, t, page)
	if rest.Halts(ctx, failure) {
		return failure
	}
	if failure != nil {
		prefix := t.part().prefix()
		pending, err := s.checkpoints().OrZero(ctx, prefix)
		if err != nil {
			return err
		}
		if errors.Is(failure, errDown) && !pending.Exposed {
			return failure
		}
		if err := s.checkpoints().Set(ctx, prefix, new(reportGap(page, prefix, pending, failure))); err != nil {
			return err
		}
	}
	if !more {
		c.Tasks = c.Tasks[1:]
	}
	return nil
}

// reportGap adds a stage that failed to the page, and returns its checkpoint.
func reportGap(page *source.Page, prefix string, pending checkpoint, failure error) checkpoint {
	accessLost := pending.Exposed || errors.Is(failure, errRefused)
	page.Gaps = append(page.Gaps, source.Gap{Prefix: prefix, Err: failure, AccessLost: accessLost})
	return pending.failed(accessLost)
}
