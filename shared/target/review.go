package target

import (
	"context"
	"time"

	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
)

// review puts in the inbox each document that a change of audience, groups, place
// or format has shown, hidden or outdated. No event announces those.
func (u *turn) review(ctx context.Context) error {
	current := u.records.Name + "/" + u.filter.fingerprint() + u.traits.Format
	if u.state.Reviewed == current {
		return nil
	}
	// Before the first turn nothing has left the inbox.
	if u.state.Reviewed != "" {
		batch := make([]change.Event, 0, feedBatch)
		for event, err := range u.opt.Ledger.Events(ctx, ledgerName(u.Name())) {
			if batch = append(batch, event); err == nil && len(batch) == feedBatch {
				err, batch = u.reviewBatch(ctx, batch), batch[:0]
			}
			if err != nil {
				return err
			}
		}
		if err := u.reviewBatch(ctx, batch); err != nil {
			return err
		}
	}
	if u.state.Place != u.traits.Place {
		if err := u.reviewForgotten(ctx); err != nil {
			return err
		}
	}
	u.state.Reviewed, u.state.Place = current, u.traits.Place
	return u.save(ctx)
}

func (u *turn) reviewBatch(ctx context.Context, events []change.Event) error {
	ids := make([]string, len(events))
	for i, event := range events {
		ids[i] = event.ID
	}
	records, err := ReadNotes[record](ctx, u.opt.Ledger, u.records, ids...)
	if err != nil {
		return err
	}
	var notes []kv.Entry
	for i, event := range events {
		j := job{event: event, visible: u.filter.admits(&event), record: records[i]}
		if !j.needed(Traits{Format: u.traits.Format}) {
			continue
		}
		class := arrivals
		if !j.visible {
			class = removals
		} else if j.record.Present {
			class = accesses
		}
		notes = append(notes, entry{ID: event.ID, Version: event.Version}.note(class, &event))
	}
	return u.opt.Ledger.WriteEntries(ctx, u.shelf(inboxShelf), notes...)
}

// reviewForgotten is for a return to an earlier place, which still has documents
// that were deleted meanwhile, so long ago that their events are gone.
func (u *turn) reviewForgotten(ctx context.Context) error {
	for span := (keyrange.Span{}); ; {
		records, err := ScanNotes[record](ctx, u.opt.Ledger, u.records, span, feedBatch)
		if err != nil || len(records) == 0 {
			return err
		}
		ids := NamesOf(records)
		events, err := u.opt.Ledger.Recall(ctx, ledgerName(u.Name()), ids)
		if err != nil {
			return err
		}
		var notes []kv.Entry
		for i, found := range records {
			// One that was adopted has had no event yet.
			if r := found.Value; events[i] == nil && r.Told != 0 && (r.Present || !r.Done) {
				notes = append(notes, NewNote(removals+found.Name, entry{ID: found.Name}))
			}
		}
		if err := u.opt.Ledger.WriteEntries(ctx, u.shelf(inboxShelf), notes...); err != nil {
			return err
		}
		span.After = ids[len(ids)-1]
	}
}

// aside is the shelf of the setbacks at the present place.
func (u *turn) aside() ledger.Namespace { return u.placeShelf(asideShelf, u.traits.Place) }

// setback is why a document was set aside, and until when: zero for good.
type setback struct {
	Cause string    `json:"cause"`
	Retry time.Time `json:"retry,omitzero"`
	// Urgent says that the target shows what it must not.
	Urgent bool `json:"urgent,omitempty"`
}

// urgentWait is the longest between two attempts to take access away.
const urgentWait = time.Minute

func (s setback) class() string {
	if s.Urgent {
		return removals
	}
	return retries
}

// retryWait gives a document two more chances at once, in case the fault was
// the target's, and then backs off.
func retryWait(failures int) time.Duration {
	if failures <= 2 {
		return 0
	}
	return min(time.Minute<<min(failures-3, 9), 6*time.Hour)
}

func (u *turn) retryBy(due time.Time) {
	if !due.IsZero() && (u.state.Retry.IsZero() || due.Before(u.state.Retry)) {
		u.state.Retry = due
	}
}

// revive puts back in the inbox what was set aside and is due.
func (u *turn) revive(ctx context.Context) error {
	now := u.opt.Now()
	if u.state.Retry.IsZero() || now.Before(u.state.Retry) {
		return nil
	}
	var later []time.Time
	for span := (keyrange.Span{}); ; {
		setbacks, err := ScanNotes[setback](ctx, u.opt.Ledger, u.aside(), span, feedBatch)
		if err != nil {
			return err
		}
		if len(setbacks) == 0 {
			break
		}
		var due []kv.Entry
		for _, found := range setbacks {
			if span.After = found.Name; found.Value.Retry.After(now) {
				later = append(later, found.Value.Retry)
			} else if !found.Value.Retry.IsZero() {
				due = append(due, NewNote(found.Value.class()+found.Name, entry{ID: found.Name}))
			}
		}
		if err := u.opt.Ledger.WriteEntries(ctx, u.shelf(inboxShelf), due...); err != nil {
			return err
		}
	}
	u.state.Retry = time.Time{}
	for _, due := range later {
		u.retryBy(due)
	}
	return nil
}
