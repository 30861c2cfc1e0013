package engine_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/config"
	"github.com/tidemark-sync/tidemark/shared/engine"
	"github.com/tidemark-sync/tidemark/shared/engine/enginetest"
	"github.com/tidemark-sync/tidemark/shared/internal/catalog"
	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/queue"
	"github.com/tidemark-sync/tidemark/shared/source"
)

var (
	errExpired  = errclass.Errorf(errclass.ErrAuth, "the token has expired")
	errNoSecret = &config.Error{Err: errors.New("there is no such secret")}
)

// passes lists the source in each of the two ways to run the engine.
var passes = map[string]func(world) enginetest.Run{
	"command": func(w world) enginetest.Run { return w.Try(list) },
	"stack":   func(w world) enginetest.Run { return w.deliver(list) },
}

func (w world) principals(user string) string {
	directory, err := w.Runner().Directory(w.t.Context(), w.Groups)
	must(w.t, err)
	return strings.Join(directory.Principals(user), " ")
}

// failAfterPage lets a listing have its first page only.
func (w world) failAfterPage() {
	w.Before = func(_ context.Context, call enginetest.Call) error {
		if call.Op == enginetest.List && call.Arg != "" {
			return errors.New("500")
		}
		return nil
	}
}

// interrupt runs a message as the command does, and stops it at the listing's second page.
func (w world) interrupt(message queue.Message) {
	ctx, cancel := context.WithCancel(w.t.Context())
	defer cancel()
	w.Before = func(ctx context.Context, call enginetest.Call) error {
		if call.Op == enginetest.List && call.Arg != "" {
			cancel()
		}
		return ctx.Err()
	}
	equal(w.t, "interrupted", errors.Is(w.Measure(func() error { return w.Runner().Sync(ctx, message) }).Err, context.Canceled), true)
	w.Before = nil
}

func TestADayOfRefusalsClosesAccessAndDeletesNothing(t *testing.T) {
	onBothLedgers(t, enginetest.NewDrive, "overlap: 0", func(t *testing.T, w world) {
		w.fill("a", 3)
		w.SetGroup("group:staff", sam)
		w.synced()
		w.Before = func(context.Context, enginetest.Call) error { return errors.New("500") }
		for range 3 {
			w.Advance(25 * time.Hour)
			w.Try(list).Want(t, counts{})
		}

		w.Before = func(context.Context, enginetest.Call) error { return errExpired }
		for _, closed := range []int64{0, 0, 3, 0, 0, 0} {
			w.Try(list).Want(t, counts{Permissions: closed})
			w.Advance(13 * time.Hour)
		}
		equal(t, "readers", w.readers(nth("a", 0)), "unknown")
		equal(t, "principals", w.principals(sam), sam)
		mentions(t, w.Status().Next, "admit no one")

		w.Before = nil
		w.Sync().Want(t, counts{Permissions: 3})
		equal(t, "downloads", w.Calls(enginetest.Get), 0)
		mentions(t, w.principals(sam), "group:staff")
		w.Verify()
	})
}

func TestADayWithoutItsSecretClosesAccessToo(t *testing.T) {
	for name, pass := range passes {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, enginetest.NewDrive(), "")
			w.fill("a", 3)
			w.SetGroup("group:staff", sam)
			w.synced()
			var cause error
			w.Sources = enginetest.OpenFunc(func(context.Context, config.Source, source.Env) (source.Source, error) { return nil, cause })
			for _, step := range []struct {
				cause  error
				closed int64
			}{{errors.New("timeout"), 0}, {errors.New("timeout"), 0}, {errNoSecret, 0}, {errNoSecret, 3}, {errNoSecret, 0}} {
				cause = step.cause
				equal(t, "closed", pass(w).Permissions, step.closed)
				w.Advance(25 * time.Hour)
			}
			equal(t, "readers", w.readers(nth("a", 0)), "unknown")
			equal(t, "principals", w.principals(sam), sam)

			w.Sources = w.Script
			pass(w).Want(t, counts{Permissions: 3})
			w.Verify()
		})
	}
}

