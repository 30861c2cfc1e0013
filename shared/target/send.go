package target

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
)

const (
	// applyLimit is short enough that a document which always takes longer is
	// blamed for it within a round.
	applyLimit = roundLimit - roundLength - time.Minute
	// maxFailuresInARow is how many documents may fail in a row before the target, though
	// it answers its probe, is taken to be at fault.
	maxFailuresInARow = 25
)

// sender hands the jobs of one round to the driver.
type sender struct {
	connection *connection
	traits     Traits
	records    records

	mu sync.Mutex
	// failuresInARow counts the documents that failed since one last succeeded.
	failuresInARow int
}

// send marks the jobs that the target answered. An error says why it stopped short.
func (s *sender) send(ctx context.Context, jobs []*job) error {
	group, stopped := errgroup.WithContext(ctx)
	group.SetLimit(s.traits.Parallel)
	for batch := range slices.Chunk(jobs, s.traits.Batch) {
		group.Go(func() error { return s.isolate(stopped, batch) })
	}
	return group.Wait()
}

// isolate sends a batch, and halves it until what fails stands alone.
func (s *sender) isolate(ctx context.Context, batch []*job) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	failure := s.apply(ctx, batch)
	if failure == nil {
		for _, j := range batch {
			j.finished = true
		}
		return s.count(nil)
	}
	if _, throttled := errclass.ThrottledFor(failure); throttled || ctx.Err() != nil {
		return failure
	}
	documentsFault := errors.Is(failure, ErrRejected) || errors.Is(failure, change.ErrSuperseded)
	if !documentsFault {
		if down := s.connection.probe(ctx); down != nil {
			return down
		}
	}
	if half := len(batch) / 2; half > 0 {
		if err := s.isolate(ctx, batch[:half]); err != nil {
			return err
		}
		return s.isolate(ctx, batch[half:])
	}
	j := batch[0]
	j.finished, j.failure = true, failure
	switch {
	case errors.Is(failure, ErrIncomplete):
		j.record.Access = j.access
	case j.visible && j.exposed():
		if err := s.withdraw(ctx, j); err != nil {
			j.failure = fmt.Errorf("%w; its earlier version could not be removed: %w", failure, err)
			if retryAfter(err) > 0 {
				return err
			}
		}
	}
	if documentsFault || j.record.Failures > 0 {
		return nil
	}
	return s.count(failure)
}

// count takes a document's failure, or nil for a success. It fails once the target seems to be at fault.
func (s *sender) count(failure error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if failure == nil {
		s.failuresInARow = 0
		return nil
	}
	s.failuresInARow++
	if s.failuresInARow >= maxFailuresInARow {
		return fmt.Errorf("%d documents failed in a row, the last with: %w", maxFailuresInARow, failure)
	}
	return nil
}

func (s *sender) apply(ctx context.Context, batch []*job) error {
	changes := make([]Change, len(batch))
	for i, j := range batch {
		save := func(ctx context.Context, held Copy) error {
			// A fresh copy of the content has served the reindex, whatever else may fail.
			j.record.Copy, j.record.Reindex = held, j.record.Reindex && held.Hash == ""
			return s.records.save(ctx, j)
		}
		changes[i] = Change{
			Event: j.outgoing(), Held: j.record.Copy, Save: save,
			Unsure: j.force || j.retried, First: j.first, Repeat: j.repeat, NewReaders: j.record.Access != j.access,
		}
	}
	ctx, cancel := context.WithTimeout(ctx, applyLimit)
	defer cancel()
	return s.connection.driver.Apply(ctx, changes)
}
