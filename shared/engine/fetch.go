package engine

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/corpus"
	"github.com/tidemark-sync/tidemark/shared/errclass"
	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/queue"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// fetch works off the claims that a message points at.
func (p *pipeline) fetch(ctx context.Context, message queue.Message) (outcome, error) {
	defer p.observe(Counts{Finished: int64(len(message.Keys))})
	if message.Task == queue.Fetch {
		leave, wait, err := p.admit(ctx, queue.Fetch)
		if err != nil {
			return outcome{}, err
		}
		if wait > 0 {
			return outcome{}, p.postpone(ctx, message, message.Keys, wait)
		}
		defer leave()
	}
	rows, err := p.ledger.Get(ctx, p.name, message.Keys)
	if err != nil {
		return outcome{}, err
	}

	// A worker that died may have been killed by one of its documents. Tried
	// singly, that one cannot take the others with it again.
	suspect := func(row *ledger.Row) bool { return row.Lease != nil && len(rows) > 1 && !p.opt.Exclusive }
	queued := func(row *ledger.Row) bool { return row.Claim != nil && row.Claim.Sender != 0 }
	b := p.newBatch(ctx)
	b.admitted = message.Task == queue.Fetch
	jobs, err := b.reserve(ctx, rows, func(row *ledger.Row) bool { return queued(row) && !suspect(row) })
	if err == nil {
		err = b.prepare(ctx, jobs)
	}
	result, err := b.finish(ctx, err)
	if ctx.Err() != nil || errors.Is(err, ErrSuperseded) {
		return result, errors.Join(err, ctx.Err())
	}

	var (
		later []string
		wait  time.Duration
	)
	for _, j := range jobs {
		if d, throttled := errclass.ThrottledFor(j.err); throttled {
			later, wait = append(later, j.row.Key), max(wait, d)
		} else if errors.Is(j.err, errOutOfTime) {
			err = errors.Join(err, p.postpone(ctx, message, []string{j.row.Key}, 0))
		}
	}
	for i := range rows {
		// A holder that lives queues the key again itself. This is in case it does not.
		if row := &rows[i]; queued(row) && row.Lease != nil && row.Lease.ID != b.lease.ID && !p.opt.Exclusive {
			err = errors.Join(err, p.postpone(ctx, message, []string{row.Key}, max(row.Lease.Until.Sub(p.now()), 0)))
		}
	}
	return result, errors.Join(err, p.postpone(ctx, message, later, wait))
}

// prepare reads whatever the jobs need from the source and gives each its aim.
func (b *batch) prepare(ctx context.Context, jobs []*job) error {
	reads, cancel := untilStop(ctx, stoppingTime(ctx))
	defer cancel()
	for _, j := range jobs {
		b.takeClaim(j)
	}
	b.lookAgain(reads, only(jobs, func(j *job) bool {
		return j.aim == announce && j.row.Claim.MayBeOutdated && sameContent(j.record, &j.row.Committed)
	}))
	readEach(reads, b.pipeline, only(jobs, func(j *job) bool { return j.aim == announce && j.accessUnread }),
		func(j *job) { b.readAccess(reads, j) })

	arrivals := only(jobs, func(j *job) bool { return j.aim == announce && j.row.Claim.Arrival && !j.row.Live })
	moves, err := b.newMatchmaker(ctx, arrivals, func(olds []*job) { b.confirmAbsence(reads, olds) })
	if err == nil {
		err = moves.pair(ctx, ledger.Absent, func(j *job) identity.Hash { return j.record.Marker() })
	}
	if err == nil {
		err = inParallel(ctx, b.opt.Writes, only(jobs, func(j *job) bool { return j.aim == announce }), b.reuseBody)
	}
	if err != nil {
		return err
	}
	if err := b.downloadIfAdmitted(reads, only(jobs, func(j *job) bool { return j.aim == announce && !j.body.known() })); err != nil {
		return err
	}
	moves.dissolveStale()
	if err := moves.pair(ctx, ledger.AbsentByHash, func(j *job) identity.Hash { return j.body.hash }); err != nil {
		return err
	}
	if err := b.confirmAccess(ctx, jobs); err != nil {
		return err
	}
	for _, j := range jobs {
		j.fallBack(b.location(j.row.Key, j.row.Slot))
	}
	return nil
}

