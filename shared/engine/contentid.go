package engine

import (
	"context"
	"slices"

	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
)

// With `identity: content`, an ID comes from a document's content and name, so
// several keys may want the same one. A note for each ID, its title, names the
// key that holds it. A twin gets an ID that takes in its key as well.

func (p *pipeline) titleShelf(id identity.Hash) ledger.Namespace {
	return p.shelf("titles/" + id.String()[:1])
}

func (p *pipeline) readTitle(ctx context.Context, id identity.Hash) (kv.Entry, error) {
	notes, err := p.ledger.ReadEntries(ctx, p.titleShelf(id), id.String())
	if err != nil {
		return kv.Entry{}, err
	}
	return notes[0], nil
}

// heirOf returns the key to which the ID of one of a key's slots has passed, or "".
func (p *pipeline) heirOf(ctx context.Context, key string, slot ledger.Slot) (string, error) {
	if slot.ID.IsZero() || p.isLegacy(key, slot) {
		return "", nil
	}
	title, err := p.readTitle(ctx, slot.ID)
	if string(title.Value) == key {
		return "", err
	}
	return string(title.Value), err
}

// contentIDs returns the ID that a job's document would like, and the one that it gets as a twin.
func (p *pipeline) contentIDs(j *job) (shared, own identity.Hash) {
	name := "content:" + j.body.hash.String() + ":" + j.record.Name
	return identity.ID(p.opt.Config.Corpus, p.name, name), identity.ID(p.opt.Config.Corpus, p.name, name+":"+j.row.Key)
}

// acquireContentID gives a job's slot its ID, at a version above any that the ID has had.
func (b *batch) acquireContentID(ctx context.Context, j *job) error {
	shared, own := b.contentIDs(j)
	if j.slot.ID = own; j.row.Live && j.row.Slot.ID == own {
		return nil
	}
	title, err := b.readTitle(ctx, shared)
	if err != nil {
		return err
	}
	holder := string(title.Value)
	if holder == j.row.Key && title.Expires.IsZero() {
		j.slot.ID = shared
		return nil
	}
	if holder != "" && holder != j.row.Key {
		rows, err := b.ledger.Get(ctx, b.name, []string{holder})
		if err != nil {
			return err
		}
		handedOver := j.predecessor != nil && j.predecessor.row.Key == holder
		if row := &rows[0]; !handedOver && (unfinished(row) || row.Live && row.Slot.ID == shared) {
			return nil
		}
		// Should this attempt die with the title ours, the next must know, and find the version raised.
		slot := ledger.Slot{ID: shared, Extension: j.slot.Extension}
		j.row.Version = max(j.row.Version, rows[0].Version+1)
		if err := b.nameSlots(ctx, []*job{j}, func(*job) ledger.Slot { return slot }); err != nil {
			return err
		}
		if handedOver {
			j.wrote, j.predecessor.wrote = true, true
		}
	}
	claimed := kv.Entry{Name: title.Name, Value: []byte(j.row.Key), Token: kv.NewToken()}
	stored, err := b.ledger.SwapEntry(ctx, b.titleShelf(shared), title.Token, claimed)
	if stored {
		j.slot.ID = shared
	}
	return err
}

// findForeignIDs keeps jobs from deleting an ID that has passed to another key.
func (b *batch) findForeignIDs(ctx context.Context) error {
	for _, j := range b.jobs {
		for _, slot := range j.slots() {
			if j.aim == leave || slot.ID == j.slot.ID && j.aim == announce {
				continue
			}
			if heir, err := b.heirOf(ctx, j.row.Key, slot); err != nil {
				return err
			} else if heir != "" {
				j.foreign = append(j.foreign, slot.ID)
			}
		}
		if j.aim == narrow && slices.Contains(j.foreign, j.slot.ID) {
			j.aim = leave
		}
	}
	return nil
}

// markHeirs has those keys redone that took over an ID before an overtaken job
// wrote under it. It returns their rows.
func (b *batch) markHeirs(ctx context.Context, late []*job) ([]ledger.Row, error) {
	var heirs []ledger.Row
	for _, j := range late {
		for _, slot := range j.slots() {
			heir, err := b.heirOf(ctx, j.row.Key, slot)
			if err != nil {
				return nil, err
			} else if heir == "" {
				continue
			}
			rows := []ledger.Row{{Key: heir}}
			err = b.rewrite(ctx, rows, func(_ int, row ledger.Row) (ledger.Row, bool) {
				return b.overtaken(row, []ledger.Slot{slot}, b.now()), true
			})
			if err != nil {
				return nil, err
			}
			heirs = append(slices.DeleteFunc(heirs, func(row ledger.Row) bool { return row.Key == heir }), rows[0])
		}
	}
	return heirs, nil
}

// expireTitle lets the title of a deleted ID go when its tombstone does.
func (b *batch) expireTitle(ctx context.Context, key string, id identity.Hash) error {
	title, err := b.readTitle(ctx, id)
	if err != nil || string(title.Value) != key {
		return err
	}
	old := title.Token
	title.Token, title.Expires = kv.NewToken(), b.now().Add(ledger.TombstoneLife)
	_, err = b.ledger.SwapEntry(ctx, b.titleShelf(id), old, title)
	return err
}
