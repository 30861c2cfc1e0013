package engine

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/tidemark-sync/tidemark/shared/errclass"
	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/queue"
	"github.com/tidemark-sync/tidemark/shared/source"
)

var (
	// errGone says that a claimed key has left the source, or the part of it that is wanted.
	errGone     = errors.New("it is gone")
	errTooLarge = errors.New("it is larger than max_size")
	errTooSlow  = errors.New("its download takes longer than the function may run: lower max_size or exclude it")
	errLeftOut  = errors.New("the source's answer left it out")
	errLabel    = errors.New("its path, name and metadata take more than 96 KiB: shorten them or exclude it")
)

// maxCuts is how often a body that breaks off is read again at once.
const maxCuts = 3

// downloadIfAdmitted is download for a worker that may have come to change
// access, which waits for nothing, and so has not yet asked to be admitted.
func (b *batch) downloadIfAdmitted(ctx context.Context, jobs []*job) error {
	if !b.admitted && len(jobs) > 0 && ctx.Err() == nil {
		leave, wait, err := b.admit(ctx, queue.Restate)
		if err != nil {
			return err
		}
		if wait > 0 {
			for _, j := range jobs {
				j.err = &errclass.ThrottledError{Wait: wait}
			}
			return nil
		}
		defer leave()
	}
	b.download(ctx, jobs)
	return nil
}

// download stages the body of each job, or leaves in the job why it could not.
func (b *batch) download(ctx context.Context, jobs []*job) {
	if getter, ok := able[source.BatchGetter](b.pipeline); ok {
		parts := slices.Collect(slices.Chunk(jobs, getter.BatchSize()))
		readEach(ctx, b.pipeline, parts, func(part []*job) { b.downloadTogether(ctx, part) })
	} else {
		readEach(ctx, b.pipeline, jobs, func(j *job) { b.downloadOne(ctx, j) })
	}
	// Not while a body is open: the source may need that connection to answer.
	for _, j := range jobs {
		if j.body.known() {
			b.sightDownload(ctx, j)
		}
	}
}

func (b *batch) downloadOne(ctx context.Context, j *job) {
	for cuts := 0; ; cuts++ {
		value, err := ask(ctx, b.pipeline, func(s source.Source) (source.Value, error) { return s.GetValue(ctx, j.row.Key) })
		if err == nil {
			err = b.stage(ctx, j, value)
			if cuts < maxCuts && isSourceError(err) && isFailure(interruption(ctx, err)) && !errclass.IsPermanent(err) {
				continue
			}
		}
		b.noteDownload(ctx, j, err)
		return
	}
}

func (b *batch) downloadTogether(ctx context.Context, jobs []*job) {
	waiting := make(map[string]*job, len(jobs))
	for _, j := range jobs {
		waiting[j.row.Key] = j
	}
	_, err := ask(ctx, b.pipeline, func(s source.Source) (struct{}, error) {
		var keys []string
		for _, j := range jobs {
			if waiting[j.row.Key] != nil {
				keys = append(keys, j.row.Key)
			}
		}
		return struct{}{}, s.(source.BatchGetter).GetValues(ctx, keys, func(key string, value source.Value, err error) {
			j := waiting[key]
			delete(waiting, key)
			if err != nil {
				err = b.blame(err)
			} else {
				err = b.stage(ctx, j, value)
			}
			b.noteDownload(ctx, j, err)
		})
	})
	if err == nil && len(waiting) > 0 {
		err = b.blame(errLeftOut)
	}
	for _, j := range waiting {
		b.noteDownload(ctx, j, err)
	}
}

func (b *batch) noteDownload(ctx context.Context, j *job, err error) {
	if err == nil {
		return
	}
	switch j.err = interruption(ctx, err); {
	case errors.Is(err, errclass.ErrNotFound):
		j.err = errGone
	case errors.Is(j.err, errOutOfTime) && len(b.jobs) == 1:
		j.err = b.blame(errTooSlow)
	}
}

// stage streams a value into a draft and makes its record the job's.
func (b *batch) stage(ctx context.Context, j *job, value source.Value) error {
	defer value.Body.Close()
	record := value.Record
	record.Key = j.row.Key
	tidy(&record)
	tooLarge := errTooLarge
	if read, claimed := record.Marker(), j.record.Marker(); read != claimed && !read.IsZero() && !claimed.IsZero() {
		tooLarge = errGone // The claimed content may come back, and must not then be found skipped.
	}
	switch objection := b.policy.objection(&record); {
	case objection == errTooLarge.Error():
		return tooLarge
	case objection != "":
		return errGone
	case labelSize(&record) > maxLabelBytes:
		return b.blame(errclass.Errorf(errclass.ErrPermanent, "%w", errLabel))
	}
	meter := &meter{pipeline: b.pipeline, body: value.Body}
	draft, err := b.opt.Corpus.Stage(ctx, meter)
	if errors.Is(err, errTooLarge) {
		return tooLarge
	} else if err != nil {
		return err
	}
	if claimed := j.record; record.AccessRef != "" && record.AccessRef == claimed.AccessRef && record.Marker() == claimed.Marker() {
		record.ACL, record.AccessRef = claimed.ACL, "" // It was read for the claim.
	}
	j.record = &record
	j.body = body{hash: meter.digest.Sum(), size: meter.digest.Size(), mediaType: value.ContentType, draft: draft}
	return nil
}

// sightDownload finds the access that goes with the bytes that were read.
func (b *batch) sightDownload(ctx context.Context, j *job) {
	reread := j.record.AccessRef != ""
	err := b.sight(ctx, j.record, &b.resolver).accessErr
	if err == nil {
		if reread {
			j.err = nil
		}
		return
	}
	// After a failure the bytes are published for no one. A mere wait must not close them.
	if j.err = interruption(ctx, err); !isFailure(j.err) {
		j.aim = leave
	}
}

// meter hashes a body, bounds it, and tells its errors from the corpus's.
type meter struct {
	*pipeline
	body   io.Reader
	digest identity.Digest
}

func (m *meter) Read(buffer []byte) (int, error) {
	n, err := m.body.Read(buffer)
	_, _ = m.digest.Write(buffer[:n])
	switch {
	case m.digest.Size() > m.settings.MaxSize:
		return n, errTooLarge
	case err != nil && err != io.EOF:
		return n, m.blame(err)
	}
	return n, err
}

// interruption returns why ctx ended if it has, since that explains err; else err.
func interruption(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// isFailure reports whether err is a document's own, and so uses up an attempt.
func isFailure(err error) bool {
	_, throttled := errclass.ThrottledFor(err)
	return isSourceError(err) && !throttled
}
