package ragflow_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/engine/enginetest"
	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/queue"
	"github.com/tidemark-sync/tidemark/shared/target"
	"github.com/tidemark-sync/tidemark/shared/target/ragflow"
	"github.com/tidemark-sync/tidemark/shared/target/ragflow/ragflowtest"
	"github.com/tidemark-sync/tidemark/shared/target/targettest"
)

func fields(server *ragflowtest.Server) string {
	return fmt.Sprintf("type: ragflow, url: %q, api_key: %s, dataset: %s", server.URL, ragflowtest.Key, ragflowtest.Dataset)
}

func start(t *testing.T) (*targettest.World, *ragflowtest.Server) {
	server := ragflowtest.New(t)
	return targettest.New(t, ragflow.Kind, enginetest.NewBucket(), fields(server)+", enforces_acl: true"), server
}

func wantNames(t *testing.T, server *ragflowtest.Server, want ...string) {
	t.Helper()
	var got []string
	for _, doc := range server.Documents() {
		got = append(got, doc.Name)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("names (-want +got):\n%s", diff)
	}
}

// flaky spoils one request in ten, half of them after doing what was asked.
func flaky(seed uint64) func(*http.Request) ragflowtest.Fault {
	random := rand.New(rand.NewPCG(seed, 1))
	return func(*http.Request) ragflowtest.Fault {
		if random.IntN(10) > 0 {
			return ragflowtest.None
		}
		return []ragflowtest.Fault{ragflowtest.Unavailable, ragflowtest.Exception, ragflowtest.LostAnswer, ragflowtest.LostAnswer}[random.IntN(4)]
	}
}

func down(*http.Request) ragflowtest.Fault { return ragflowtest.Unavailable }

func TestRandomHistoriesWithCrashesEndEqualToTheSource(t *testing.T) {
	targettest.RunModel(t, 12, func(t *testing.T) targettest.Subject {
		server, switches := ragflowtest.New(t), uint64(0)
		return targettest.Subject{
			Kind: ragflow.Kind, Fields: fields(server),
			SetDown: func(isDown bool) {
				if switches++; isDown {
					server.Inject(down)
				} else {
					server.Inject(flaky(switches))
				}
			},
			Finish: func() {
				server.Inject(nil)
				server.FinishParsing()
			},
			Holds: func() (holds []string) {
				for _, doc := range server.Documents() {
					if doc.Run == "UNSTART" {
						t.Errorf("%s was never parsed", doc.Name)
					}
					holds = append(holds, targettest.Describe(fmt.Sprint(doc.Metadata["path"]), identity.Of(doc.Body).String()))
				}
				return holds
			},
		}
	})
}

func TestNoRenameCausesAParseWhateverCrashes(t *testing.T) {
	const documents = 6
	deaths := 0
	for seed := range targettest.Seeds(8) {
		w, server := start(t)
		random, paths := rand.New(rand.NewPCG(seed, 2)), make([]string, documents)
		for i := range paths {
			paths[i] = fmt.Sprintf("a/%d.md", i)
			w.Script.Put(paths[i], fmt.Sprint("text ", i/2))
		}
		w.Deliver()
		for step := range 15 {
			for _, i := range random.Perm(documents)[:3] {
				to := fmt.Sprintf("%c/%d-%d/%d.md", 'a'+random.IntN(2), step, i, random.IntN(3))
				w.Script.Move(paths[i], to)
				paths[i] = to
			}
			if server.Inject(flaky(random.Uint64())); random.IntN(3) == 0 {
				server.Inject(down)
			}
			deaths += w.DeliverAndCrash(random, w.News())
		}
		server.Inject(nil)
		w.Advance(7 * time.Hour)
		w.Reconcile()
		var got []string
		for _, doc := range server.Documents() {
			got = append(got, doc.Metadata["path"].(string))
		}
		slices.Sort(got)
		slices.Sort(paths)
		if counts := server.Counts(); !slices.Equal(got, paths) || counts.Parses != documents || counts.Uploads != documents {
			t.Fatalf("seed %d: %+v for %d documents, at\n%v, not\n%v", seed, counts, documents, got, paths)
		}
	}
	if t.Logf("%d crashes", deaths); deaths == 0 {
		t.Fatal("nothing crashed")
	}
}

