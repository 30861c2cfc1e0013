package target_test

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/config"
	"github.com/tidemark-sync/tidemark/shared/corpus"
	"github.com/tidemark-sync/tidemark/shared/engine/enginetest"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/target"
	"github.com/tidemark-sync/tidemark/shared/target/targettest"
)

// refusing answers 422 to a batch that has such an event.
func refusing(bad func(change.Event) bool) func([]change.Event) int {
	return func(events []change.Event) (status int) {
		if slices.ContainsFunc(events, bad) {
			status = http.StatusUnprocessableEntity
		}
		return status
	}
}

func isDeletion(event change.Event) bool { return event.Type == change.Deleted }

func TestARefusedUpdateLeavesNeitherOldReadersNorOldContent(t *testing.T) {
	for name, c := range map[string]struct {
		edit  func(*enginetest.Script)
		stays []string
	}{
		"readers": {edit: func(s *enginetest.Script) { s.Share("pay.md", "group:hr") }},
		"content": {edit: func(s *enginetest.Script) { s.Put("pay.md", "redacted") }},
		"name":    {edit: func(s *enginetest.Script) { s.Move("pay.md", "wages.md") }, stays: []string{"pay.md"}},
	} {
		t.Run(name, func(t *testing.T) {
			w, receiver := start(t, enginetest.NewDrive(), "enforces_acl: true")
			w.Script.Put("pay.md", "text")
			w.Deliver()
			receiver.Refuse(refusing(func(event change.Event) bool { return !isDeletion(event) }))
			c.edit(w.Script)
			w.Deliver()
			wantPaths(t, receiver, c.stays...)
			w.Reconcile()
			if w.WantHealth(target.Failing); len(receiver.Events()) > 2 {
				t.Errorf("it was removed more than once: %+v", receiver.Events())
			}
			receiver.Refuse(nil)
			w.Reconcile()
			if w.WantHealth(target.OK); len(receiver.Paths()) != 1 {
				t.Errorf("it has not come back: %+v", receiver.Events())
			}
		})
	}
}

func TestARefusedRevocationIsTriedEveryMinuteAheadOfABacklog(t *testing.T) {
	for _, audience := range []string{`audience: "group:staff"`, "enforces_acl: true"} {
		w, receiver := start(t, enginetest.NewDrive(), audience)
		w.Script.Put("pay.md", "text")
		w.Deliver()
		receiver.Refuse(refusing(func(change.Event) bool { return true }))
		w.Script.Share("pay.md", "group:hr")
		w.Deliver()
		for attempt := range 8 {
			if w.Advance(time.Minute); w.Reconcile().Rejected != 1 {
				t.Fatalf("%s: no attempt in minute %d", audience, attempt)
			}
		}
		receiver.Refuse(nil)
		putMany(w.Script, 3)
		w.Advance(time.Minute)
		w.Deliver()
		if second := receiver.Events()[1]; second.Path != "pay.md" {
			t.Errorf("%s: %+v", audience, second)
		}
	}
}

func TestARevocationThatComesWithAnEditOvertakesABacklog(t *testing.T) {
	w, receiver := start(t, enginetest.NewDrive(), "enforces_acl: true")
	w.Script.Put("pay.md", "text")
	w.Deliver()
	putMany(w.Script, 50)
	w.Script.Put("pay.md", "more text")
	w.Script.Share("pay.md", "group:hr")
	w.Deliver()
	if second := receiver.Events()[1]; second.Type != change.Updated {
		t.Errorf("%+v", second)
	}
}

func TestConfiguredGroupsCountForTheAudience(t *testing.T) {
	w, receiver := start(t, enginetest.NewBucket(), `audience: "user:sam@example.com"`)
	w.Script.Put("b/staff.md", "text")
	w.Deliver()
	wantPaths(t, receiver)
	publish := func(member string) {
		t.Helper()
		line := strings.NewReader(`{"group": "group:staff", "members": ["` + member + `"]}`)
		if err := corpus.Write(t.Context(), w.Groups, corpus.GroupsLocation("@people"), "application/jsonl", line); err != nil {
			t.Fatal(err)
		}
		w.Reconcile()
	}
	w.Config.Groups = []config.GroupSource{{Name: "@people"}}
	publish("user:sam@example.com")
	wantPaths(t, receiver, "b/staff.md")
	publish("user:ann@example.com")
	wantPaths(t, receiver)

	// A file that the configuration no longer names admits no one.
	publish("user:sam@example.com")
	w.Config.Groups = nil
	w.Reconcile()
	wantPaths(t, receiver)
}

// moving is a kind of target whose place is one of its fields.
type moving struct {
	Place string `yaml:"place"`
}

// places has the IDs that each place holds.
type places map[string]map[string]bool

type placesKey struct{}

func (m moving) Open(ctx context.Context, _ target.Env) (target.Driver, error) {
	return place{m.Place, ctx.Value(placesKey{}).(places)[m.Place]}, nil
}

type place struct {
	name string
	ids  map[string]bool
}

func (p place) Traits() target.Traits { return target.Traits{Place: p.name, Batch: 1, Parallel: 1} }

func (place) Probe(context.Context) error { return nil }

func (place) FollowUp(context.Context) (target.Progress, error) { return target.Progress{}, nil }

func (p place) Apply(_ context.Context, changes []target.Change) error {
	if event := changes[0].Event; isDeletion(event) {
		delete(p.ids, event.ID)
	} else {
		p.ids[event.ID] = true
	}
	return nil
}

func TestAReturnToAPlaceRemovesWhatWasDeletedLongSince(t *testing.T) {
	held := places{"old": {}, "new": {}}
	w := targettest.New(t, target.NewKind[moving]("moving"), enginetest.NewBucket(), "type: moving, audience: public")
	deliverTo := func(name string) {
		t.Helper()
		w.SetTarget("type: moving, audience: public, place: " + name)
		if err := w.Target().Deliver(context.WithValue(t.Context(), placesKey{}, held), w.News()); err != nil {
			t.Fatal(err)
		}
	}
	putMany(w.Script, 2)
	deliverTo("old")
	w.Script.Remove("a/0.md")
	deliverTo("new")
	w.Advance(2 * ledger.TombstoneLife)
	deliverTo("new")
	deliverTo("old")
	if len(held["old"]) != 1 || !maps.Equal(held["old"], held["new"]) {
		t.Errorf("%v", held)
	}
}
