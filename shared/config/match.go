package config

import "github.com/tidemark-sync/tidemark/shared/internal/glob"

// Match reports whether a pattern of a Source or a Rule matches a path, as [glob.Match] defines it.
func Match(pattern, path string) bool { return glob.Match(pattern, path) }
