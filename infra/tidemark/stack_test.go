package main

import (
	"crypto/md5"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-sync/tidemark/shared/awstest"
	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/engine"
	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/source/s3/s3test"
	"github.com/tidemark-sync/tidemark/shared/source/sqldb/sqltest"
	"github.com/tidemark-sync/tidemark/shared/stack/stacktest"
	"github.com/tidemark-sync/tidemark/shared/target/webhook/webhooktest"
)

// operator is a user whose bucket is synced by a stack. Its functions run only when the test lets them.
type operator struct {
	*user
	stack *stacktest.InProcess
}

const openDocs = `sources: [{name: docs, url: "s3://docs", access: [{path: "**", public: true}], budget: {rate: 1000/s}}]` + "\n"

func newOperator(t *testing.T, configuration string, parameters map[string]string) operator {
	all := map[string]string{"Bucket": "docs", "SettleSeconds": "1"}
	maps.Copy(all, parameters)
	s := stacktest.Start(t, stacktest.Options{Configuration: configuration, Parameters: all})
	return operator{&user{t: t, dir: t.TempDir(), server: s.Sources, bucket: s.Sources.Bucket("docs")}, s}
}

// run also checks that the command leaves nothing in the operator's folder.
func (o operator) run(status int, args ...string) *process {
	o.t.Helper()
	p := o.user.run(status, append(args, "--stack", o.stack.Name)...)
	if files := readTree(o.t, o.dir); len(files) > 0 {
		o.t.Fatalf("%s wrote %d files", args, len(files))
	}
	return p
}

// published lets the functions finish, and counts the events on the feed.
func (o operator) published(kind change.Type, want int) {
	o.t.Helper()
	o.stack.RunBriefly()
	events, err := o.stack.Events(o.t.Context())
	must(o.t, err)
	got := 0
	for _, event := range events {
		if event.Type == kind {
			got++
		}
	}
	if got != want || len(events) != want {
		o.t.Fatalf("%d events, %d of them %s, want %d\n%s", len(events), got, kind, want, &o.stack.Logs)
	}
}

func (o operator) suggests(command string) string {
	return "`tidemark " + command + " --stack " + o.stack.Name + "`"
}

func TestAStackIsSyncedInspectedAndPurged(t *testing.T) {
	o := newOperator(t, openDocs, nil)
	o.fillBucket(4)
	o.run(exitDone, "check").says("docs: ok")
	o.run(exitDone, "status").says("docs: ", "feed: 0 messages")
	o.run(exitDone, "sync", "--dry-run", "--json").counts(engine.Counts{Listed: 4, Fetched: 4, Created: 4})
	o.published(change.Created, 0)

	o.run(exitDone, "sync").says("docs: queued", o.suggests("status"))
	o.published(change.Created, 4)
	o.run(exitDone, "status").says("docs: healthy", "4 in the corpus")
	o.run(exitDone, "inspect", nthPath(1)).says("s3:docs:" + nthPath(1))
	o.run(exitDone, "boost", "docs").says("boosted until")
	o.run(exitDone, "principals", "Sam@example.com").says("user:sam@example.com")

	o.run(exitDone, "sync", "docs", "--reindex", "--json").says(`"queued":true`)
	o.published(change.Updated, 4)
	o.run(exitDone, "replay").says("4 events replayed")
	o.published(change.Updated, 4)

	o.run(exitUsage, "purge", "docs").says("4 documents", o.suggests("purge docs --approve"))
	o.run(exitDone, "purge", "docs", "--approve", "--json").counts(engine.Counts{Deleted: 4})
	o.published(change.Deleted, 4)
}

func TestHeldDeletionsInAStackAreApproved(t *testing.T) {
	o := newOperator(t, openDocs, nil)
	o.fillBucket(3)
	o.run(exitDone, "sync")
	o.published(change.Created, 3)
	for n := range 3 {
		o.bucket.Delete(nthPath(n))
	}
	o.run(exitHeld, "sweep", "--dry-run", "--json").counts(engine.Counts{Held: 3})
	o.run(exitDone, "sweep")
	o.published(change.Deleted, 0)
	o.run(exitDone, "status").says("docs: held", "--approve --stack "+o.stack.Name)
	o.run(exitDone, "sweep", "docs", "--approve")
	o.published(change.Deleted, 3)
}

func TestFailedWorkInAStackIsShownAndRetried(t *testing.T) {
	o := newOperator(t, openDocs, nil)
	o.fillBucket(2)
	o.server.SetFault(func(r s3test.Request) s3test.Fault {
		if r.Key == nthPath(1) {
			return s3test.AccessDenied
		}
		return s3test.Fault{}
	})
	o.stack.Run(`{"task":"list"}`, "unreadable")
	o.published(change.Created, 1)
	o.run(exitDone, "status").says("docs: failing", nthPath(1), "dead letters: 1 message", o.suggests("retry"))

	o.server.SetFault(nil)
	o.run(exitDone, "retry").says("1 document queued", "1 dead letter cleared")
	o.stack.Run()
	o.run(exitDone, "status").says("docs: healthy", "feed: 1 message", "dead letters: 0 messages")
}

// withOldEvent returns the operator of a stack whose feed has held an event for three hours.
func withOldEvent(t *testing.T, configuration string, parameters map[string]string) operator {
	o := newOperator(t, configuration, parameters)
	o.fillBucket(1)
	o.stack.Run(`{"task":"list"}`)
	o.env = append(o.env, "AWS_ENDPOINT_URL_CLOUDWATCH="+awstest.Proxy(t, func(*awstest.Call) *awstest.Reply {
		return stacktest.Ages(map[time.Duration]time.Duration{time.Minute: 3 * time.Hour})
	}))
	return o
}

