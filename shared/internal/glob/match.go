// Package glob matches the configuration's patterns against paths, and compares them with each other.
package glob

import (
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/unicode/norm"
)

// Match reports whether a pattern matches a path, or a folder that the path
// lies in. A pattern without a slash matches a name at any depth; any other
// starts at the root. Composed and decomposed accents match each other, and
// letter case counts. A folder's path ends in a slash, and matches only if
// everything in the folder does.
func Match(pattern, path string) bool {
	path, isFolder := strings.CutSuffix(norm.NFC.String(path), "/")
	glob, scope := scopeOf(pattern)
	// To doublestar a/** matches a itself, which is right for a folder but not for a file.
	switch {
	case scope == contents && !isFolder:
		return scope.match(glob+"/*", path)
	case scope == contents:
		scope = rooted
	case scope == rooted && isFolder && strings.HasSuffix(glob, "/*"):
		return scope.match(glob+"*", path)
	}
	return scope.match(glob, path)
}

// scope is the part of a path that a glob is tried on.
type scope int

const (
	anyName  scope = iota // each name: *.tmp
	rooted                // the path and each folder above it: hr/pay
	contents              // the whole path: hr/**
)

func scopeOf(pattern string) (glob string, _ scope) {
	pattern = norm.NFC.String(pattern)
	glob = strings.TrimPrefix(pattern, "/")
	switch {
	case !strings.Contains(pattern, "/"):
		return glob, anyName
	case strings.HasSuffix(glob, "/**"):
		return glob, contents
	}
	return glob, rooted
}

func (s scope) match(glob, path string) bool {
	if s == anyName {
		for name := range strings.SplitSeq(path, "/") {
			if doublestar.MatchUnvalidated(glob, name) {
				return true
			}
		}
		return false
	}
	path = strings.TrimLeft(path, "/")
	if s == contents {
		return doublestar.MatchUnvalidated(glob, path)
	}
	for end := len(path); end > 0; end = strings.LastIndexByte(path[:end], '/') {
		if doublestar.MatchUnvalidated(glob, path[:end]) {
			return true
		}
	}
	return false
}