func TestGroupsThatFailForADayAreWithdrawn(t *testing.T) {
	w := newWorld(t, enginetest.NewDrive(), "")
	w.SetGroup("group:staff", sam)
	w.synced()
	for range 2 {
		w.Advance(100 * time.Hour)
		w.refuse(enginetest.ListGroups, "", errors.New("500"))
		for _, want := range []string{"group:staff " + sam, "group:staff " + sam, sam} {
			w.Sync().Want(t, counts{Failed: 1})
			equal(t, "principals", w.principals(sam), want)
			w.Advance(13 * time.Hour)
		}
		w.Before = nil
		w.Sync().Want(t, counts{})
	}
}

func TestAnInterruptionIsNoFailureOfGroups(t *testing.T) {
	w := newWorld(t, enginetest.NewDrive(), "")
	w.SetGroup("group:staff", sam)
	w.synced()
	w.refuse(enginetest.ListGroups, "", errors.New("500"))
	w.Sweep()
	w.Advance(25 * time.Hour)
	w.refuse(enginetest.ListGroups, "", &errclass.ThrottledError{Wait: time.Hour})
	must(t, w.Stack().Engine().Handle(t.Context(), list))
	mentions(t, w.principals(sam), "group:staff")
}

func TestASourceConfiguredForAnotherPlaceReadsAsFailing(t *testing.T) {
	w := newWorld(t, enginetest.NewDrive(), "")
	w.fill("a", 3)
	w.synced()
	w.Configure("sources: [{name: docs, url: 'script://elsewhere'}]")
	w.Config.Sources[0].Typed = true
	w.Try(list)
	equal(t, "health after a slip on the command line", w.Status().Health, engine.Healthy)

	w.Sources = enginetest.OpenFunc(func(context.Context, config.Source, source.Env) (source.Source, error) { return nil, errNoSecret })
	for range 2 {
		w.Try(list).Want(t, counts{})
		w.Advance(25 * time.Hour)
	}

	w.Sources, w.Config.Sources[0].Typed = w.Script, false
	w.Try(list).Want(t, counts{})
	mentions(t, w.Status().Cause, "is bound to the place")
	w.Advance(25 * time.Hour)
	w.Try(list).Want(t, counts{Permissions: 3})
}

func TestADeniedGroupKeepsItsMembersWhileTheyCannotBeConfirmed(t *testing.T) {
	for _, refused := range []enginetest.Op{enginetest.ListGroups, ""} {
		w := newWorld(t, enginetest.NewDrive(), "")
		w.Configure(`sources: [{name: docs, url: 'script://'},
			{name: other, url: 'script://', access: [{path: "**", public: true, deny: ["group:outsiders"]}]}]`)
		w.SetGroup("group:staff", sam)
		w.SetGroup("group:agency", sam, "group:outsiders")
		w.SetGroup("group:outsiders", "group:agency")
		w.Do(list)
		w.refuse(refused, "", errExpired)
		for range 3 {
			w.Advance(25 * time.Hour)
			w.Try(list)
		}
		equal(t, "principals", w.principals(sam), "group:agency group:outsiders "+sam)
	}
}

func TestAGroupThatOnlyADocumentDeniesKeepsItsMembersToo(t *testing.T) {
	onBothLedgers(t, enginetest.NewDrive, "", func(t *testing.T, w world) {
		outsiders := "group:" + strings.Repeat("outsiders", 100)
		w.SetGroup("group:staff", sam)
		w.SetGroup(outsiders, sam)
		w.Put("a.txt", "text")
		w.ShareExcept("a.txt", outsiders, kim)
		w.synced()
		w.refuse(enginetest.ListGroups, "", errExpired)
		w.Advance(time.Hour)
		w.Sync().Want(t, counts{Failed: 1})
		equal(t, "principals", w.principals(sam), outsiders+" "+sam)

		sweepAtRest := func() string {
			for range 3 {
				w.Advance(time.Hour)
				w.Sweep()
			}
			return w.principals(sam)
		}
		equal(t, "principals after sweeps", sweepAtRest(), outsiders+" "+sam)
		w.Remove("a.txt")
		equal(t, "principals while the deletion is held", sweepAtRest(), outsiders+" "+sam)
		w.Put("b.txt", "other text")
		equal(t, "principals once nothing denies it", sweepAtRest(), sam)
	})
}

