package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/tidemark-sync/tidemark/shared/keyrange"
)

// BoundError refuses to follow another place, or to use another corpus name,
// under a source name that has documents: they would all look deleted.
type BoundError struct {
	Source string
	// What was bound to Was, and is now configured as Is.
	What, Was, Is string
}

func (e *BoundError) Error() string {
	return fmt.Sprintf("source %q is bound to the %s %s, not %s: use another name, or remove its documents with `tidemark purge %s --approve`",
		e.Source, e.What, e.Was, e.Is, e.Source)
}

func isBound(err error) bool {
	_, ok := errors.AsType[*BoundError](err)
	return ok
}

// mismatch returns how the configuration departs from what the name is bound to.
func (p *pipeline) mismatch(s *state) error {
	switch {
	case s.Place == "":
		return nil
	case s.Place != p.traits.Place:
		return &BoundError{p.name, "place", s.Place, p.traits.Place}
	case s.Corpus != p.opt.Config.Corpus:
		return &BoundError{p.name, "corpus", s.Corpus, p.opt.Config.Corpus}
	}
	return nil
}

// bind ties the name to the configured place. A name under which nothing was
// ever claimed, as after a mistyped address, is free to move.
func (p *pipeline) bind(ctx context.Context, s *state) error {
	if mismatch := p.mismatch(s); mismatch != nil {
		for row, err := range p.ledger.Scan(ctx, p.name, keyrange.Span{}) {
			if err != nil {
				return err
			}
			if row.Live || !row.Settled() {
				return mismatch
			}
		}
		s.reset()
	}
	if !s.Purged.IsZero() {
		wanted := s.GroupsWanted
		s.reset()
		s.GroupsWanted = wanted
	}
	s.Place, s.Corpus, s.Limit, s.NativeAccess = p.traits.Place, p.opt.Config.Corpus, p.limit, p.traits.NativeAccess
	return nil
}

// ensureBound binds the name for work that no pass has vetted, such as a hint.
// Such work too may leave rows under its settings. It reads the ledger once for each connection.
func (p *pipeline) ensureBound(ctx context.Context) error {
	conn := p.connection.Load()
	if conn.bound.Load() {
		return nil
	}
	s, _, err := p.loadState(ctx)
	if err == nil {
		err = p.fence(ctx, s.control)
	}
	if err == nil && (s.Place == "" || p.mismatch(&s) != nil || s.madeUnderOther(p.policy)) {
		_, err = p.updateState(ctx, func(s *state) error {
			if p.superseded(s.control) {
				return ErrSuperseded
			}
			s.adjust(p.policy)
			return p.bind(ctx, s)
		})
	}
	conn.bound.Store(err == nil)
	return err
}
