package doubt

import (
	"slices"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/policy"
)

// GroupSet is some groups, sorted. More than a ledger entry can hold count as all.
type GroupSet struct {
	All   bool     `json:"all,omitempty"`
	Names []string `json:"names,omitempty"`
}

const maxGroupSetBytes = 64 << 10

// NewGroupSet returns the set of the named groups.
func NewGroupSet(names []string) GroupSet {
	names = policy.SortedSet(names)
	if len(Fit(names)) < len(names) {
		return GroupSet{All: true}
	}
	return GroupSet{Names: names}
}

// Fit returns as many of the names as a ledger entry has room for.
func Fit(names []string) []string {
	size := 0
	for i, name := range names {
		size += len(name) + len(`"",`)
		if size > maxGroupSetBytes {
			return names[:i]
		}
	}
	return names
}

// With returns the set with more groups.
func (s GroupSet) With(names ...string) GroupSet {
	if s.All {
		return s
	}
	return NewGroupSet(slices.Concat(s.Names, names))
}

// Union returns the groups that are in either set.
func (s GroupSet) Union(other GroupSet) GroupSet {
	if other.All {
		return other
	}
	return s.With(other.Names...)
}

// Has reports whether a principal is one of the groups.
func (s GroupSet) Has(principal string) bool {
	_, listed := slices.BinarySearch(s.Names, principal)
	return listed || s.All && !access.IsUser(principal)
}

// Empty reports whether the set has no group.
func (s GroupSet) Empty() bool { return !s.All && len(s.Names) == 0 }

func (s GroupSet) equal(other GroupSet) bool {
	return s.All == other.All && slices.Equal(s.Names, other.Names)
}
