// Package kv has small named values that outlive a process: a [Store] of bytes,
// and a typed [Table] on top of it.
package kv

import (
	"context"
	"iter"
	"math/rand/v2"
	"time"

	"github.com/tidemark-sync/tidemark/shared/keyrange"
)

// Store keeps one owner's entries, in namespaces. Spread heavy writing over several.
type Store interface {
	// Get returns one entry for each name, in order. A name without one gets an Entry with only Name set.
	Get(ctx context.Context, namespace string, names ...string) ([]Entry, error)
	// Put is durable when it returns, but not atomic. A nil Value deletes, and of
	// two entries with one name the last wins. It gives each entry a new Token.
	Put(ctx context.Context, namespace string, entries ...Entry) error
	// Swap is Put for one entry, provided that the stored token is still old. It reports whether that was so.
	Swap(ctx context.Context, namespace string, old Token, entry Entry) (bool, error)
	// Scan yields the entries whose names are in span, in byte order. The caller may write meanwhile.
	Scan(ctx context.Context, namespace string, span keyrange.Span) iter.Seq2[Entry, error]
}

// Entry is a UTF-8 name of at most 400 bytes and a value of at most 300 KiB.
type Entry struct {
	Name  string
	Value []byte
	Token Token
	// Expires, to the second, is zero for an entry that stays.
	Expires time.Time
}

// Token identifies one write. Zero means that nothing is stored.
type Token uint64

// NewToken returns a random token that every number type can hold exactly.
func NewToken() Token { return Token(rand.Uint64N(1<<53-1) + 1) }
