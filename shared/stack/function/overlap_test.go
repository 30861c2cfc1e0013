package function_test

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/engine"
	"github.com/tidemark-sync/tidemark/shared/stack/stacktest"
	"github.com/tidemark-sync/tidemark/shared/target/webhook/webhooktest"
)

func readableBy(group string) string {
	return fmt.Sprintf(`sources: [{name: docs, url: "s3://acme-docs", access: [{path: "**", allow: ["group:%s"]}]}]`+"\n", group)
}

// overlapping has the old functions with the given IDs take every message, until
// those that they put back return. By then the deployment is over.
func (f fixture) overlapping(old stacktest.Invoker, ids ...string) stacktest.Invoker {
	over := false
	return func(ctx context.Context, function *stacktest.Function, payload []byte) ([]byte, error) {
		over = over || strings.Contains(string(payload), "not_before")
		if !over && slices.Contains(ids, function.ID) {
			return old(ctx, function, payload)
		}
		return f.Invoke(ctx, function, payload)
	}
}

// runOld gives the old functions their schedules, a listing and whatever is queued.
func (f fixture) runOld(old stacktest.Invoker) {
	f.t.Helper()
	for _, schedule := range []string{"Tick", "Weekly"} {
		if err := f.Fire(f.t.Context(), schedule, old); err != nil {
			f.t.Fatal(err)
		}
	}
	f.RunWith(f.overlapping(old, "Lister", "Fetcher", "Sweeper"), listAll)
}

// publishedFor takes the feed, and demands that it has the given paths, for one group alone.
func (f fixture) publishedFor(group string, paths ...string) {
	f.t.Helper()
	events, err := f.Events(f.t.Context())
	var got []string
	for _, event := range events {
		got = append(got, event.Path)
		if event.ACL == nil || !slices.Equal(event.ACL.Allow, []string{"group:" + group}) {
			f.t.Errorf("%s is %s for %+v, want %s", event.Path, event.Type, event.ACL, group)
		}
	}
	if slices.Sort(got); err != nil || !slices.Equal(got, paths) {
		f.t.Fatalf("published %q, %v, want %q\n%s", got, err, paths, &f.Logs)
	}
}

func TestOldFunctionsGiveNothingBack(t *testing.T) {
	f := start(t, readableBy("staff"))
	f.bucket.Put("a.txt", "a")
	f.Run(listAll)
	f.publishedFor("staff", "a.txt")

	old := f.Ship(readableBy("hr"))
	f.Run(listAll)
	f.publishedFor("hr", "a.txt")
	f.runOld(old)
	f.publishedFor("hr")

	// Each kind of work has a turn of its own. Two fetches of one key in a batch
	// would leave a message that waits out a lease, and Pump would wait with it.
	if err := f.Notify(t.Context(), "Object Created", bucketName, "a.txt"); err != nil {
		t.Fatal(err)
	}
	f.RunWith(f.overlapping(old, "Lister", "Fetcher", "Sweeper"))
	f.publishedFor("hr")

	f.bucket.Put("a.txt", "edited")
	f.bucket.Put("b.txt", "bb")
	f.RunWith(f.overlapping(old, "Fetcher", "Sweeper"), listAll)
	f.publishedFor("hr", "a.txt", "b.txt")

	f.Ship(readableBy("staff"))
	f.Run(listAll)
	f.publishedFor("staff", "a.txt", "b.txt")
}

func TestOldFunctionsPutNoMemberBack(t *testing.T) {
	file := func(name string) string { return readableBy("hr") + `groups: [{url: "s3://people/` + name + `.csv"}]` }
	f := startWith(t, stacktest.Options{Configuration: file("before"), Parameters: map[string]string{"SourceBuckets": "people"}})
	f.Sources.Bucket("people").Put("before.csv", "group,member\nhr,ann@example.com\n")
	f.Sources.Bucket("people").Put("after.csv", "group,member\nhr,bob@example.com\n")
	isMember := func(user string) bool {
		c := f.connect()
		var err error
		if c.Options.Config, err = c.Config(t.Context()); err != nil {
			t.Fatal(err)
		}
		directory, err := engine.New(c.Options).Directory(t.Context(), c.Options.Groups)
		if err != nil {
			t.Fatal(err)
		}
		return slices.Contains(directory.Principals("user:"+user), "group:hr")
	}
	f.fire("Tick")
	if f.Run(); !isMember("ann@example.com") {
		t.Fatalf("the file was not read\n%s", &f.Logs)
	}

	old := f.Ship(file("after"))
	f.fire("Tick")
	f.Run()
	f.runOld(old)
	if isMember("ann@example.com") || !isMember("bob@example.com") {
		t.Errorf("the old file decides\n%s", &f.Logs)
	}
}

