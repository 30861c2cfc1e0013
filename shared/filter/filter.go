// Package filter decides from its path whether a document is wanted.
package filter

import (
	"slices"

	"github.com/tidemark-sync/tidemark/shared/config"
	"github.com/tidemark-sync/tidemark/shared/identity"
)

// Filter is safe for concurrent use. In a path, a folder's name ends in a slash.
type Filter struct {
	include, exclude []string
	files            bool
}

// New returns the filter for a source's patterns. For files it also leaves out what is never a document.
func New(include, exclude []string, files bool) *Filter { return &Filter{include, exclude, files} }

// Objection returns why a path is left out, as in "it matches an exclude pattern",
// or "" if it is wanted. It objects to a folder only if nothing in it can be wanted.
func (f *Filter) Objection(path string) string {
	matches := func(pattern string) bool { return config.Match(pattern, path) }
	isFolder := len(path) > 0 && path[len(path)-1] == '/'
	switch {
	case !isFolder && len(f.include) > 0 && !slices.ContainsFunc(f.include, matches):
		return "it matches no include pattern"
	case slices.ContainsFunc(f.exclude, matches):
		return "it matches an exclude pattern"
	}
	return ""
}

// Includes reports whether an include pattern names a path outright.
func (f *Filter) Includes(path string) bool { return slices.Contains(f.include, path) }

// Fingerprint changes whenever Objection might answer differently.
func (f *Filter) Fingerprint() identity.Hash {
	return identity.OfFields(identity.OfFields(f.include...).String(), identity.OfFields(f.exclude...).String())
}
