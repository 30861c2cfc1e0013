package engine_test

import (
	"bytes"
	"context"
	"errors"
	"testing"
	"time"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/config"
	"github.com/tidemark-sync/tidemark/shared/engine"
	"github.com/tidemark-sync/tidemark/shared/engine/enginetest"
	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/queue"
	"github.com/tidemark-sync/tidemark/shared/source"
)

var tick = queue.Message{Task: queue.Tick}

// fullSyncs syncs every source, going on after one that fails as the command does.
var fullSyncs = map[string]func(world){
	"command": func(w world) {
		for range 2 {
			for _, s := range w.Config.Sources {
				w.Try(queue.Message{Task: queue.List, Source: s.Name})
			}
		}
	},
	"stack": func(w world) { w.Stack().Deliver(tick); w.Advance(time.Minute); w.Stack().Deliver(tick) },
}

func underBothPlatforms(t *testing.T, scenario func(*testing.T, func(world))) {
	for name, way := range fullSyncs {
		t.Run(name, func(t *testing.T) { scenario(t, way) })
	}
}

// newPair has the first script as "docs", the second as "other", and errors for those that cannot be opened.
func newPair(t *testing.T, docs, other *enginetest.Script, yaml string) (world, map[string]error) {
	w, broken := newWorld(t, docs, ""), map[string]error{}
	other.Now = w.Rig.Now
	w.Sources = enginetest.OpenFunc(func(ctx context.Context, settings config.Source, env source.Env) (source.Source, error) {
		if err := broken[settings.Name]; err != nil {
			return nil, err
		} else if settings.Name == "other" {
			return other.Open(ctx, settings, env)
		}
		return docs.Open(ctx, settings, env)
	})
	w.Configure(yaml)
	return w, broken
}

func (w world) canRead(user, path string) bool {
	w.t.Helper()
	directory, err := w.Runner().Directory(w.t.Context(), w.Groups)
	must(w.t, err)
	var acl *access.ACL
	for _, event := range w.Feed.Events() {
		if event.Path == path {
			acl = event.ACL
		}
	}
	return access.Allowed(acl, directory.Principals(user))
}

func (w world) statusOf(name string) engine.Status {
	statuses, err := w.Runner().Status(w.t.Context())
	must(w.t, err)
	for _, s := range statuses {
		if s.Name == name {
			return s
		}
	}
	return engine.Status{}
}

const bucketAndDrive = `sources: [{name: docs, url: 'script://', access: [{path: "**", public: true, deny: ["group:outsiders"]}]}, {name: other, url: 'script://'}]`

func TestADenialAdmitsNoOneWhileItsSourceHasNeverOpened(t *testing.T) {
	underBothPlatforms(t, func(t *testing.T, sync func(world)) {
		drive := enginetest.NewDrive()
		drive.SetGroup("group:outsiders", sam)
		w, broken := newPair(t, enginetest.NewBucket(), drive, bucketAndDrive)
		broken["other"] = errNoSecret
		w.Put("a.txt", "text")
		for range 4 {
			sync(w)
			w.Advance(25 * time.Hour)
		}
		equal(t, "the denied member reads", w.canRead(sam, "a.txt"), false)
	})
}

func TestARemovedSourceHoldsNoMemberInAnothersGroup(t *testing.T) {
	underBothPlatforms(t, func(t *testing.T, sync func(world)) {
		drive := enginetest.NewDrive()
		w, _ := newPair(t, drive, drive, `sources: [{name: docs, url: 'script://'}, {name: other, url: 'script://'}]`)
		w.SetGroup("group:staff", sam, kim)
		w.Put("a.txt", "text")
		sync(w)
		w.Configure(enginetest.ScriptConfig(""))
		w.SetGroup("group:staff", kim)
		w.Put("new.txt", "written after sam left")
		for range 5 {
			w.Advance(25*time.Hour - time.Duration(w.Rig.Now().Minute())*time.Minute)
			sync(w)
		}
		equal(t, "kim reads", w.canRead(kim, "new.txt"), true)
		equal(t, "the removed member reads", w.canRead(sam, "new.txt"), false)
	})
}

func TestAnEmptyNestedGroupClosesNothing(t *testing.T) {
	underBothPlatforms(t, func(t *testing.T, sync func(world)) {
		w, _ := newPair(t, enginetest.NewDrive(), enginetest.NewDrive(), `sources: [{name: docs, url: 'script://'}, {name: other, url: 'script://'}]`)
		w.SetGroup("group:outsiders", sam, "group:interns")
		w.SetGroup("group:interns")
		w.Put("a.txt", "text")
		w.ShareExcept("a.txt", "group:outsiders")
		for range 4 {
			sync(w)
			w.Advance(2 * time.Hour)
		}
		equal(t, "kim reads", w.canRead(kim, "a.txt"), true)
	})
}

