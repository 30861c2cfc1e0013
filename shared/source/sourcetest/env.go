package sourcetest

import (
	"context"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tidemark-sync/tidemark/shared/source"
)

// Env returns an environment with the default settings, a Store in memory and a [*Gate].
func Env(t testing.TB, address string) source.Env {
	return source.Env{
		Name:    "docs",
		Address: address,
		Dir:     t.TempDir(),
		Overlap: 5 * time.Minute,
		MaxSize: 100 << 20,
		Gate:    &Gate{},
		Store:   &store{t: t, namespaces: map[string]map[string][]byte{}},
	}
}

// Gate records what a source asks of its budget, and never makes it wait.
type Gate struct {
	mu     sync.Mutex
	spent  int
	pauses []time.Duration
}

// Wait implements [source.Gate].
func (g *Gate) Wait(ctx context.Context, cost int) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.spent += cost
	return ctx.Err()
}

// Pause implements [source.Gate].
func (g *Gate) Pause(_ context.Context, wait time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.pauses = append(g.pauses, wait)
}

// Spent returns the cost of all requests so far.
func (g *Gate) Spent() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.spent
}

// Pauses returns the pauses asked for so far.
func (g *Gate) Pauses() []time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.pauses)
}

// Scaled chooses the size of a case that is slow at its full size, which TIDEMARK_TEST_LONG asks for.
func Scaled(quick, long int) int {
	if os.Getenv("TIDEMARK_TEST_LONG") == "" {
		return quick
	}
	return long
}