func audienceOf(receiver *webhooktest.Receiver, group string) string {
	return readableBy("staff") + fmt.Sprintf(`targets: [{name: hook, %s, audience: ["group:%s"]}]`, receiver.Fields(), group)
}

func TestAnOldDelivererSendsNothingToATargetThatWasNarrowedOrRemoved(t *testing.T) {
	for name, test := range map[string]struct {
		file func(*webhooktest.Receiver) string
		kept []string
	}{
		"narrowed": {func(r *webhooktest.Receiver) string { return audienceOf(r, "hr") }, nil},
		"removed":  {func(*webhooktest.Receiver) string { return readableBy("staff") }, []string{"a.txt"}},
	} {
		t.Run(name, func(t *testing.T) {
			receiver := webhooktest.New(t)
			f := startDelivering(t, audienceOf(receiver, "staff"))
			f.bucket.Put("a.txt", "a")
			f.Run(listAll)
			f.holds(receiver, "a.txt")

			old := f.Ship(test.file(receiver))
			f.bucket.Put("b.txt", "bb")
			var batch []byte
			f.diverting(func(diverted []byte) { batch = diverted })
			f.fire("Tend")
			f.holds(receiver, test.kept...)

			if err := f.Fire(t.Context(), "Tend", old); err != nil {
				t.Fatal(err)
			}
			response, err := old(t.Context(), f.Functions["Deliverer"], batch)
			if f.holds(receiver, test.kept...); err != nil || !strings.Contains(string(response), "itemIdentifier") {
				t.Errorf("the event was not left to the new deliverer: %s, %v", response, err)
			}
		})
	}
}

func TestAnOldDelivererThatIsAtWorkTakesNoMore(t *testing.T) {
	receiver := webhooktest.New(t)
	f := startDelivering(t, audienceOf(receiver, "staff"))
	entered, released := make(chan struct{}), make(chan struct{})
	hang := sync.OnceFunc(func() { close(entered); <-released })
	receiver.Refuse(func([]change.Event) int { hang(); return 0 })
	old, err := f.Launch(t.Context(), f.Functions["Deliverer"], io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	var working sync.WaitGroup
	finish := sync.OnceFunc(func() { close(released); working.Wait() })
	defer finish()
	f.bucket.Put("a.txt", "a")
	f.diverting(func(batch []byte) {
		working.Go(func() { _, _ = old.Invoke(t.Context(), batch) })
		<-entered
	})

	f.Ship(audienceOf(receiver, "hr"))
	f.bucket.Put("b.txt", "bb")
	f.Run(listAll)
	if finish(); slices.Contains(receiver.Paths(), "b.txt") {
		t.Error("a document was sent for the old audience")
	}
	f.fire("Tend")
	if f.holds(receiver); f.targetAlarmRings() {
		t.Errorf("the target is taken to be down\n%s", &f.Logs)
	}
}

func TestANewDelivererStopsTheOldOneBeforeAnyOtherFunctionHasWorked(t *testing.T) {
	receiver := webhooktest.New(t)
	f := startDelivering(t, audienceOf(receiver, "staff"))
	f.bucket.Put("a.txt", "a")
	f.Run(listAll)
	old := f.Ship(audienceOf(receiver, "hr"))
	f.fire("Tend")
	f.holds(receiver)
	if err := f.Fire(t.Context(), "Tend", old); err != nil {
		t.Fatal(err)
	}
	f.holds(receiver)
}