func TestRoundsEndForASourceThatIsBoundElsewhere(t *testing.T) {
	setUp := func(t *testing.T) world {
		w, _ := newPair(t, enginetest.NewDrive(), enginetest.NewBucket(),
			`sources: [{name: docs, url: 'script://'}, {name: other, url: 'script://', access: [{path: "**", allow: ["group:staff"]}]}]`)
		w.SetGroup("group:staff", sam)
		w.Put("a.txt", "text")
		w.Sync()
		w.Configure(`sources: [{name: docs, url: 'script://elsewhere'}, {name: other, url: 'script://', access: [{path: "**", allow: ["group:staff"]}]}]`)
		w.Advance(2 * time.Hour)
		return w
	}
	t.Run("command", func(t *testing.T) {
		w := setUp(t)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		runner := w.Runner()
		_ = runner.SyncGroups(ctx)
		_ = runner.Sync(ctx, list)
		equal(t, "still running when stopped", ctx.Err() != nil, false)
	})
	t.Run("stack", func(t *testing.T) {
		stack := setUp(t).Stack()
		must(t, stack.Send(t.Context(), tick))
		for range 1000 {
			_, _ = stack.Step()
		}
		equal(t, "messages waiting after 1,000", len(stack.Waiting()), 0)
	})
}

// deployDuringRound deploys a configuration while an old function is reading the configured groups.
func deployDuringRound(t *testing.T, before, after string) world {
	w := newWorld(t, enginetest.NewBucket(), "")
	w.Configure(before)
	w.Put("a.txt", "text")
	w.deliver(tick)
	w.Advance(time.Hour)
	inline := w.GroupSources
	w.GroupSources = enginetest.GroupsFunc(func(_ context.Context, entry config.GroupSource) ([]access.Membership, error) {
		w.GroupSources = inline
		w.Configure(after)
		w.deliver(tick)
		return entry.Inline, nil
	})
	must(t, w.Stack().Engine().Handle(t.Context(), queue.Message{Task: queue.Groups}))
	return w
}

func TestAnOldFunctionsRoundDoesNotOutlastADeployment(t *testing.T) {
	const before = `{groups: [{name: hr, members: [` + kim + `]}], sources: [{name: docs, url: 'script://', every: 1h, access: [{path: "**", allow: ["group:hr"]}]}]}`
	t.Run("a new denial", func(t *testing.T) {
		w := deployDuringRound(t, before, `{groups: [{name: temps, members: [`+sam+`]}], sources: [{name: docs, url: 'script://', every: 1h, access: [{path: "**", public: true, deny: ["group:temps"]}]}]}`)
		for range 30 {
			w.Advance(time.Minute)
			w.deliver(tick)
		}
		equal(t, "sam, whom neither configuration admits, reads after 30 minutes", w.canRead(sam, "a.txt"), false)
	})
	t.Run("groups removed", func(t *testing.T) {
		w := deployDuringRound(t, before, `{sources: [{name: docs, url: 'script://', every: 1h, access: [{path: "**", allow: ["group:hr"]}]}]}`)
		for range 72 {
			w.Advance(time.Hour)
			w.deliver(tick)
		}
		equal(t, "kim reads after three days", w.canRead(kim, "a.txt"), false)
	})
}

func TestAWarmOldFunctionPublishesNoNewDocumentUnderOldRules(t *testing.T) {
	w := newWorld(t, enginetest.NewBucket(), `access: [{path: "**", allow: [`+sam+`]}]`)
	w.Put("a.txt", "text")
	w.deliver(tick)
	stack := w.Stack()
	old := stack.Engine()
	must(t, old.Handle(t.Context(), w.hint("a.txt")))
	w.Configure(enginetest.ScriptConfig(`access: [{path: "**", allow: [` + kim + `]}]`))
	w.deliver(tick)
	equal(t, "readers", w.readers("a.txt"), kim)
	w.Put("b.txt", "other text")
	must(t, old.Handle(t.Context(), w.hint("b.txt")))
	for range 3 {
		if message, ok := stack.Next(); ok {
			must(t, old.Handle(t.Context(), message))
		}
	}
	equal(t, "sam reads", w.canRead(sam, "b.txt"), false)
}

