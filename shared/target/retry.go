package target

import (
	"context"
	"time"

	"github.com/tidemark-sync/tidemark/shared/kv"
)

// urgentWait is the longest between two attempts to take access away.
const urgentWait = time.Minute

// failure is why a document was not delivered, and when it is tried again: zero for never.
type failure struct {
	Cause string    `json:"cause"`
	Retry time.Time `json:"retry,omitzero"`
	// Urgent says that the target shows what it must not.
	Urgent bool `json:"urgent,omitempty"`
}

// class is where in the inbox the next attempt goes.
func (f failure) class() string {
	if f.Urgent {
		return removals
	}
	return retries
}

// retryWait gives a document two more chances at once, in case the fault was the
// target's, and then backs off. One that is rejected waits for its next change,
// unless the target still shows what it must not.
func retryWait(failures int, urgent, rejected bool) (wait time.Duration, again bool) {
	if failures > 2 {
		wait = min(time.Minute<<min(failures-3, 9), 6*time.Hour)
	}
	if urgent {
		return min(wait, urgentWait), true
	}
	if rejected {
		return 0, false
	}
	return wait, true
}

func (s *state) retryBy(due time.Time) {
	if !due.IsZero() && (s.Retry.IsZero() || due.Before(s.Retry)) {
		s.Retry = due
	}
}

// requeueFailures puts back in the inbox the failed documents that are due.
func (r *round) requeueFailures(ctx context.Context) error {
	now := r.now()
	if r.state.Retry.IsZero() || now.Before(r.state.Retry) {
		return nil
	}
	var later []time.Time
	err := inBatches(ctx, r.failures, func(batch []kv.Named[failure]) error {
		due := map[string]*inboxItem{}
		for _, found := range batch {
			switch failed := found.Value; {
			case failed.Retry.After(now):
				later = append(later, failed.Retry)
			case !failed.Retry.IsZero():
				due[failed.class()+found.Name] = &inboxItem{ID: found.Name}
			}
		}
		return r.store.inbox.Put(ctx, due)
	})
	if err != nil {
		return err
	}
	r.state.Retry = time.Time{}
	for _, due := range later {
		r.state.retryBy(due)
	}
	return nil
}
