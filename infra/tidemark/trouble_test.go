package main

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/engine"
	"github.com/tidemark-sync/tidemark/shared/local"
	"github.com/tidemark-sync/tidemark/shared/source/s3/s3test"
	"github.com/tidemark-sync/tidemark/shared/target/webhook/webhooktest"
)

// userInStep has synced a bucket of three, and returns what it holds.
func userInStep(t *testing.T) (*user, map[string]string) {
	u := newUser(t)
	u.fillBucket(3)
	u.run(exitDone, "sync", "s3://docs")
	return u, u.objects()
}

func (u *user) refuseAll(fault s3test.Fault) {
	u.server.SetFault(func(s3test.Request) s3test.Fault { return fault })
}

// diagnosis checks the word, the cause and the next step that status gives.
func (u *user) diagnosis(health engine.Health, cause, next string) {
	u.t.Helper()
	got := onlySource[engine.Status](u.run(exitDone, "status", "--json"))
	if got.Health != health || !strings.Contains(got.Cause, cause) || !strings.Contains(got.Next, next) {
		u.t.Fatalf("status is %s: %q, next %q; want %s: %q, next %q", got.Health, got.Cause, got.Next, health, cause, next)
	}
	u.run(exitDone, "status").says("docs: "+string(health), cause, next)
}

// recovers checks that, with the trouble gone, one command puts everything right.
func (u *user) recovers(args ...string) {
	u.t.Helper()
	u.server.SetFault(nil)
	u.run(exitDone, args...)
	u.holds(u.objects())
	u.run(exitDone, "status").says("docs: healthy")
}

func TestSourceThatCannotBeListedLosesNothing(t *testing.T) {
	for cause, fault := range map[string]s3test.Fault{
		"expired":                   s3test.ExpiredToken,
		"check the access key ID":   {Status: http.StatusForbidden, Code: "InvalidAccessKeyId"},
		"the bucket does not exist": {Status: http.StatusNotFound, Code: "NoSuchBucket"},
	} {
		t.Run(cause, func(t *testing.T) {
			u, before := userInStep(t)
			u.bucket.Put("new.txt", "new")
			u.refuseAll(fault)
			if r := onlySource[report](u.run(exitFailed, "sync", "docs", "--json")); r.Failed != 1 || !strings.Contains(r.Error, cause) {
				t.Errorf("the report is %+v", r)
			}
			u.run(exitFailed, "check", "docs").says(cause)
			u.diagnosis(engine.Failing, cause, "`tidemark check docs`")
			u.holds(before)
			u.recovers("sync", "docs")
		})
	}
}

func TestStatusNamesASecretThatIsGone(t *testing.T) {
	u, _ := userInStep(t)
	u.write("tidemark.yaml", `sources: [{name: docs, url: s3://docs, access_key_id: test, secret_access_key: "${DOCS_KEY}"}]`)
	u.run(exitUsage, "sync")
	u.diagnosis(engine.Failing, "${DOCS_KEY}: the environment variable is not set", "`tidemark check docs`")
	u.env = append(u.env, "DOCS_KEY=renewed")
	u.recovers("sync")
}

func TestStatusNamesAPoisonDocument(t *testing.T) {
	u, want := userInStep(t)
	poison := nthPath(1)
	u.bucket.Put(poison, "never read")
	u.bucket.Put("new.txt", "new")
	u.server.SetFault(func(request s3test.Request) (fault s3test.Fault) {
		if request.Key == poison {
			fault = s3test.AccessDenied
		}
		return fault
	})
	u.run(exitFailed, "sync", "docs", "--json").says(`"level":"WARN","msg":"run finished"`).
		counts(engine.Counts{Listed: 4, Unchanged: 2, Fetched: 1, Failed: 1, Created: 1})
	u.diagnosis(engine.Failing, poison, "`tidemark retry docs`")
	u.run(exitDone, "inspect", poison).says("attempt 1 to sync it failed", "AccessDenied")
	want["new.txt"] = "new"
	u.holds(want)
	u.recovers("retry", "docs")
}

func TestStatusNamesAnEmptiedBucket(t *testing.T) {
	u, before := userInStep(t)
	for key := range before {
		u.bucket.Delete(key)
	}
	u.run(exitHeld, "sync", "docs", "--json").counts(engine.Counts{Held: 3})
	u.diagnosis(engine.Held, "the source listed nothing", "`tidemark sweep docs --approve`")
	u.run(exitDone, "sweep", "docs", "--approve", "--dry-run").says("3 deleted")
	u.holds(before)
	u.recovers("sweep", "docs", "--approve")
}

func TestStatusNamesAThrottledSource(t *testing.T) {
	throttled := func(u *user, cause, next string) {
		sync := u.start("sync")
		u.await("the source to be throttled", func() bool {
			return onlySource[engine.Status](u.run(exitDone, "status", "--json")).Health == engine.Throttled
		})
		u.diagnosis(engine.Throttled, cause, next)
		must(u.t, sync.Process.Kill())
		sync.status()
	}
	t.Run("by its budget", func(t *testing.T) {
		u := newUser(t)
		u.write("tidemark.yaml", "sources: [{name: docs, url: s3://docs, budget: {rate: 1/s, burst: 5}}]")
		u.fillBucket(300)
		throttled(u, "the budget of 1 a second is spent", "`tidemark boost docs --for 1h`")
		u.run(exitDone, "boost", "docs").says("boosted until")
	})
	t.Run("by itself, as S3 does it", func(t *testing.T) {
		u := newUser(t)
		u.write("tidemark.yaml", "sources: [{name: docs, url: s3://docs}]")
		u.refuseAll(s3test.SlowDown)
		throttled(u, "pause", "`budget`")
	})
	t.Run("by itself, for a stated time", func(t *testing.T) {
		u := newUser(t)
		u.write("tidemark.yaml", "sources: [{name: docs, url: s3://docs}]")
		u.refuseAll(s3test.Fault{Status: http.StatusTooManyRequests, Code: "SlowDown", Header: http.Header{"Retry-After": {"600"}}})
		throttled(u, "the source asked for a pause until", "work goes on by itself")
	})
}

