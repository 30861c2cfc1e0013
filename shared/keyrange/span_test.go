package keyrange_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tidemark-sync/tidemark/shared/keyrange"
)

func TestASpanExcludesAfterAndIncludesThrough(t *testing.T) {
	span := keyrange.Span{After: "b", Through: "d"}
	for key, want := range map[string]bool{"a": false, "b": false, "b\x00": true, "d": true, "d\x00": false} {
		if span.Contains(key) != want {
			t.Errorf("Contains(%q) is %t", key, !want)
		}
		if !(keyrange.Span{}).Contains(key) {
			t.Errorf("the zero Span lacks %q", key)
		}
	}
}

func FuzzUnder(f *testing.F) {
	for _, key := range []string{"a", "a/", "a/b", "a/\U0010ffff", "a0", ""} {
		f.Add("a/", key)
		f.Add("", key)
	}
	f.Fuzz(func(t *testing.T, prefix, key string) {
		want := strings.HasPrefix(key, prefix) && key != prefix
		if utf8.ValidString(key) && keyrange.Under(prefix).Contains(key) != want {
			t.Errorf("Under(%q).Contains(%q) is %t", prefix, key, !want)
		}
	})
}
