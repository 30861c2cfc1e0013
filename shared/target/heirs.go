package target

import (
	"context"
	"slices"

	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
)

// spareHeirs is how many unsuitable documents with the same body are looked past.
const spareHeirs = 16

// withHeirs pairs each deleted document with one that waits with the same body,
// so that the target can move it rather than index it again. The event of the
// move names the heir. Failing that the hash finds it, as when a document moved
// twice while the target was down.
func (u *turn) withHeirs(ctx context.Context, jobs []*job) ([]*job, error) {
	var leaving []*job
	var named []Named[entry]
	for _, j := range jobs {
		if j.event.Type == change.Deleted && j.record.Copy != (Copy{}) {
			if leaving = append(leaving, j); j.heir != "" {
				named = append(named, Named[entry]{Value: entry{ID: j.heir}})
			}
		}
	}
	if len(leaving) == 0 {
		return jobs, nil
	}
	jobs, err := u.pair(ctx, jobs, leaving, named, func(from, heir *job) bool { return from.heir == heir.id })
	if err != nil {
		return nil, err
	}
	alike, err := u.waitingAlike(ctx, leaving)
	if err != nil {
		return nil, err
	}
	return u.pair(ctx, jobs, leaving, alike, func(from, heir *job) bool { return from.event.Source == heir.event.Source })
}

// waitingAlike returns inbox entries with the bodies of those that found no heir.
func (u *turn) waitingAlike(ctx context.Context, leaving []*job) (alike []Named[entry], _ error) {
	wanted := map[string]int{}
	for _, j := range leaving {
		if !j.moved && j.record.Copy.Hash != "" {
			wanted[j.record.Copy.Hash]++
		}
	}
	for _, class := range []string{accesses, arrivals} {
		if first, err := u.inbox(ctx, keyrange.Under(class), 1); err != nil {
			return nil, err
		} else if len(first) == 0 {
			continue
		}
		for hash, count := range wanted {
			entries, err := u.inbox(ctx, keyrange.Under(class+hash), count+spareHeirs)
			if err != nil {
				return nil, err
			}
			alike = append(alike, entries...)
		}
	}
	return alike, nil
}

// pair gives heirs to those leaving, and returns jobs with the heirs among them.
func (u *turn) pair(ctx context.Context, jobs, leaving []*job, entries []Named[entry], suits func(from, heir *job) bool) ([]*job, error) {
	candidates, err := u.load(ctx, entries)
	if err != nil {
		return nil, err
	}
	for _, heir := range candidates {
		known := slices.IndexFunc(jobs, func(j *job) bool { return j.id == heir.id })
		if known >= 0 {
			heir = jobs[known]
		}
		if !heir.visible || heir.forebear != nil || heir.record.Copy != (Copy{}) {
			continue
		}
		from := slices.IndexFunc(leaving, func(j *job) bool { return !j.moved && j.record.Copy.Matches(heir.event) && suits(j, heir) })
		if from < 0 {
			continue
		}
		if heir.forebear, leaving[from].moved = leaving[from], true; known < 0 {
			jobs = append(jobs, heir)
		}
	}
	return jobs, nil
}

// journal lists documents that pass from one record to another. Notes are not
// written atomically, and a document that two records name would be removed
// for the one while the other still needs it.
type journal struct {
	Shelf string `json:"shelf"`
	Moves []move `json:"moves"`
}

type move struct {
	From   string `json:"from"`
	To     string `json:"to"`
	Copy   Copy   `json:"copy"`
	Access string `json:"access,omitempty"`
}

// inherits reports whether the job takes over a document that the target has its own name for.
func (j *job) inherits() bool { return j.forebear != nil && j.forebear.record.Copy.Ref != "" }

func (j *job) inherit() {
	if j.inherits() {
		j.record.Copy, j.forebear.record.Copy = j.forebear.record.Copy, Copy{}
		j.record.Access = j.forebear.record.Access
	}
}

func journalOf(jobs []*job, records ledger.Namespace) (found journal) {
	for _, j := range jobs {
		if j.inherits() {
			found.Shelf, found.Moves = records.Name, append(found.Moves, move{j.forebear.id, j.id, j.forebear.record.Copy, j.forebear.record.Access})
		}
	}
	return found
}

// finishJournal makes the moves in the stored state, which is safe to repeat.
func (u *turn) finishJournal(ctx context.Context) error {
	moves, shelf := u.state.Journal.Moves, u.shelf(u.state.Journal.Shelf)
	if len(moves) == 0 {
		return nil
	}
	var ids []string
	for _, m := range moves {
		ids = append(ids, m.From, m.To)
	}
	records, err := ReadNotes[record](ctx, u.opt.Ledger, shelf, ids...)
	if err != nil {
		return err
	}
	var notes []kv.Entry
	for i, m := range moves {
		from, to := records[2*i], records[2*i+1]
		from.Copy, from.Done = Copy{}, false
		to.Copy, to.Done, to.Access = m.Copy, false, m.Access
		notes = append(notes, NewNote(m.From, from), NewNote(m.To, to))
	}
	if err := u.opt.Ledger.WriteEntries(ctx, shelf, notes...); err != nil {
		return err
	}
	u.state.Journal = journal{}
	return u.save(ctx)
}