// noteCounter counts the notes that are written in bulk.
type noteCounter struct {
	ledger.Ledger
	written int
}

func (c *noteCounter) WriteEntries(ctx context.Context, shelf ledger.Namespace, notes ...kv.Entry) error {
	c.written += len(notes)
	return c.Ledger.WriteEntries(ctx, shelf, notes...)
}

func TestAnUnchangedPassWritesNoNoteOfADenial(t *testing.T) {
	w := newWorld(t, enginetest.NewBucket(), `access: [{path: "**", public: true, deny: [group:a, group:b]}]`)
	w.Put("a.txt", "text")
	w.synced()
	counter := &noteCounter{Ledger: w.Ledger}
	w.Ledger = counter
	w.Advance(time.Hour)
	w.Sync()
	equal(t, "notes of a pass", counter.written, 0)
	w.Sweep()
	equal(t, "notes of a sweep", counter.written, 2)
}

func TestASourceThatIsNoLongerConfiguredDeniesUntilItIsPurged(t *testing.T) {
	w := newWorld(t, enginetest.NewDrive(), "")
	bucket := enginetest.NewBucket()
	bucket.Put("a.txt", "text")
	w.Sources = enginetest.OpenFunc(func(ctx context.Context, settings config.Source, env source.Env) (source.Source, error) {
		if settings.Name == "other" {
			return bucket.Open(ctx, settings, env)
		}
		return w.Open(ctx, settings, env)
	})
	w.Configure(`sources: [{name: docs, url: 'script://'},
		{name: other, url: 'script://', access: [{path: "**", public: true, deny: ["group:outsiders"]}]}]`)
	w.SetGroup("group:outsiders", sam)
	w.deliver(queue.Message{Task: queue.List})

	w.Configure(enginetest.ScriptConfig(""))
	w.refuse(enginetest.ListGroups, "", errExpired)
	w.Sweep()
	equal(t, "principals", w.principals(sam), "group:outsiders "+sam)
	must(t, w.Runner().Purge(t.Context(), "other"))
	w.Sweep()
	equal(t, "principals after the purge", w.principals(sam), sam)
}

// The later rules take hr/ from Sam, and open it/ to everyone.
const (
	earlierRules = `access: [{path: "hr/**", allow: [` + sam + `, ` + kim + `]}, {path: "it/**", allow: [` + sam + `]}]`
	laterRules   = `access: [{path: "hr/**", allow: [` + kim + `]}, {path: "it/**", public: true}]`
)

func TestRulesOnlyNarrowWhenTheAddressChangesWithThem(t *testing.T) {
	for name, pass := range passes {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, enginetest.NewBucket(), earlierRules)
			w.fill("hr", 2)
			w.fill("it", 1)
			w.synced()
			w.Configure("sources: [{name: docs, url: 'script://elsewhere', " + earlierRules + "}]")
			equal(t, "changed by the address alone", pass(w).Permissions, 0)
			w.Configure("sources: [{name: docs, url: 'script://elsewhere', " + laterRules + "}]")
			equal(t, "narrowed", pass(w).Permissions, 2)
			equal(t, "readers", w.readers(nth("hr", 0)), kim)
			equal(t, "public", w.document(nth("it", 0)).ACL.Public, false)
			w.Configure(enginetest.ScriptConfig(earlierRules))
			equal(t, "restored", pass(w).Permissions, 2)
		})
	}
}