func TestAnUploadWhoseAnswerIsLostLeavesOneDocument(t *testing.T) {
	w, server := start(t)
	server.Add(ragflowtest.Document{ID: "theirs", Name: "by hand.md", Run: "DONE"})
	lost := false
	server.Inject(func(r *http.Request) (fault ragflowtest.Fault) {
		if !lost && r.Method == http.MethodPost {
			lost, fault = true, ragflowtest.LostAnswer
		}
		return fault
	})
	w.Script.Put("a/leave.md", "text")
	w.Deliver()
	w.Reconcile()
	wantNames(t, server, "by hand.md", "leave.md")
	if counts := server.Counts(); counts.Uploads != 2 || counts.Parses != 1 {
		t.Errorf("%+v", counts)
	}
}

func TestNamesThatRAGFlowWouldRefuse(t *testing.T) {
	w, server := start(t)
	w.Script.Put("a/x/chart.md", "one")
	w.Deliver()
	for _, path := range []string{"a/y/chart.md", "a/Makefile", "a/values.yaml", "a/REPORT.PDF", "a/tab\there.md", "a/" + strings.Repeat("é", 200) + ".md"} {
		w.Script.Put(path, "text of "+path)
	}
	w.Deliver()
	second := identity.ID("default", "docs", "script:a/y/chart.md").String()[:8]
	wantNames(t, server, "Makefile.txt", "REPORT.PDF", "chart ("+second+").md", "chart.md", "tab_here.md", "values.yaml.txt", strings.Repeat("é", 126)+".md")

	parses := server.Counts().Parses
	w.Script.Move("a/values.yaml", "a/defaults.yaml")
	w.Deliver()
	if server.Counts().Parses != parses || !slices.ContainsFunc(server.Documents(), func(d ragflowtest.Document) bool { return d.Name == "defaults.yaml.txt" }) {
		t.Errorf("after a rename: %+v", server.Documents())
	}
}

func TestANewExtensionOrAReindexIsParsedAgain(t *testing.T) {
	w, server := start(t)
	server.UsePipeline()
	w.Script.Put("a/page.txt", "<p>text</p>")
	w.Deliver()
	w.Script.Move("a/page.txt", "a/page.html")
	w.Deliver()
	w.Do(queue.Message{Task: queue.List, Reindex: &queue.Window{}})
	w.Deliver()
	wantNames(t, server, "page.html")
	if parses := server.Counts().Parses; parses != 3 {
		t.Errorf("%d parses", parses)
	}
}

func TestAPrincipalWithACommaGrantsNoOneElse(t *testing.T) {
	server := ragflowtest.New(t)
	w := targettest.New(t, ragflow.Kind, enginetest.NewDrive(), fields(server)+", enforces_acl: true")
	w.Script.Put("plan.md", "text")
	w.Deliver()
	w.Script.Share("plan.md", access.Group("x,user:eve@example.com"))
	w.Deliver()
	got := server.Documents()[0].Metadata["acl_allow"]
	if diff := cmp.Diff([]string{"group:x%2cuser:eve@example.com"}, got); diff != "" || server.Counts().Parses != 1 {
		t.Errorf("%+v\n%s", server.Counts(), diff)
	}
}

