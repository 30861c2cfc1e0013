package target

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
)

// The inbox is worked off in the order of its names, which begin with one of
// these: what takes access away does not wait behind a backfill.
const (
	removals = "0/"
	accesses = "1/"
	arrivals = "2/"
	retries  = "3/"
)

// feedBatch is how many events are taken in at a time.
const feedBatch = 1000

// entry asks for one ID to be looked at.
type entry struct {
	ID      string `json:"id"`
	Version int64  `json:"version,omitempty"`
	// Heir is the ID that the document moved to.
	Heir    string `json:"heir,omitempty"`
	Reindex bool   `json:"reindex,omitempty"`
	Force   bool   `json:"force,omitempty"`
}

// note names the entry so that it replaces no other news, and so that bodies
// that wait can be found by their hash.
func (e entry) note(class string, event *change.Event) kv.Entry {
	prefix := class
	if class != removals {
		prefix += event.Content.Hash + "/"
	}
	return NewNote(fmt.Sprintf("%s%s/%d/%t", prefix, e.ID, e.Version, e.Force), e)
}

// classOf places an event in the inbox. Its type names only the costliest change,
// so it takes the earlier event, if any, to see new readers in an edit or a move.
func classOf(event, earlier *change.Event) string {
	switch {
	case event.Type == change.Deleted:
		return removals
	case event.Type == change.Permissions, earlier != nil && earlier.ACL.Fingerprint() != event.ACL.Fingerprint():
		return accesses
	}
	return arrivals
}

// recallEdited returns, by ID, the stored events of the documents that were edited or renamed.
func (t *Target) recallEdited(ctx context.Context, events []change.Event) (map[string]*change.Event, error) {
	earlier := map[string]*change.Event{}
	for _, event := range events {
		if event.Type == change.Updated || event.Type == change.Renamed {
			earlier[event.ID] = nil
		}
	}
	ids := slices.Collect(maps.Keys(earlier))
	stored, err := t.opt.Ledger.Recall(ctx, ledgerName(t.Name()), ids)
	for i, event := range stored {
		earlier[ids[i]] = event
	}
	return earlier, err
}

// accept stores events durably. It needs neither the lease nor the target.
func (t *Target) accept(ctx context.Context, events []change.Event, force bool) error {
	earlier, err := t.recallEdited(ctx, events)
	if err != nil {
		return err
	}
	latest := map[string]change.Event{}
	live, gone := map[string]kv.Entry{}, map[string]kv.Entry{}
	add := func(event change.Event, heir string) {
		if event.Version > latest[event.ID].Version {
			latest[event.ID] = event
		}
		class := classOf(&event, earlier[event.ID])
		note := entry{event.ID, event.Version, heir, event.Reindex, force}.note(class, &event)
		if class != removals {
			live[note.Name] = note
		} else if _, seen := gone[note.Name]; !seen || heir != "" {
			gone[note.Name] = note
		}
	}
	for _, event := range events {
		if err := event.Check(); err != nil {
			return err
		}
		add(event, "")
		if deletion, moved := event.Vacated(); moved {
			add(deletion, event.ID)
		}
	}
	if err := t.opt.Ledger.Remember(ctx, ledgerName(t.Name()), slices.Collect(maps.Values(latest))); err != nil {
		return err
	}
	// Removals name their heirs. A worker that found an heir alone would index it anew.
	for _, notes := range []map[string]kv.Entry{gone, live} {
		if err := t.opt.Ledger.WriteEntries(ctx, t.shelf(inboxShelf), slices.Collect(maps.Values(notes))...); err != nil {
			return err
		}
	}
	return nil
}

func (t *Target) inbox(ctx context.Context, span keyrange.Span, limit int) ([]Named[entry], error) {
	return ScanNotes[entry](ctx, t.opt.Ledger, t.shelf(inboxShelf), span, limit)
}

// readFeed takes in the rest of the local feed.
func (t *Target) readFeed(ctx context.Context) (err error) {
	if t.opt.FeedPath == "" {
		return nil
	}
	if t.file == nil {
		position, err := readState[change.Position](ctx, t, positionNote)
		if err != nil {
			return err
		}
		t.file = change.NewFile(t.opt.FeedPath, position)
	}
	for more := true; more; {
		if more, err = t.readBatch(ctx); err != nil {
			// The reader is now ahead of the stored position.
			t.closeFile()
			return err
		}
	}
	return nil
}

func (t *Target) readBatch(ctx context.Context) (more bool, _ error) {
	events, err := t.file.Read(feedBatch)
	notes := []kv.Entry{NewNote(positionNote, t.file.Position())}
	switch {
	case errors.Is(err, change.ErrMalformed):
		t.opt.Log.WarnContext(ctx, "a line of the feed was passed over", "target", t.Name(), "error", err)
		notes = append(notes, NewNote(damageNote, t.describe(err)))
	case err != nil || len(events) == 0:
		return false, err
	default:
		if err := t.accept(ctx, events, false); err != nil {
			return false, err
		}
	}
	return true, t.opt.Ledger.WriteEntries(ctx, t.shelf(stateShelf), notes...)
}

func (t *Target) closeFile() {
	if t.file != nil {
		_ = t.file.Close() // It was only read.
		t.file = nil
	}
}
