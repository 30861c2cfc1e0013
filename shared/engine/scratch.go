package engine

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/tidemark-sync/tidemark/shared/errclass"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/ledger/memory"
)

// scratch returns an engine that can call the sources without leaving a trace:
// what they and their listings note down is thrown away.
func (e *Engine) scratch() *Engine {
	opt := e.opt
	opt.Ledger = &scratchLedger{Ledger: opt.Ledger, written: memory.New(), sharesBudgets: !opt.Exclusive}
	opt.Exclusive = true
	return New(opt)
}

// scratchLedger keeps the notes that are written in memory, over those of the real ledger.
type scratchLedger struct {
	ledger.Ledger
	// sharesBudgets keeps the budgets real, as others are drawing on them.
	sharesBudgets bool

	swapping sync.Mutex
	written  *memory.Ledger
}

// erased is the token of a note that stands for a deletion. NewToken never returns it.
const erased ledger.Token = 1 << 53

func (s *scratchLedger) isShared(shelf ledger.Namespace) bool {
	return s.sharesBudgets && shelf.Source == "" && shelf != stateShelf
}

func (s *scratchLedger) ReadEntries(ctx context.Context, shelf ledger.Namespace, names ...string) ([]kv.Entry, error) {
	notes, err := s.Ledger.ReadEntries(ctx, shelf, names...)
	if err != nil {
		return nil, err
	}
	written, err := s.written.ReadEntries(ctx, shelf, names...)
	for i, note := range written {
		if note.Token == erased {
			notes[i] = kv.Entry{Name: note.Name}
		} else if note.Value != nil {
			notes[i] = note
		}
	}
	return notes, err
}

func (s *scratchLedger) ScanEntries(ctx context.Context, shelf ledger.Namespace, span keyrange.Span) iter.Seq2[kv.Entry, error] {
	return func(yield func(kv.Entry, error) bool) {
		next, stop := iter.Pull2(s.Ledger.ScanEntries(ctx, shelf, span))
		defer stop()
		stored, storedErr, more := next()
		for note, err := range s.written.ScanEntries(ctx, shelf, span) {
			for ; more && storedErr == nil && stored.Name <= note.Name; stored, storedErr, more = next() {
				if stored.Name < note.Name && !yield(stored, nil) {
					return
				}
			}
			if err = cmp.Or(err, storedErr); err != nil {
				yield(kv.Entry{}, err)
				return
			}
			if note.Token != erased && !yield(note, nil) {
				return
			}
		}
		for more && yield(stored, storedErr) {
			stored, storedErr, more = next()
		}
	}
}

func (s *scratchLedger) WriteEntries(ctx context.Context, shelf ledger.Namespace, notes ...kv.Entry) error {
	if s.isShared(shelf) {
		return s.Ledger.WriteEntries(ctx, shelf, notes...)
	}
	notes = slices.Clone(notes)
	for i, note := range notes {
		if note.Value == nil {
			notes[i] = kv.Entry{Name: note.Name, Value: []byte{0}, Token: erased}
		}
	}
	return s.written.WriteEntries(ctx, shelf, notes...)
}

func (s *scratchLedger) SwapEntry(ctx context.Context, shelf ledger.Namespace, old ledger.Token, note kv.Entry) (bool, error) {
	if s.isShared(shelf) {
		return s.Ledger.SwapEntry(ctx, shelf, old, note)
	}
	s.swapping.Lock()
	defer s.swapping.Unlock()
	current, err := s.ReadEntries(ctx, shelf, note.Name)
	if err != nil || current[0].Token != old {
		return false, err
	}
	return true, s.WriteEntries(ctx, shelf, note)
}

// survey lists a source on a scratch engine, and passes what differs from the ledger to take.
func (e *Engine) survey(ctx context.Context, name string, want *request, take func(*listing, []finding) error) (*listing, error) {
	scratch := e.scratch()
	defer scratch.Close()
	p, err := scratch.open(ctx, name)
	if err != nil {
		return nil, err
	}
	// Whatever a real pass has listed already must be listed again to be seen.
	_, err = p.updateState(ctx, func(s *state) error {
		if s.Pass != nil {
			s.abandonPass()
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	l, err := p.begin(ctx, want)
	if err != nil {
		return nil, err
	}
	var one sync.Mutex
	l.survey, l.stop = true, time.Time{}
	l.take = func(_ context.Context, findings []finding) error {
		one.Lock()
		defer one.Unlock()
		return take(l, findings)
	}
	for {
		err := l.run(ctx)
		wait, throttled := errclass.ThrottledFor(err)
		if !throttled {
			return l, err
		}
		if err := p.sleep(ctx, wait); err != nil {
			return nil, err
		}
	}
}