func TestMetadataThatRAGFlowRefusesKeepsBackNeitherADocumentNorItsReaders(t *testing.T) {
	server := ragflowtest.New(t)
	w := targettest.New(t, ragflow.Kind, enginetest.NewDrive(), fields(server)+", enforces_acl: true")
	w.Script.Put("plan.md", "text")
	w.Script.Put("x/plan.md", "more text")
	events := w.News()
	deliver := func(event change.Event, due, reader string) {
		t.Helper()
		event.Metadata, event.ACL = map[string]string{"due": due}, &access.ACL{Allow: []string{reader}}
		if err := w.Target().Deliver(t.Context(), []change.Event{event}); err != nil {
			t.Fatal(err)
		}
	}
	deliver(events[0], "2027-03-01", "group:staff")
	events[0].Version++
	deliver(events[0], "soon", "group:hr")
	deliver(events[1], "soon", "group:hr")

	wantNames(t, server, "plan ("+events[1].ID[:8]+").md", "plan.md")
	for _, doc := range server.Documents() {
		if fmt.Sprint(doc.Metadata["acl_allow"]) != "[group:hr]" || doc.Run == "UNSTART" {
			t.Errorf("%+v", doc)
		}
	}
	if status := w.WantHealth(target.Failing); status.Rejected != 2 || !strings.Contains(status.Problems[0].Cause, "without the source's metadata") {
		t.Errorf("%+v", status)
	}

	var uploads [2][]string
	for i, reader := range []string{"group:hr", "group:legal"} {
		events[0].Version, events[0].Reindex = events[0].Version+1, i == 0
		deliver(events[0], "soon", reader)
		for _, doc := range server.Documents() {
			uploads[i] = append(uploads[i], doc.ID)
		}
	}
	if diff := cmp.Diff(uploads[0], uploads[1]); diff != "" {
		t.Errorf("a change of access after a reindex uploaded it again:\n%s", diff)
	}
}

func TestRefusedAndUnparsedDocumentsShowInStatus(t *testing.T) {
	w, server := start(t)
	w.Script.Put("a/program.exe", "MZ\x00\x01")
	w.Script.Put("a/empty.md", "")
	w.Script.Put("a/good.md", "text")
	w.Deliver()
	server.FinishParsing()
	w.Reconcile()
	status := w.WantHealth(target.Failing)
	causes := map[string]string{}
	for _, problem := range status.Problems {
		causes[problem.Path] = problem.Cause
	}
	if status.Rejected != 2 || !strings.Contains(causes["a/program.exe"], "type of file") || !strings.Contains(causes["a/empty.md"], "No chunk built") {
		t.Fatalf("%+v", status)
	}
	w.Script.Remove("a/program.exe")
	w.Script.Remove("a/empty.md")
	w.Deliver()
	w.WantHealth(target.OK)
	wantNames(t, server, "good.md")
}

func TestABodyThatHasMovedOnIsNeverUploaded(t *testing.T) {
	w, server := start(t)
	for _, size := range []int{1, 1 << 16} {
		w.Script.Put("a/plan.md", strings.Repeat("a", size))
		late := w.News()
		w.Script.Put("a/plan.md", strings.Repeat("b", size))
		w.Sync()
		uploads := server.Counts().Uploads
		if err := w.Target().Deliver(t.Context(), late); err != nil {
			t.Fatal(err)
		}
		if status := w.WantHealth(target.Failing); server.Counts().Uploads != uploads || !strings.Contains(status.Problems[0].Cause, "not the one") {
			t.Fatalf("%+v, %+v", server.Counts(), status)
		}
		w.Deliver()
		w.WantHealth(target.OK)
		wantNames(t, server, "plan.md")
	}
}

func TestReplayRestoresWhatWasDeletedThereAndParsesNothingElse(t *testing.T) {
	w, server := start(t)
	w.Script.Put("a/one.md", "one")
	w.Script.Put("a/two.md", "two")
	w.Deliver()
	server.Remove(server.Documents()[0].ID)
	w.Replay()
	wantNames(t, server, "one.md", "two.md")
	if parses := server.Counts().Parses; parses != 3 {
		t.Errorf("%d parses", parses)
	}
}

func TestCheckNamesTheMistake(t *testing.T) {
	w, server := start(t)
	good := fields(server) + ", audience: public"
	for want, fields := range map[string]string{
		"":                    strings.Replace(good, server.URL, server.URL+"/api/v1/", 1),
		"refused the API key": strings.Replace(good, ragflowtest.Key, "another-key", 1),
		"don't own":           strings.Replace(good, ragflowtest.Dataset, strings.Repeat("a", 32), 1),
		"32 hexadecimal":      strings.Replace(good, ragflowtest.Dataset, "handbook", 1),
		"check url":           strings.Replace(good, server.URL, server.URL+"/datasets", 1),
		"begins with https":   strings.Replace(good, "http://", "", 1),
	} {
		w.SetTarget(fields)
		err := w.Open(w.TargetOptions()).Check(t.Context())[0].Err
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
