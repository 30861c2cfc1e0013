package memory

import (
	"time"

	"github.com/google/btree"

	"github.com/tidemark-sync/tidemark/shared/keyrange"
)

const (
	pageSize = 64
	degree   = 16
)

// table is an ordered map whose entries may expire. The zero table is empty.
type table[V any] struct {
	tree *btree.BTreeG[*entry[V]]
}

type entry[V any] struct {
	key   string
	value V
	// expires is zero for an entry that stays.
	expires time.Time
}

func (t *table[V]) entries() *btree.BTreeG[*entry[V]] {
	if t.tree == nil {
		t.tree = btree.NewG(degree, func(a, b *entry[V]) bool { return a.key < b.key })
	}
	return t.tree
}

func (t *table[V]) get(key string) (value V, found bool) {
	if e, found := t.entries().Get(&entry[V]{key: key}); found {
		return e.value, true
	}
	return value, false
}

func (t *table[V]) put(key string, value V, expires time.Time) {
	t.entries().ReplaceOrInsert(&entry[V]{key, value, expires})
}

func (t *table[V]) remove(key string) { t.entries().Delete(&entry[V]{key: key}) }

// page returns the first entries in a span, and whether more may follow.
func (t *table[V]) page(span keyrange.Span) (page []*entry[V], more bool) {
	t.entries().AscendGreaterOrEqual(&entry[V]{key: span.After + "\x00"}, func(e *entry[V]) bool {
		if !span.Contains(e.key) {
			return false
		}
		page = append(page, e)
		return len(page) < pageSize
	})
	return page, len(page) == pageSize
}

func (t *table[V]) prune(now time.Time) {
	var expired []string
	t.entries().Ascend(func(e *entry[V]) bool {
		if !e.expires.IsZero() && !e.expires.After(now) {
			expired = append(expired, e.key)
		}
		return true
	})
	for _, key := range expired {
		t.remove(key)
	}
}
