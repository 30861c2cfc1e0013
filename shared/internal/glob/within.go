package glob

import (
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Union is the paths that any of several patterns match, in a form that can be compared.
type Union struct {
	patterns []*Pattern
	// Together the shapes in atMost match all that the patterns do, and those in
	// atLeast nothing else. They differ where a pattern is too odd to follow.
	atMost, atLeast []shape
}

// NewUnion prepares patterns for [Union.Within].
func NewUnion(patterns ...*Pattern) *Union {
	u := &Union{patterns: patterns}
	for _, pattern := range patterns {
		for _, alternative := range pattern.alternatives {
			u.add(alternative.glob, pattern.scope)
		}
	}
	return u
}

// Within reports whether outer matches every document that u does. It is
// cautious: false may also mean that it cannot tell. A pattern without * or ?
// is taken for a folder's, so /hr and hr/** lie within each other, although
// only the first would match a file called hr.
func (u *Union) Within(outer *Union) bool {
	return eachHasOne(u.atMost, outer.atLeast, shape.within) || eachHasOne(u.patterns, outer.patterns, (*Pattern).beginsWith)
}

func eachHasOne[T any](inner, outer []T, within func(inner, outer T) bool) bool {
	for _, one := range inner {
		if !slices.ContainsFunc(outer, func(other T) bool { return within(one, other) }) {
			return false
		}
	}
	return true
}

// beginsWith reports whether p is outer, or outer's folder and something more. It needs no shapes.
func (p *Pattern) beginsWith(outer *Pattern) bool {
	if p.scope == anyName || outer.scope == anyName {
		return p.text == outer.text
	}
	rest, found := strings.CutPrefix(p.glob, strings.TrimSuffix(outer.glob, "/**")+"/")
	return p.glob == outer.glob || found && rest != "" && !strings.ContainsAny(rest[:1], "*/{")
}

// A shape is a sequence of steps: the names of a path, or the characters of a name.
type shape []step

type step struct {
	// any matches one name or character, and repeat any number of them.
	any, repeat bool
	// Any other step is a name, or one token of it.
	name  shape
	token string
}

var (
	anyOne    = step{any: true}
	anyNumber = step{repeat: true}
)

// add reads a glob into shapes. Each ends in anyNumber, for what lies in a folder that matches.
func (u *Union) add(glob string, scope scope) {
	var names shape
	if scope == anyName {
		names = shape{anyNumber}
	}
	// loose is what is known of the paths, once a name has come that may match more than its shape does.
	var loose shape
	plain := scope != anyName
	for _, text := range splitNames(glob) {
		name, regular := readName(text)
		if !regular {
			u.addAtMost(orElse(loose, names))
			return
		}
		if loose == nil && scope != anyName && slices.ContainsFunc(text, matchesSlash) {
			loose = slices.Concat(names, shape{anyOne})
		}
		plain = plain && !slices.ContainsFunc(text, isWildcard)
		names = append(names, name)
	}
	if names[len(names)-1].repeat {
		// Within braces a/** may match a itself.
		u.atLeast = append(u.atLeast, slices.Concat(names, shape{anyOne, anyNumber}))
	} else {
		u.atLeast = append(u.atLeast, slices.Concat(names, shape{anyNumber}))
	}
	if plain {
		names = append(names, anyOne)
	}
	u.addAtMost(orElse(loose, names))
}

func (u *Union) addAtMost(names shape) {
	if !slices.ContainsFunc(names, func(s step) bool { return !s.repeat }) {
		names = shape{anyOne} // Every path has a name.
	}
	u.atMost = append(u.atMost, slices.Concat(names, shape{anyNumber}))
}

func orElse(first, second shape) shape {
	if first != nil {
		return first
	}
	return second
}

func splitNames(glob string) [][]string {
	names := [][]string{nil}
	for _, token := range tokens(glob) {
		if token == "/" {
			names = append(names, nil)
		} else {
			names[len(names)-1] = append(names[len(names)-1], token)
		}
	}
	return names
}

// readName returns the step for one name of a glob, unless it is empty, or has braces or ** beside other text.
func readName(tokens []string) (_ step, regular bool) {
	text := strings.Join(tokens, "")
	switch {
	case text == "**":
		return anyNumber, true
	case text == "*":
		return anyOne, true
	case text == "" || strings.Contains(text, "**") || slices.Contains(tokens, "{") || slices.Contains(tokens, `\/`):
		return step{}, false
	}
	var name shape
	for _, token := range tokens {
		name = append(name, step{any: token == "?", repeat: token == "*", token: token})
	}
	return step{name: name}, true
}

func isWildcard(token string) bool { return token == "*" || token == "?" }

// matchesSlash reports whether a token is a class such as [!a], which doublestar lets span two names.
func matchesSlash(token string) bool {
	return token[0] == '[' && doublestar.MatchUnvalidated(token, "/")
}

// within reports whether outer matches every sequence that s does.
func (s shape) within(outer shape) bool {
	// For one o at a time, from the last: covers[i] says that outer[o:] covers s[i:], and next[i] that outer[o+1:] does.
	covers, next := make([]bool, len(s)+1), make([]bool, len(s)+1)
	covers[len(s)] = true
	for _, wide := range slices.Backward(outer) {
		covers, next = next, covers
		covers[len(s)] = wide.repeat && next[len(s)]
		for i, narrow := range slices.Backward(s) {
			switch {
			case wide.repeat:
				covers[i] = next[i] || covers[i+1]
			case narrow.repeat:
				// Either it matches nothing, or wide takes the first of what it matches.
				covers[i] = covers[i+1] && wide.any && next[i]
			default:
				covers[i] = next[i+1] && narrow.within(wide)
			}
		}
	}
	return covers[0]
}

// within compares two steps that do not repeat.
func (s step) within(outer step) bool {
	switch {
	case outer.any || s.any:
		return outer.any
	case s.name != nil:
		return s.name.within(outer.name)
	}
	char, isLiteral := literal(s.token)
	return s.token == outer.token || isLiteral && doublestar.MatchUnvalidated(outer.token, char)
}
