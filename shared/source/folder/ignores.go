package folder

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/git-pkgs/gitignore"

	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/internal/filter"
)

// ignores is what git ignores in one folder of a checkout. Folders share it, so it is never changed.
//
// A folder that the operator names, as the root or in an include pattern, is
// entered although git ignores it. The rules that ignore it are then dropped,
// and the others still hold: naming build/ does not take build/prod.env.
type ignores struct {
	checkout *checkout
	// files go from the weakest to the strongest.
	files   []ignoreFile
	matcher *gitignore.Matcher
	// opened are the folders above that only an include pattern let the descent into.
	opened []openedFolder
}

// ignoreFile is the text of a file whose patterns start from folder.
type ignoreFile struct{ path, folder, text string }

// openedFolder has a path from the root, and the reason to leave out what the pattern does not ask for.
type openedFolder struct{ path, reason string }

// rule is the line that decides about a path.
type rule = gitignore.MatchResult

// ignoresAtRoot descends from the top of the checkout that holds the root, if there is one.
func (t *tree) ignoresAtRoot() (*ignores, error) {
	if !t.obeysGit {
		return nil, nil
	}
	rules, err := t.ignoresDownTo(t.root)
	if err != nil || rules == nil {
		return nil, err
	}
	return t.dropBlankets(rules, t.root), nil
}

func (t *tree) ignoresDownTo(folder string) (above *ignores, err error) {
	top, err := checkoutAt(folder)
	if parent := filepath.Dir(folder); err == nil && top == nil && parent != folder {
		above, err = t.ignoresDownTo(parent)
	}
	if err != nil {
		return nil, explain(err)
	}
	if above != nil {
		above = t.dropRulesAgainst(above, folder)
	}
	return t.load(above, top, folder)
}

// enter completes the rules of a folder below the root, which so far are those from above.
// A caller that has read its names, and met no [isGitFile], saves the look for them.
func (t *tree) enter(folder *node, mayHaveGitFiles bool) error {
	rules := folder.ignores
	if t.obeysGit && mayHaveGitFiles {
		top, err := checkoutAt(folder.path)
		if err != nil {
			return err
		}
		if rules, err = t.load(rules, top, folder.path); err != nil {
			return err
		}
	}
	if rules != nil && t.includes(t.relative(folder.path, true)) {
		if blanket, ok := rules.blanketOver(folder.path); ok {
			rules = t.open(t.dropBlankets(rules, folder.path), folder.path, blanket)
		}
	}
	folder.ignores = rules
	return nil
}

func isGitFile(name string) bool {
	return name[0] == '.' && (strings.EqualFold(name, ".git") || strings.EqualFold(name, ".gitignore"))
}

// load adds a folder's .gitignore to the rules from above. At the top of a checkout those start afresh.
func (t *tree) load(above *ignores, top *checkout, folder string) (rules *ignores, err error) {
	rules = above
	if top != nil {
		rules = &ignores{checkout: top, matcher: gitignore.New("")}
		if above != nil {
			rules.opened = above.opened
		}
		if rules, err = t.withFile(rules, top.excludeFile, folder); err != nil {
			return nil, err
		}
	}
	if rules == nil {
		return nil, nil
	}
	return t.withFile(rules, filepath.Join(folder, ".gitignore"), folder)
}

func (t *tree) withFile(rules *ignores, file, folder string) (*ignores, error) {
	text, err := readGitFile(file)
	if text == "" {
		return rules, err
	}
	added := ignoreFile{path: file, folder: rules.checkout.spell(folder), text: rules.checkout.fold(text)}
	return t.compile(*rules, append(slices.Clip(rules.files), added)), nil
}

// compile remembers matchers by their text, since every read of a document descends afresh.
func (t *tree) compile(rules ignores, files []ignoreFile) *ignores {
	var fields []string
	for _, file := range files {
		fields = append(fields, file.path, file.folder, file.text)
	}
	key := identity.OfFields(fields...)
	matcher, known := t.matchers.get(key)
	if !known {
		matcher = gitignore.New("")
		for _, file := range files {
			matcher.AddPatternsWithSource([]byte(file.text), file.folder, file.path)
		}
		t.matchers.put(key, matcher)
	}
	rules.files, rules.matcher = files, matcher
	return &rules
}

