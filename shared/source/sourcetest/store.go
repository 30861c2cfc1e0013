package sourcetest

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
)

const (
	maxNameBytes  = 400
	maxValueBytes = 300 << 10
)

// store is a kv.Store that fails the test when its rules are broken.
type store struct {
	t          testing.TB
	mu         sync.Mutex
	namespaces map[string]map[string][]byte
}

// The suite never sees a harness's Store, so it steers it through the context.
type (
	readOnlyKey  struct{}
	allowanceKey struct{}
)

var errCrash = errors.New("the process died while writing to the store")

// readOnly returns a context under which a write fails the test.
func readOnly(ctx context.Context) context.Context {
	return context.WithValue(ctx, readOnlyKey{}, true)
}

// CrashAfter returns a context under which the Store of an [Env] writes so many entries, and then fails.
func CrashAfter(ctx context.Context, entries int) context.Context {
	return context.WithValue(ctx, allowanceKey{}, &entries)
}

func (s *store) Get(_ context.Context, namespace string, names ...string) ([]kv.Entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	values := make([]kv.Entry, len(names))
	for i, name := range names {
		values[i] = kv.Entry{Name: name, Value: bytes.Clone(s.namespaces[namespace][name])}
	}
	return values, nil
}

func (s *store) Put(ctx context.Context, namespace string, entries ...kv.Entry) error {
	if ctx.Value(readOnlyKey{}) != nil {
		s.t.Errorf("a method other than ListKeys wrote to namespace %q", namespace)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.namespaces[namespace] == nil {
		s.namespaces[namespace] = map[string][]byte{}
	}
	allowance, _ := ctx.Value(allowanceKey{}).(*int)
	for _, entry := range entries {
		if len(entry.Name) > maxNameBytes || !utf8.ValidString(entry.Name) || len(entry.Value) > maxValueBytes {
			s.t.Errorf("entry %q, of %d bytes, is beyond what a Store holds", entry.Name, len(entry.Value))
		}
		if allowance != nil {
			if *allowance--; *allowance < 0 {
				return errCrash
			}
		}
		if entry.Value == nil {
			delete(s.namespaces[namespace], entry.Name)
		} else {
			s.namespaces[namespace][entry.Name] = bytes.Clone(entry.Value)
		}
	}
	return nil
}

// Swap is of no use to a source, whose listings never overlap.
func (s *store) Swap(context.Context, string, kv.Token, kv.Entry) (bool, error) {
	return false, errors.ErrUnsupported
}

func (s *store) Scan(_ context.Context, namespace string, span keyrange.Span) iter.Seq2[kv.Entry, error] {
	return func(yield func(kv.Entry, error) bool) {
		s.mu.Lock()
		snapshot := maps.Clone(s.namespaces[namespace])
		s.mu.Unlock()
		for _, name := range slices.Sorted(maps.Keys(snapshot)) {
			if span.Contains(name) && !yield(kv.Entry{Name: name, Value: bytes.Clone(snapshot[name])}, nil) {
				return
			}
		}
	}
}
