package sqldb_test

import (
	"testing"

	"github.com/tidemark-sync/tidemark/shared/engine"
	"github.com/tidemark-sync/tidemark/shared/source/sqldb/sqltest"
)

func TestReadersThatChangeWithoutANewStampArriveInTheNextSync(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, db *sqltest.Database) {
		s := newSynced(t, db, "int PRIMARY KEY", incremental+", acl_column: readers")
		s.do("INSERT INTO docs VALUES (1, 'one', 'public', '2020-01-01'), (2, 'two', 'public', '2020-01-02'), (3, 'three', 'public', '2020-01-03')")
		s.Sync()
		s.do("UPDATE docs SET readers = 'group:hr' WHERE id = 1")
		s.do("DELETE FROM docs WHERE id = 2")
		s.want(s.Sync(), engine.Counts{Permissions: 1, Deleted: 1})
	})
}
