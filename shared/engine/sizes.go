package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// Hints show a move as a new key and, a moment later, a deletion. A new key
// should wait for that moment only if it may be a copy, and a move keeps the
// size even where it changes the fingerprint. So wherever hints arrive, the
// ledger has a note for each size that the source has shown.

const (
	sizeShelves    = 8
	maxCachedSizes = 100_000
)

// sizeCache holds sizes that are known to have a note.
type sizeCache struct {
	mu    sync.Mutex
	sizes map[int64]bool
}

func (c *sizeCache) has(size int64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.sizes[size]
}

func (c *sizeCache) add(size int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sizes == nil || len(c.sizes) == maxCachedSizes {
		c.sizes = map[int64]bool{}
	}
	c.sizes[size] = true
}

func (p *pipeline) sizeNote(size int64) (ledger.Namespace, kv.Entry) {
	return p.shelf("sizes/" + strconv.FormatInt(size%sizeShelves, 10)),
		kv.Entry{Name: strconv.FormatInt(size, 10), Value: []byte{1}, Token: kv.NewToken()}
}

// swapSize notes a record's size and reports whether it had been seen before.
func (p *pipeline) swapSize(ctx context.Context, record *source.Record) (familiar bool, err error) {
	if !record.KeyIsPath || p.opt.Settle == 0 {
		return false, nil
	}
	if p.sizes.has(record.Size) {
		return true, nil
	}
	shelf, note := p.sizeNote(record.Size)
	stored, err := p.ledger.SwapEntry(ctx, shelf, 0, note)
	if err == nil {
		p.sizes.add(record.Size)
	}
	return !stored, err
}

// noteSizes notes the sizes of listed documents.
func (p *pipeline) noteSizes(ctx context.Context, findings []finding) error {
	if p.opt.Settle == 0 {
		return nil
	}
	fresh, notes := map[int64]bool{}, map[ledger.Namespace][]kv.Entry{}
	for i := range findings {
		f := &findings[i]
		if f.presence != present || !f.KeyIsPath || f.row.Live && f.row.Size == f.Size || fresh[f.Size] || p.sizes.has(f.Size) {
			continue
		}
		shelf, note := p.sizeNote(f.Size)
		fresh[f.Size], notes[shelf] = true, append(notes[shelf], note)
	}
	for _, shelf := range slices.SortedFunc(maps.Keys(notes), func(a, b ledger.Namespace) int { return cmp.Compare(a.Name, b.Name) }) {
		if err := p.ledger.WriteEntries(ctx, shelf, notes[shelf]...); err != nil {
			return err
		}
	}
	for size := range fresh {
		p.sizes.add(size)
	}
	return nil
}
