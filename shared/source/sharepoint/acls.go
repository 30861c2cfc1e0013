package sharepoint

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// rules are the permissions of an item that does not inherit, as last read.
// They are stored so that fetchers need not read them, and so that a change
// shows even where delta does not flag it.
type rules struct {
	// Run is the listing that read them.
	Run int         `json:"run"`
	ACL *access.ACL `json:"acl,omitempty"`
	// Due is when they may change without a word from delta.
	Due time.Time `json:"due,omitzero"`
	// Unread says that the read failed, and Refused that it will again.
	Unread  bool `json:"unread,omitempty"`
	Refused bool `json:"refused,omitempty"`
	// Failing is when the reads began to fail.
	Failing time.Time `json:"failing,omitzero"`
}

// atOnce is the due time of what the next recheck must read.
var atOnce = time.Unix(0, 0).UTC()

// readersLife bounds how long a library can miss a change to the site from which
// it inherits, which delta is not documented to report. It is short of an hour
// so that the listing which ends the hour is sure to find them due.
const readersLife = 55 * time.Minute

// failureGrace is how long readers stand while passing failures keep them from being confirmed.
const failureGrace = 24 * time.Hour

func (t *tree) rules() kv.Table[rules] { return shelfOf[rules](t.store, "rules") }

// loadRules returns the stored rules by item, nil where there are none.
func (t *tree) loadRules(ctx context.Context, ids []string) (map[string]*rules, error) {
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = t.prefix + id
	}
	stored, err := t.rules().Get(ctx, names...)
	byItem := make(map[string]*rules, len(ids))
	for i, r := range stored {
		byItem[ids[i]] = r
	}
	return byItem, err
}

func (t *tree) forgetRules(ctx context.Context, ids []string) error {
	gone := map[string]*rules{}
	for _, id := range ids {
		gone[t.prefix+id] = nil
	}
	return t.rules().Put(ctx, gone)
}

// rechecks names the items whose rules are to be read again, by library and due time.
func (t *tree) rechecks() kv.Table[string] { return shelfOf[string](t.store, "rechecks") }

func (t *tree) recheckName(due time.Time, id string) string {
	return fmt.Sprintf("%s%012d/%s", t.prefix, due.Unix(), id)
}

// doubt has the rules of items read again once delta has ended.
func (t *tree) doubt(ctx context.Context, ids []string) error {
	entries := map[string]*string{}
	for _, id := range ids {
		entries[t.recheckName(atOnce, id)] = &id
	}
	return t.rechecks().Put(ctx, entries)
}

// recheck reads one batch of the rules that are due.
func (l *listing) recheck(ctx context.Context, lib *library) error {
	t := l.treeOf(lib)
	due, err := t.rechecks().First(ctx, keyrange.Span{After: t.prefix + l.After, Through: t.recheckName(l.now(), "\xff")}, batchSize)
	if err != nil {
		return err
	}
	if len(due) == 0 {
		l.Stage, l.After = stageRevisit, ""
		return l.revisit(ctx, lib)
	}
	l.After = strings.TrimPrefix(due[len(due)-1].Name, t.prefix)

	var ids []string
	done := map[string]*string{}
	for _, entry := range due {
		ids, done[entry.Name] = append(ids, entry.Value), nil
	}
	known, err := t.loadRules(ctx, ids)
	if err == nil {
		err = t.load(ctx, ids)
	}
	if err == nil {
		_, err = t.loadAncestors(ctx, ids)
	}
	if err != nil {
		return err
	}
	// Rules that no record has used yet are read when one does.
	ids = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(ids))), func(id string) bool {
		return known[id] == nil || !t.current(id).hasRules() || t.locate(id).standing == binned
	})
	failures, err := l.readRules(ctx, t, ids, known)
	if err != nil {
		return err
	}
	l.page.Gaps = failures
	for _, id := range ids {
		delete(done, t.recheckName(known[id].Due, id))
	}
	return t.rechecks().Put(ctx, done)
}

// readRules replaces the known rules of up to a batch of items, and schedules a
// visit to each whose readers differ. It returns the reads that failed.
func (l *listing) readRules(ctx context.Context, t *tree, ids []string, known map[string]*rules) ([]source.Gap, error) {
	answers, err := l.readers(ctx, t.library, ids)
	if err != nil {
		return nil, err
	}
	var (
		failures    []source.Gap
		changed     []string
		read        = map[string]*rules{}
		groups      = map[string]*mention{}
		due, undone = map[string]*string{}, map[string]*string{}
	)
	for i, id := range ids {
		before, after := known[id], l.rulesOf(t.current(id), answers[i], known[id])
		known[id], read[t.prefix+id] = after, after
		if after.Unread {
			failures = append(failures, source.Gap{Prefix: keyOf(t.library.ID, id), Err: answers[i].err})
		}
		// An enumeration reaches every file anyway, unless it has already been there.
		if before != nil && after.overturn(before) && (!l.Enumerating || before.Run == l.Run) {
			changed = append(changed, id)
		}
		if !after.Due.IsZero() {
			due[t.recheckName(after.Due, id)] = &id
		}
		if before != nil && !before.Due.IsZero() && before.Due.Unix() != after.Due.Unix() {
			undone[t.recheckName(before.Due, id)] = nil
		}
		for _, principal := range cmp.Or(after.ACL, &access.ACL{}).Allow {
			if !access.IsUser(principal) {
				groups[principal] = &mention{Run: l.Run}
			}
		}
	}
	// Whatever follows from the rules is stored first: a repeated call would see no difference.
	return failures, inOrder(
		func() error { return l.schedule(ctx, t, visitsTo(changed)) },
		func() error { return l.groupsInUse().Put(ctx, groups) },
		func() error { return t.rechecks().Put(ctx, due) },
		func() error { return t.rules().Put(ctx, read) },
		func() error { return t.rechecks().Put(ctx, undone) },
	)
}

func (l *listing) rulesOf(n *node, read answer[readership], before *rules) *rules {
	if read.err != nil {
		since := cmp.Or(cmp.Or(before, &rules{}).Failing, l.now())
		return &rules{Run: l.Run, Due: atOnce, Unread: true, Refused: l.hopeless(read.err, since), Failing: since}
	}
	r := &rules{Run: l.Run, ACL: read.value.acl, Due: read.value.expires}
	if limit := l.now().Add(readersLife); n.Root && (r.Due.IsZero() || limit.Before(r.Due)) {
		r.Due = limit
	}
	return r
}

// hopeless reports whether a failure is lasting, or has lasted too long to wait for.
func (s *Source) hopeless(err error, since time.Time) bool {
	return lasting(err) || s.now().Sub(since).Abs() >= failureGrace
}

// overturn reports whether what was listed under earlier rules must be listed
// again. A passing failure alone changes nothing.
func (r *rules) overturn(earlier *rules) bool {
	if r.Unread {
		return r.Refused && !earlier.Refused
	}
	return earlier.Unread || r.ACL.Fingerprint() != earlier.ACL.Fingerprint()
}

// cover reports whether the rules hold now, and are no older than a file's
// bytes: new bytes may have come with new rules.
func (r *rules) cover(file *node, now time.Time) bool {
	return r != nil && !r.Unread && r.Run >= file.Run && (r.Due.IsZero() || now.Before(r.Due))
}
