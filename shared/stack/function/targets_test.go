package function_test

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidemark-sync/tidemark/shared/awstest"
	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/stack"
	"github.com/tidemark-sync/tidemark/shared/stack/stacktest"
	"github.com/tidemark-sync/tidemark/shared/target/bedrock/bedrocktest"
	"github.com/tidemark-sync/tidemark/shared/target/webhook/webhooktest"
)

const listAll = `{"task":"list"}`

// withTargets returns a configuration in which all is public but hr/, with each receiver as a target.
func withTargets(receivers ...*webhooktest.Receiver) string {
	var entries []string
	for i, receiver := range receivers {
		entries = append(entries, fmt.Sprintf("{name: hook%d, %s, audience: public}", i, receiver.Fields()))
	}
	return `sources: [{name: docs, url: "s3://acme-docs", access: [{path: "/*.txt", public: true}, {path: "hr/**", allow: ["group:hr"]}]}]
targets: [` + strings.Join(entries, ", ") + "]"
}

func startDelivering(t *testing.T, configuration string) fixture {
	return startWith(t, stacktest.Options{Configuration: configuration, Parameters: map[string]string{"Targets": "true"}})
}

func (f fixture) fire(schedule string) {
	f.t.Helper()
	if err := f.Fire(f.t.Context(), schedule, f.Invoke); err != nil {
		f.t.Fatal(err)
	}
}

func (f fixture) holds(receiver *webhooktest.Receiver, paths ...string) {
	f.t.Helper()
	if got := receiver.Paths(); !slices.Equal(got, paths) {
		f.t.Fatalf("the target has %q, want %q\n%s", got, paths, &f.Logs)
	}
}

func (f fixture) connect() *stack.Connection {
	f.t.Helper()
	c, err := stack.Connect(f.t.Context(), f.Name)
	if err != nil {
		f.t.Fatal(err)
	}
	return c
}

func (f fixture) targetAlarmRings() bool {
	f.t.Helper()
	f.fire("Health")
	return f.rings("TargetAlarm", f.metrics())
}

func TestATargetThatIsDownRingsAndCatchesUp(t *testing.T) {
	up, down := webhooktest.New(t), webhooktest.New(t)
	down.Refuse(func([]change.Event) int { return http.StatusTooManyRequests })
	f := startDelivering(t, withTargets(up, down))
	f.fire("Tend") // Its fill finds nothing, so all that follows comes by the queue.
	for _, key := range []string{"a.txt", "b.txt", "hr/pay.txt"} {
		f.bucket.Put(key, key)
	}
	f.Run(listAll)
	f.expect("created docs a.txt", "created docs b.txt", "created docs hr/pay.txt")
	f.bucket.Move("b.txt", "c.txt")
	f.Run(listAll)
	f.expect("renamed docs c.txt")
	f.holds(up, "a.txt", "c.txt")
	f.holds(down)
	if dead, err := f.Depth(t.Context(), "DeadLetters"); dead != 0 || err != nil || !f.targetAlarmRings() {
		t.Errorf("%d dead letters, %v, or no alarm:\n%s", dead, err, &f.Logs)
	}

	down.Refuse(nil)
	f.Recycle()
	f.fire("Tend")
	if f.holds(down, "a.txt", "c.txt"); f.targetAlarmRings() {
		t.Errorf("the alarm still rings:\n%s", &f.Logs)
	}
}

