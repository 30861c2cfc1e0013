package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/tidemark-sync/tidemark/shared/errclass"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// answer is what a look-up showed. The record of a key that is not found is Deleted.
type answer struct {
	record source.Record
	err    error
}

func (a *answer) set(record source.Record, err error) {
	if a.err = err; err == nil {
		a.record = record
	} else if errors.Is(err, errclass.ErrNotFound) {
		a.record.Deleted, a.err = true, nil
	}
}

// lookUpAll asks a Finder about each key, in batches if it can take them.
func (p *pipeline) lookUpAll(ctx context.Context, keys []string) []*answer {
	answers := make([]*answer, len(keys))
	for i, key := range keys {
		answers[i] = &answer{record: source.Record{Key: key}}
	}
	if finder, ok := able[source.BatchFinder](p); ok {
		parts := slices.Collect(slices.Chunk(answers, finder.BatchSize()))
		readEach(ctx, p, parts, func(part []*answer) { p.lookUpTogether(ctx, part) })
		return answers
	}
	readEach(ctx, p, answers, func(a *answer) {
		a.set(ask(ctx, p, func(s source.Source) (source.Record, error) { return s.(source.Finder).Lookup(ctx, a.record.Key) }))
	})
	return answers
}

func (p *pipeline) lookUpTogether(ctx context.Context, answers []*answer) {
	keys, byKey := make([]string, len(answers)), make(map[string]*answer, len(answers))
	for i, a := range answers {
		keys[i], byKey[a.record.Key], a.err = a.record.Key, a, errLeftOut
	}
	_, err := ask(ctx, p, func(s source.Source) (struct{}, error) {
		return struct{}{}, s.(source.BatchFinder).LookupAll(ctx, keys, func(key string, record source.Record, err error) {
			byKey[key].set(record, err)
		})
	})
	for _, a := range answers {
		// An error of the whole request says nothing of any key's absence.
		if errors.Is(a.err, errLeftOut) && err != nil {
			a.err = err
		} else if a.err != nil {
			a.err = p.blame(a.err)
		}
	}
}
