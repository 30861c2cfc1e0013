package sharepoint

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// ListGroups implements [source.GroupLister].
func (s *Source) ListGroups(ctx context.Context) iter.Seq2[access.Membership, error] {
	return func(yield func(access.Membership, error) bool) {
		var failure error
		for request := (source.GroupRequest{}); ; {
			page, err := s.ReadGroups(ctx, request)
			for _, failed := range page.Failed {
				if failure = cmp.Or(failure, failed.Err); !errors.Is(failed.Err, source.ErrPermanent) {
					err = failed.Err
				}
			}
			if err != nil {
				yield(access.Membership{}, err)
				return
			}
			for _, group := range page.Groups {
				if !yield(group, nil) {
					return
				}
			}
			if request.Cursor = page.Cursor; page.Cursor == "" {
				break
			}
		}
		if failure != nil {
			yield(access.Membership{}, failure)
		}
	}
}
