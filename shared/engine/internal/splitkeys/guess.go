package splitkeys

import (
	"strings"

	"github.com/tidemark-sync/tidemark/shared/engine/internal/utf8text"
	"github.com/tidemark-sync/tidemark/shared/internal/catalog"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
)

// Guess returns at most n keys that divide what follows a page, up to
// through, into parts of several pages each.
//
// The keys of one page differ from some position onwards. Stepping the
// character before that position therefore skips a few pages' worth, and
// stepping the one before that, many times more. The last part takes all that
// the guesses miss, and splits in its turn.
func Guess(page []catalog.Record, through string, n int) []string {
	first, last := page[0].Key, page[len(page)-1].Key
	shared := 0
	for shared < min(len(first), len(last)) && first[shared] == last[shared] {
		shared++
	}
	rest := keyrange.Span{After: last, Through: through}
	var points []string
	for position := min(shared-1, maxSampleBytes); position >= 0 && len(points) < n/2; position-- {
		for _, c := range successors(page, position) {
			point := last[:position] + string(c)
			if rest.Contains(point) && point != through && utf8text.Valid(point) == point {
				points = append(points, point)
			}
		}
	}
	if len(points) <= n {
		return points
	}
	spaced := make([]string, n)
	for i := range spaced {
		spaced[i] = points[(i+1)*len(points)/(n+1)]
	}
	return spaced
}

const alphanumerics = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

// successors returns the characters that later keys are likely to have at a
// position of the page's last key. Within a word there is no telling.
func successors(page []catalog.Record, position int) string {
	last := page[len(page)-1].Key
	c := last[position]
	if c == '/' {
		return "0" // The character after the slash: the end of this folder.
	}
	at := strings.IndexByte(alphanumerics, c)
	if at < 0 {
		return ""
	}
	start := strings.LastIndexFunc(last[:position], isSeparator) + 1
	token := wordAt(last, start)
	switch later := alphanumerics[at+1:]; {
	case len(token) >= 8 && strings.ContainsAny(token, alphanumerics[:10]) && strings.ContainsAny(token, alphanumerics[10:]):
		// A hash or UUID takes its characters from those that the others use.
		var used strings.Builder
		for i := range page[:min(len(page), 50)] {
			used.WriteString(wordAt(page[i].Key, start))
		}
		return keep(later, used.String())
	case c <= '9':
		return keep(later, alphanumerics[:10])
	case start == position && position > 0 && (last[position-1] == '/' || last[position-1] == ':'):
		return keep(later, "Mal") // Names begin anywhere in the alphabet.
	}
	return ""
}

func isSeparator(r rune) bool { return !strings.ContainsRune(alphanumerics, r) }

func wordAt(key string, start int) string {
	rest := key[min(start, len(key)):]
	if end := strings.IndexFunc(rest, isSeparator); end >= 0 {
		return rest[:end]
	}
	return rest
}

// keep returns the characters of text that are in set.
func keep(text, set string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(set, r) {
			return r
		}
		return -1
	}, text)
}
