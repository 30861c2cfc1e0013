package filter

import (
	"slices"
	"strings"

	"github.com/tidemark-sync/tidemark/shared/config"
)

// patterns is a list that [config.Match] can go through without allocating.
type patterns struct {
	given []string
	// forFiles has a/**/* for a/**, which Match would otherwise build for each file.
	forFiles []string
}

func prepare(given ...string) patterns {
	p := patterns{given: given, forFiles: slices.Clone(given)}
	for i, pattern := range given {
		if strings.HasSuffix(pattern, "/**") {
			p.forFiles[i] += "/*"
		}
	}
	return p
}

// match reports whether any of them matches.
func (p *patterns) match(path string) bool {
	list := p.forFiles
	if strings.HasSuffix(path, "/") {
		list = p.given
	}
	return slices.ContainsFunc(list, func(pattern string) bool { return pattern == "**" || config.Match(pattern, path) })
}
