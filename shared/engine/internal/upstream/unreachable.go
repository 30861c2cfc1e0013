package upstream

import (
	"context"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// StandInFor makes the source one that answers every request with an error,
// so that access can be narrowed while the real one cannot be opened.
func (s *Source) StandInFor(cause error) { s.attach(unreachable{cause}) }

// unreachable has NativeAccess so that a fetcher publishes the access that was claimed, and not what the rules say.
type unreachable struct{ err error }

func (unreachable) Traits() source.Traits { return source.Traits{NativeAccess: true} }

func (u unreachable) ListKeys(context.Context, source.ListRequest) (source.Page, error) {
	return source.Page{}, u.err
}

func (u unreachable) GetValue(context.Context, string) (source.Value, error) {
	return source.Value{}, u.err
}

func (u unreachable) Lookup(context.Context, string) (source.Record, error) {
	return source.Record{}, u.err
}

func (u unreachable) ReadAccess(context.Context, string) (*access.ACL, error) { return nil, u.err }
