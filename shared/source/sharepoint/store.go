package sharepoint

import (
	"github.com/tidemark-sync/tidemark/shared/kv"
)

// format is the version of everything stored: tables, cursors and marks. A new
// version finds empty tables and no mark that it can read, and so lists afresh.
const format = "v1"

// The namespaces of a library's tree. Each shard costs a page one more read and two
// more writes, and lets DynamoDB take 1,000 more writes a second.
var (
	nodeShards  = []string{format + "-items-0", format + "-items-1", format + "-items-2", format + "-items-3"}
	indexShards = []string{format + "-children-0", format + "-children-1", format + "-children-2", format + "-children-3"}
)

func table[T any](store kv.Store, name string) kv.Table[T] {
	return kv.NewTable[T](store, format+"-"+name)
}
