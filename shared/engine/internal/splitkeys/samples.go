// Package splitkeys finds the keys at which an ordered listing is divided into
// ranges that are listed at once: from the last listing, or by guessing.
package splitkeys

import (
	"slices"
	"strings"

	"github.com/tidemark-sync/tidemark/shared/engine/internal/utf8text"
)

const (
	// MaxRanges is how many pages are requested at once.
	MaxRanges = 48
	// PagesPerRange is the size to aim for. A range wastes at most one request on its
	// last page, so this keeps a listing within 1.2 times the least possible.
	PagesPerRange  = 6
	maxSamples     = 384
	maxSampleBytes = 256
)

// Samples say how a listing's keys are spread. They become the split keys at
// which the next listing is divided.
type Samples struct {
	Stretches []stretch `json:"stretches,omitempty"`
	PageSize  int       `json:"page_size,omitempty"`
}

// stretch is a number of consecutive keys, and the last of them.
type stretch struct {
	Last string `json:"last"`
	Keys int    `json:"keys"`
}

// Add records a page by its last key and its size.
func (s *Samples) Add(last string, size int) {
	if size == 0 {
		return
	}
	s.PageSize = max(s.PageSize, size)
	if s.Stretches = append(s.Stretches, stretch{utf8text.Shorten(last, maxSampleBytes), size}); len(s.Stretches) >= maxSamples {
		s.Stretches = s.joined(maxSamples / 2)
	}
}

func (s *Samples) total() (total int) {
	for _, part := range s.Stretches {
		total += part.Keys
	}
	return total
}

// joined returns at most n stretches of about equal length, in order.
func (s *Samples) joined(n int) []stretch {
	slices.SortFunc(s.Stretches, func(a, b stretch) int { return strings.Compare(a.Last, b.Last) })
	var joined []stretch
	total, passed, gathered := s.total(), 0, 0
	for _, part := range s.Stretches {
		passed, gathered = passed+part.Keys, gathered+part.Keys
		if share := len(joined) + 1; passed == total || share < n && passed*n >= share*total {
			joined, gathered = append(joined, stretch{part.Last, gathered}), 0
		}
	}
	return joined
}

// SplitKeys returns the keys that divide the listing into ranges of equal size.
func (s *Samples) SplitKeys() []string {
	if len(s.Stretches) == 0 {
		return nil
	}
	ranges := s.joined(min(s.total()/(s.PageSize*PagesPerRange), MaxRanges))
	var keys []string
	for _, part := range ranges[:len(ranges)-1] {
		keys = append(keys, part.Last)
	}
	return slices.Compact(keys)
}
