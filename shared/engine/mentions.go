package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
)

// A document may name a group that another source publishes. That source must
// be asked for it, and must not drop it if it is denied. So the ledger has a
// note for each group that a source's documents deny, and for each of another
// source's that they allow.

// mention is the note on one group. Seen is the start of the pass that wrote it.
type mention struct {
	Group string    `json:"group"`
	Seen  time.Time `json:"seen"`
}

// noteName is a hash, since a group's own name may be too long.
func (m mention) noteName() string { return identity.Of(m.Group).String() }

// The shelves of mentions.
const (
	deniedShelf  = "denied"
	allowedShelf = "allowed"
)

var mentionShelves = []string{deniedShelf, allowedShelf}

// shelved is a mention and its shelf.
type shelved struct {
	shelf string
	mention
}

// gatherMentions adds the groups that an ACL names to those of the page.
func (c *comparison) gatherMentions(acl *access.ACL) {
	if acl == nil || c.survey || acl == c.lastGathered {
		return
	}
	c.lastGathered = acl
	for _, principal := range acl.Deny {
		if !access.IsUser(principal) {
			c.mentions[shelved{deniedShelf, mention{principal, c.Started}}] = true
		}
	}
	for _, principal := range acl.Allow {
		if c.traits.NativeAccess && onlyOthersOwn(c.resolver.guard.owners, c.name, principal) {
			c.mentions[shelved{allowedShelf, mention{principal, c.Started}}] = true
		}
	}
}

// noteMentions sees to the gathered groups, once in an invocation.
func (c *comparison) noteMentions(ctx context.Context) error {
	for _, shelf := range mentionShelves {
		var fresh []mention
		for m := range c.mentions {
			if _, noted := c.notedMentions.Load(m); m.shelf == shelf && !noted {
				fresh = append(fresh, m.mention)
			}
		}
		if len(fresh) == 0 {
			continue
		}
		slices.SortFunc(fresh, func(a, b mention) int { return cmp.Compare(a.Group, b.Group) })
		if err := c.storeMentions(ctx, shelf, fresh); err != nil {
			return err
		}
		for _, m := range fresh {
			c.notedMentions.Store(shelved{shelf, m}, true)
		}
	}
	clear(c.mentions)
	return nil
}

// storeMentions writes the notes that are missing. A sweep writes all, to tell which are stale.
func (l *listing) storeMentions(ctx context.Context, shelf string, mentions []mention) error {
	names := make([]string, len(mentions))
	for i, m := range mentions {
		names[i] = m.noteName()
	}
	stored, err := l.ledger.ReadEntries(ctx, l.shelf(shelf), names...)
	if err != nil {
		return err
	}
	var notes []kv.Entry
	for i, note := range stored {
		if note.Value == nil || l.Sweep {
			value, _ := json.Marshal(mentions[i]) // Plain data always marshals.
			notes = append(notes, kv.Entry{Name: note.Name, Value: value, Token: kv.NewToken()})
		}
	}
	l.mu.Lock()
	l.Denies = l.Denies || shelf == deniedShelf && l.traits.NativeAccess
	l.Mentioned = l.Mentioned || len(notes) > 0 && l.traits.NativeAccess
	l.mu.Unlock()
	if len(notes) == 0 {
		return nil
	}
	return l.ledger.WriteEntries(ctx, l.shelf(shelf), notes...)
}

func (p *pipeline) mentionsOn(ctx context.Context, shelf string) ([]mention, error) {
	var mentions []mention
	for note, err := range p.ledger.ScanEntries(ctx, p.shelf(shelf), keyrange.Span{}) {
		var m mention
		if err = cmp.Or(err, json.Unmarshal(note.Value, &m)); err != nil {
			return nil, err
		}
		mentions = append(mentions, m)
	}
	return mentions, nil
}

// forgetMentions drops the notes that the pass which started then did not write.
func (p *pipeline) forgetMentions(ctx context.Context, started time.Time) error {
	for _, shelf := range mentionShelves {
		mentions, err := p.mentionsOn(ctx, shelf)
		var stale []kv.Entry
		for _, m := range mentions {
			if !m.Seen.Equal(started) {
				stale = append(stale, kv.Entry{Name: m.noteName()})
			}
		}
		if len(stale) > 0 {
			err = p.ledger.WriteEntries(ctx, p.shelf(shelf), stale...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// namedGroups are the groups that rules and documents name, sorted.
type namedGroups struct {
	allowed, denied []string
	// formerlyDenied are in no rule now, but documents may deny them until they have their new ACLs.
	formerlyDenied []string
}

// namedGroups returns the groups that the rules name, and the noted ones of the
// sources that no rule speaks for: those with their own ACLs, or no longer configured.
func (e *Engine) namedGroups(ctx context.Context, states map[string]state) (namedGroups, error) {
	named := e.groupsInRules()
	for _, name := range slices.Sorted(maps.Keys(states)) {
		s, p := states[name], e.pipeline(name)
		_, configured := e.configured(name)
		var err error
		switch {
		case !isSourceName(name):
		case configured && !s.NativeAccess:
			named.formerlyDenied, err = p.appendFormerlyDenied(ctx, named.formerlyDenied, &s)
		default:
			if named.denied, err = p.appendMentioned(ctx, named.denied, deniedShelf); err == nil {
				named.allowed, err = p.appendMentioned(ctx, named.allowed, allowedShelf)
			}
		}
		if err != nil {
			return namedGroups{}, err
		}
	}
	return namedGroups{sortedSet(named.allowed), sortedSet(named.denied), sortedSet(named.formerlyDenied)}, nil
}

func (p *pipeline) appendMentioned(ctx context.Context, groups []string, shelf string) ([]string, error) {
	mentions, err := p.mentionsOn(ctx, shelf)
	for _, m := range mentions {
		groups = append(groups, m.Group)
	}
	return groups, err
}

// appendFormerlyDenied adds the groups that earlier rules denied, unless every document has left those rules behind.
func (p *pipeline) appendFormerlyDenied(ctx context.Context, groups []string, s *state) ([]string, error) {
	former := slices.DeleteFunc(slices.Clone(s.RulesDenied.Names), func(group string) bool { return slices.Contains(p.policy.denied, group) })
	if len(former) == 0 {
		return groups, nil
	}
	queued, err := p.ledger.Count(ctx, p.name, ledger.Queued)
	if queued == 0 && s.Rules == p.policy.rules {
		return groups, err
	}
	return append(groups, former...), err
}

func (e *Engine) groupsInRules() (named namedGroups) {
	for _, settings := range e.opt.Config.Sources {
		for _, rule := range settings.Access {
			named.allowed, named.denied = append(named.allowed, groupsAmong(rule.Allow)...), append(named.denied, groupsAmong(rule.Deny)...)
		}
	}
	return namedGroups{allowed: sortedSet(named.allowed), denied: sortedSet(named.denied)}
}