// takeClaim aims a job at the state that its claim asks for.
func (b *batch) takeClaim(j *job) {
	j.aim, j.accessUnread = announce, j.row.Claim.AccessUnread
	switch claimed := j.row.Claim.Record; {
	case claimed != nil:
		record := *claimed
		j.record = &record
	case !j.row.Live:
		j.aim = remove
		return
	case j.last != nil:
		j.record = recordOf(&j.row, j.last)
	default:
		j.record = &source.Record{Key: j.row.Key, Partial: true}
		return
	}
}

// reuseBody spares a job its download if the corpus has the content, under its
// own key or the one it moved from.
func (b *batch) reuseBody(ctx context.Context, j *job) error {
	holder := j
	if j.predecessor != nil {
		holder = j.predecessor
	}
	if j.reindex() || holder.row.Adopted || !sameContent(j.record, &holder.row.Committed) {
		return nil
	}
	if j.record.Partial {
		if holder != j || j.last == nil || j.redo() {
			return nil
		}
		whole := recordOf(&j.row, j.last)
		whole.ACL, j.record = j.record.ACL, whole
	}
	origin, err := b.findCommittedBody(ctx, holder, j.row.Key)
	if origin == "" {
		return err
	}
	held := holder.committedBody(origin)
	if corpus.Extension(j.record.Name) != holder.row.Slot.Extension {
		held.mediaType = ""
	}
	j.body = held
	return nil
}

// findCommittedBody returns where a live row's body lies, or "" if an unfinished
// attempt has lost it, or has passed it to a key other than taker that may delete it.
func (b *batch) findCommittedBody(ctx context.Context, j *job, taker string) (string, error) {
	for _, slot := range j.occupied() {
		location := b.location(j.row.Key, slot)
		if !j.redo() {
			return location, nil
		}
		if heir, err := b.heirOf(ctx, j.row.Key, slot); err != nil {
			return "", err
		} else if heir != "" && heir != taker {
			continue
		}
		if hash, err := b.hashOf(ctx, location); err != nil {
			return "", err
		} else if hash == j.row.Hash {
			return location, nil
		}
	}
	return "", nil
}

func (j *job) committedBody(location string) body {
	held := body{hash: j.row.Hash, size: j.row.Size, origin: location}
	if j.last != nil {
		held.mediaType = j.last.Content.Type
	}
	return held
}

// hashOf returns the hash of what the corpus holds at a location, or zero if nothing.
func (b *batch) hashOf(ctx context.Context, location string) (identity.Hash, error) {
	file, err := b.opt.Corpus.Open(ctx, location)
	if errors.Is(err, fs.ErrNotExist) {
		return identity.Hash{}, nil
	} else if err != nil {
		return identity.Hash{}, err
	}
	defer file.Close()
	var digest identity.Digest
	_, err = io.Copy(&digest, file)
	return digest.Sum(), err
}

// fallBack gives a job whose download came to nothing another aim. A change of
// access never waits for a download, but new readers must not see the old body.
func (j *job) fallBack(location string) {
	if j.aim != announce || j.body.known() {
		return
	}
	j.aim = leave
	// There is no telling whose bytes an unfinished attempt left, nor for whom.
	doubtful := j.redo() && (isFailure(j.err) || errors.Is(j.err, errGone) || j.evicts())
	if j.last == nil {
		// With no event to fall back on, that attempt can only be undone.
		if doubtful && !j.row.Adopted {
			j.aim = remove
		}
		return
	}
	if j.record.ACL.Fingerprint() == j.row.Access && !doubtful {
		return
	}
	narrowed := recordOf(&j.row, j.last)
	if narrowed.ACL = access.Intersect(j.record.ACL, j.last.ACL); j.redo() {
		narrowed.ACL = nil
	}
	if narrowed.ACL.Fingerprint() != j.row.Access || j.redo() {
		j.aim, j.record, j.body = narrow, narrowed, j.committedBody(location)
	}
}
