package engine_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/config"
	"github.com/tidemark-sync/tidemark/shared/engine/enginetest"
	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/queue"
	"github.com/tidemark-sync/tidemark/shared/source"
)

const (
	outsiders = "group:outsiders"
	ann       = "user:ann@example.com"
)

// estate is a drive, the source "docs", whose groups the rules of a bucket name.
type estate struct {
	world
	bucket *enginetest.Script
	// file holds the configured groups, unless fileErr is set.
	file    []access.Membership
	fileErr error
}

func newEstate(t *testing.T, rules, groups string) *estate {
	e := &estate{world: newWorld(t, enginetest.NewDrive(), ""), bucket: enginetest.NewBucket()}
	e.bucket.Put("open/a.txt", "text")
	e.bucket.Put("team/b.txt", "more text")
	e.Sources = enginetest.OpenFunc(func(ctx context.Context, settings config.Source, env source.Env) (source.Source, error) {
		if settings.Name == "bucket" {
			return e.bucket.Open(ctx, settings, env)
		}
		return e.Open(ctx, settings, env)
	})
	e.GroupSources = enginetest.GroupsFunc(func(_ context.Context, entry config.GroupSource) ([]access.Membership, error) {
		if entry.URL == "" {
			return entry.Inline, nil
		}
		return e.file, e.fileErr
	})
	e.configure(rules, groups)
	return e
}

func (e *estate) configure(rules, groups string) {
	e.Configure(fmt.Sprintf("sources: [{name: docs, url: 'script://'}, {name: bucket, url: 'script://', access: %s}]\ngroups: [%s]", rules, groups))
}

// reads returns the paths that a consumer would show a user.
func (e *estate) reads(user string) string {
	var paths []string
	for _, document := range e.Documents() {
		if access.Allowed(document.ACL, strings.Fields(e.principals(user))) {
			paths = append(paths, document.Path)
		}
	}
	slices.Sort(paths)
	return strings.Join(paths, " ")
}

func rulesAbout(group string) string {
	return fmt.Sprintf(`[{path: "open/**", public: true, deny: [%[1]q]}, {path: "team/**", allow: [%[1]q]}]`, group)
}

// inBothWays runs a scenario whose turn is a sync of everything, or a tick of the stack.
func inBothWays(t *testing.T, rules, groups string, scenario func(t *testing.T, e *estate, turn func() enginetest.Run)) {
	t.Run("command", func(t *testing.T) {
		e := newEstate(t, rules, groups)
		scenario(t, e, func() enginetest.Run {
			// One source's failure stops no other.
			first := e.Try(list)
			second := e.Try(queue.Message{Task: queue.List, Source: "bucket"})
			second.Add(first.Counts)
			second.Published = append(first.Published, second.Published...)
			return second
		})
	})
	t.Run("stack", func(t *testing.T) {
		e := newEstate(t, rules, groups)
		scenario(t, e, func() enginetest.Run { return e.deliver(queue.Message{Task: queue.Tick}) })
	})
}

func TestARemovedMemberIsShutOutThoughNoListingSucceeds(t *testing.T) {
	inBothWays(t, "[]", "", func(t *testing.T, e *estate, turn func() enginetest.Run) {
		e.Put("plan.txt", "text")
		e.SetGroup("group:staff", sam, kim)
		turn()
		equal(t, "read at first", e.reads(sam), "plan.txt")
		e.refuse(enginetest.List, "", errors.New("500"))
		e.SetGroup("group:staff", kim)
		e.Advance(time.Hour)
		turn()
		equal(t, "read by the removed member", e.reads(sam), "")
		equal(t, "read by the other", e.reads(kim), "plan.txt")
	})
}

func TestASourceIsAskedForAGroupThatOnlyRulesName(t *testing.T) {
	inBothWays(t, rulesAbout(outsiders), "", func(t *testing.T, e *estate, turn func() enginetest.Run) {
		e.SetGroup(outsiders, sam)
		e.StopUsingGroup(outsiders)
		turn().Want(t, counts{Fetched: 2, Created: 2})
		for range 2 {
			equal(t, "read by the member", e.reads(sam), "team/b.txt")
			equal(t, "read by another", e.reads(kim), "open/a.txt")
			e.Advance(8 * 24 * time.Hour)
			turn().Want(t, counts{})
		}
	})
}

