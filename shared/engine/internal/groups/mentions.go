package groups

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/doubt"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/work"
	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
)

// A document may name a group that another source publishes. That source must
// be asked for it, and must not drop it if it is denied. So the ledger has an
// entry for each group that a source's documents deny, and for each of another
// source's that they allow.

// mention is the entry on one group. Seen is the start of the pass that wrote it.
type mention struct {
	Group string    `json:"group"`
	Seen  time.Time `json:"seen"`
}

// name is a hash, since a group's own name may be too long.
func (m mention) name() string { return identity.Of(m.Group).String() }

// role is how an ACL names a group, and the namespace of such mentions.
type role string

const (
	denied  role = "denied"
	allowed role = "allowed"
)

var roles = []role{denied, allowed}

func (r role) table(env *work.Env) kv.Table[mention] {
	return kv.NewTable[mention](env.Entries(), string(r))
}

type roleMention struct {
	role    role
	mention mention
}

// Mentions stores the groups that one run meets in a source's ACLs, each once.
type Mentions struct {
	Env          *work.Env
	Owners       doubt.Owners
	NativeAccess bool

	stored sync.Map
}

// MentionBatch gathers the groups of one page. It belongs to one goroutine.
type MentionBatch struct {
	mentions *Mentions
	seen     time.Time
	// rewrite stores even those that are stored, so that a sweep can tell which are stale.
	rewrite  bool
	gathered map[roleMention]bool
	// last is the ACL that was added last, which neighbours often share.
	last *access.ACL
}

// NewBatch returns an empty batch for a pass that began at started.
func (m *Mentions) NewBatch(started time.Time, sweep bool) *MentionBatch {
	return &MentionBatch{mentions: m, seen: started, rewrite: sweep, gathered: map[roleMention]bool{}}
}

// Add gathers the groups that an ACL names.
func (b *MentionBatch) Add(acl *access.ACL) {
	if acl == nil || acl == b.last {
		return
	}
	b.last = acl
	for _, principal := range acl.Deny {
		if !access.IsUser(principal) {
			b.gathered[roleMention{denied, mention{principal, b.seen}}] = true
		}
	}
	if !b.mentions.NativeAccess {
		return
	}
	for _, principal := range acl.Allow {
		if b.mentions.Owners.OnlyOthersOwn(b.mentions.Env.Source, principal) {
			b.gathered[roleMention{allowed, mention{principal, b.seen}}] = true
		}
	}
}

// Mentioned is what storing a batch has shown of a source's own ACLs.
type Mentioned struct {
	// Denial says that one denies a group, and Written that an entry was written.
	Denial, Written bool
}

// Store writes the gathered groups that the run has not stored yet.
func (b *MentionBatch) Store(ctx context.Context) (result Mentioned, _ error) {
	for _, role := range roles {
		var fresh []mention
		for m := range b.gathered {
			if _, stored := b.mentions.stored.Load(m); m.role == role && !stored {
				fresh = append(fresh, m.mention)
			}
		}
		if len(fresh) == 0 {
			continue
		}
		slices.SortFunc(fresh, func(a, b mention) int { return cmp.Compare(a.Group, b.Group) })
		missing, err := b.toWrite(ctx, role, fresh)
		if err != nil {
			return result, err
		}
		if b.mentions.NativeAccess {
			result.Denial, result.Written = result.Denial || role == denied, result.Written || len(missing) > 0
		}
		if err := role.table(b.mentions.Env).Put(ctx, missing); err != nil {
			return result, err
		}
		for _, m := range fresh {
			b.mentions.stored.Store(roleMention{role, m}, true)
		}
	}
	clear(b.gathered)
	return result, nil
}

func (b *MentionBatch) toWrite(ctx context.Context, role role, mentions []mention) (map[string]*mention, error) {
	names := make([]string, len(mentions))
	for i, m := range mentions {
		names[i] = m.name()
	}
	stored, err := role.table(b.mentions.Env).Get(ctx, names...)
	missing := map[string]*mention{}
	for i := range stored {
		if stored[i] == nil || b.rewrite {
			missing[names[i]] = &mentions[i]
		}
	}
	return missing, err
}

// ForgetMentions drops the entries that the pass which started then did not write.
func ForgetMentions(ctx context.Context, env *work.Env, started time.Time) error {
	for _, role := range roles {
		mentions, err := role.table(env).First(ctx, keyrange.Span{}, 0)
		if err != nil {
			return err
		}
		stale := slices.DeleteFunc(mentions, func(m kv.Named[mention]) bool { return m.Value.Seen.Equal(started) })
		if err := role.table(env).Delete(ctx, kv.Names(stale)...); err != nil {
			return err
		}
	}
	return nil
}

func (r role) appendMentioned(ctx context.Context, env *work.Env, groups []string) ([]string, error) {
	mentions, err := r.table(env).First(ctx, keyrange.Span{}, 0)
	for _, m := range mentions {
		groups = append(groups, m.Value.Group)
	}
	return groups, err
}
