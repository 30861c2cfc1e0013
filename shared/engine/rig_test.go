package engine_test

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tidemark-sync/tidemark/shared/engine"
	"github.com/tidemark-sync/tidemark/shared/engine/enginetest"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/ledger/dynamo/dynamotest"
	"github.com/tidemark-sync/tidemark/shared/ledger/sqlite"
	"github.com/tidemark-sync/tidemark/shared/queue"
)

type counts = engine.Counts

var (
	list  = queue.Message{Task: queue.List, Source: "docs"}
	sweep = queue.Message{Task: queue.Sweep, Source: "docs"}
)

// world is a scripted source and a rig that syncs it.
type world struct {
	*enginetest.Rig
	*enginetest.Script
	t *testing.T
}

func newWorld(t *testing.T, script *enginetest.Script, settings string) world {
	return world{enginetest.Scripted(t, script, settings), script, t}
}

// onBothLedgers runs a scenario on SQLite and on DynamoDB.
func onBothLedgers(t *testing.T, newScript func() *enginetest.Script, settings string, scenario func(*testing.T, world)) {
	t.Parallel()
	for name, open := range map[string]func(testing.TB) ledger.Ledger{"sqlite": openSQLite, "dynamo": dynamotest.New} {
		t.Run(name, func(t *testing.T) {
			if name == "dynamo" && testing.Short() {
				t.Skip("its emulator is slow under the race detector")
			}
			w := newWorld(t, newScript(), settings)
			w.Ledger = open(t)
			scenario(t, w)
		})
	}
}

func openSQLite(t testing.TB) ledger.Ledger {
	l, err := sqlite.Open(filepath.Join(t.TempDir(), "ledger.db"))
	must(t, err)
	t.Cleanup(func() { must(t, l.Close()) })
	return l
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func mentions(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q does not mention %q", text, part)
		}
	}
}

func nth(folder string, n int) string { return fmt.Sprintf("%s/%05d.txt", folder, n) }

func (w world) fill(folder string, n int) {
	for i := range n {
		w.Put(nth(folder, i), "text of "+nth(folder, i))
	}
}

// synced runs the first sync and forgets its requests.
func (w world) synced() {
	w.t.Helper()
	equal(w.t, "failed", w.Sync().Failed, 0)
	for _, op := range []enginetest.Op{enginetest.List, enginetest.Get, enginetest.Lookup, enginetest.ReadAccess} {
		w.Calls(op)
	}
}

func (w world) document(path string) enginetest.Document { return w.Documents()[w.Key(path)] }

func (w world) hint(paths ...string) queue.Message {
	message := queue.Message{Task: queue.LookUp, Source: "docs"}
	for _, path := range paths {
		message.Keys = append(message.Keys, w.Key(path))
	}
	return message
}

// refuse answers with err the requests of one kind and for one argument. An empty one stands for all.
func (w world) refuse(op enginetest.Op, arg string, err error) {
	w.Before = func(_ context.Context, call enginetest.Call) error {
		if (op == "" || call.Op == op) && (arg == "" || call.Arg == arg) {
			return err
		}
		return nil
	}
}

// onceAfter runs do between the source's answer to the nth request of a kind and its delivery.
func (w world) onceAfter(op enginetest.Op, n int, do func()) {
	var mu sync.Mutex
	w.After = func(_ context.Context, call enginetest.Call) error {
		mu.Lock()
		if call.Op == op {
			n--
		}
		due := call.Op == op && n == 0
		mu.Unlock()
		if due {
			do()
		}
		return nil
	}
}

// deliver is Stack.Deliver for messages that must all succeed.
func (w world) deliver(messages ...queue.Message) enginetest.Run {
	w.t.Helper()
	run := w.Stack().Deliver(messages...)
	must(w.t, run.Err)
	return run
}
