package lister

import (
	"slices"
	"strings"

	"github.com/tidemark-sync/tidemark/shared/engine/internal/utf8text"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
)

// afterEveryKey sorts after every key.
const afterEveryKey utf8text.Raw = "\xff\xff\xff\xff"

// spanOf returns the span of the keys that begin with prefix, itself included.
func spanOf(prefix string) keyrange.Span {
	span := keyrange.Under(prefix)
	if last := len(prefix) - 1; last >= 0 && prefix[last] > 0 {
		span.After = prefix[:last] + string([]byte{prefix[last] - 1}) + string(afterEveryKey)
	}
	return span
}

func underAny(key string, prefixes []utf8text.Raw) bool {
	return slices.ContainsFunc(prefixes, func(prefix utf8text.Raw) bool { return strings.HasPrefix(key, string(prefix)) })
}

// prefixSet is sorted prefixes of which none begins another.
type prefixSet []utf8text.Raw

func newPrefixSet(prefixes []utf8text.Raw) prefixSet {
	var set prefixSet
	for _, prefix := range slices.Sorted(slices.Values(prefixes)) {
		if !set.covers(string(prefix)) {
			set = append(set, prefix)
		}
	}
	return set
}

func (s prefixSet) covers(key string) bool {
	i, exact := slices.BinarySearch(s, utf8text.Raw(key))
	return exact || i > 0 && underAny(key, s[i-1:i])
}
