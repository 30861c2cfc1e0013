package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/tidemark-sync/tidemark/shared/source/s3/s3test"
	"github.com/tidemark-sync/tidemark/shared/target/bedrock/bedrocktest"
	"github.com/tidemark-sync/tidemark/shared/target/ragflow/ragflowtest"
)

var indexesCase = benchCase{
	name:  "indexes",
	title: "Delivery to RAGFlow and Bedrock",
	about: "A folder synced to the fakes that the tests use, which answer at once.",
	run: func(b *bench) {
		fakes := &fakeOwner{bench: b}
		defer fakes.close()
		n, folder := b.scaled(2000), b.scratch()
		for i := range n {
			b.must(os.WriteFile(filepath.Join(folder, fmt.Sprint(i, ".txt")), fmt.Appendf(nil, "%*d", tiny, i), 0o644))
		}

		ragflow := ragflowtest.New(fakes)
		var before ragflowtest.Counts
		index{
			name:   "RAGFlow",
			fields: fmt.Sprintf("type: ragflow, url: %q, api_key: %s, dataset: %s", ragflow.URL, ragflowtest.Key, ragflowtest.Dataset),
			finish: func() int { ragflow.FinishParsing(); return len(ragflow.Documents()) },
			take: func() map[string]int {
				now := ragflow.Counts()
				defer func() { before = now }()
				return map[string]int{"requests": now.Requests - before.Requests, "parses": now.Parses - before.Parses}
			},
		}.measure(b, folder, n)

		bedrock, jobs := bedrocktest.New(fakes, "staff/"), 0
		index{
			name: "Bedrock",
			fields: fmt.Sprintf("type: bedrock, knowledge_base: %s, data_source: %s, url: 's3://%s/staff/'",
				bedrocktest.KnowledgeBase, bedrocktest.DataSource, bedrocktest.Bucket),
			env:    s3test.Environ(bedrock.URL),
			finish: func() int { bedrock.Finish(); return len(bedrock.Index()) },
			take: func() map[string]int {
				now := bedrock.Counts().Jobs
				defer func() { jobs = now }()
				return map[string]int{"jobs": now - jobs}
			},
		}.measure(b, folder, n)
	},
}

// index is a target on a fake.
type index struct {
	name, fields string
	env          []string
	// finish ends what the fake is working on, and returns how many documents it has.
	finish func() int
	take   func() map[string]int
}

func (x index) measure(b *bench, folder string, files int) {
	configuration := b.configure(`{sources: [{name: docs, url: %q, access: [{path: "**", public: true}]}], targets: [{%s, audience: public}]}`, folder, x.fields)
	out := b.scratch()
	sync := func(want tally) job {
		j := b.pass(out, want, "sync", configuration).counted(x.take)
		j.env = x.env
		return j
	}
	work := fmt.Sprintf("%s, %s files", x.name, formatCount(files))
	b.add(row{work: work + ", first sync", ours: b.once(sync(allNew(files)))})
	if indexed := x.finish(); indexed != files {
		b.must(fmt.Errorf("%s has %d documents, not %d", x.name, indexed, files))
	}
	b.once(sync(unchanged(files))) // This one learns that the indexing is over.
	b.add(row{work: work + ", unchanged", ours: b.repeat(sync(unchanged(files)))})
}

// fakeOwner stands in for the test that a fake expects.
type fakeOwner struct {
	bench    *bench
	cleanups []func()
}

func (o *fakeOwner) Cleanup(cleanup func()) { o.cleanups = append(o.cleanups, cleanup) }

func (o *fakeOwner) Errorf(format string, args ...any) { o.bench.must(fmt.Errorf(format, args...)) }

func (o *fakeOwner) close() {
	for _, cleanup := range o.cleanups {
		cleanup()
	}
}