func TestASourceIsAskedForAGroupThatAnotherSourcesDocumentsName(t *testing.T) {
	for name, pass := range passes {
		t.Run(name, func(t *testing.T) {
			w, people := newWorld(t, enginetest.NewDrive(), ""), enginetest.NewDrive()
			w.Configure("sources: [{name: docs, url: 'script://'}, {name: people, url: 'script://'}]")
			w.Sources = enginetest.OpenFunc(func(ctx context.Context, settings config.Source, env source.Env) (source.Source, error) {
				if settings.Name == "people" {
					return people.Open(ctx, settings, env)
				}
				src, err := w.Open(ctx, settings, env)
				return struct{ source.Source }{src}, err // Like a database, it has ACLs and no groups.
			})
			for _, group := range []string{outsiders, "group:team"} {
				people.SetGroup(group, sam)
				people.StopUsingGroup(group)
			}
			w.Put("a.txt", "text")
			w.ShareExcept("a.txt", outsiders)
			w.Put("b.txt", "text")
			w.Share("b.txt", "group:team")
			w.Feed.Before = func(events []change.Event) error {
				for _, event := range events {
					if event.Path == "a.txt" && access.Allowed(event.ACL, strings.Fields(w.principals(sam))) {
						t.Error("the document is published before the group that it denies")
					}
				}
				return nil
			}
			pass(w)
			equal(t, "principals", w.principals(sam), outsiders+" group:team "+sam)
			equal(t, "public", w.document("a.txt").ACL.Public, true)
		})
	}
}

func TestAnOutageNeitherAdmitsADeniedMemberNorKeepsOneWhoLeft(t *testing.T) {
	for name, outage := range map[string]struct {
		begin func(*estate)
		// atOnce is what the member reads before a day has passed.
		atOnce string
	}{
		"everything fails":     {func(e *estate) { e.refuse("", "", errors.New("500")) }, "team/b.txt"},
		"the token expires":    {func(e *estate) { e.refuse("", "", errExpired) }, "team/b.txt"},
		"the group fails":      {func(e *estate) { e.FailGroup(outsiders, errors.New("500")) }, "team/b.txt"},
		"the group is refused": {func(e *estate) { e.FailGroup(outsiders, errclass.ErrPermanent) }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			inBothWays(t, rulesAbout(outsiders), "", func(t *testing.T, e *estate, turn func() enginetest.Run) {
				e.SetGroup(outsiders, sam)
				turn()
				outage.begin(e)
				e.SetGroup(outsiders, ann)
				e.Advance(time.Hour)
				turn()
				equal(t, "read at once by the last known member", e.reads(sam), outage.atOnce)
				equal(t, "read at once by another", e.reads(kim), "open/a.txt")

				e.Advance(25 * time.Hour)
				turn()
				equal(t, "read after a day by the member who left", e.reads(sam), "")
				equal(t, "read after a day by the one who joined", e.reads(ann), "")
				mentions(t, strings.Join(e.Status().Warnings, "\n"), "nothing is granted to "+outsiders, "documents that deny "+outsiders+" admit no one")

				e.Before = nil
				e.FailGroup(outsiders, nil)
				e.Advance(time.Hour)
				turn().Want(t, counts{Permissions: 2})
				equal(t, "read in the end by the member who left", e.reads(sam), "open/a.txt")
				equal(t, "read in the end by the one who joined", e.reads(ann), "team/b.txt")
			})
		})
	}
}

func TestADenialThatWasNeverAnsweredAdmitsNoOne(t *testing.T) {
	for name, groups := range map[string]string{outsiders: "", "group:configured": "{name: configured, members: [" + outsiders + "]}"} {
		inBothWays(t, rulesAbout(name), groups, func(t *testing.T, e *estate, turn func() enginetest.Run) {
			e.SetGroup(outsiders, sam)
			e.refuse(enginetest.ListGroups, "", errors.New("500"))
			turn()
			equal(t, "read while nobody knows who is denied", e.reads(sam), "")
			e.Before = nil
			e.Advance(time.Hour)
			turn()
			equal(t, "read by the member", e.reads(sam), "team/b.txt")
			equal(t, "read by another", e.reads(kim), "open/a.txt")
		})
	}
}