func TestRulesOnlyNarrowWhileASourceCannotBeOpened(t *testing.T) {
	const before, after = earlierRules, laterRules
	for name, pass := range passes {
		for _, c := range []struct {
			cause    error
			mended   string
			restated int64
		}{{errNoSecret, before, 2}, {errNoSecret, after, 1}, {errors.New("timeout"), before, 2}} {
			t.Run(name, func(t *testing.T) {
				w := newWorld(t, enginetest.NewBucket(), before)
				w.fill("hr", 2)
				w.fill("it", 1)
				w.synced()
				w.Configure(enginetest.ScriptConfig(after))
				w.Sources = enginetest.OpenFunc(func(context.Context, config.Source, source.Env) (source.Source, error) { return nil, c.cause })
				equal(t, "narrowed", pass(w).Permissions, 2)
				equal(t, "narrowed again", pass(w).Permissions, 0)
				equal(t, "readers", w.readers(nth("hr", 0)), kim)
				equal(t, "public", w.document(nth("it", 0)).ACL.Public, false)

				w.Configure(enginetest.ScriptConfig(c.mended))
				w.Sources = w.Script
				pass(w).Want(t, counts{Permissions: c.restated})
				w.Verify()
			})
		}
	}
}

// ruled is a source that is listed from a mark and has no ACLs of its own.
type ruled struct{ source.Source }

func (r ruled) Traits() source.Traits { return source.Traits{Place: r.Source.Traits().Place} }

func TestAPassThatWasUnderWayRestoresWhatWasNarrowedMeanwhile(t *testing.T) {
	w := newWorld(t, enginetest.NewDrive(), "overlap: 0, "+rules(sam))
	var cause error
	w.Sources = enginetest.OpenFunc(func(ctx context.Context, settings config.Source, env source.Env) (source.Source, error) {
		src, err := w.Open(ctx, settings, env)
		return ruled{src}, errors.Join(cause, err)
	})
	w.fill("hr", 3)
	w.Advance(time.Hour)
	w.Put("later.txt", "text")
	w.synced()
	w.refuse(enginetest.List, "", errExpired)
	w.Try(list)

	w.Before, cause = nil, errNoSecret
	w.Configure(enginetest.ScriptConfig("overlap: 0, " + rules(kim)))
	equal(t, "narrowed", w.Try(list).Permissions, 3)
	cause = nil
	w.Configure(enginetest.ScriptConfig("overlap: 0, " + rules(sam)))
	w.Sync().Want(t, counts{Permissions: 3})
}

func TestARevocationWhoseMessageWasLostDoesNotWaitForTheSource(t *testing.T) {
	w := newWorld(t, enginetest.NewDrive(), "")
	w.Put("a.txt", "text")
	w.synced()
	w.Share("a.txt", kim)
	must(t, w.Stack().Engine().Handle(t.Context(), list))
	w.refuse(enginetest.List, "", errors.New("500"))
	w.Try(list).Want(t, counts{Permissions: 1})
}

func TestSettingsThatAreTakenBackMidwayLeaveNothingBehind(t *testing.T) {
	t.Run("filters", func(t *testing.T) {
		w := newWorld(t, enginetest.NewDrive(), "overlap: 0, exclude: [secret]")
		w.PageSize = 2
		w.fill("secret", 2)
		w.fill("open", 2)
		w.synced()
		w.Configure(enginetest.ScriptConfig("overlap: 0"))
		w.failAfterPage()
		equal(t, "created", w.Try(list).Created, 2)
		w.Before = nil
		w.Configure(enginetest.ScriptConfig("overlap: 0, exclude: [secret]"))
		w.Sync().Want(t, counts{Deleted: 2})
	})
	t.Run("rules", func(t *testing.T) {
		w := newWorld(t, enginetest.NewBucket(), rules(sam))
		w.PageSize = 2
		w.fill("hr", 4)
		w.synced()
		w.Configure(enginetest.ScriptConfig(rules(kim)))
		w.Before = func(_ context.Context, call enginetest.Call) error {
			if call.Arg != "" {
				return fmt.Errorf("paused: %w", &errclass.ThrottledError{Wait: time.Hour})
			}
			return nil
		}
		stack := w.Stack()
		must(t, stack.Send(t.Context(), list))
		for w.readers(nth("hr", 0)) != kim {
			_, err := stack.Step()
			must(t, err)
		}
		w.Configure(enginetest.ScriptConfig(rules(sam)))
		w.refuse(enginetest.List, "", errors.New("500"))
		w.Try(list).Want(t, counts{Permissions: 2})
	})
}

