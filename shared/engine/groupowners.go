package engine

import (
	"context"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// groupOwner is a configured source that has groups.
type groupOwner struct {
	name string
	owns func(principal string) bool
}

// groupOwners opens the sources that may have groups. One that cannot be opened
// is left out: its own refresh fails, and casts doubt on what it has published.
func (e *Engine) groupOwners(ctx context.Context) ([]groupOwner, error) {
	if known := e.owners.Load(); known != nil {
		return *known, nil
	}
	var (
		states map[string]state
		owners []groupOwner
		err    error
	)
	if len(e.opt.Config.Sources) > 1 {
		if states, _, err = e.allStates(ctx); err != nil {
			return nil, err
		}
	}
	complete := true
	for _, settings := range e.opt.Config.Sources {
		if s := states[settings.Name]; len(settings.Access) > 0 || s.Place != "" && !s.NativeAccess {
			continue // Only a source with permissions of its own has groups.
		}
		p, err := e.open(ctx, settings.Name)
		if err != nil {
			complete = false
		} else if reader, ok := able[source.GroupReader](p); ok {
			owners = append(owners, groupOwner{settings.Name, reader.OwnsGroup})
		}
	}
	if complete {
		e.owners.Store(&owners)
	}
	return owners, ctx.Err()
}

// onlyOthersOwn reports whether a principal is a group of some source, but not of the named one.
func onlyOthersOwn(owners []groupOwner, name, principal string) (foreign bool) {
	if access.IsUser(principal) {
		return false
	}
	for _, owner := range owners {
		if owner.owns(principal) {
			if owner.name == name {
				return false
			}
			foreign = true
		}
	}
	return foreign
}
