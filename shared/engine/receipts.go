package engine

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/tidemark-sync/tidemark/shared/errclass"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// receipt records a page at eight bytes a key, so that no row need be written
// to say that it was seen.
type receipt struct {
	Seen  []byte   `json:"seen,omitempty"`
	Whole []rawKey `json:"whole,omitempty"`
	Gaps  []rawKey `json:"gaps,omitempty"`
}

const keysPerReceipt = 10_000

// seenHash differs from pass to pass, so a collision can hide a missing key only once.
func (l *listing) seenHash(key string) uint64 {
	return xxh3.HashStringSeed(key, uint64(l.Started.UnixNano()))
}

func receiptName(n int) string { return fmt.Sprintf("%08d", n) }

func (l *listing) keepReceipts(ctx context.Context, page source.Page) error {
	receipts := []receipt{{}}
	for _, prefix := range page.Whole {
		receipts[0].Whole = append(receipts[0].Whole, rawKey(prefix))
	}
	for _, gap := range page.Gaps {
		receipts[0].Gaps = append(receipts[0].Gaps, rawKey(gap.Prefix))
	}
	for i := range page.Records {
		if i > 0 && i%keysPerReceipt == 0 {
			receipts = append(receipts, receipt{})
		}
		r := &receipts[len(receipts)-1]
		r.Seen = binary.BigEndian.AppendUint64(r.Seen, l.seenHash(page.Records[i].Key))
	}
	if len(page.Records)+len(page.Whole)+len(page.Gaps) == 0 {
		return nil
	}
	notes := make([]kv.Entry, len(receipts))
	for i, r := range receipts {
		value, err := json.Marshal(r)
		if err != nil {
			return err
		}
		notes[i] = kv.Entry{Name: l.receiptPrefix() + receiptName(l.Stream.Receipts+i), Value: value, Token: kv.NewToken()}
	}
	if err := l.ledger.WriteEntries(ctx, l.shelf("receipts"), notes...); err != nil {
		return err
	}
	l.Stream.Receipts += len(notes)
	return nil
}

// receiptPrefix keeps a run that has lost its lease from overwriting a later pass's receipts.
func (l *listing) receiptPrefix() string { return fmt.Sprintf("%020d/", l.Started.UnixNano()) }

// readReceipts returns the sorted hashes of the keys listed, and all the prefixes named.
func (l *listing) readReceipts(ctx context.Context) (seen []uint64, whole, gaps []rawKey, err error) {
	seen = make([]uint64, 0, l.Listed)
	span := keyrange.Span{After: l.receiptPrefix(), Through: l.receiptPrefix() + receiptName(l.Stream.Receipts-1)}
	found := 0
	for note, err := range l.ledger.ScanEntries(ctx, l.shelf("receipts"), span) {
		var r receipt
		if err == nil {
			err = json.Unmarshal(note.Value, &r)
		}
		if err != nil {
			return nil, nil, nil, err
		}
		for hash := range slices.Chunk(r.Seen, 8) {
			seen = append(seen, binary.BigEndian.Uint64(hash))
		}
		whole, gaps, found = append(whole, r.Whole...), append(gaps, r.Gaps...), found+1
	}
	if found != l.Stream.Receipts {
		return nil, nil, nil, errclass.Errorf(errclass.ErrCursorExpired, "the record of the pages listed so far is incomplete")
	}
	slices.Sort(seen)
	return seen, whole, gaps, nil
}

// dropReceipts removes this pass's receipts and those of any that was abandoned.
func (l *listing) dropReceipts(ctx context.Context) error {
	if l.Stream.Receipts == 0 {
		return nil
	}
	notes := l.ledger.ScanEntries(ctx, l.shelf("receipts"), keyrange.Span{Through: l.receiptPrefix() + "~"})
	err := inBatches(notes, func(note *kv.Entry) bool {
		note.Value = nil
		return true
	}, func(notes []kv.Entry) error { return l.ledger.WriteEntries(ctx, l.shelf("receipts"), notes...) })
	l.Stream = stream{Ended: true, Searched: searchOver}
	return err
}
