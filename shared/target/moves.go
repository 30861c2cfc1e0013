package target

import (
	"context"
	"slices"

	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
)

// spareCandidates is how many unsuitable documents with the same body are looked past.
const spareCandidates = 16

// withSuccessors pairs each deleted document with one that waits with the same body,
// so that the target can move it rather than index it again. The event of the
// move names the successor. Failing that the hash finds it, as when a document moved
// twice while the target was down.
func (r *round) withSuccessors(ctx context.Context, jobs []*job) ([]*job, error) {
	var leaving []*job
	var named []kv.Named[inboxItem]
	for _, j := range jobs {
		if j.event.Type == change.Deleted && j.record.Copy != (Copy{}) {
			leaving = append(leaving, j)
			if j.successor != "" {
				named = append(named, kv.Named[inboxItem]{Value: inboxItem{ID: j.successor}})
			}
		}
	}
	if len(leaving) == 0 {
		return jobs, nil
	}
	jobs, err := r.pair(ctx, jobs, leaving, named, func(from, successor *job) bool { return from.successor == successor.id })
	if err != nil {
		return nil, err
	}
	alike, err := r.waitingAlike(ctx, leaving)
	if err != nil {
		return nil, err
	}
	return r.pair(ctx, jobs, leaving, alike, func(from, successor *job) bool { return from.event.Source == successor.event.Source })
}

// waitingAlike returns inbox items with the bodies of those that found no successor.
func (r *round) waitingAlike(ctx context.Context, leaving []*job) (alike []kv.Named[inboxItem], _ error) {
	wanted := map[string]int{}
	for _, j := range leaving {
		if !j.moved && j.record.Copy.Hash != "" {
			wanted[j.record.Copy.Hash]++
		}
	}
	for _, class := range []string{accessChanges, arrivals} {
		first, err := r.store.inbox.First(ctx, keyrange.Under(class), 1)
		if err != nil {
			return nil, err
		}
		if len(first) == 0 {
			continue
		}
		for hash, count := range wanted {
			items, err := r.store.inbox.First(ctx, keyrange.Under(class+hash), count+spareCandidates)
			if err != nil {
				return nil, err
			}
			alike = append(alike, items...)
		}
	}
	return alike, nil
}

// pair gives successors to those leaving, and returns jobs with the successors among them.
func (r *round) pair(ctx context.Context, jobs, leaving []*job, items []kv.Named[inboxItem], suits func(from, successor *job) bool) ([]*job, error) {
	candidates, err := r.load(ctx, items)
	if err != nil {
		return nil, err
	}
	for _, successor := range candidates {
		known := slices.IndexFunc(jobs, func(j *job) bool { return j.id == successor.id })
		if known >= 0 {
			successor = jobs[known]
		}
		if !successor.visible || successor.predecessor != nil || successor.record.Copy != (Copy{}) {
			continue
		}
		from := slices.IndexFunc(leaving, func(j *job) bool { return !j.moved && j.record.Copy.Matches(successor.event) && suits(j, successor) })
		if from < 0 {
			continue
		}
		successor.predecessor, leaving[from].moved = leaving[from], true
		if known < 0 {
			jobs = append(jobs, successor)
		}
	}
	return jobs, nil
}

// journal lists documents that pass from one record to another. Records are not
// written atomically, and a document that two records name would be removed
// for the one while the other still needs it.
type journal struct {
	Namespace string `json:"shelf"`
	Moves     []move `json:"moves"`
}

type move struct {
	From   string `json:"from"`
	To     string `json:"to"`
	Copy   Copy   `json:"copy"`
	Access string `json:"access,omitempty"`
}

// inherits reports whether the job takes over a document that the target has its own name for.
func (j *job) inherits() bool { return j.predecessor != nil && j.predecessor.record.Copy.Ref != "" }

func (j *job) inherit() {
	if j.inherits() {
		j.record.Copy, j.predecessor.record.Copy = j.predecessor.record.Copy, Copy{}
		j.record.Access = j.predecessor.record.Access
	}
}

func journalOf(jobs []*job, namespace string) journal {
	var moves []move
	for _, j := range jobs {
		if j.inherits() {
			from := j.predecessor
			moves = append(moves, move{From: from.id, To: j.id, Copy: from.record.Copy, Access: from.record.Access})
		}
	}
	if len(moves) == 0 {
		return journal{}
	}
	return journal{Namespace: namespace, Moves: moves}
}

// finishJournal makes the moves in the stored state, which is safe to repeat.
func (r *round) finishJournal(ctx context.Context) error {
	moves, records := r.state.Journal.Moves, r.store.recordsIn(r.state.Journal.Namespace)
	if len(moves) == 0 {
		return nil
	}
	var ids []string
	for _, m := range moves {
		ids = append(ids, m.From, m.To)
	}
	stored, err := records.get(ctx, ids...)
	if err != nil {
		return err
	}
	changed := map[string]*record{}
	for i, m := range moves {
		from, to := &stored[2*i], &stored[2*i+1]
		from.Copy, from.Done = Copy{}, false
		to.Copy, to.Done, to.Access = m.Copy, false, m.Access
		changed[m.From], changed[m.To] = from, to
	}
	if err := records.table.Put(ctx, changed); err != nil {
		return err
	}
	r.state.Journal = journal{}
	return r.saveState(ctx)
}
