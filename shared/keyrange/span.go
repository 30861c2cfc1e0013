// Package keyrange describes ranges of keys in byte order.
package keyrange

// Span is the strings above After, up to and including Through, in byte order.
// An empty Through has no upper bound, so the zero Span is everything.
type Span struct {
	After   string
	Through string
}

// Contains reports whether key is in the span.
func (s Span) Contains(key string) bool {
	return key > s.After && (s.Through == "" || key <= s.Through)
}

// Under returns the span of the UTF-8 strings that begin with prefix and are longer.
func Under(prefix string) Span {
	if prefix == "" {
		return Span{}
	}
	return Span{After: prefix, Through: prefix + "\xff"}
}

// UnderAfter returns the part of [Under] whose strings, without the prefix, sort above after.
func UnderAfter(prefix, after string) Span {
	span := Under(prefix)
	span.After += after
	return span
}
