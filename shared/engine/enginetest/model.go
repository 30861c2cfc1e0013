package enginetest

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tidemark-sync/tidemark/shared/queue"
)

// Subject is an empty place, and a rig with one source that reads it.
type Subject struct {
	Rig *Rig
	Editor
	// Pass, if set, lets a little of the source's time pass between edits.
	Pass func()
	// Quiet, if set, lets enough of it pass for the source to show every edit.
	Quiet func()
	// Key, if set, gives the key of a name, so that some edits arrive as hints.
	Key func(name string) string
	// NoTombstones says that only a sweep finds removals. Otherwise a plain pass must find everything.
	NoTombstones bool
}

// RunModel runs random histories against the engine as the Lambdas run it, with
// messages repeated and out of order and edits between them. After each, corpus
// and consumer must equal the source. Each seed is a subtest.
func RunModel(t *testing.T, seeds int, newSubject func(*testing.T) Subject) {
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprintf("seed %d", seed), func(t *testing.T) {
			subject, random := newSubject(t), rand.New(rand.NewPCG(seed, 0))
			history, stack := NewHistory(subject.Editor, random), subject.Rig.Stack()
			stack.Shuffle = random
			defer func() {
				if t.Failed() {
					t.Log(strings.Join(history.Log, "\n"))
				}
			}()
			for range 3 {
				for range 12 {
					subject.step(t, history, stack)
				}
				subject.converge(t, history, stack)
			}
		})
	}
}

func (s Subject) step(t *testing.T, history *History, stack *Stack) {
	name, random := s.Rig.Config.Sources[0].Name, history.Random
	var messages []queue.Message
	for _, touched := range history.Step() {
		if s.Key != nil && random.IntN(3) > 0 {
			messages = append(messages, queue.Message{Task: queue.LookUp, Source: name, Keys: []string{s.Key(touched)}})
		}
	}
	if s.Pass != nil {
		s.Pass()
	}
	switch random.IntN(8) {
	case 0:
		messages = append(messages, queue.Message{Task: queue.Sweep, Source: name})
	case 1, 2, 3:
		messages = append(messages, queue.Message{Task: queue.List, Source: name})
	}
	err := stack.Send(t.Context(), messages...)
	for n := random.IntN(4); n > 0 && err == nil; n-- {
		_, err = stack.Step()
	}
	if err != nil {
		t.Fatal(err)
	}
}

func (s Subject) converge(t *testing.T, history *History, stack *Stack) {
	t.Helper()
	if s.Quiet != nil {
		s.Quiet()
	}
	history.Log = append(history.Log, "converge")
	last := queue.Message{Task: queue.List, Source: s.Rig.Config.Sources[0].Name, Approve: true}
	if s.NoTombstones {
		last.Task = queue.Sweep
	}
	for _, run := range []Run{stack.Deliver(), stack.Deliver(last)} {
		if run.Err != nil {
			t.Fatal(run.Err)
		}
	}
	s.Rig.Verify()
	// The source's own listing could be as wrong as the corpus.
	for _, body := range history.Bodies {
		want, got := 0, 0
		for _, other := range history.Bodies {
			want += strings.Count(other, body)
		}
		for _, document := range s.Rig.Documents() {
			got += min(strings.Count(document.Body, body), 1)
		}
		if got != want {
			t.Fatalf("%d documents hold %q, not %d", got, body, want)
		}
	}
	last.Task = queue.Sweep
	if run := stack.Deliver(last); run.Err != nil || len(run.Published) > 0 {
		t.Fatalf("a further sweep published %+v, error %v", run.Published, run.Err)
	}
}