func TestATargetThatHangsOccupiesOneInvocation(t *testing.T) {
	up, stuck := webhooktest.New(t), webhooktest.New(t)
	f := startDelivering(t, withTargets(up, stuck))
	entered, released := make(chan struct{}), make(chan struct{})
	hang := sync.OnceFunc(func() { close(entered); <-released })
	stuck.Refuse(func([]change.Event) int { hang(); return 0 })

	// The first invocation is left hanging, and a new process takes the next.
	var first sync.WaitGroup
	defer first.Wait()
	release := sync.OnceFunc(func() { close(released) })
	defer release()
	hanging, err := f.Launch(t.Context(), f.Functions["Deliverer"], io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	f.bucket.Put("a.txt", "a")
	f.diverting(func(batch []byte) {
		first.Go(func() { _, _ = hanging.Invoke(t.Context(), batch) })
		<-entered
	})
	f.bucket.Put("b.txt", "bb")
	f.Run(listAll)
	// Either invocation may be the one that sends to the target that is up.
	for deadline := time.Now().Add(20 * time.Second); len(up.Paths()) < 2 && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	f.holds(up, "a.txt", "b.txt")
	release()
	first.Wait()
	f.holds(stuck, "a.txt", "b.txt")
}

func TestATargetThatIsAddedOrReturnsIsFilledFromTheLedger(t *testing.T) {
	old, added := webhooktest.New(t), webhooktest.New(t)
	f := startDelivering(t, withTargets(old))
	f.bucket.Put("a.txt", "a")
	f.bucket.Put("b.txt", "bb")
	f.Run(listAll)
	f.Ship(withTargets(old, added))
	f.Sources.ResetRequests()
	f.fire("Tend")
	f.holds(added, "a.txt", "b.txt")
	if requests := f.Sources.Requests(); len(requests) > 0 || len(old.Events()) != 2 {
		t.Errorf("the source got %v, and the old target %d events", requests, len(old.Events()))
	}

	f.Ship(withTargets(old))
	f.bucket.Move("a.txt", "hr/a.txt")
	f.bucket.Put("c.txt", "ccc")
	f.Run(listAll)
	f.holds(added, "a.txt", "b.txt")
	f.Ship(withTargets(old, added))
	f.fire("Tend")
	f.holds(added, "b.txt", "c.txt")
}

// bypassing syncs as functions of an earlier deployment would, whose events reach no target.
func (f fixture) bypassing() { f.diverting(func([]byte) {}) }

// diverting syncs, and gives take the deliverer's batches.
func (f fixture) diverting(take func(batch []byte)) {
	f.t.Helper()
	f.RunWith(func(ctx context.Context, function *stacktest.Function, payload []byte) ([]byte, error) {
		if function.ID == "Deliverer" {
			take(payload)
			return []byte(failures()), nil
		}
		return f.Invoke(ctx, function, payload)
	}, listAll)
}

func TestAFillGoesOnWhereItStoppedAndMakesUpForTheChangeover(t *testing.T) {
	const documents = 130
	receiver := webhooktest.New(t)
	f := startDelivering(t, withTargets(receiver))
	for i := range documents {
		f.bucket.Generate(fmt.Sprintf("%03d.txt", i), int64(8+i))
	}
	f.bypassing()
	ctx, cancel := context.WithCancel(t.Context())
	batches := 0
	receiver.Refuse(func(events []change.Event) int {
		if batches += min(len(events), 1); batches == 2 {
			cancel()
		}
		return 0
	})
	if err := f.Fire(ctx, "Tend", f.Invoke); err == nil {
		t.Fatal("the fill was not cut short")
	}
	f.fire("Tend")
	if got := len(receiver.Paths()); got != documents {
		t.Fatalf("the target has %d documents\n%s", got, &f.Logs)
	}

	f.bucket.Put("late.txt", "late")
	f.bypassing()
	fills := stack.FillTable[map[string]any](f.connect().Options.Ledger)
	fill, err := fills.OrZero(t.Context(), "hook0")
	if err != nil {
		t.Fatal(err)
	}
	fill["began"] = time.Now().Add(-61 * time.Minute)
	if err := fills.Set(t.Context(), "hook0", &fill); err != nil {
		t.Fatal(err)
	}
	if f.fire("Tend"); !slices.Contains(receiver.Paths(), "late.txt") {
		t.Errorf("the second pass missed a document\n%s", &f.Logs)
	}
}

func TestAFillReadsEachRowOnce(t *testing.T) {
	const documents = 3 * 100
	f := startDelivering(t, withTargets(webhooktest.New(t)))
	swaps := make([]ledger.Swap, documents)
	for i := range swaps {
		swaps[i].New = ledger.Row{Key: fmt.Sprint(i), Token: kv.NewToken()}
	}
	f.Run(listAll)
	if _, err := f.connect().Options.Ledger.Swap(t.Context(), "docs", swaps); err != nil {
		t.Fatal(err)
	}
	var read atomic.Int64
	f.Watch(func(call stacktest.Call) {
		if call.Operation == "Query" {
			read.Add(int64(len(rowOfDocs.FindAll(call.Response, -1))))
		}
	})
	if f.fire("Tend"); read.Load() != documents {
		t.Errorf("%d rows were read, of %d", read.Load(), documents)
	}
}

var rowOfDocs = regexp.MustCompile(`"r\d+:docs"`)

func TestClearingDeadLettersLosesNoEvent(t *testing.T) {
	receiver := webhooktest.New(t)
	f := startDelivering(t, withTargets(receiver))
	f.fire("Tend")
	f.bucket.Put("a.txt", "a")
	f.bypassing()
	f.fire("Tend")
	f.holds(receiver)
	f.Run("unreadable")
	if _, err := f.connect().ClearDeadLetters(t.Context()); err != nil {
		t.Fatal(err)
	}
	f.fire("Tend")
	f.holds(receiver, "a.txt")
}

func TestALargeEventArrivesWholeAndABadOneFailsAlone(t *testing.T) {
	receiver := webhooktest.New(t)
	f := startDelivering(t, withTargets(receiver))
	f.bucket.Put("a.txt", "a")
	f.bypassing()
	events, err := f.Events(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	// The ledger cannot store the second, which does not compress.
	sound, unstorable := events[0], events[0]
	unstorable.ID = identity.Of("another").String()
	var noise strings.Builder
	for i := range 30_000 {
		noise.WriteString(identity.Of(fmt.Sprint(i)).String())
	}
	unstorable.URL += noise.String()
	batch := f.batch("DeliveryQueue", string(awstest.JSON(unstorable).Payload), "not JSON", string(awstest.JSON(sound).Payload))
	if response := f.mustInvoke("Deliverer", batch); response != failures("0", "1") {
		t.Errorf("answered %s", response)
	}
	f.holds(receiver, "a.txt")

	sound.Version, sound.URL = sound.Version+1, sound.URL+strings.Repeat("x", 300<<10)
	if err := f.connect().Options.Feed.Publish(t.Context(), []change.Event{sound}); err != nil {
		t.Fatal(err)
	}
	if f.Run(); receiver.Documents()[0].URL != sound.URL {
		t.Errorf("the large event did not arrive\n%.2000s", &f.Logs)
	}
}

func TestBedrockIsFedWithinThePolicy(t *testing.T) {
	server := bedrocktest.New(t, "staff/")
	folder := "s3://" + bedrocktest.Bucket + "/staff/"
	f := startWith(t, stacktest.Options{
		Configuration: strings.Replace(withTargets(), "targets: []", fmt.Sprintf(
			"targets: [{type: bedrock, knowledge_base: %s, data_source: %s, url: %q, audience: public}]", bedrocktest.KnowledgeBase, bedrocktest.DataSource, folder), 1),
		Parameters: map[string]string{
			"Targets": "true", "TargetFolders": folder,
			"KnowledgeBases": "arn:aws:bedrock:us-east-1:000000000000:knowledge-base/" + bedrocktest.KnowledgeBase,
		},
		Bedrock: server,
	})
	f.bucket.Put("a.txt", "a")
	f.bucket.Put("hr/pay.txt", "pay")
	f.Run(listAll)
	server.Finish()
	f.fire("Tend")
	if index := slices.Collect(maps.Values(server.Index())); len(index) != 1 || index[0].Body != "a" || f.targetAlarmRings() {
		t.Errorf("Bedrock has %v\n%s", index, &f.Logs)
	}
}

func TestATargetThatNothingWouldDeliverToStopsTheStart(t *testing.T) {
	f := start(t, withTargets(webhooktest.New(t)))
	if _, err := f.invoke("Lister", `{"task":"tick"}`); err == nil || !strings.Contains(err.Error(), "Targets=true") {
		t.Errorf("got %v", err)
	}
}
