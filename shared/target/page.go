package target

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
)

const pageSize = 200

// page deals with the head of the inbox, and reports whether there was any.
func (u *turn) page(ctx context.Context) (more bool, _ error) {
	entries, err := u.inbox(ctx, keyrange.Span{}, pageSize)
	if err != nil || len(entries) == 0 {
		return false, err
	}
	jobs, err := u.load(ctx, entries)
	if err != nil {
		return false, err
	}
	if u.traits.Moves {
		if jobs, err = u.withHeirs(ctx, jobs); err != nil {
			return false, err
		}
	}
	var needed []*job
	for _, j := range jobs {
		if j.needed(u.traits) {
			needed = append(needed, j)
		}
	}
	if err := u.begin(ctx, needed); err != nil {
		return false, err
	}
	stopped := u.send(ctx, needed)
	ctx, cancel := wrapUp(ctx)
	defer cancel()
	return true, errors.Join(stopped, u.finish(ctx, jobs, needed))
}

// load returns one job for each ID among the entries.
func (u *turn) load(ctx context.Context, entries []Named[entry]) ([]*job, error) {
	var jobs []*job
	var ids []string
	byID := map[string]*job{}
	for _, named := range entries {
		e, j := named.Value, byID[named.Value.ID]
		if j == nil {
			// The event stands in for a tombstone that has expired.
			j = &job{id: e.ID, event: change.Event{Type: change.Deleted, Version: e.Version}}
			byID[e.ID], jobs, ids = j, append(jobs, j), append(ids, e.ID)
		}
		if named.Name != "" {
			j.entries = append(j.entries, named.Name)
		}
		if j.heir, j.force = cmp.Or(e.Heir, j.heir), j.force || e.Force; e.Reindex {
			j.reindex = max(j.reindex, e.Version)
		}
	}
	events, err := u.opt.Ledger.Recall(ctx, ledgerName(u.Name()), ids)
	if err != nil {
		return nil, err
	}
	records, err := ReadNotes[record](ctx, u.opt.Ledger, u.records, ids...)
	for i, j := range jobs {
		if j.record = records[i]; events[i] != nil {
			j.event, j.visible = *events[i], u.filter.admits(events[i])
		}
		if j.event.Reindex {
			j.reindex = j.event.Version
		}
	}
	return jobs, err
}

// begin records that the jobs are under way, and puts them in the order to send them in.
func (u *turn) begin(ctx context.Context, jobs []*job) error {
	if len(jobs) == 0 {
		return nil
	}
	if err := u.reach(ctx); err != nil {
		return err
	}
	// An heir must be told of before its forebear's removal.
	slices.SortStableFunc(jobs, func(a, b *job) int { return cmp.Compare(a.rank(), b.rank()) })
	u.state.Unsettled, u.state.Journal = true, journalOf(jobs, u.records)
	if err := u.save(ctx); err != nil {
		return err
	}
	if err := u.finishJournal(ctx); err != nil {
		return err
	}
	notes := make([]kv.Entry, len(jobs))
	for i, j := range jobs {
		j.inherit()
		j.begin(u.traits.Format)
		notes[i] = NewNote(j.id, j.record)
	}
	return u.opt.Ledger.WriteEntries(ctx, u.records, notes...)
}

func (j *job) rank() int {
	if j.forebear != nil {
		return 0
	}
	return 1
}

// finish stores what came of the jobs that were needed, and takes all but the
// unanswered out of the inbox.
func (u *turn) finish(ctx context.Context, jobs, needed []*job) error {
	var records, setbacks, answered []kv.Entry
	retry := u.state.Retry
	for _, j := range jobs {
		switch {
		case !slices.Contains(needed, j):
			u.countWithheld(j)
		case !j.finished:
			continue
		case j.failure != nil:
			setbacks = append(setbacks, u.setAside(ctx, j))
			records = append(records, NewNote(j.id, j.record))
		default:
			if j.retried {
				setbacks = append(setbacks, kv.Entry{Name: j.id})
			}
			records = append(records, u.succeed(j))
		}
		for _, name := range j.entries {
			answered = append(answered, kv.Entry{Name: name})
		}
	}
	if !u.state.Retry.Equal(retry) {
		if err := u.save(ctx); err != nil {
			return err
		}
	}
	if err := u.opt.Ledger.WriteEntries(ctx, u.aside(), setbacks...); err != nil {
		return err
	}
	if err := u.opt.Ledger.WriteEntries(ctx, u.records, records...); err != nil {
		return err
	}
	return u.opt.Ledger.WriteEntries(ctx, u.shelf(inboxShelf), answered...)
}

func (u *turn) countWithheld(j *job) {
	switch {
	case j.visible || j.event.Type == change.Deleted || !u.filter.covers(j.event.Source):
	case j.event.ACL == nil:
		u.result.Unknown++
	default:
		u.result.Withheld++
	}
}

func (u *turn) succeed(j *job) kv.Entry {
	j.succeed()
	note := NewNote(j.id, j.record)
	switch {
	case j.visible:
		u.result.Sent++
	case !j.moved:
		u.result.Removed++
	}
	if j.event.Type == change.Deleted {
		note.Expires = u.opt.Now().Add(ledger.TombstoneLife)
	}
	return note
}

func (u *turn) setAside(ctx context.Context, j *job) kv.Entry {
	j.record.Failures++
	u.result.Rejected++
	failed := setback{Cause: u.describe(j.failure), Urgent: j.exposed()}
	switch wait := retryWait(j.record.Failures); {
	case failed.Urgent:
		failed.Retry = u.opt.Now().Add(min(wait, urgentWait))
	case !errors.Is(j.failure, ErrLasting):
		failed.Retry = u.opt.Now().Add(wait)
	}
	u.retryBy(failed.Retry)
	u.opt.Log.WarnContext(ctx, "a document was set aside", "target", u.Name(), "id", j.id, "error", failed.Cause)
	return NewNote(j.id, failed)
}
