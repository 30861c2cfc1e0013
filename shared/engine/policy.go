package engine

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/config"
	"github.com/tidemark-sync/tidemark/shared/filter"
	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/rules"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// policy is what the configuration says about a source's documents: which are
// wanted and who may read them.
type policy struct {
	settings config.Source
	ruleSet  *rules.Set
	// filter is replaced once the source turns out to hold files.
	filter atomic.Pointer[filter.Filter]
	// rules changes with whatever is decided from a path alone; scope with anything that bears on a listing.
	rules, scope identity.Hash
	// allowed and denied are the groups that the rules name, sorted.
	allowed, denied []string
}

func newPolicy(settings config.Source) *policy {
	p := &policy{settings: settings, ruleSet: rules.New(settings.Access)}
	p.filter.Store(filter.New(settings.Include, settings.Exclude, false))
	// A source that cannot be opened must get the same hashes, so they do not depend on its traits.
	paths := filter.New(settings.Include, settings.Exclude, true).Fingerprint()
	p.rules = identity.OfFields(p.ruleSet.Fingerprint().String(), paths.String())
	p.scope = identity.OfFields(p.rules.String(), strconv.FormatInt(settings.MaxSize, 10), settings.URL, settings.Options.String())
	for _, rule := range settings.Access {
		p.allowed, p.denied = append(p.allowed, groupsAmong(rule.Allow)...), append(p.denied, groupsAmong(rule.Deny)...)
	}
	p.allowed, p.denied = sortedSet(p.allowed), sortedSet(p.denied)
	return p
}

// leaveOutNonDocuments has the filter object to hidden files, recycle bins and the like.
func (p *policy) leaveOutNonDocuments() {
	p.filter.Store(filter.New(p.settings.Include, p.settings.Exclude, true))
}

// objection returns why a document is not wanted, or "" if it is.
func (p *policy) objection(record *source.Record) string {
	if objection := cmp.Or(p.objectionToPath(record.Path, record.RealPath), record.LeftOut); objection != "" {
		return objection
	}
	if record.Size > p.settings.MaxSize {
		return errTooLarge.Error()
	}
	return ""
}

// objectionToPath is objection for a path, and the place where it leads if it is a link.
func (p *policy) objectionToPath(path, realPath string) string {
	filter := p.filter.Load()
	if objection := filter.Objection(path); objection != "" || realPath == "" {
		return objection
	}
	if objection := filter.Objection(realPath); objection != "" {
		return fmt.Sprintf("it is a link to %q, and there %s", realPath, objection)
	}
	return ""
}

func (p *policy) excludes(path string) bool { return p.filter.Load().Objection(path) != "" }
func (p *policy) includes(path string) bool { return p.filter.Load().Includes(path) }

// misses reports whether a gap, which may be a file or a folder, may hide wanted documents.
func (p *policy) misses(gap source.Gap) bool {
	if gap.Path == "" {
		return true
	}
	return !p.excludes(gap.Path) || !p.excludes(strings.TrimSuffix(gap.Path, "/")+"/")
}

// grantFor returns what the rules say of a record, and the two rules that
// conflict if there are such. A link gives no reader that its target lacks.
func (p *policy) grantFor(record *source.Record) (g grant, conflict []string) {
	decision := p.ruleSet.Decide(record.Path)
	if record.RealPath == "" {
		return grant{decision.ACL, decision.Fingerprint}, decision.Conflict
	}
	return fingerprinted(access.Intersect(p.ruleSet.Decide(record.RealPath).ACL, decision.ACL)), decision.Conflict
}

// reassess returns the access that a record from an earlier listing is to have
// now. One that is no longer wanted admits no one while it awaits its deletion.
func (p *policy) reassess(record *source.Record, nativeAccess bool) grant {
	switch {
	case record.Path != "" && p.objectionToPath(record.Path, record.RealPath) != "":
		return unknownAccess
	case nativeAccess:
		return fingerprinted(record.ACL)
	}
	g, _ := p.grantFor(record)
	return g
}
