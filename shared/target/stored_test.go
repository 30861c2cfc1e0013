package target_test

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tidemark-sync/tidemark/shared/engine/enginetest"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/source/s3/s3test"
	"github.com/tidemark-sync/tidemark/shared/target/bedrock"
	"github.com/tidemark-sync/tidemark/shared/target/bedrock/bedrocktest"
	"github.com/tidemark-sync/tidemark/shared/target/ragflow"
	"github.com/tidemark-sync/tidemark/shared/target/ragflow/ragflowtest"
	"github.com/tidemark-sync/tidemark/shared/target/targettest"
)

var update = flag.Bool("update", false, "rewrite testdata")

// recorder lists what is written for targets, without times and versions.
type recorder struct {
	ledger.Ledger
	mu     sync.Mutex
	writes []string
}

var varying = regexp.MustCompile(`\b\d{13}\b|\d{4}-\d\d-\d\dT[^"]+|127\.0\.0\.1:\d+`)

func (r *recorder) record(namespace ledger.Namespace, entries ...kv.Entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, entry := range entries {
		if strings.HasPrefix(namespace.Source, "target/") {
			line := fmt.Sprintf("%s %s %s expires=%t %s", namespace.Source, namespace.Name, entry.Name, !entry.Expires.IsZero(), entry.Value)
			r.writes = append(r.writes, strings.TrimSpace(varying.ReplaceAllString(line, "_")))
		}
	}
}

func (r *recorder) WriteEntries(ctx context.Context, namespace ledger.Namespace, entries ...kv.Entry) error {
	r.record(namespace, entries...)
	return r.Ledger.WriteEntries(ctx, namespace, entries...)
}

func (r *recorder) SwapEntry(ctx context.Context, namespace ledger.Namespace, old kv.Token, entry kv.Entry) (bool, error) {
	r.record(namespace, entry)
	return r.Ledger.SwapEntry(ctx, namespace, old, entry)
}

// wantWrites compares the distinct writes of a history with a file.
func wantWrites(t *testing.T, w *targettest.World, file string, history func()) {
	r := &recorder{Ledger: w.Ledger}
	w.Ledger = r
	history()
	got := strings.Join(slices.Compact(slices.Sorted(slices.Values(r.writes))), "\n") + "\n"
	if *update {
		if err := os.WriteFile(file, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(file)
	if diff := cmp.Diff(string(want), got); err != nil || diff != "" {
		t.Errorf("users' ledgers hold these names and bytes (-want +got), error %v:\n%s", err, diff)
	}
}

func TestWhatIsStoredForRAGFlow(t *testing.T) {
	server := ragflowtest.New(t)
	w := targettest.New(t, ragflow.Kind, enginetest.NewBucket(),
		fmt.Sprintf(`type: ragflow, url: %q, api_key: %s, dataset: %s, audience: "user:sam@example.com"`, server.URL, ragflowtest.Key, ragflowtest.Dataset))
	wantWrites(t, w, "testdata/ragflow.txt", func() {
		w.Script.Put("a/one.md", "text")
		w.Deliver()
		w.Script.Move("a/one.md", "a/two.md")
		w.Deliver()
		server.Inject(func(r *http.Request) (fault ragflowtest.Fault) {
			if r.Method == http.MethodPost {
				fault = ragflowtest.Exception
			}
			return fault
		})
		w.Script.Put("a/two.md", "edited")
		w.Deliver()
		server.Inject(nil)
		w.Reconcile()
		w.Script.Remove("a/two.md")
		w.Deliver()
	})
}

func TestWhatIsStoredForBedrock(t *testing.T) {
	server := bedrocktest.New(t, "staff/")
	s3test.Setenv(t, server.URL)
	w := targettest.New(t, bedrock.Kind, enginetest.NewBucket(), fmt.Sprintf(`type: bedrock, knowledge_base: %s, data_source: %s, url: "s3://%s/staff", audience: public`,
		bedrocktest.KnowledgeBase, bedrocktest.DataSource, bedrocktest.Bucket))
	deliver := func() {
		w.Deliver()
		for range 2 {
			server.Finish()
			w.Advance(time.Minute)
			w.Reconcile()
		}
	}
	wantWrites(t, w, "testdata/bedrock.txt", func() {
		w.Script.Put("a/one.md", "text")
		deliver()
		w.Script.Put("a/one.md", bedrocktest.Corrupt)
		deliver()
		server.Refuse(bedrocktest.Direct, bedrocktest.ConcurrencyQuota)
		w.Script.Remove("a/one.md")
		deliver()
	})
}