func TestADeletedGroupGrantsNothingWhileItLingers(t *testing.T) {
	underBothPlatforms(t, func(t *testing.T, sync func(world)) {
		const docs = `{name: docs, url: 'script://', access: [{path: "**", allow: ["group:temps"]}]}`
		other := enginetest.NewBucket()
		other.Put("b.txt", "other text")
		w, broken := newPair(t, enginetest.NewBucket(), other, `{groups: [{name: temps, members: [`+sam+`]}, {name: hr, members: [`+kim+`]}], sources: [`+docs+
			`, {name: other, url: 'script://', access: [{path: "**", public: true, deny: ["group:temps"]}]}]}`)
		w.Put("a.txt", "text")
		sync(w)
		equal(t, "sam reads at first", w.canRead(sam, "a.txt"), true)
		broken["other"] = errNoSecret
		w.Configure(`{groups: [{name: hr, members: [` + kim + `]}], sources: [` + docs + `, {name: other, url: 'script://', access: [{path: "**", allow: ["group:hr"]}]}]}`)
		for range 5 {
			sync(w)
			w.Advance(25 * time.Hour)
		}
		equal(t, "sam reads through a group that was deleted five days ago", w.canRead(sam, "a.txt"), false)
	})
}

func TestEachGroupHasAGracePeriodOfItsOwn(t *testing.T) {
	underBothPlatforms(t, func(t *testing.T, sync func(world)) {
		w := newWorld(t, enginetest.NewDrive(), "")
		w.SetGroup("group:staff", sam)
		w.SetGroup("group:hidden", kim)
		w.FailGroup("group:hidden", errclass.Errorf(errclass.ErrPermanent, "403"))
		w.Put("a.txt", "text")
		for range 3 {
			sync(w)
			w.Advance(13 * time.Hour)
		}
		sync(w)
		equal(t, "sam reads", w.canRead(sam, "a.txt"), true)
		w.Advance(time.Hour)
		w.refuse(enginetest.ListGroups, "", errors.New("500"))
		sync(w)
		equal(t, "sam reads after one transient error", w.canRead(sam, "a.txt"), true)
	})
}

func TestAStackAsksHourlyForAGroupThatIsRefused(t *testing.T) {
	w := newWorld(t, enginetest.NewDrive(), "")
	w.SetGroup("group:hidden", kim)
	w.FailGroup("group:hidden", errclass.Errorf(errclass.ErrPermanent, "403"))
	for range 3 {
		w.Advance(25 * time.Hour)
		w.deliver(tick)
	}
	w.Calls(enginetest.ListGroups)
	for range 70 {
		w.Advance(time.Minute)
		w.deliver(tick)
	}
	equal(t, "rounds", w.Calls(enginetest.ListGroups), 1)
}

// throttledGroups is a drive whose groups are always to be asked for a little later.
type throttledGroups struct {
	source.Source
	source.AccessReader
}

func (throttledGroups) OwnsGroup(string) bool { return true }

func (throttledGroups) ReadGroups(context.Context, source.GroupRequest) (source.GroupPage, error) {
	return source.GroupPage{}, &errclass.ThrottledError{Wait: 2 * time.Minute}
}

func TestTicksAddNoMessageToAPausedRound(t *testing.T) {
	w := newWorld(t, enginetest.NewDrive(), "")
	w.SetGroup("group:staff", sam)
	w.deliver(tick)
	w.Advance(time.Hour)
	w.Sources = enginetest.OpenFunc(func(ctx context.Context, settings config.Source, env source.Env) (source.Source, error) {
		src, err := w.Open(ctx, settings, env)
		return throttledGroups{src, src.(source.AccessReader)}, err
	})
	stack := w.Stack()
	for range 60 {
		must(t, stack.Send(t.Context(), tick))
		for due := true; due; {
			due = false
			for _, m := range stack.Waiting() {
				due = due || !m.NotBefore.After(w.Rig.Now())
			}
			if due {
				_, _ = stack.Step()
			}
		}
		w.Advance(time.Minute)
	}
	chains := 0
	for _, m := range stack.Waiting() {
		if m.Task == queue.Groups {
			chains++
		}
	}
	if chains > 2 {
		t.Fatalf("%d messages wait to go on with one round; %d handled", chains, stack.Handled)
	}
}

func TestStatusNamesAnUnansweredGroup(t *testing.T) {
	underBothPlatforms(t, func(t *testing.T, sync func(world)) {
		drive := enginetest.NewDrive()
		drive.SetGroup("group:outsiders", sam)
		drive.FailGroup("group:outsiders", errclass.Errorf(errclass.ErrPermanent, "403"))
		w, _ := newPair(t, enginetest.NewBucket(), drive, bucketAndDrive)
		w.Put("a.txt", "text")
		for range 3 {
			sync(w)
			w.Advance(25 * time.Hour)
		}
		status := w.statusOf("docs")
		equal(t, "unreadable", status.Unreadable, 1)
		equal(t, "health", status.Health, engine.Failing)
		mentions(t, status.Cause, "group:outsiders")
	})
}

