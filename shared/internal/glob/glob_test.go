package glob

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
	"pgregory.net/rapid"
)

// TestMain makes every run try the same cases, unless flags ask for others.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "2000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

func within(inner, outer string) bool {
	return NewUnion(Compile(inner)).Within(NewUnion(Compile(outer)))
}

func TestWithinKnowsWhatPeopleWrite(t *testing.T) {
	var many []string
	for i := range 20 {
		many = append(many, fmt.Sprint(i))
	}
	tooMany := strings.Repeat("{"+strings.Join(many, ",")+"}", 2)
	const narrower, same, neither = "narrower", "the same", "neither"
	for _, c := range []struct{ first, relation, second string }{
		{"hr/**", narrower, "**"},
		{"hr/pay/**", narrower, "hr/**"},
		{"hr/pay/x.pdf", narrower, "hr/pay/**"},
		{"hr/pay", narrower, "/hr"},
		{"hr/**/*.pdf", narrower, "hr/**"},
		{"hr/*.pdf", narrower, "**/*.pdf"},
		{"hr/*.pdf", narrower, "hr/**/*.pdf"},
		{"hr/pay-*.pdf", narrower, "hr/*.pdf"},
		{"**/*.pdf", narrower, "**"},
		{"**/*.pdf", narrower, "**/*.{pdf,docx}"},
		{"/*.md", narrower, "*.md"},
		{"teams/a/**", narrower, "teams/*/**"},
		{"teams/a", narrower, "teams/*/**"},
		{"teams/*/**", narrower, "teams/*"},
		{"teams/*/private/**", narrower, "teams/*/**"},
		{"teams/a/private/**", narrower, "**/private/**"},
		{"hr/**", narrower, "{hr,HR}/**"},
		{"{hr,HR}/pay/**", narrower, "{HR,hr}/**"},
		{"hr/pay/**", narrower, "{hr/**,it/**}"},
		{"{hr/**,it/**}", narrower, "**"},
		{"2020/**", narrower, "20[0-9][0-9]/**"},
		{"20[0-9][0-9]/**", narrower, "20??/**"},
		{"hr/[!_]*", narrower, "hr/**"},
		{"hr/pay/**", narrower, "hr/[!_]*/**"},
		{"[!_]*/pay/**", narrower, "[!_]*/**"},
		{`\[Old\]/a`, narrower, `\[Old\]/**`},
		{tooMany + "/a", narrower, tooMany + "/**"},
		{tooMany + "/**", narrower, "**"},
		{"cafe\u0301/a/**", narrower, "café/**"},
		{"/hr", same, "hr/**"},
		{"/20[0-9][0-9]", same, "20[0-9][0-9]/**"},
		{"hr/*", same, "hr/**"},
		{"hr/**/*", same, "hr/**"},
		{"/{hr,HR}", same, "{HR,hr}/**"},
		{"**/*", same, "**"},
		{"*.pdf", same, "**/*.pdf"},
		{"hr/**", neither, "**/*.pdf"},
		{"hr/**", neither, "HR/**"},
		{"hr-old/**", neither, "hr/**"},
		{"teams/a/**", neither, "teams/*/private/**"},
		{"{a,b}/**", neither, "{b,c}/**"},
		{"**/README", neither, "*/**"},
		{"a[!x]b/c", neither, "*/c"},
	} {
		forward, backward := within(c.first, c.second), within(c.second, c.first)
		if forward != (c.relation != neither) || backward != (c.relation == same) {
			t.Errorf("%s within %s is %v, and the reverse %v; want %s", c.first, c.second, forward, backward, c.relation)
		}
	}
}

// patterns draws valid patterns, most of them odder than anyone would write.
var patterns = rapid.Custom(func(t *rapid.T) string {
	piece := rapid.SampledFrom([]string{
		"a", "b", "/", "/", "*", "/**", "**/", "?", "a/", "/b", "[ab]", "[!a]", "[+-a]", "[,]", `\a`, "\uFFFD",
		"{a,b}", "{a,}", "{*,b}", "{a/**,b}", "{**,a}", "{a/b,{b,/}}", "{[a,],b}",
	})
	return strings.Join(rapid.SliceOfN(piece, 1, 5).Draw(t, "pieces"), "")
}).Filter(doublestar.ValidatePattern)

// documents are all the paths of up to four names, with the empty names that a bucket allows.
var documents = func() []string {
	paths := []string{"\xff", "a/\xff", ",", "a,b"}
	level := []string{""}
	for depth := range 4 {
		names := []string{"a", "b", "ab", "", "c", "ba"}[:6-depth]
		var deeper []string
		for _, folder := range level {
			for _, name := range names {
				if deeper = append(deeper, folder+name+"/"); name != "" {
					paths = append(paths, folder+name)
				}
			}
		}
		level = deeper
	}
	return paths
}()

func TestWithinIsSound(t *testing.T) {
	found := 0
	rapid.Check(t, func(t *rapid.T) {
		drawn := rapid.SliceOfN(patterns, 6, 6).Draw(t, "patterns")
		for _, inner := range drawn {
			for _, outer := range drawn {
				if inner == outer || !within(inner, outer) {
					continue
				}
				found++
				for _, path := range documents {
					if Match(inner, path) && !Match(outer, path) && !namesOutright(inner, path) {
						t.Fatalf("%q is said to lie within %q, which misses %q", inner, outer, path)
					}
				}
			}
		}
	})
	if found < 100 {
		t.Errorf("only %d pairs lay within each other", found)
	}
}

// namesOutright reports whether a path is a file where Within takes the pattern to mean a folder.
func namesOutright(pattern, path string) bool {
	return slices.ContainsFunc(expandBraces(strings.TrimPrefix(pattern, "/")), func(glob string) bool {
		return !strings.ContainsAny(glob, "*?") && doublestar.MatchUnvalidated(glob, strings.TrimLeft(path, "/"))
	})
}

func TestACompiledPatternMatchesTheSamePaths(t *testing.T) {
	paths := append([]string{"a/", "a/b/", "a//"}, documents...)
	rapid.Check(t, func(t *rapid.T) {
		pattern := patterns.Draw(t, "pattern")
		compiled := Compile(pattern)
		for _, path := range paths {
			if got := compiled.Match(NewPath(path)); got != Match(pattern, path) {
				t.Fatalf("%q on %q gives %v when compiled", pattern, path, got)
			}
		}
	})
}
