// Package rules decides who may read a path, from a source's access rules.
package rules

import (
	"fmt"
	"slices"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/config"
	"github.com/tidemark-sync/tidemark/shared/identity"
)

// Set is the rules of one source. It is safe for concurrent use.
type Set struct{ rules []config.Rule }

// New prepares rules for many decisions.
func New(rules []config.Rule) *Set { return &Set{rules} }

// Decision is shared between the paths that the same rules match, and must not be changed.
type Decision struct {
	// ACL is canonical, or nil if no rule matches.
	ACL         *access.ACL
	Fingerprint identity.Hash
	// Matched has the patterns, as typed, of the rules that match. Of those, Deciding
	// gave or denied access, and Overruled gave way to a narrower one.
	Matched, Deciding, Overruled []string
	// Conflict has two of Deciding if they admit no one because neither lies within the other.
	Conflict []string
}

// Decide returns what the rules say of a path.
func (s *Set) Decide(path string) *Decision {
	var d Decision
	for _, rule := range s.rules {
		if !config.Match(rule.Path, path) {
			continue
		}
		if d.ACL == nil {
			d.ACL = &access.ACL{}
		}
		d.ACL.Public = d.ACL.Public || rule.Public
		d.ACL.Allow, d.ACL.Deny = append(d.ACL.Allow, rule.Allow...), append(d.ACL.Deny, rule.Deny...)
		d.Matched = append(d.Matched, rule.Path)
	}
	d.ACL, d.Fingerprint, d.Deciding = d.ACL.Canonical(), d.ACL.Fingerprint(), d.Matched
	return &d
}

// Patterns returns each rule's pattern as it was typed, once.
func (s *Set) Patterns() []string {
	var patterns []string
	for _, rule := range s.rules {
		if !slices.Contains(patterns, rule.Path) {
			patterns = append(patterns, rule.Path)
		}
	}
	return patterns
}

// Fingerprint changes whenever Decide might give another ACL.
func (s *Set) Fingerprint() identity.Hash { return identity.Of(fmt.Sprintf("%#v", s.rules)) }