func TestApprovalEndsWithTheCommandThatGaveIt(t *testing.T) {
	w := newWorld(t, enginetest.NewDrive(), "")
	w.PageSize, w.NoTombstones = 2, true
	w.fill("a", 40)
	w.synced()
	w.interrupt(queue.Message{Task: queue.Sweep, Source: "docs", Approve: true})
	for i := 2; i < 40; i++ {
		w.Remove(nth("a", i))
	}
	equal(t, "deleted", w.Sync().Deleted, 0)
	equal(t, "health", w.Status().Health, engine.Held)
}

func TestAReindexIsNotRepeatedWhileItsListingFails(t *testing.T) {
	for _, script := range []*enginetest.Script{enginetest.NewBucket(), enginetest.NewDrive()} {
		w := newWorld(t, script, "")
		w.PageSize = 2
		w.fill("a", 4)
		w.synced()
		w.failAfterPage()
		w.Try(queue.Message{Task: queue.List, Reindex: &queue.Window{}}).Want(t, counts{Fetched: 2, Updated: 2})
		for range 4 {
			w.Try(list).Want(t, counts{})
		}
		w.Before = nil
		w.Sync().Want(t, counts{Fetched: 2, Updated: 2})
	}
}

func TestAFreshListingFindsWhatWentSinceThePassBegan(t *testing.T) {
	w := newWorld(t, enginetest.NewDrive(), "overlap: 0")
	w.PageSize = 2
	w.synced()
	w.fill("a", 4)
	w.failAfterPage()
	w.onceAfter(enginetest.List, 1, func() { w.Advance(time.Second) })
	equal(t, "created", w.Try(list).Created, 2)
	w.Remove(nth("a", 0))
	w.Advance(time.Minute)
	w.Before = func(context.Context, enginetest.Call) error { w.Before = nil; return errclass.ErrCursorExpired }
	w.After = func(context.Context, enginetest.Call) error { w.Advance(time.Second); return nil }
	w.Sync().Want(t, counts{Fetched: 2, Created: 2, Deleted: 1})
}

func TestAnEmptyListingIsHeldThoughAnotherPassComesBeforeTheSweeper(t *testing.T) {
	w := newWorld(t, enginetest.NewDrive(), "")
	w.NoTombstones = true
	w.Put("a.txt", "text")
	w.synced()
	w.Remove("a.txt")
	w.Advance(time.Minute)
	equal(t, "deleted", w.deliver(sweep, list).Deleted, 0)
	equal(t, "health", w.Status().Health, engine.Held)
}

func TestRenewedCredentialsCannotLeadToAnotherPlace(t *testing.T) {
	w := newWorld(t, enginetest.NewBucket(), "")
	w.Put("a.txt", "text")
	w.synced()
	elsewhere, opened := enginetest.NewBucket(), 0
	elsewhere.Put("b.txt", "other text")
	w.refuse(enginetest.List, "", errExpired)
	w.Sources = enginetest.OpenFunc(func(ctx context.Context, settings config.Source, env source.Env) (source.Source, error) {
		if opened++; opened == 1 {
			return w.Open(ctx, settings, env)
		}
		settings.URL = "script://elsewhere"
		return elsewhere.Open(ctx, settings, env)
	})
	w.Try(list).Want(t, counts{})
}

