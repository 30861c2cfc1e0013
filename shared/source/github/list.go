package github

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-sync/tidemark/shared/errclass"
	"github.com/tidemark-sync/tidemark/shared/internal/rest"
	"github.com/tidemark-sync/tidemark/shared/source"
)

const (
	// formatVersion begins every mark and cursor.
	formatVersion = "1:"
	// maxSurveyPages is a page for each of the most repositories that GitHub lets an owner have.
	maxSurveyPages = 100_000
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
	c, err := s.resume(ctx, request)
	if err != nil {
		return source.Page{}, err
	}
	var page source.Page
	if len(c.Tasks) > 0 {
		err = s.work(ctx, &c, &page)
	} else {
		err = s.survey(ctx, &c, &page)
	}
	if err != nil {
		return source.Page{}, err
	}
	if len(c.Tasks) == 0 && c.surveyed() {
		page.Mark = formatVersion + strconv.FormatInt(c.Number, 10)
		return page, nil
	}
	state, err := json.Marshal(c)
	page.Cursor = formatVersion + string(state)
	return page, err
}

// resume reads a cursor, or gives a new listing a number above all before it.
func (s *Source) resume(ctx context.Context, request source.ListRequest) (cursor, error) {
	if request.Cursor != "" {
		return parseCursor(request.Cursor)
	}
	var c cursor
	if request.Since != "" {
		number, current := strings.CutPrefix(request.Since, formatVersion)
		if c.Since, _ = strconv.ParseInt(number, 10, 64); !current || c.Since <= 0 {
			return c, errclass.Errorf(errclass.ErrCursorExpired, "the stored mark is not one of this GitHub source")
		}
	}
	latest, err := s.counters().OrZero(ctx, "listing")
	if err != nil {
		return c, err
	}
	c.Number = max(latest, c.Since) + 1
	return c, s.counters().Set(ctx, "listing", &c.Number)
}

func parseCursor(text string) (c cursor, err error) {
	state, current := strings.CutPrefix(text, formatVersion)
	if !current || json.Unmarshal([]byte(state), &c) != nil || c.Number <= 0 || c.Pages < 0 || c.Pages > maxSurveyPages || slices.ContainsFunc(c.Tasks, task.malformed) {
		return c, errclass.Errorf(errclass.ErrCursorExpired, "the stored cursor is not one of this GitHub source")
	}
	return c, nil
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
		owed, err := s.checkpoints().OrZero(ctx, prefix)
		if err != nil {
			return err
		}
		if errors.Is(failure, errDown) && !owed.Exposed {
			return failure
		}
		if err := s.checkpoints().Set(ctx, prefix, new(reportGap(page, prefix, owed, failure))); err != nil {
			return err
		}
	}
	if !more {
		c.Tasks = c.Tasks[1:]
	}
	return nil
}

// reportGap adds a stage that failed to the page, and returns its checkpoint.
func reportGap(page *source.Page, prefix string, owed checkpoint, failure error) checkpoint {
	accessLost := owed.Exposed || errors.Is(failure, errRefused)
	page.Gaps = append(page.Gaps, source.Gap{Prefix: prefix, Err: failure, AccessLost: accessLost})
	return owed.failed(accessLost)
}
