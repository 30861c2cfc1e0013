package main

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/tidemark-sync/tidemark/shared/source/s3/s3test"
	"github.com/tidemark-sync/tidemark/shared/target/bedrock/bedrocktest"
	"github.com/tidemark-sync/tidemark/shared/target/ragflow/ragflowtest"
)

func TestRAGFlowShowsNeitherADeniedDocumentNorATableThatClaimsToBePublic(t *testing.T) {
	u, server := newUser(t), ragflowtest.New(t)
	server.UseTableMethod()
	u.write("docs/open.md", "for all")
	u.write("docs/plan.md", "for all but two")
	u.write("docs/pay.csv", "name,acl_public\nann,true\n")
	u.write("tidemark.yaml", fmt.Sprintf(`sources:
  - name: docs
    url: ./docs
    access:
      - {path: open.md, public: true}
      - {path: plan.md, public: true, deny: ["user:eve@example.com", "user:sam@example.com"]}
      - {path: pay.csv, allow: ["group:hr"]}
targets: [{type: ragflow, url: %q, api_key: %s, dataset: %s, enforces_acl: true}]`, server.URL, ragflowtest.Key, ragflowtest.Dataset))
	u.run(exitDone, "sync")
	server.FinishParsing()

	public := ragflowtest.Filter{Conditions: []ragflowtest.Condition{{Name: "acl_public", Operator: "is", Value: "true"}}}
	if got := server.Retrieve(ragflowtest.Release27, public); !slices.Equal(got, []string{"open.md"}) {
		t.Errorf("anyone finds %v", got)
	}
}

func TestBedrockLosesWhatItRejectsAndWhatMeetsItsQuota(t *testing.T) {
	u, server := newUser(t), bedrocktest.New(t, "staff/")
	u.env = s3test.Environ(server.URL)
	for _, name := range []string{"kept.md", "removed.md", "spoiled.md"} {
		u.write("docs/"+name, "body of "+name)
	}
	u.write("tidemark.yaml", fmt.Sprintf(`sources: [{name: docs, url: ./docs, access: [{path: "**", public: true}]}]
targets: [{type: bedrock, knowledge_base: %s, data_source: %s, url: "s3://%s/staff/", audience: public}]`,
		bedrocktest.KnowledgeBase, bedrocktest.DataSource, bedrocktest.Bucket))
	sync := func(indexed int) {
		t.Helper()
		u.start("sync").status()
		if server.Finish(); len(server.Index()) != indexed {
			t.Fatalf("want %d documents, got %v", indexed, server.Index())
		}
	}
	sync(3)
	u.write("docs/spoiled.md", bedrocktest.Corrupt)
	sync(3)
	sync(2)
	u.run(exitDone, "status").says("spoiled.md", "FAILED")

	server.Refuse(bedrocktest.Direct, bedrocktest.ConcurrencyQuota)
	must(t, os.Remove(u.path("docs/removed.md")))
	u.start("sync").status()
	server.FailJob("the role cannot list the bucket")
	server.Refuse(bedrocktest.Direct, bedrocktest.Refusal{})
	sync(1)
}