// denyingDrive is a drive whose folders are public except to a group.
type denyingDrive struct {
	source.Source
	source.GroupReader
	source.Finder
	group    string
	failures *int
}

func (d denyingDrive) ReadAccess(context.Context, string) (*access.ACL, error) {
	if *d.failures > 0 {
		*d.failures--
		return nil, errors.New("500")
	}
	return &access.ACL{Public: true, Deny: []string{d.group}}, nil
}

func newDenyingWorld(t *testing.T, group string, failures int) world {
	w := newWorld(t, enginetest.NewDrive(), "overlap: 0")
	w.Sources = enginetest.OpenFunc(func(ctx context.Context, settings config.Source, env source.Env) (source.Source, error) {
		src, err := w.Open(ctx, settings, env)
		return denyingDrive{src, src.(source.GroupReader), src.(source.Finder), group, &failures}, err
	})
	w.Put("a.txt", "text")
	w.Advance(time.Hour)
	w.Put("later.txt", "other text")
	w.Share("later.txt", kim)
	return w
}

func TestADenialThatOnlyAFetcherReadCounts(t *testing.T) {
	t.Run("closed", func(t *testing.T) {
		underBothPlatforms(t, func(t *testing.T, sync func(world)) {
			w := newDenyingWorld(t, "group:outsiders", 1)
			w.SetGroup("group:outsiders", sam)
			for range 4 {
				sync(w)
				w.Advance(12 * time.Hour)
			}
			equal(t, "kim reads", w.canRead(kim, "a.txt"), true)
		})
	})
	t.Run("admitted", func(t *testing.T) {
		underBothPlatforms(t, func(t *testing.T, sync func(world)) {
			w := newDenyingWorld(t, "group:configured", 1)
			w.Configure(`{groups: [{url: ./people.csv}], sources: [{name: docs, url: 'script://', overlap: 0}]}`)
			var cause error
			w.GroupSources = enginetest.GroupsFunc(func(context.Context, config.GroupSource) ([]access.Membership, error) {
				return []access.Membership{{Group: "group:configured", Members: []string{sam}}}, cause
			})
			sync(w)
			equal(t, "sam reads at first", w.canRead(sam, "a.txt"), false)
			cause = errors.New("500")
			for range 4 {
				w.Advance(13 * time.Hour)
				sync(w)
			}
			equal(t, "the denied member reads", w.canRead(sam, "a.txt"), false)
		})
	})
}

func TestDoubtsApplyToAnUpgradedSourceThatCannotBeListed(t *testing.T) {
	underBothPlatforms(t, func(t *testing.T, sync func(world)) {
		w := newWorld(t, enginetest.NewDrive(), "")
		w.SetGroup("group:outsiders", sam)
		w.Put("a.txt", "text")
		w.ShareExcept("a.txt", "group:outsiders")
		sync(w)
		// 0.2.0 kept the entries on denials, but not this flag.
		namespace := ledger.Namespace{Name: "sources"}
		entries, err := w.Ledger.ReadEntries(t.Context(), namespace, "docs")
		must(t, err)
		entries[0].Value = bytes.Replace(entries[0].Value, []byte(`"denies":true,`), nil, 1)
		must(t, w.Ledger.WriteEntries(t.Context(), namespace, entries...))
		w.refuse(enginetest.List, "", errors.New("500"))
		w.FailGroup("group:outsiders", errclass.Errorf(errclass.ErrPermanent, "403"))
		w.SetGroup("group:outsiders", sam, kim)
		for range 5 {
			w.Advance(25 * time.Hour)
			sync(w)
		}
		equal(t, "the new member of the denied group reads", w.canRead(kim, "a.txt"), false)
	})
}

func TestANewFileOfTheHeldOnesSizeDrawsNothingIntoTheHold(t *testing.T) {
	for name, pass := range passes {
		for size, body := range map[string]string{"same size": "text of c/00000.txt", "other size": "x"} {
			t.Run(name+"/"+size, func(t *testing.T) {
				w := newWorld(t, enginetest.NewBucket(), "")
				w.fill("a", 60)
				w.fill("b", 40)
				pass(w)
				for i := range 60 {
					w.Remove(nth("a", i))
				}
				w.Advance(10 * time.Minute)
				pass(w)
				w.Remove(nth("b", 0))
				w.Put("c.txt", body)
				w.Advance(10 * time.Minute)
				pass(w)
				equal(t, "held", w.Status().Held, 60)
			})
		}
	}
}
