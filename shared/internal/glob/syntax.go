package glob

import (
	"regexp"
	"slices"
	"strings"
)

var token = regexp.MustCompile(`(?s)\\.|\[[!^]?\]?(?:\\.|[^\]\\])*\]|.`)

// tokens splits a glob into escapes, character classes and single characters.
func tokens(glob string) []string { return token.FindAllString(glob, -1) }

// literal returns the character that a token stands for, unless it is a wildcard or a class.
func literal(token string) (char string, ok bool) {
	return strings.TrimPrefix(token, `\`), token != "*" && token != "?" && token[0] != '['
}

// maxAlternatives bounds the work of comparing two patterns.
const maxAlternatives = 256

// expandBraces turns a/{b,c} into a/b and a/c. It returns the glob as it is if
// there would be too many, or if doublestar might read them differently.
func expandBraces(glob string) []string {
	var expanded []string
	for pending := [][]string{tokens(glob)}; len(pending) > 0; pending = pending[1:] {
		before, choices, after := firstGroup(pending[0])
		if choices == nil {
			expanded = append(expanded, strings.Join(before, ""))
		}
		for _, choice := range choices {
			rest := slices.Concat(choice, after)
			if len(expanded)+len(pending) > maxAlternatives || changesMeaning(before, rest) || slices.ContainsFunc(pending[0], hidesBraces) {
				return []string{glob}
			}
			pending = append(pending, slices.Concat(before, rest))
		}
	}
	return expanded
}

// firstGroup splits a glob around its first pair of braces. With none, all of it is before.
func firstGroup(glob []string) (before []string, choices [][]string, after []string) {
	open := slices.Index(glob, "{")
	if open < 0 {
		return glob, nil, nil
	}
	depth, start := 0, open+1
	for i := start; i < len(glob); i++ {
		switch {
		case glob[i] == "{":
			depth++
		case glob[i] == "}" && depth > 0:
			depth--
		case glob[i] == "}":
			return glob[:open], append(choices, glob[start:i]), glob[i+1:]
		case glob[i] == "," && depth == 0:
			choices, start = append(choices, glob[start:i]), i+1
		}
	}
	return glob, nil, nil
}

// hidesBraces reports whether a token is a class such as [,], whose comma may or may not end a choice.
func hidesBraces(token string) bool { return token[0] == '[' && strings.ContainsAny(token, "{,}") }

// changesMeaning reports whether stars and slashes that a brace kept apart would run together, as in *{*,a}.
func changesMeaning(before, rest []string) bool {
	left, right := strings.Join(before, ""), strings.Join(rest, "")
	afterStar := strings.HasSuffix(left, "*")
	return strings.HasSuffix(left, "**") || afterStar && strings.HasPrefix(right, "*") ||
		(afterStar || strings.HasSuffix(left, "/")) && strings.Trim(right, "*/") == ""
}
