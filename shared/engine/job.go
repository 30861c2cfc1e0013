package engine

import (
	"context"
	"slices"

	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/corpus"
	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// batch is one worker's attempt at some rows, under one lease. Its jobs go
// through each step together, so that they share its requests and flushes.
type batch struct {
	*pipeline
	lease    *ledger.Lease
	jobs     []*job
	resolver resolver
	// admitted says that the worker has been let at the source already.
	admitted bool
	// reported says that a failure of our own storage was passed on. One is enough.
	reported bool
}

// job is the work on one row.
type job struct {
	// row is as it was reserved: its Version is the job's, its Claim what the job answers.
	row  ledger.Row
	last *change.Event

	aim aim
	// absent says that the row was reserved for its absence, not its claim.
	absent bool
	// record and body are the state to publish.
	record *source.Record
	body   body
	slot   ledger.Slot
	// accessUnread says that the record's ACL has still to be read.
	accessUnread bool
	// A move is two jobs. The new key's has the old key's as its predecessor.
	predecessor, successor *job
	// foreign are the IDs that the row mentions but another key has taken since.
	foreign []identity.Hash

	// err is why the claim stays. The job may still publish, to narrow access.
	err error
	// wrote says that corpus, feed or the title of an ID may have been changed.
	wrote bool
}

// aim is what a job does to corpus and feed.
type aim int

const (
	// leave changes nothing.
	leave aim = iota
	// announce publishes the job's record and body.
	announce
	// narrow publishes the committed body for fewer readers.
	narrow
	// remove takes the document out.
	remove
)

// body is a document's content and where it is now: in a draft, or in the corpus at origin.
type body struct {
	hash      identity.Hash
	size      int64
	mediaType string
	draft     corpus.Draft
	origin    string
}

func (b *body) known() bool { return !b.hash.IsZero() }

// redo reports whether an earlier attempt may have left corpus and feed in any state.
func (j *job) redo() bool { return len(j.row.Lease.Strays) > 0 }

func (j *job) reindex() bool { return j.aim != narrow && j.row.Claim != nil && j.row.Claim.Reindex }

// occupied returns the places where the document was or may have been before this job.
func (j *job) occupied() []ledger.Slot {
	if !j.row.Live {
		return j.row.Lease.Strays
	}
	return union([]ledger.Slot{j.row.Slot}, j.row.Lease.Strays)
}

// slots returns every place where the document is or may be.
func (j *job) slots() []ledger.Slot { return union(j.row.Lease.Strays, j.row.Lease.Slots) }

func (p *pipeline) newBatch(ctx context.Context) *batch {
	return &batch{pipeline: p, lease: p.newLease(ctx, kv.NewToken())}
}

// reserve leases those rows that are free and still wanted when they are
// written, each at its next version. It leaves rows as they are stored.
func (b *batch) reserve(ctx context.Context, rows []ledger.Row, wanted func(*ledger.Row) bool) ([]*job, error) {
	now, taken := b.now(), make([]bool, len(rows))
	err := b.rewrite(ctx, rows, func(i int, row ledger.Row) (ledger.Row, bool) {
		if taken[i] = !b.leased(&row, now) && wanted(&row); !taken[i] {
			return row, false
		}
		lease := *b.lease
		lease.Slots, lease.Strays = b.expectedSlots(&row), row.Strays
		if abandoned := row.Lease; abandoned != nil {
			lease.Strays = union(lease.Strays, abandoned.Strays, abandoned.Slots)
		}
		row.Lease, row.Strays, row.Version = &lease, nil, max(row.Version+1, now.UnixMilli())
		return row, true
	})
	if err != nil {
		return nil, err
	}
	reserved := pick(rows, taken)
	jobs := make([]*job, len(reserved))
	for i, row := range reserved {
		jobs[i] = &job{row: row}
	}
	b.jobs = append(b.jobs, jobs...)
	last, err := b.lastEvents(ctx, reserved)
	for i, event := range last {
		jobs[i].last = event
	}
	return jobs, err
}

// expectedSlots returns where a row's document is and where its claim will
// probably put it. A good guess saves the write that would name the place later.
func (p *pipeline) expectedSlots(row *ledger.Row) []ledger.Slot {
	var slots []ledger.Slot
	if row.Live {
		slots = append(slots, row.Slot)
	}
	if row.Claim != nil && row.Claim.Record != nil && !p.settings.ContentIdentity {
		slots = union(slots, []ledger.Slot{p.keySlot(row, row.Claim.Record)})
	}
	return slots
}

func union(lists ...[]ledger.Slot) []ledger.Slot {
	var all []ledger.Slot
	for _, list := range lists {
		for _, slot := range list {
			if !slices.Contains(all, slot) {
				all = append(all, slot)
			}
		}
	}
	return all
}

func (p *pipeline) location(key string, slot ledger.Slot) string {
	return corpus.BodyLocation(p.name, p.idOf(key, slot).String(), slot.Extension)
}

func rowsOf(jobs []*job) []ledger.Row {
	rows := make([]ledger.Row, len(jobs))
	for i, j := range jobs {
		rows[i] = j.row
	}
	return rows
}

func keysOf(jobs []*job) []string {
	keys := make([]string, len(jobs))
	for i, j := range jobs {
		keys[i] = j.row.Key
	}
	return keys
}

// only returns the jobs that keep accepts.
func only(jobs []*job, keep func(*job) bool) []*job {
	return slices.DeleteFunc(slices.Clone(jobs), func(j *job) bool { return !keep(j) })
}