// crowded is a drive whose groups take many requests to list.
type crowded struct {
	source.Source
	source.AccessReader
	gate     source.Gate
	requests int
}

func (crowded) OwnsGroup(string) bool { return true }

func (c crowded) ReadGroups(ctx context.Context, _ source.GroupRequest) (source.GroupPage, error) {
	for range c.requests {
		if err := c.gate.Wait(ctx, 1); err != nil {
			return source.GroupPage{}, err
		}
	}
	return source.GroupPage{Groups: []access.Membership{{Group: "group:staff", Members: []string{sam}}}}, nil
}

func TestGroupsThatCostMoreThanABurstDoNotStallThePass(t *testing.T) {
	for requests, health := range map[int]engine.Health{40: engine.Healthy, 400: engine.Failing} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, enginetest.NewDrive(), "budget: {rate: 400/h, burst: 10}")
			w.Sources = enginetest.OpenFunc(func(ctx context.Context, settings config.Source, env source.Env) (source.Source, error) {
				src, err := w.Open(ctx, settings, env)
				return crowded{src, src.(source.AccessReader), env.Gate, requests}, err
			})
			stack := w.Stack()
			must(t, stack.Send(t.Context(), list))
			for range 10 {
				if message, ok := stack.Next(); ok {
					ctx, cancel := context.WithTimeout(t.Context(), 15*time.Minute)
					must(t, stack.Engine().Handle(ctx, message))
					cancel()
				}
			}
			status := w.Status()
			equal(t, "finished", status.LastSuccess.IsZero(), false)
			if equal(t, "health", status.Health, health); health == engine.Healthy {
				mentions(t, w.principals(sam), "group:staff")
			} else {
				mentions(t, status.Cause, "groups", "budget")
			}
		})
	}
}

func TestGroupsAreReadWithRenewedCredentialsAndAfterAChangeOfSettings(t *testing.T) {
	w := newWorld(t, enginetest.NewDrive(), "")
	w.synced()
	w.SetGroup("group:staff", sam)
	w.Configure(enginetest.ScriptConfig("exclude: [drafts]"))
	w.Before = func(_ context.Context, call enginetest.Call) error {
		if call.Op != enginetest.ListGroups {
			return nil
		}
		w.Before = nil
		return errExpired
	}
	w.Sync().Want(t, counts{})
	mentions(t, w.principals(sam), "group:staff")
}

func TestAPurgedSourceThatCannotBeOpenedReadsAsFailing(t *testing.T) {
	w := newWorld(t, enginetest.NewBucket(), "")
	w.synced()
	must(t, w.Runner().Purge(t.Context(), "docs"))
	w.Sources = enginetest.OpenFunc(func(context.Context, config.Source, source.Env) (source.Source, error) {
		return nil, errors.New("no such secret")
	})
	w.deliver(list)
	mentions(t, w.Status().Cause, "no such secret")
}

func TestAPurgeSurvivesAHintThatComesMeanwhile(t *testing.T) {
	w := newWorld(t, enginetest.NewBucket(), "")
	w.Put("a.txt", "text")
	w.synced()
	stack := w.Stack()
	w.Feed.Before = func([]change.Event) error {
		w.Feed.Before = nil
		return stack.Engine().Handle(t.Context(), w.hint("a.txt"))
	}
	must(t, stack.Engine().Purge(t.Context(), "docs"))
	equal(t, "documents", len(w.Documents()), 0)
}

func TestAKeyThatIsTooLongCanBeExcluded(t *testing.T) {
	w := newWorld(t, enginetest.NewBucket(), "")
	w.Put("deep/"+strings.Repeat("a", catalog.MaxKeyBytes), "text")
	w.Sync().Want(t, counts{Failed: 1})
	w.Configure(enginetest.ScriptConfig("exclude: [deep]"))
	w.Sync().Want(t, counts{})
}
