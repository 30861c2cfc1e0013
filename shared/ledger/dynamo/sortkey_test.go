package dynamo

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tidemark-sync/tidemark/shared/keyrange"
)

func FuzzSortKey(f *testing.F) {
	f.Add(uint16(0), "a", "a\x00")
	f.Add(uint16(0), "\xff", "é")
	f.Add(uint16(978), "\xffa", "\xffb")
	f.Add(uint16(979), "", "a")
	f.Add(uint16(3000), "a", "b")
	f.Fuzz(func(t *testing.T, shared uint16, a, b string) {
		common := strings.Repeat("k", int(shared))
		a, b = common+min(a, b), common+max(a, b)
		for _, key := range []string{a, b} {
			encoded, whole := sortKey(rowPrefix, key)
			if len(successor(encoded)) > 1024 || !utf8.ValidString(encoded) || whole && decodeKey(rowPrefix, encoded) != key {
				t.Errorf("%q is stored as %q", key, encoded)
			}
			for _, span := range []keyrange.Span{{After: a}, {After: b}, {Through: a}, {Through: b}} {
				limits := keyRange(rowPrefix, span)
				covered := limits.low <= encoded && encoded <= limits.high
				if span.Contains(key) && !covered || key != "" && len(key+span.After) < stemBytes/2 && covered != span.Contains(key) {
					t.Errorf("%q in %q: covered is %t", key, span, covered)
				}
			}
		}
	})
}

func TestANewerFormatIsRefused(t *testing.T) {
	it := item{}
	if err := it.setData([]byte("row")); err != nil {
		t.Fatal(err)
	}
	it.binary(dataAttribute)[0] = deflatedFormat + 1
	if _, err := it.data(); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("got %v", err)
	}
}
