package splitkeys

import (
	"slices"
	"testing"

	"github.com/tidemark-sync/tidemark/shared/internal/catalog"
)

func TestGuess(t *testing.T) {
	for _, c := range []struct {
		name, first, last, through string
		n                          int
		want                       []string
	}{
		{"numbers go on by the digit before those that differ", "n6000", "n6999", "", 8, []string{"n7", "n8", "n9"}},
		{"guesses stay short of the end of the range", "n6000", "n6999", "n8", 8, []string{"n7"}},
		{"too many are thinned evenly", "n0000", "n0999", "", 2, []string{"n4", "n7"}},
		{"a folder is followed by its end", "docs/a", "docs/z", "", 8, []string{"docs0"}},
		{"a name may be followed by any other", "s3:Bob-a", "s3:Bob-z", "", 6, []string{"s3:M", "s3:a", "s3:l"}},
		{"within a word there is no telling", "reporta", "reportz", "", 8, nil},
		{"a key that could not be stored is not guessed", "\xff/a", "\xff/z", "", 8, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := Guess([]catalog.Record{{Key: c.first}, {Key: c.last}}, c.through, c.n); !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
