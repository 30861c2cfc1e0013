package doubt

import (
	"strings"
	"testing"
)

func TestUnion(t *testing.T) {
	of := func(names ...string) GroupSet { return GroupSet{Names: names} }
	all, long := GroupSet{All: true}, strings.Repeat("x", 40<<10)
	for _, c := range []struct {
		name       string
		a, b, want GroupSet
	}{
		{"names are sorted, each once", of("b", "c"), of("a", "b"), of("a", "b", "c")},
		{"all groups take in any", all, of("a"), all},
		{"on either side", of("a"), all, all},
		{"more than an entry can hold count as all", of("a" + long), of("b" + long), all},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := c.a.Union(c.b); !got.equal(c.want) {
				t.Errorf("got all: %t and %.10q, want %+v", got.All, got.Names, c.want)
			}
		})
	}
}
