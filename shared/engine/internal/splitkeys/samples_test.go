package splitkeys

import (
	"fmt"
	"slices"
	"testing"
)

func TestSplitKeys(t *testing.T) {
	for _, c := range []struct {
		name  string
		pages int
		want  []string
	}{
		{"an empty listing is not split", 0, nil},
		{"nor is one page", 1, nil},
		{"nor is too little for two ranges", 11, nil},
		{"a range has six pages", 18, []string{"00006", "00012"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := sample(c.pages).SplitKeys(); !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestALongListingHasBoundedSamplesAndRanges(t *testing.T) {
	samples := sample(10_000)
	if n := len(samples.Stretches); n > maxSamples {
		t.Errorf("%d samples are stored, want at most %d", n, maxSamples)
	}
	if keys := samples.SplitKeys(); len(keys) != MaxRanges-1 || !slices.IsSorted(keys) {
		t.Errorf("got %q, want %d keys in order", keys, MaxRanges-1)
	}
}

// sample adds full pages whose last key is their number. They come last first, as ranges finish in any order.
func sample(pages int) *Samples {
	var samples Samples
	for page := pages; page > 0; page-- {
		samples.Add(fmt.Sprintf("%05d", page), 1000)
	}
	return &samples
}
