package github

import (
	"context"
	"slices"

	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/internal/rest"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// visitor is given each key with its document or the reason for having none.
type visitor func(key, source.Value, error)

func (v visitor) fail(k key, err error) { v(k, source.Value{}, err) }

// BatchSize implements [source.BatchGetter].
func (s *Source) BatchSize() int { return 100 }

// GetValues implements [source.BatchGetter].
func (s *Source) GetValues(ctx context.Context, keys []string, visit func(string, source.Value, error)) error {
	return s.get(ctx, keys, true, visit)
}

// GetValue implements [source.Source].
func (s *Source) GetValue(ctx context.Context, key string) (source.Value, error) {
	return s.getOne(ctx, key, true)
}

// Lookup implements [source.Finder].
func (s *Source) Lookup(ctx context.Context, key string) (source.Record, error) {
	value, err := s.getOne(ctx, key, false)
	return value.Record, err
}

// LookupAll implements [source.BatchFinder].
func (s *Source) LookupAll(ctx context.Context, keys []string, visit func(string, source.Record, error)) error {
	return s.get(ctx, keys, false, func(key string, value source.Value, err error) { visit(key, value.Record, err) })
}

func (s *Source) getOne(ctx context.Context, key string, body bool) (value source.Value, failure error) {
	if err := s.get(ctx, []string{key}, body, func(_ string, found source.Value, err error) { value, failure = found, err }); err != nil {
		return source.Value{}, err
	}
	return value, failure
}

// get reads each repository and stage on its own, so that one cannot fail another.
func (s *Source) get(ctx context.Context, keys []string, bodies bool, visit func(string, source.Value, error)) error {
	parts := map[part][]key{}
	for _, text := range keys {
		if k, err := parseKey(text); err != nil {
			visit(text, source.Value{}, err)
		} else {
			parts[k.part] = append(parts[k.part], k)
		}
	}
	for p, keys := range parts {
		visited := map[key]bool{}
		err := s.getPart(ctx, p, keys, bodies, func(k key, value source.Value, err error) {
			visited[k] = true
			visit(k.String(), value, err)
		})
		if rest.Halts(ctx, err) {
			return err
		}
		for _, k := range keys {
			if !visited[k] {
				visit(k.String(), source.Value{}, err)
			}
		}
	}
	return nil
}

// getPart visits every key, or returns the error that applies to the rest.
func (s *Source) getPart(ctx context.Context, p part, keys []key, bodies bool, visit visitor) error {
	repo, err := s.known().OrZero(ctx, repositoryPrefix(p.repository))
	switch {
	case err != nil:
		return err
	case repo.ID == 0:
		return errclass.Errorf(errclass.ErrPermanent, "no listing of this source has found a repository with the ID %d", p.repository)
	case s.excludes(repo) || !slices.Contains(s.stages, p.stage):
		return errclass.Errorf(errclass.ErrNotFound, "the configuration leaves out the %s of %s", p.stage.plural(), repo.Name)
	case p.stage == files:
		return s.getFiles(ctx, repo, keys, bodies, visit)
	}
	return s.getThreads(ctx, repo, keys, bodies, visit)
}