func TestConfiguredGroupsCauseNoEventAndOutlastADayWithoutTheirFile(t *testing.T) {
	const group = "group:configured"
	inBothWays(t, rulesAbout(group), "{url: 's3://hr/people.csv'}", func(t *testing.T, e *estate, turn func() enginetest.Run) {
		e.file = []access.Membership{{Group: group, Members: []string{kim}}}
		turn().Want(t, counts{Fetched: 2, Created: 2})
		e.file = []access.Membership{{Group: group, Members: []string{sam}}}
		e.Advance(15 * time.Minute)
		turn().Want(t, counts{})
		equal(t, "read by the member", e.reads(sam), "team/b.txt")

		e.fileErr = errors.New("there is no such file")
		e.Advance(time.Hour)
		turn().Want(t, counts{})
		equal(t, "read on the first day", e.reads(sam)+", "+e.reads(kim), "team/b.txt, open/a.txt")
		e.Advance(25 * time.Hour)
		turn().Want(t, counts{Permissions: 2})
		equal(t, "read on the second", e.reads(sam)+e.reads(kim), "")
		statuses, err := e.Runner().GroupStatus(t.Context())
		must(t, err)
		mentions(t, statuses[0].Cause+statuses[0].Next, "no such file", "admit no one")

		e.fileErr = nil
		e.Advance(time.Hour)
		turn().Want(t, counts{Permissions: 2})
	})
}

func TestAGroupThatIsRenamedWithItsDenyOutlastsTheOldACLs(t *testing.T) {
	named := func(name string) (rules, groups string) {
		return rulesAbout("group:" + name), fmt.Sprintf("{name: %s, members: [%s]}", name, sam)
	}
	rules, groups := named("configured-old")
	inBothWays(t, rules, groups, func(t *testing.T, e *estate, turn func() enginetest.Run) {
		turn()
		e.Groups.Changed = func(string) {
			if strings.Contains(e.reads(sam), "open/") {
				t.Error("the denied member is let in between")
			}
		}
		e.configure(named("configured-new"))
		turn().Want(t, counts{Permissions: 2})
		e.Advance(time.Minute)
		turn()
		equal(t, "principals", e.principals(sam), "group:configured-new "+sam)

		e.Groups.Changed = nil
		e.configure(`[{path: "**", allow: [`+kim+`]}]`, "")
		for range 2 {
			e.Advance(time.Minute)
			turn()
		}
		equal(t, "files of groups", len(e.Groups.Files()), 1)
		equal(t, "principals without the entry", e.principals(sam), sam)
	})
}

func TestARoundOfGroupsGoesOnWhereItStopped(t *testing.T) {
	w := newWorld(t, enginetest.NewDrive(), "")
	w.PageSize = 1
	for _, group := range []string{"group:a", "group:b", "group:c"} {
		w.SetGroup(group, sam)
	}
	w.synced()
	w.SetGroup("group:a")
	w.StopUsingGroup("group:b")
	w.Advance(time.Hour)
	w.Calls(enginetest.ListGroups)

	w.refuse(enginetest.ListGroups, "group:a", fmt.Errorf("paused: %w", &errclass.ThrottledError{Wait: time.Hour}))
	stack := w.Stack()
	must(t, stack.Engine().Handle(t.Context(), queue.Message{Task: queue.Groups, Source: "docs"}))
	equal(t, "principals half way", w.principals(sam), "group:b group:c "+sam)
	w.Before = nil
	must(t, stack.Deliver().Err)
	equal(t, "principals", w.principals(sam), "group:c "+sam)
	equal(t, "requests, of which one was refused", w.Calls(enginetest.ListGroups), 3)
}

func TestPurgeKeepsTheOnlyWordOnADeniedGroup(t *testing.T) {
	e := newEstate(t, rulesAbout(outsiders), "")
	e.SetGroup(outsiders, sam)
	e.Sync()
	mentions(t, fmt.Sprint(e.Runner().Purge(t.Context(), "docs")), outsiders, "would let them in")
	e.configure(rulesAbout(outsiders), "{name: outsiders, members: ["+sam+"]}")
	e.Sync()
	must(t, e.Runner().Purge(t.Context(), "docs"))
	equal(t, "read", e.reads(sam), "team/b.txt")
}
