package engine

import (
	"context"
	"slices"
	"time"

	"github.com/tidemark-sync/tidemark/shared/errclass"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
)

// A move under `identity: content` passes the title to the new key before
// anything is published. If that attempt dies and the new key then goes or
// changes, the ID is still the old key's document, and not the new key's to delete.

// formerHolderWait is how long a job waits for another worker to let go of the old key's row.
const formerHolderWait = 5 * time.Second

// giveBackTitles returns the IDs that jobs took over in vain.
func (b *batch) giveBackTitles(ctx context.Context) error {
	for _, j := range b.jobs {
		for _, slot := range j.row.Lease.Strays {
			if j.aim == leave || slot.ID.IsZero() || j.row.Live && slot.ID == j.row.Slot.ID {
				continue
			}
			if j.aim == announce && b.settings.ContentIdentity {
				if wanted, _ := b.contentIDs(j); wanted == slot.ID {
					continue
				}
			}
			if err := b.giveBack(ctx, j, slot); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *batch) giveBack(ctx context.Context, j *job, slot ledger.Slot) error {
	title, err := b.readTitle(ctx, slot.ID)
	if err != nil || string(title.Value) != j.row.Key {
		return err
	}
	former, err := b.formerHolder(ctx, j, slot)
	if former == nil || err != nil {
		return err
	}
	// The attempt may have published under the ID, so the old key is redone at a higher version.
	former.row.Version = max(former.row.Version, j.row.Version+1)
	rows := []ledger.Row{former.row}
	err = b.rewrite(ctx, rows, func(_ int, row ledger.Row) (ledger.Row, bool) {
		if row.Version = max(row.Version, former.row.Version); former.aim == leave {
			row = b.overtaken(row, []ledger.Slot{slot}, b.now())
		}
		return row, b.owns(&row)
	})
	if err != nil {
		return err
	}
	if !b.owns(&rows[0]) {
		return errLeaseLost
	}
	returned := kv.Entry{Name: title.Name, Value: []byte(former.row.Key), Token: kv.NewToken()}
	_, err = b.ledger.SwapEntry(ctx, b.titleShelf(slot.ID), title.Token, returned)
	return err
}

// formerHolder reserves the row that last published a slot's ID and is still
// committed under it, if there is one. If another worker has it, j is put off.
func (b *batch) formerHolder(ctx context.Context, j *job, slot ledger.Slot) (*job, error) {
	last, err := b.ledger.Recall(ctx, b.name, []string{slot.ID.String()})
	if err != nil || last[0] == nil || last[0].Content == nil {
		return nil, err
	}
	holds := func(row *ledger.Row) bool { return row.Key == last[0].Key && row.Live && row.Slot.ID == slot.ID }
	if i := slices.IndexFunc(b.jobs, func(other *job) bool { return holds(&other.row) }); i >= 0 {
		return b.jobs[i], nil
	}
	rows, err := b.ledger.Get(ctx, b.name, []string{last[0].Key})
	if err != nil {
		return nil, err
	}
	reserved, err := b.reserve(ctx, rows, holds)
	if len(reserved) > 0 {
		return reserved[0], err
	}
	if err == nil && holds(&rows[0]) {
		j.unpair()
		j.aim, j.err = leave, &errclass.ThrottledError{Wait: formerHolderWait}
	}
	return nil, err
}
