package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidemark-sync/tidemark/shared/corpus"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/ledger"
)

// Purge deletes every document of a source, with an event for each, and frees
// its name. It needs neither the source nor its configuration. The tombstones
// stay, so that a replay still tells consumers.
func (e *Engine) Purge(ctx context.Context, name string) error {
	p := e.pipeline(name)
	if err := e.checkDenialsSurvive(ctx, name); err != nil {
		return err
	}
	s, err := p.updateState(ctx, func(s *state) error {
		if err := p.fence(ctx, s.control); err != nil {
			return err
		}
		if s.Place == "" && s.Error == "" && s.Purged.IsZero() {
			return fmt.Errorf("%q: %w", name, ErrNeverSynced)
		}
		// A pass under way loses its lease, and should this be cut short, the next is a full one.
		s.Lease, s.Pass, s.Wanted, s.Mark = nil, nil, nil, ""
		return nil
	})
	if err != nil {
		return err
	}
	if s.Corpus != "" && s.Corpus != e.opt.Config.Corpus {
		// The IDs to delete are those that the source was synced under.
		opt, configuration := e.opt, *e.opt.Config
		configuration.Corpus, opt.Config = s.Corpus, &configuration
		p = New(opt).pipeline(name)
	}

	var busy int
	occupied := func(row *ledger.Row) bool { return row.Live || !row.Settled() }
	err = inBatches(p.ledger.Scan(ctx, name, keyrange.Span{}), occupied, func(rows []ledger.Row) error {
		b := p.newBatch(ctx)
		jobs, err := b.reserve(ctx, rows, occupied)
		for _, j := range jobs {
			j.aim = remove
		}
		_, err = b.finish(ctx, err)
		busy += len(rows) - len(only(jobs, func(j *job) bool { return j.aim == remove }))
		return errors.Join(err, ctx.Err())
	})
	if err != nil {
		return err
	}
	if busy > 0 {
		return fmt.Errorf("%d documents were being fetched: take the source out of the configuration, and purge it again", busy)
	}
	if err := errors.Join(e.opt.Groups.Delete(ctx, corpus.GroupsLocation(name)), p.forgetMentions(ctx, time.Time{})); err != nil {
		return err
	}
	_, err = p.updateState(ctx, func(s *state) error {
		s.reset()
		s.Purged = p.now()
		return nil
	})
	if err != nil {
		return err
	}
	return e.vetGroups(ctx)
}

// checkDenialsSurvive refuses to drop the only word on who is in a group that another source denies.
func (e *Engine) checkDenialsSurvive(ctx context.Context, name string) error {
	graph, err := e.loadGroupGraph(ctx, e.opt.Groups)
	if err != nil {
		return err
	}
	own := graph.published[name]
	delete(graph.states, name)
	delete(graph.published, name)
	if graph.named, err = e.namedGroups(ctx, graph.states); err != nil {
		return err
	}
	for _, group := range slices.Sorted(maps.Keys(graph.keepingOut())) {
		if own[group] && !graph.filled(group) {
			return fmt.Errorf("another source denies %s, whose members only %q publishes, so purging it would let them in: "+
				"define the group under groups, or remove the deny, and sync first", group, name)
		}
	}
	return nil
}

// ErrNeverSynced says that the ledger has no source of the name asked for.
var ErrNeverSynced = errors.New("no source of that name has been synced")
