package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-sync/tidemark/shared/budget"
	"github.com/tidemark-sync/tidemark/shared/ledger"
)

// Health is a source's condition in one word.
type Health string

// The conditions, worst first.
const (
	Failing     Health = "failing"
	Held        Health = "held"
	Throttled   Health = "throttled"
	Backfilling Health = "backfilling"
	Healthy     Health = "healthy"
)

// Status is what the ledger knows of a source.
type Status struct {
	Name  string `json:"name"`
	Place string `json:"place,omitempty"`
	// Configured is false for a source that only the ledger knows.
	Configured bool   `json:"configured"`
	Health     Health `json:"health"`
	// Cause and Next explain any other Health than Healthy.
	Cause string `json:"cause,omitempty"`
	Next  string `json:"next,omitempty"`

	Documents int64 `json:"documents"`
	// Unreadable counts those of them that admit no one.
	Unreadable int64 `json:"unreadable"`
	// Backlog counts the documents that await a fetcher.
	Backlog int64 `json:"backlog"`
	Held    int64 `json:"held"`
	Failing int64 `json:"failing"`
	Skipped int64 `json:"skipped"`
	// Failures are the first few of the Failing.
	Failures []DocumentFailure `json:"failures,omitempty"`
	Warnings []string          `json:"warnings,omitempty"`

	// LastSuccess is when a listing last reached its end, and LagSeconds the time since.
	LastSuccess time.Time     `json:"last_success,omitzero"`
	LagSeconds  int64         `json:"lag_seconds"`
	LastSweep   time.Time     `json:"last_sweep,omitzero"`
	Budget      budget.Status `json:"budget"`
}

// DocumentFailure says why a document is not up to date.
type DocumentFailure struct {
	Key      string    `json:"key"`
	Path     string    `json:"path,omitempty"`
	Reason   string    `json:"reason"`
	Attempts int       `json:"attempts"`
	NextTry  time.Time `json:"next_try"`
}

const maxFailuresShown = 10

// Status describes every source that is configured or has documents. It reads only the ledger.
func (e *Engine) Status(ctx context.Context) ([]Status, error) {
	states, c, err := e.allStates(ctx)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(states, func(name string, s state) bool {
		_, configured := e.configured(name)
		return !isSourceName(name) || !configured && !s.Purged.IsZero()
	})
	for _, settings := range e.opt.Config.Sources {
		if _, known := states[settings.Name]; !known {
			states[settings.Name] = state{control: c}
		}
	}
	statuses := []Status{}
	for _, name := range slices.Sorted(maps.Keys(states)) {
		status, err := e.pipeline(name).status(ctx, states[name])
		if err != nil {
			return nil, err
		}
		statuses = append(statuses, status)
	}
	return statuses, nil
}

func (p *pipeline) status(ctx context.Context, s state) (status Status, err error) {
	status = Status{Name: p.name, Place: s.Place, Held: s.Held, Warnings: slices.Concat(s.Warnings, s.Conflicts, p.doubtWarnings(&s)), LastSuccess: s.Finished, LastSweep: s.Swept}
	_, status.Configured = p.configured(p.name)
	if !s.Finished.IsZero() {
		status.LagSeconds = int64(max(p.now().Sub(s.Finished), 0).Seconds())
	}
	if status.Documents, err = p.ledger.Documents(ctx, p.name); err != nil {
		return status, err
	}
	if status.Unreadable, err = p.ledger.Unreadable(ctx, p.name); err != nil {
		return status, err
	}
	totals := map[ledger.List]*int64{
		ledger.Queued: &status.Backlog, ledger.Arrivals: &status.Backlog, ledger.Failed: &status.Failing, ledger.Skipped: &status.Skipped,
	}
	for list, total := range totals {
		n, err := p.ledger.Count(ctx, p.name, list)
		if err != nil {
			return status, err
		}
		*total += n
	}
	if status.Failing > 0 {
		if status.Failures, err = p.firstFailures(ctx); err != nil {
			return status, err
		}
	}
	if s.Limit.Name != "" {
		if status.Budget, err = budget.New(p.ledger, s.Limit, budget.Options{Now: p.opt.Now}).Status(ctx); err != nil {
			return status, err
		}
	}
	status.diagnose(&s, p.overdue(&s, status.Configured), p.now())
	if status.Health == Healthy && status.Configured && !p.settings.Typed && (s.Rules != p.policy.rules || p.doubtsChanged(&s, s.Applied)) {
		status.Health, status.Cause = Backfilling, "its rules, patterns or groups have changed since it was last listed"
		status.Next = fmt.Sprintf("wait, or if nothing is running, run `tidemark sync %s`", p.name)
	}
	return status, nil
}

