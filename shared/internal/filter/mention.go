package filter

import (
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/unicode/norm"
)

// mention is one name in an include pattern, such as .github in .github/**/*.yml.
// It tells a pattern that asks for something from one that happens to match it.
type mention struct {
	name string
	// spelt says that the name has no wildcard.
	spelt bool
	// place matches the paths whose last name stands where this one does.
	place string
	// below are the pattern's further names, and rest is them as one pattern.
	below []string
	rest  patterns
}

var (
	// inert is escapes and the classes that list their characters.
	inert = regexp.MustCompile(`\\.|\[[^!^][^]]*\]`)
	// innermostBraces skips escapes and classes, in which a brace is itself.
	innermostBraces = regexp.MustCompile(`^((?:\\.|\[[^]]*\]|[^\\[])*?)\{((?:\\.|\[[^]]*\]|[^\\[{}])*)\}`)
	alternative     = regexp.MustCompile(`((?:\\.|\[[^]]*\]|[^\\[,])*),`)
)

func mentionsIn(pattern string) (mentions []mention) {
	pattern = norm.NFC.String(pattern)
	if !strings.Contains(pattern, "/") {
		pattern = "**/" + pattern
	}
	for _, expanded := range expandBraces(strings.TrimPrefix(pattern, "/")) {
		names := strings.Split(expanded, "/")
		for i, name := range names {
			if strings.Trim(name, "*") == "" {
				continue
			}
			mentions = append(mentions, mention{
				name:  name,
				spelt: !strings.ContainsAny(inert.ReplaceAllString(name, ""), "*?["),
				place: strings.Join(append(names[:i:i], "*"), "/"),
				below: names[i+1:],
				rest:  prepare("/" + strings.Join(names[i+1:], "/")),
			})
		}
	}
	return mentions
}

// expandBraces turns *.{md,tmp} into *.md and *.tmp.
func expandBraces(pattern string) (patterns []string) {
	parts := innermostBraces.FindStringSubmatch(pattern)
	if parts == nil {
		return []string{pattern}
	}
	for _, choice := range alternative.FindAllStringSubmatch(parts[2]+",", -1) {
		patterns = append(patterns, expandBraces(parts[1]+choice[1]+pattern[len(parts[0]):])...)
	}
	slices.Sort(patterns)
	return slices.Compact(patterns)
}

// step is one name in a path.
type step struct {
	// upTo ends with the name, and after is what follows its slash.
	upTo, name, after string
	// folder says that a slash follows.
	folder bool
}

func stepAt(path string, start, end int) step {
	return step{upTo: path[:end], name: path[start:end], after: path[min(end+1, len(path)):], folder: end < len(path)}
}

// names reports whether the mention asks for a step that is clutter of some kinds, or of none.
// With a wildcard it must be such clutter itself, as *.tmp is, or be the step's very text.
func (m *mention) names(s step, clutter kinds) bool {
	name := norm.NFC.String(s.name)
	deliberate := m.spelt || (clutter != 0 && clutter&^kindsOf(m.name, s.folder) == 0)
	if name != m.name && (!deliberate || !doublestar.MatchUnvalidated(m.name, name)) {
		return false
	}
	return doublestar.MatchUnvalidated(m.place, norm.NFC.String(strings.TrimLeft(s.upTo, "/"))) && m.leadsTo(s)
}

// leadsTo reports whether the rest of the pattern matches the rest of a file's
// path, or could match something in a folder.
func (m *mention) leadsTo(s step) bool {
	switch {
	case len(m.below) == 0:
		return true
	case !s.folder:
		return false
	case s.after != "" && !strings.HasSuffix(s.after, "/"):
		return m.rest.match(s.after)
	}
	after := norm.NFC.String(s.after)
	for _, want := range m.below {
		if want == "**" || after == "" {
			break
		}
		var name string
		name, after, _ = strings.Cut(after, "/")
		if !doublestar.MatchUnvalidated(want, name) {
			return false
		}
	}
	return true
}
