package engine_test

import (
	"strings"
	"testing"
	"time"

	"github.com/tidemark-sync/tidemark/shared/engine"
	"github.com/tidemark-sync/tidemark/shared/engine/enginetest"
	"github.com/tidemark-sync/tidemark/shared/queue"
)

// redeploy changes the rules, and returns functions of the deployment before that are already warm.
func (w world) redeploy(stack *enginetest.Stack, settings string) (old *engine.Engine) {
	old = stack.Engine()
	must(w.t, old.Handle(w.t.Context(), w.hint("none.txt")))
	w.Configure(enginetest.ScriptConfig(settings))
	return old
}

func TestOldFunctionsGiveNothingBack(t *testing.T) {
	w := newWorld(t, enginetest.NewBucket(), rules(sam))
	w.fill("hr", 2)
	w.deliver(list)
	stack := w.Stack()
	old := w.redeploy(stack, rules(kim))

	// The new lister's claims reach an old fetcher first.
	must(t, stack.Engine().Handle(t.Context(), queue.Message{Task: queue.Tick}))
	for range 2 {
		message, _ := stack.Next()
		handler := stack.Engine()
		if message.Task == queue.UpdateACL {
			handler = old
		}
		must(t, handler.Handle(t.Context(), message))
	}
	stack.Deliver().Want(t, counts{Permissions: 2})

	for _, message := range []queue.Message{list, sweep, {Task: queue.Tick}, w.hint(nth("hr", 0))} {
		must(t, old.Handle(t.Context(), message))
		for range len(stack.Waiting()) {
			next, _ := stack.Next()
			must(t, old.Handle(t.Context(), next))
		}
		equal(t, "readers", w.readers(nth("hr", 0)), kim)
	}
	stack.Deliver().Want(t, counts{})
	w.Verify()
}

func TestOldFunctionsDoNotBringAPurgedSourceBack(t *testing.T) {
	w := newWorld(t, enginetest.NewBucket(), "")
	w.Put("a.txt", "text")
	w.deliver(list)
	stack := w.Stack()
	cold, warm := stack.Engine(), w.redeploy(stack, "")
	w.Configure("sources: []")
	must(t, stack.Engine().Purge(t.Context(), "docs"))
	for _, old := range []*engine.Engine{cold, warm} {
		must(t, old.Handle(t.Context(), list))
	}
	stack.Deliver().Want(t, counts{})
	equal(t, "documents", len(w.Documents()), 0)
}

func TestARolledBackDeploymentTakesOverAgain(t *testing.T) {
	w := newWorld(t, enginetest.NewBucket(), rules(sam))
	w.fill("hr", 1)
	w.deliver(tick)
	before := w.Config
	w.Configure(enginetest.ScriptConfig(rules(kim)))
	for range 5 {
		w.deliver(tick)
		w.Advance(6 * time.Minute)
	}
	w.Config, w.Deployment = before, w.Deployment-1
	w.deliver(tick).Want(t, counts{})
	w.Advance(10 * time.Minute)
	w.deliver(tick).Want(t, counts{Permissions: 1})
	equal(t, "readers", w.readers(nth("hr", 0)), sam)
}

func TestAnOlderReadingGivesNothingBack(t *testing.T) {
	w := newWorld(t, enginetest.NewDrive(), "")
	w.Put("a.txt", "text")
	w.Share("a.txt", sam, kim)
	w.synced()
	w.onceAfter(enginetest.List, 1, func() {
		w.Advance(time.Second)
		w.Share("a.txt", kim)
		w.deliver(w.hint("a.txt"))
	})
	for _, event := range w.deliver(sweep).Published {
		equal(t, "readers", strings.Join(event.ACL.Allow, " "), kim)
	}
	w.Verify()
}