// admit fails with a *leftOut if git ignores a path and no include pattern names it.
// Otherwise it returns the rules that go on into a folder.
func (t *tree) admit(rules *ignores, path string, isFolder bool) (*ignores, error) {
	if rules == nil {
		return nil, nil
	}
	for _, opened := range rules.opened {
		if !t.includes(filter.Through(opened.path, t.relative(path, isFolder))) {
			return nil, &leftOut{reason: opened.reason}
		}
	}
	against := rules.ruleFor(path, isFolder)
	switch {
	case !against.Ignored:
		return rules, nil
	case !t.includes(t.relative(path, isFolder)) && (isFolder || !t.includesByRule(rules, path, against)):
		return nil, &leftOut{reason: t.reasonFor(against)}
	case isFolder:
		return t.open(t.dropRulesAgainst(rules, path), path, against), nil
	}
	return rules, nil
}

// includesByRule reports whether an include pattern repeats a rule such as *.log. One
// that git keeps for a part of the source, such as private/*.md, is not what *.md asks for.
func (t *tree) includesByRule(rules *ignores, file string, against rule) bool {
	from := filepath.Join(rules.checkout.path, rules.files[rules.indexOf(against)].folder)
	_, everywhere := below(from, t.root)
	return everywhere && !strings.Contains(against.Pattern, "/") && t.includes(t.relative(filepath.Dir(file), true)+against.Pattern)
}

// wouldIgnore returns the reason to leave out a path under a folder, though the path does not exist.
func (t *tree) wouldIgnore(folder node, rest string) string {
	for rules, at := folder.ignores, folder.path; rest != ""; {
		name, further, isFolder := strings.Cut(rest, "/")
		at, rest = filepath.Join(at, name), further
		var left error
		if rules, left = t.admit(rules, at, isFolder); left != nil {
			return left.Error()
		}
	}
	return ""
}

func (t *tree) reasonFor(against rule) string {
	file := against.Source
	if _, inside := below(t.root, file); inside {
		file = t.relative(file, false)
	}
	return fmt.Sprintf("it is ignored by git (line %d of %q)", against.Line, file)
}

func (t *tree) open(rules *ignores, folder string, against rule) *ignores {
	within := *rules
	within.opened = append(slices.Clip(rules.opened), openedFolder{path: t.relative(folder, true), reason: t.reasonFor(against)})
	return &within
}

func (t *tree) dropRulesAgainst(rules *ignores, folder string) *ignores {
	for against := rules.ruleFor(folder, true); against.Ignored; against = rules.ruleFor(folder, true) {
		rules = t.drop(rules, against)
	}
	return rules
}

func (t *tree) dropBlankets(rules *ignores, folder string) *ignores {
	for blanket, ok := rules.blanketOver(folder); ok; blanket, ok = rules.blanketOver(folder) {
		rules = t.drop(rules, blanket)
	}
	return rules
}

// drop blanks a rule's line, so that the others keep their numbers.
func (t *tree) drop(rules *ignores, dropped rule) *ignores {
	files := slices.Clone(rules.files)
	file := &files[rules.indexOf(dropped)]
	lines := strings.Split(file.text, "\n")
	lines[dropped.Line-1] = ""
	file.text = strings.Join(lines, "\n")
	return t.compile(*rules, files)
}

func (r *ignores) indexOf(of rule) int {
	return slices.IndexFunc(r.files, func(file ignoreFile) bool { return file.path == of.Source })
}

func (r *ignores) ruleFor(path string, isFolder bool) rule {
	spelt := r.checkout.spell(path)
	if isFolder {
		spelt += "/"
	}
	return r.matcher.MatchDetail(spelt)
}

// blanketOver finds a rule that ignores a folder by ignoring all that is in it, as data/*
// does. One that is followed by exceptions, other than the likes of .gitkeep, is a selection instead.
func (r *ignores) blanketOver(folder string) (blanket rule, ok bool) {
	if folder == r.checkout.path {
		return rule{}, false
	}
	// No file has this name, so only a rule for every name matches it.
	blanket = r.ruleFor(filepath.Join(folder, "\x00\x00"), false)
	if !blanket.Ignored {
		return rule{}, false
	}
	covered := strings.TrimLeft(strings.TrimRight(blanket.Pattern, "*"), "/")
	for _, line := range strings.Split(r.files[r.indexOf(blanket)].text, "\n")[blanket.Line:] {
		exception, negated := strings.CutPrefix(line, "!")
		if negated && strings.HasPrefix(strings.TrimLeft(exception, "/"), covered) && !strings.HasPrefix(path.Base(exception), ".") {
			return rule{}, false
		}
	}
	return blanket, true
}
