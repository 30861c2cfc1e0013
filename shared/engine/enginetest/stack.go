package enginetest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/tidemark-sync/tidemark/shared/engine"
	"github.com/tidemark-sync/tidemark/shared/queue"
)

// Stack runs a rig as the Lambdas do: each message goes to an engine that starts cold.
type Stack struct {
	*Rig
	// Shuffle, if set, delivers messages in any order and some of them twice.
	Shuffle *rand.Rand
	// Handled counts the messages delivered.
	Handled int

	queued  sync.Mutex
	waiting []queue.Message
}

// Stack returns a stack with an empty queue.
func (r *Rig) Stack() *Stack { return &Stack{Rig: r} }

// Engine starts a process. The caller closes it.
func (s *Stack) Engine() *engine.Engine {
	opt := s.Options()
	opt.Queue, opt.MoveWait = s, 20*time.Second
	return engine.New(opt)
}

// Send implements [queue.Queue].
func (s *Stack) Send(_ context.Context, messages ...queue.Message) error {
	s.queued.Lock()
	defer s.queued.Unlock()
	s.waiting = append(s.waiting, messages...)
	return nil
}

// Waiting returns the messages that are queued.
func (s *Stack) Waiting() []queue.Message {
	s.queued.Lock()
	defer s.queued.Unlock()
	return slices.Clone(s.waiting)
}

// Next takes a message from the queue. If all are delayed, it advances the time to the first.
func (s *Stack) Next() (message queue.Message, ok bool) {
	s.queued.Lock()
	defer s.queued.Unlock()
	if len(s.waiting) == 0 {
		return message, false
	}
	if s.Shuffle != nil {
		s.Shuffle.Shuffle(len(s.waiting), func(a, b int) { s.waiting[a], s.waiting[b] = s.waiting[b], s.waiting[a] })
	}
	first := slices.MinFunc(s.waiting, func(a, b queue.Message) int { return a.NotBefore.Compare(b.NotBefore) })
	if now := s.Now(); first.NotBefore.After(now) {
		s.Advance(first.NotBefore.Sub(now))
	}
	s.Advance(5 * time.Millisecond)
	now := s.Now()
	i := slices.IndexFunc(s.waiting, func(m queue.Message) bool { return !m.NotBefore.After(now) })
	if message = s.waiting[i]; s.Shuffle == nil || s.Shuffle.IntN(5) > 0 {
		s.waiting = slices.Delete(s.waiting, i, i+1)
	}
	return message, true
}

// Step handles the next message, if there is one. One that fails is not delivered again.
func (s *Stack) Step() (handled bool, err error) {
	message, ok := s.Next()
	if !ok {
		return false, nil
	}
	s.Handled++
	process := s.Engine()
	defer process.Close()
	return true, process.Handle(s.T.Context(), message)
}

const maxSteps = 200_000

// Deliver queues messages and handles them, and all that follow, one at a time.
func (s *Stack) Deliver(messages ...queue.Message) Run {
	return s.Measure(func() error {
		errs := s.Send(s.T.Context(), messages...)
		for range maxSteps {
			handled, err := s.Step()
			if errs = errors.Join(errs, err); !handled {
				return errs
			}
		}
		return fmt.Errorf("the queue does not run empty: %+v", s.Waiting()[0])
	})
}
