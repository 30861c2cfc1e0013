package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/ledger"
)

// matchmaker finds the keys that arrivals moved from. Absent rows are indexed
// by content, so a search reads little more than the rows that it takes.
type matchmaker struct {
	*batch
	arrivals []*job
	// confirm asks the source whether absent rows are really gone.
	confirm func([]*job)
	// tried holds the absent keys that were considered already.
	tried map[string]bool
}

func (b *batch) newMatchmaker(ctx context.Context, arrivals []*job, confirm func([]*job)) (*matchmaker, error) {
	m := &matchmaker{batch: b, confirm: confirm, tried: map[string]bool{}}
	if len(arrivals) == 0 {
		return m, nil
	}
	absences, err := hasAny(b.rowsOn(ctx, ledger.Absent))
	if absences {
		m.arrivals = arrivals
	}
	return m, err
}

// pair gives arrivals a predecessor from a list, one with the same file name if there is a choice.
func (m *matchmaker) pair(ctx context.Context, list ledger.List, content func(*job) identity.Hash) error {
	for _, closeness := range []int{ledger.SameName, ledger.SameContent} {
		// Another worker may take a candidate first, so search until none is left.
		for found := true; found; {
			alike := map[string][]*job{}
			for _, j := range m.arrivals {
				if j.aim == announce && j.predecessor == nil && !content(j).IsZero() {
					likeness := ledger.Likeness(content(j), j.row.Key)[:closeness]
					alike[likeness] = append(alike[likeness], j)
				}
			}
			rows, suitors, err := m.candidates(ctx, list, alike)
			if err == nil {
				err = m.engage(ctx, rows, suitors)
			}
			if found = len(rows) > 0; err != nil {
				return err
			}
		}
	}
	return nil
}

func movable(row *ledger.Row) bool { return row.Absence != nil && row.Live && row.KeyIsPath }

// candidates returns an absent row for as many of the jobs as it can, and the job for each row's key.
func (m *matchmaker) candidates(ctx context.Context, list ledger.List, alike map[string][]*job) ([]ledger.Row, map[string]*job, error) {
	var rows []ledger.Row
	suitors, now := map[string]*job{}, m.now()
	for _, likeness := range slices.Sorted(maps.Keys(alike)) {
		jobs := alike[likeness]
		for row, err := range m.ledger.Select(ctx, m.name, list, keyrange.Under(likeness)) {
			if err != nil {
				return nil, nil, err
			}
			if m.tried[row.Key] || !movable(&row) || m.leased(&row, now) {
				continue
			}
			m.tried[row.Key], suitors[row.Key], rows = true, jobs[0], append(rows, row)
			if jobs = jobs[1:]; len(jobs) == 0 {
				break
			}
		}
	}
	return rows, suitors, nil
}

// engage reserves absent rows and pairs those that are really gone.
func (m *matchmaker) engage(ctx context.Context, rows []ledger.Row, suitors map[string]*job) error {
	if len(rows) == 0 {
		return nil
	}
	seen := make(map[string]ledger.Committed, len(rows))
	for _, row := range rows {
		seen[row.Key] = row.Committed
	}
	olds, err := m.reserve(ctx, rows, func(row *ledger.Row) bool { return movable(row) && row.Committed == seen[row.Key] })
	if err != nil {
		return err
	}
	m.confirm(olds)
	for _, old := range olds {
		if old.aim == remove {
			j := suitors[old.row.Key]
			j.predecessor, old.successor = old, j
		} else if old.err != nil {
			// The sweeper will meet the same error, and report it.
			m.arrivals, old.err = slices.DeleteFunc(m.arrivals, func(j *job) bool { return j == suitors[old.row.Key] }), nil
		}
	}
	return nil
}

// dissolveStale undoes the pairs whose new key, once read, did not hold the old content.
func (m *matchmaker) dissolveStale() {
	for _, j := range m.jobs {
		old := j.predecessor
		if old != nil && (j.aim != announce || !j.body.known() || !sameBody(j, &old.row.Committed)) {
			j.unpair()
		}
	}
}

// unpair calls off the move that a job is either half of. The old key stays as it is.
func (j *job) unpair() {
	if j.successor != nil {
		j = j.successor
	}
	if old := j.predecessor; old != nil {
		j.predecessor, old.successor, old.aim = nil, nil, leave
	}
}

// sameBody reports whether a job's body is the committed one. Of an adopted
// document only the marker is known.
func sameBody(j *job, committed *ledger.Committed) bool {
	if committed.Adopted {
		return sameContent(j.record, committed)
	}
	return j.body.hash == committed.Hash
}
