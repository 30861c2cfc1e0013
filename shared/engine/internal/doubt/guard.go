package doubt

import (
	"slices"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/config"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/policy"
)

// Guard narrows ACLs to allow for doubts. A nil Guard changes nothing.
type Guard struct {
	Doubts Doubts
	Owners Owners
}

// NewGuard returns the guard for a configuration with these entries under groups.
func NewGuard(doubts Doubts, entries []config.GroupSource, owners Owners) *Guard {
	for _, entry := range entries {
		if !slices.Contains(doubts.Entries, entry.Name) {
			doubts.Unknown = GroupSet{All: true}
		}
	}
	return &Guard{doubts, owners}
}

// Narrow returns a grant that admits no one on the strength of a group in doubt.
func (g *Guard) Narrow(given policy.Grant) policy.Grant {
	acl := given.ACL
	switch {
	case g == nil || acl == nil:
		return given
	case slices.ContainsFunc(acl.Deny, g.IsUnknown):
		return policy.Unknown
	case g.Doubts.Stale.Empty() || !slices.ContainsFunc(acl.Allow, g.Doubts.Stale.Has):
		return given
	}
	narrowed := *acl
	narrowed.Allow = slices.DeleteFunc(slices.Clone(acl.Allow), g.Doubts.Stale.Has)
	return policy.Fingerprinted(&narrowed)
}

// IsUnknown reports whether denying a principal may fail to keep someone out.
func (g *Guard) IsUnknown(principal string) bool {
	if g.Doubts.Unknown.Has(principal) {
		return true
	}
	if _, answered := slices.BinarySearch(g.Doubts.Answered, principal); answered || access.IsUser(principal) {
		return false
	}
	return slices.ContainsFunc(g.Owners, func(owner Owner) bool { return owner.Owns(principal) })
}

// Owner is a configured source that has groups.
type Owner struct {
	Source string
	// Owns reports whether a principal has the form of the source's groups.
	Owns func(principal string) bool
}

// Owners are all such sources.
type Owners []Owner

// OnlyOthersOwn reports whether a principal is a group of some source, but not of the named one.
func (owners Owners) OnlyOthersOwn(source, principal string) (foreign bool) {
	if access.IsUser(principal) {
		return false
	}
	for _, owner := range owners {
		if owner.Owns(principal) {
			if owner.Source == source {
				return false
			}
			foreign = true
		}
	}
	return foreign
}
