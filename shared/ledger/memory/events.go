package memory

import (
	"context"
	"encoding/json"
	"iter"
	"time"

	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/ledger/internal/paging"
)

type storedEvent struct {
	version int64
	data    []byte
}

// Remember implements [ledger.Events].
func (l *Ledger) Remember(ctx context.Context, name string, events []change.Event) error {
	return l.with(ctx, name, func(h *holdings) error {
		for i := range events {
			event := &events[i]
			if stored, found := h.events.get(event.ID); found && stored.version > event.Version {
				continue
			}
			data, err := json.Marshal(event)
			if err != nil {
				return err
			}
			var expires time.Time
			if event.Type == change.Deleted {
				expires = time.UnixMilli(event.Version).Add(ledger.TombstoneLife)
			}
			h.events.put(event.ID, storedEvent{event.Version, data}, expires)
		}
		return nil
	})
}

// Recall implements [ledger.Events].
func (l *Ledger) Recall(ctx context.Context, name string, ids []string) ([]*change.Event, error) {
	events := make([]*change.Event, len(ids))
	return events, l.with(ctx, name, func(h *holdings) (err error) {
		for i := 0; i < len(ids) && err == nil; i++ {
			if stored, found := h.events.get(ids[i]); found {
				err = json.Unmarshal(stored.data, &events[i])
			}
		}
		return err
	})
}

// Events implements [ledger.Events].
func (l *Ledger) Events(ctx context.Context, name string) iter.Seq2[change.Event, error] {
	return paging.All(func(last *change.Event) (events []change.Event, more bool, err error) {
		var rest keyrange.Span
		if last != nil {
			rest.After = last.ID
		}
		err = l.with(ctx, name, func(h *holdings) (err error) {
			var page []*entry[storedEvent]
			page, more = h.events.page(rest)
			events = make([]change.Event, len(page))
			for i := 0; i < len(page) && err == nil; i++ {
				err = json.Unmarshal(page[i].value.data, &events[i])
			}
			return err
		})
		return events, more, err
	})
}
