package engine

import (
	"context"
	"slices"

	"github.com/tidemark-sync/tidemark/shared/access"
)

// A group whose members cannot be confirmed is withdrawn, so that it grants
// nothing. That would let in the members of a group that something denies. Such
// a group therefore keeps its last known members, and the documents give way:
// it is taken out of what they allow, and if it stays unconfirmed for a day,
// those that deny it admit no one. Consumers need to know none of this.

// doubts are what the documents of every source must allow for.
type doubts struct {
	Serials serials `json:"serials,omitzero"`
	// Stale groups may hold members who have left, and so grant nothing.
	Stale groupSet `json:"stale,omitzero"`
	// Unknown groups may lack members, and so cannot keep anyone out.
	Unknown groupSet `json:"unknown,omitzero"`
	// Answered are the denied groups that a source has published. Any other that a
	// source may define is unknown too, and so is every group while the
	// configuration has an entry that is not among Entries.
	Answered []string `json:"answered,omitempty"`
	Entries  []string `json:"entries,omitempty"`
}

// serials count the changes in doubts that bear on allow lists and on deny lists.
type serials struct {
	Allow int `json:"allow,omitempty"`
	Deny  int `json:"deny,omitempty"`
}

// succeeding returns d with the serials that it has as the successor of old.
func (d doubts) succeeding(old doubts) doubts {
	d.Serials = old.Serials
	if !d.Stale.equal(old.Stale) {
		d.Serials.Allow++
	}
	if !d.Unknown.equal(old.Unknown) || !slices.Equal(d.Answered, old.Answered) || !slices.Equal(d.Entries, old.Entries) {
		d.Serials.Deny++
	}
	return d
}

// concerning returns the serials with only what bears on a source's documents.
func (n serials) concerning(policy *policy, s *state) serials {
	if !s.NativeAccess && len(policy.allowed) == 0 {
		n.Allow = 0
	}
	if !s.Denies && len(policy.denied) == 0 {
		n.Deny = 0
	}
	return n
}

// doubtsChanged reports whether rows that were made under some serials may need other access now.
func (p *pipeline) doubtsChanged(s *state, since serials) bool {
	return since.concerning(p.policy, s) != s.control.Doubts.Serials.concerning(p.policy, s)
}

// groupSet is some groups, sorted. More than a note can hold count as all.
type groupSet struct {
	All   bool     `json:"all,omitempty"`
	Names []string `json:"names,omitempty"`
}

const maxGroupSetBytes = 64 << 10

func newGroupSet(names []string) groupSet {
	names = sortedSet(names)
	if fitting := fitGroups(names); len(fitting) < len(names) {
		return groupSet{All: true}
	}
	return groupSet{Names: names}
}

// fitGroups returns as many of the names as a note has room for.
func fitGroups(names []string) []string {
	size := 0
	for i, name := range names {
		if size += len(name) + len(`"",`); size > maxGroupSetBytes {
			return names[:i]
		}
	}
	return names
}

func (s groupSet) with(names ...string) groupSet {
	if s.All {
		return s
	}
	return newGroupSet(slices.Concat(s.Names, names))
}

func (s groupSet) has(principal string) bool {
	_, listed := slices.BinarySearch(s.Names, principal)
	return listed || s.All && !access.IsUser(principal)
}

func (s groupSet) empty() bool { return !s.All && len(s.Names) == 0 }
func (s groupSet) equal(other groupSet) bool {
	return s.All == other.All && slices.Equal(s.Names, other.Names)
}

// guard narrows ACLs to allow for doubts. A nil guard changes nothing.
type guard struct {
	doubts doubts
	// owners are the sources that have groups.
	owners []groupOwner
}

// newGuard returns the guard for a source's documents.
func (p *pipeline) newGuard(ctx context.Context, c *control) (*guard, error) {
	g := &guard{doubts: c.Doubts}
	for _, entry := range p.opt.Config.Groups {
		if !slices.Contains(g.doubts.Entries, entry.Name) {
			g.doubts.Unknown = groupSet{All: true}
		}
	}
	if !p.traits.NativeAccess && len(p.policy.denied) == 0 {
		return g, nil
	}
	var err error
	g.owners, err = p.groupOwners(ctx)
	return g, err
}

// narrow returns a grant that admits no one on the strength of a group in doubt.
func (g *guard) narrow(given grant) grant {
	acl := given.acl
	switch {
	case g == nil || acl == nil:
		return given
	case slices.ContainsFunc(acl.Deny, g.isUnknown):
		return unknownAccess
	case g.doubts.Stale.empty() || !slices.ContainsFunc(acl.Allow, g.doubts.Stale.has):
		return given
	}
	narrowed := *acl
	narrowed.Allow = slices.DeleteFunc(slices.Clone(acl.Allow), g.doubts.Stale.has)
	return fingerprinted(&narrowed)
}

func (g *guard) isUnknown(principal string) bool {
	if g.doubts.Unknown.has(principal) {
		return true
	}
	if _, answered := slices.BinarySearch(g.doubts.Answered, principal); answered || access.IsUser(principal) {
		return false
	}
	return slices.ContainsFunc(g.owners, func(owner groupOwner) bool { return owner.owns(principal) })
}