// doubtWarnings say what the source's documents give up for groups that cannot be confirmed.
func (p *pipeline) doubtWarnings(s *state) (warnings []string) {
	d := s.control.Doubts
	affected := func(set groupSet, ruled []string, native bool) string {
		names := slices.DeleteFunc(slices.Clone(ruled), func(group string) bool { return !set.has(group) })
		if native && set.All {
			return "any group"
		} else if native {
			names = set.Names
		}
		return shorten(strings.Join(names, ", "), maxReasonBytes)
	}
	if groups := affected(d.Stale, p.policy.allowed, s.NativeAccess); groups != "" {
		warnings = append(warnings, "until its members can be confirmed, nothing is granted to "+groups)
	}
	if groups := affected(d.Unknown, p.policy.denied, s.Denies); groups != "" {
		warnings = append(warnings, "until its members can be confirmed, no one may read what denies "+groups)
	}
	return warnings
}

func (p *pipeline) firstFailures(ctx context.Context) ([]DocumentFailure, error) {
	var failures []DocumentFailure
	for row, err := range p.rowsOn(ctx, ledger.Failed) {
		if err != nil {
			return nil, err
		}
		claim := row.Claim
		failure := DocumentFailure{Key: row.Key, Reason: claim.Failure.Reason, Attempts: claim.Failure.Attempts, NextTry: claim.Due}
		if claim.Record != nil {
			failure.Path = claim.Record.Path
		}
		if failures = append(failures, failure); len(failures) == maxFailuresShown {
			break
		}
	}
	return failures, nil
}

// overdue reports whether a source that runs by a schedule has missed several turns.
func (p *pipeline) overdue(s *state, configured bool) bool {
	return configured && !p.opt.Exclusive && !s.Triggered.IsZero() && p.now().Sub(s.Triggered) > 3*p.settings.Every+time.Hour
}

// throttleMemory is how long after its last wait a source with work to do still reads as throttled.
const throttleMemory = 2 * time.Minute

// diagnose names the worst thing about a source, and what to do about it.
func (t *Status) diagnose(s *state, overdue bool, now time.Time) {
	say := func(health Health, next, cause string, args ...any) {
		t.Health, t.Cause, t.Next = health, fmt.Sprintf(cause, args...), strings.ReplaceAll(next, "NAME", t.Name)
	}
	slowed := (t.Backlog > 0 || s.Pass != nil) && now.Sub(t.Budget.LastThrottledAt) < throttleMemory
	switch {
	case s.Error != "":
		next := "put that right; `tidemark check NAME` tries it at once. Nothing is deleted meanwhile"
		if !s.Refused.IsZero() {
			next += ", but after a day of refusals its documents admit no one until it is listed again"
		}
		say(Failing, next, "%s", s.Error)
	case overdue:
		say(Failing, "see that the schedule is enabled, and read the lister's log", "no pass has started since %s", s.Triggered.Format(time.RFC3339))
	case t.Held > 0:
		cause := "%d of %d documents are missing from the source"
		if s.Empty {
			cause = "the source listed nothing, so %d of %d documents are missing"
		}
		say(Held, "if they are meant to go, run `tidemark sweep NAME --approve`; if they come back, the hold clears by itself", cause, t.Held, t.Documents)
	case len(s.Gaps) > 0:
		say(Failing, "put that right; the next pass lists it again. Nothing in that part is deleted meanwhile", "%s", s.Gaps[0])
	case s.GroupsError != "":
		say(Failing, "put that right; the next sync reads them again. A group that is refused grants nothing, nor does any after a day of failures",
			"its groups cannot be read: %s", s.GroupsError)
	case s.Unconfirmed != "":
		say(Failing, "put that right; the next pass looks again. The document stays meanwhile", "a deletion cannot be confirmed: %s", s.Unconfirmed)
	case len(t.Failures) > 0:
		say(Failing, "put that right and run `tidemark retry NAME`, or exclude it. Its last good version stays",
			"%d cannot be synced, such as %s: %s", t.Failing, cmp.Or(t.Failures[0].Path, t.Failures[0].Key), t.Failures[0].Reason)
	case t.Budget.PausedUntil.After(now):
		say(Throttled, "nothing: work goes on by itself then. If it keeps happening, lower `budget`",
			"the source asked for a pause until %s", t.Budget.PausedUntil.UTC().Format(time.RFC3339))
	case slowed && t.Budget.Rate == 0:
		say(Throttled, "nothing: work goes on more slowly. To stay below its limit, set a `budget`",
			"the source keeps asking for pauses, with %d documents to go", t.Backlog)
	case slowed:
		say(Throttled, "wait, raise `budget`, or put the backfill first with `tidemark boost NAME --for 1h`",
			"the budget of %.3g a second is spent, with %d documents to go", t.Budget.Rate, t.Backlog)
	case t.Backlog > 0:
		say(Backfilling, "wait, or if nothing is running, run `tidemark sync NAME`", "%d documents are still to be fetched", t.Backlog)
	case s.Finished.IsZero():
		say(Backfilling, "wait, or if nothing is running, run `tidemark sync NAME`", "%s", "no listing has finished yet")
	default:
		t.Health = Healthy
	}
}
