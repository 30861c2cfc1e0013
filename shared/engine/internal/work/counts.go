package work

import (
	"log/slog"

	"github.com/tidemark-sync/tidemark/shared/change"
)

// Counts tally the work on one source.
type Counts struct {
	Listed int64 `json:"listed"`
	// Unchanged keys were not downloaded, because their content is the same.
	Unchanged int64 `json:"bypassed"`
	Fetched   int64 `json:"fetched"`
	Failed    int64 `json:"failed"`
	// Skipped keys are left out, too large or archived.
	Skipped int64 `json:"skipped"`
	Held    int64 `json:"held"`
	// Unreadable is how many of the source's documents admit no one, after the work.
	Unreadable int64 `json:"unreadable"`

	// These six count events.
	Created     int64 `json:"created"`
	Updated     int64 `json:"updated"`
	Renamed     int64 `json:"renamed"`
	Permissions int64 `json:"permissions"`
	Metadata    int64 `json:"metadata"`
	Deleted     int64 `json:"deleted"`

	// Bytes were downloaded.
	Bytes int64 `json:"bytes"`
	// Queued and Finished count keys entering and leaving the fetchers' queues.
	Queued   int64 `json:"-"`
	Finished int64 `json:"-"`
}

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	c.Listed += other.Listed
	c.Unchanged += other.Unchanged
	c.Fetched += other.Fetched
	c.Failed += other.Failed
	c.Skipped += other.Skipped
	c.Held += other.Held
	c.Unreadable += other.Unreadable
	c.Created += other.Created
	c.Updated += other.Updated
	c.Renamed += other.Renamed
	c.Permissions += other.Permissions
	c.Metadata += other.Metadata
	c.Deleted += other.Deleted
	c.Bytes += other.Bytes
	c.Queued += other.Queued
	c.Finished += other.Finished
}

// Events returns the number of events of all types.
func (c Counts) Events() int64 {
	return c.Created + c.Updated + c.Renamed + c.Permissions + c.Metadata + c.Deleted
}

// Level is the level at which to log a run with these counts.
func (c Counts) Level() slog.Level {
	if c.Failed > 0 || c.Held > 0 {
		return slog.LevelWarn
	}
	return slog.LevelInfo
}

// AddEvent counts one event.
func (c *Counts) AddEvent(kind change.Type) {
	switch kind {
	case change.Created:
		c.Created++
	case change.Updated:
		c.Updated++
	case change.Renamed:
		c.Renamed++
	case change.Permissions:
		c.Permissions++
	case change.Metadata:
		c.Metadata++
	case change.Deleted:
		c.Deleted++
	}
}