func TestAStacksStoppedConsumerIsNamed(t *testing.T) {
	o := withOldEvent(t, openDocs, nil)
	o.run(exitDone, "status").says("feed: 1 message", "its consumer has stopped", "3h", o.suggests("replay"))
}

func TestAFeedThatNoOneIsMeantToReadIsWell(t *testing.T) {
	configuration := openDocs + "targets: [{" + webhooktest.New(t).Fields() + ", audience: public}]"
	o := withOldEvent(t, configuration, map[string]string{"Targets": "true"})
	o.run(exitDone, "status", "--json").says(`{"name":"feed","messages":1,"oldest_seconds":10800}`)
	o = withOldEvent(t, configuration, map[string]string{"Targets": "true", "FeedConsumer": "true"})
	o.run(exitDone, "status").says("its consumer has stopped")
}

func TestAStacksTargetIsCheckedShownAndReplayedTo(t *testing.T) {
	receiver := webhooktest.New(t)
	o := newOperator(t, openDocs+"targets: [{name: hook, "+receiver.Fields()+", audience: public}]", map[string]string{"Targets": "true"})
	received := func(want int) {
		t.Helper()
		must(t, o.stack.Fire(t.Context(), "Tend", o.stack.Invoke))
		if got := len(receiver.Events()); got != want {
			t.Fatalf("the target has had %d events, want %d\n%s", got, want, &o.stack.Logs)
		}
	}
	o.fillBucket(2)
	o.run(exitDone, "check").says("target hook: ok")
	receiver.Refuse(func([]change.Event) int { return http.StatusUnauthorized })
	o.run(exitDone, "sync")
	o.published(change.Created, 2)
	o.run(exitDone, "status").says("target hook: down", "401", o.suggests("check"), "delivery: 0 messages")
	receiver.Refuse(nil)
	received(2)
	o.run(exitDone, "status").says("target hook: ok")

	o.run(exitDone, "replay")
	o.published(change.Created, 2)
	received(2)
	o.run(exitUsage, "replay", "--target", "hock").says("which has hook")
	o.run(exitDone, "replay", "--target", "hook").says("2 events replayed")
	o.published(change.Created, 0)
	received(4)

	o.run(exitDone, "purge", "docs", "--approve")
	if o.published(change.Deleted, 2); len(receiver.Paths()) > 0 {
		t.Errorf("the target still has %q", receiver.Paths())
	}
}

func TestWhatAStackCannotDoIsRefused(t *testing.T) {
	o := newOperator(t, openDocs, nil)
	o.user.run(exitUsage, "status", "--stack", "tidemrak").says(`"tidemrak"`, "AWS_REGION")
	o.user.run(exitUsage, "sync", ".", "--stack", "").says("empty")
	o.run(exitUsage, "sync", "s3://other").says("it has docs")
	o.run(exitUsage, "sync", "--watch").says("leave out --watch")
	o.run(exitUsage, "compact").says("queue")
	o.run(exitUsage, "status", "--out", "here").says("stack", "out")
}

func TestAMistakeThatStopsAStacksFunctionsIsNamed(t *testing.T) {
	for configuration, want := range map[string]string{
		`sources: [{name: docs, url: "s3://docs", regoin: eu-west-1}]`: "regoin",
		`targets: [{type: webhook, audience: public}]`:                 "Targets=true",
	} {
		newOperator(t, configuration, nil).run(exitUsage, "status").says(want, "tidemark.yaml")
	}
}

func TestCheckOfAStackTakesNothingFromTheOperatorsMachine(t *testing.T) {
	o := newOperator(t, `sources:
  - {name: docs, url: "s3://docs", access_key_id: test, secret_access_key: "${DOCS_KEY}"}
  - {name: notes, url: '`+t.TempDir()+`'}`, nil)
	o.env = append(o.env, "DOCS_KEY=known only here")
	o.run(exitUsage, "check").says("only the command reads environment variables", "a stack has no folders", "2 of 2 failed")
}

func TestCheckOfAStackNamesItsRoles(t *testing.T) {
	o := newOperator(t, openDocs, nil)
	o.server.SetFault(func(s3test.Request) s3test.Fault { return s3test.AccessDenied })
	refused := o.run(exitFailed, "check")
	for role := range strings.SplitSeq(o.stack.Outputs["Roles"], ",") {
		refused.says(`"` + role + `"`)
	}
}

func TestAStackAdoptsWhatRAGFlowHas(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, db *sqltest.Database) {
		o := newOperator(t, openDocs, nil)
		o.fillBucket(2)
		body, _ := o.bucket.Body(nthPath(0))
		db.Do(t, "CREATE TABLE document (id VARCHAR(32), kb_id VARCHAR(256), source_type VARCHAR(128), content_hash VARCHAR(32))")
		db.Do(t, "INSERT INTO document VALUES (?, 'default', 's3/docs', ?)",
			identity.LegacyID("docs", "s3:docs:"+nthPath(0)).String(), identity.OfETag(fmt.Sprintf("%x", md5.Sum([]byte(body)))).String())
		o.run(exitDone, "import", "docs", "--from", db.URL).says("1 matched", "1 new")
		o.run(exitDone, "sync")
		o.published(change.Created, 1)
	})
}
