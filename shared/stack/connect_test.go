package stack_test

import (
	"bytes"
	"errors"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-sync/tidemark/shared/awstest"
	"github.com/tidemark-sync/tidemark/shared/queue"
	"github.com/tidemark-sync/tidemark/shared/stack"
	"github.com/tidemark-sync/tidemark/shared/stack/stacktest"
)

func connect(t *testing.T, s *stacktest.InProcess) *stack.Connection {
	t.Helper()
	c, err := stack.Connect(t.Context(), s.Name)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func inbox(s *stacktest.InProcess) string { return s.Outputs["SourceBucket"] }

func TestAConnectionSharesTheFunctionsQueuesAndLedger(t *testing.T) {
	s := stacktest.Start(t, stacktest.Options{})
	s.Sources.Bucket(inbox(s)).Put("a.txt", "a")
	c := connect(t, s)
	if err := c.Options.Queue.Send(t.Context(), queue.Message{Task: queue.List}); err != nil {
		t.Fatal(err)
	}
	s.Run()
	if documents, err := c.Options.Ledger.Documents(t.Context(), "inbox"); documents != 1 || err != nil {
		t.Errorf("%d documents, %v", documents, err)
	}
	if c.Options.MoveWait != 20*time.Second || len(c.Roles) != 3 {
		t.Errorf("settles for %v, with the roles %q", c.Options.MoveWait, c.Roles)
	}
}

func TestTheStacksOwnBucketIsAddedUnlessTheFileHasIt(t *testing.T) {
	for _, test := range []struct {
		bucket, file string
		want         []string
	}{
		{"acme-docs", "", []string{"acme-docs s3://acme-docs"}},
		{"con.docs", "", []string{"source-con.docs s3://con.docs"}},
		{"acme-docs", "sources: [{name: b, url: s3://other}]", []string{"b s3://other", "acme-docs s3://acme-docs"}},
		{"acme-docs", "sources: [{name: hr, url: S3://acme-docs/hr}]", []string{"hr S3://acme-docs/hr"}},
		{"", "sources: [{name: Inbox, url: s3://other}]", []string{"Inbox s3://other"}},
	} {
		s := stacktest.Start(t, stacktest.Options{Parameters: map[string]string{"Bucket": test.bucket}, Configuration: test.file})
		configuration, err := connect(t, s).Config(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, source := range configuration.Sources {
			got = append(got, source.Name+" "+source.URL)
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("bucket %q and file %q give %q", test.bucket, test.file, got)
		}
	}
}

func TestAWrongStackIsNamed(t *testing.T) {
	s := stacktest.Start(t, stacktest.Options{})
	delete(s.Outputs, "Ledger")
	for name, want := range map[string]string{"tidemrak": "us-east-1", s.Name: "no output Ledger", " ": "empty"} {
		if _, err := stack.Connect(t.Context(), name); !errors.Is(err, stack.ErrNoStack) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func TestTheFeedsAgeIsTheLatestThatCloudWatchHas(t *testing.T) {
	s, ctx := stacktest.Start(t, stacktest.Options{}), t.Context()
	s.Sources.Bucket(inbox(s)).Put("a.txt", "a")
	s.Run(list)
	t.Setenv("AWS_ENDPOINT_URL_CLOUDWATCH", awstest.Proxy(t, func(call *awstest.Call) *awstest.Reply {
		if !bytes.Contains(call.Payload, []byte(path.Base(s.Outputs["Feed"]))) {
			return stacktest.Ages(nil)
		}
		const minute = time.Minute
		return stacktest.Ages(map[time.Duration]time.Duration{6 * minute: 15 * minute, 2 * minute: 5 * minute, 4 * minute: 10 * minute})
	}))
	if feed, err := connect(t, s).Feed(ctx); err != nil || feed != (stack.Backlog{Messages: 1, Oldest: 5 * time.Minute}) {
		t.Errorf("feed %+v, %v", feed, err)
	}
}

func TestDeadLettersAreCountedAndCleared(t *testing.T) {
	s, ctx := stacktest.Start(t, stacktest.Options{}), t.Context()
	s.Run("unreadable", "unreadable")
	c := connect(t, s)
	if dead, err := c.DeadLetters(ctx); err != nil || dead.Messages != 2 {
		t.Errorf("dead letters %+v, %v", dead, err)
	}
	if cleared, err := c.ClearDeadLetters(ctx); cleared != 2 || err != nil {
		t.Errorf("cleared %d, %v", cleared, err)
	}
	if dead, err := c.DeadLetters(ctx); err != nil || dead != (stack.Backlog{}) {
		t.Errorf("dead letters %+v, %v", dead, err)
	}
}