func TestStatusNamesAStoppedConsumer(t *testing.T) {
	u, receiver := newUser(t), webhooktest.New(t)
	u.fillBucket(3)
	u.write("tidemark.yaml", "sources: [{name: docs, url: s3://docs, access: [{path: '**', public: true}]}]\ntargets: [{"+receiver.Fields()+", enforces_acl: true}]")
	receiver.Refuse(func([]change.Event) int { return http.StatusNotFound })
	u.run(exitFailed, "sync").says("webhook", "404")
	u.holds(u.objects())
	u.run(exitDone, "status").says("docs: healthy", "target webhook: down", "404", "  next  ")

	receiver.Refuse(nil)
	u.run(exitDone, "sync").says("target webhook: 3 sent")
	u.run(exitDone, "status").says("target webhook: ok")
	u.run(exitDone, "replay", "--target", "webhook").says("3 events replayed")
	if got := len(receiver.Events()); got != 6 {
		t.Errorf("the receiver has %d events, want each of 3 twice", got)
	}
}

func TestStatusNamesAStoppedReaderOfTheFeed(t *testing.T) {
	u, _ := userInStep(t)
	feed := change.NewFile(u.out.Path(local.FeedName), change.Position{})
	defer feed.Close()
	hoursAgo, report := time.Now().Add(-3*time.Hour), u.out.Path("readers/search.json")
	catchUp := func() change.Event {
		events, err := feed.Read(100)
		must(t, errors.Join(err, feed.Report("search")))
		return events[0]
	}
	event := catchUp()
	must(t, os.Chtimes(report, hoursAgo, hoursAgo))
	u.run(exitDone, "status").says("reader search: ok", "3 hours ago")

	// A long silence is no stop while the first unread event is new.
	u.bucket.Put("new.txt", "new")
	u.run(exitDone, "sync", "docs")
	u.run(exitDone, "status").says("reader search: behind")
	catchUp()

	event.Version = hoursAgo.UnixMilli()
	line, err := json.Marshal(event)
	must(t, err)
	u.write(".tidemark/"+local.FeedName, string(u.feedText())+string(line)+"\n")
	u.run(exitDone, "status").says("reader search: behind")
	must(t, os.Chtimes(report, hoursAgo, hoursAgo))
	u.run(exitDone, "status").says("reader search: stopped", "3h0m", "start it", "search.json")

	catchUp()
	u.write(".tidemark/readers/torn.json", "")
	u.run(exitDone, "status").says("reader search: ok", "reader torn: unknown")
	if feed.Report("../ledger") == nil {
		t.Error("a reader's name led out of its folder")
	}
}

func TestNoSecretIsPrintedOrStored(t *testing.T) {
	const secret = "tr0ub4dor"
	u := newUser(t)
	u.fillBucket(2)
	u.env = append(u.env, "KEY="+secret+"-key", "TOKEN="+secret+"-token", "PASSWORD="+secret+"-password")
	// The bucket's port speaks no PostgreSQL.
	database := "postgres://app:" + secret + "-typed@" + strings.TrimPrefix(u.server.URL, "http://") + "/faq?connect_timeout=1"
	u.write("tidemark.yaml", `sources:
  - {name: docs, url: s3://docs, access_key_id: test, secret_access_key: "${KEY}", session_token: "${TOKEN}"}
  - {name: faq, url: "`+strings.Replace(database, secret+"-typed", "${PASSWORD}", 1)+`", table: faq, id_column: id, content_columns: body}`)
	// S3 does quote a token that it refuses.
	u.server.SetFault(func(request s3test.Request) (fault s3test.Fault) {
		if request.Key == nthPath(0) {
			fault = s3test.Fault{Status: http.StatusBadRequest, Code: "InvalidArgument", Message: "Bad token " + request.HTTP.Header.Get("X-Amz-Security-Token")}
		}
		return fault
	})
	texts := map[string]string{}
	for _, line := range []string{"sync", "sync docs --json", "check", "status", "status --json", "inspect " + nthPath(0), "sync " + database, "status " + database, database} {
		p := u.start(strings.SplitN(line, " ", 2+strings.Count(line, " --"))...)
		p.status()
		texts[line] = p.stdout.String() + p.stderr.String()
	}
	if !strings.Contains(texts["status"], "Bad token ***") || !strings.Contains(texts["status"], "faq: failing") {
		t.Fatalf("the secrets were not put to the test:\n%s", texts["status"])
	}
	for _, texts := range []map[string]string{texts, readTree(t, string(u.out))} {
		for where, text := range texts {
			if strings.Contains(text, secret) {
				t.Errorf("%s gives a secret away:\n%.1000q", where, text)
			}
		}
	}
}
