package config

import "time"

// The limits of a configuration.
const (
	MaxFileBytes = 1 << 20
	MaxSources   = 1000
	MaxTargets   = 20
	// MaxGroupSources counts the files and queries under groups.
	MaxGroupSources = 100
	MaxNameBytes    = 64
	// MaxDocumentBytes is the most that S3 copies in one request.
	MaxDocumentBytes = 5 << 30

	maxExpandedBytes = 4 << 20
	maxDepth         = 32
	maxPatternBytes  = 1024
	// Each group of alternatives multiplies the work of matching a path.
	maxPatternGroups = 4
	minInterval      = time.Second
	maxDuration      = 100 * 365 * day
)
