// Package utf8text makes a source's bytes fit for JSON, which is how the engine stores them.
package utf8text

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Valid replaces each run of invalid bytes with U+FFFD.
func Valid(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	return strings.ToValidUTF8(text, string(utf8.RuneError))
}

// AfterJSON returns text as it comes back from JSON: each invalid byte replaced.
func AfterJSON(text string) string { return string([]rune(text)) }

// Shorten cuts text to at most limit bytes, between characters.
func Shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "")
}

// Raw is text that survives JSON even if it is not UTF-8.
type Raw string

// MarshalText implements [encoding.TextMarshaler].
func (r Raw) MarshalText() ([]byte, error) { return strconv.AppendQuote(nil, string(r)), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (r *Raw) UnmarshalText(text []byte) error {
	raw, err := strconv.Unquote(string(text))
	*r = Raw(raw)
	return err
}
