package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/cenkalti/backoff/v5"
	sqlite3 "modernc.org/sqlite/lib"
)

// The file's header says whose it is and which format it has.
const (
	applicationID = 'T'<<24 | 'i'<<16 | 'd'<<8 | 'e'
	format        = 1
)

// Rows lie in key order, so a scan reads neighbouring pages. Events are large
// and their IDs random, so they are appended and only their index is scattered.
const schema = `
CREATE TABLE IF NOT EXISTS rows (
	source TEXT NOT NULL, key BLOB NOT NULL, entry BLOB NOT NULL, expires INTEGER,
	PRIMARY KEY (source, key)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS lists (
	source TEXT NOT NULL, list TEXT NOT NULL, position TEXT NOT NULL, key BLOB NOT NULL,
	PRIMARY KEY (source, list, position, key)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS counts (
	source TEXT NOT NULL, list TEXT NOT NULL, count INTEGER NOT NULL,
	PRIMARY KEY (source, list)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS events (
	source TEXT NOT NULL, id BLOB NOT NULL, version INTEGER NOT NULL, expires INTEGER, event BLOB NOT NULL,
	UNIQUE (source, id)
);
CREATE TABLE IF NOT EXISTS notes (
	source TEXT NOT NULL, shelf TEXT NOT NULL, name BLOB NOT NULL, token INTEGER NOT NULL, expires INTEGER, value BLOB NOT NULL,
	UNIQUE (source, shelf, name)
);
CREATE INDEX IF NOT EXISTS expiring_rows ON rows (source, expires) WHERE expires IS NOT NULL;
CREATE INDEX IF NOT EXISTS expiring_events ON events (source, expires) WHERE expires IS NOT NULL;
CREATE INDEX IF NOT EXISTS expiring_notes ON notes (source, expires) WHERE expires IS NOT NULL;`

var errForeign = errors.New("this file is not a Tidemark ledger; move it away or choose another output folder")

// checkFormat returns [fs.ErrNotExist] for a database with nothing in it yet.
func checkFormat(db *sql.DB) error {
	var application, version, tables int
	err := db.QueryRow(`SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_application_id, pragma_user_version`).Scan(&application, &version, &tables)
	switch {
	case err != nil:
		return err
	case application == 0 && version == 0 && tables == 0:
		return fs.ErrNotExist
	case application != applicationID:
		return errForeign
	case version != format:
		return fmt.Errorf("it has format %d and this Tidemark reads format %d; upgrade Tidemark", version, format)
	}
	return nil
}

// ensureSchema changes nothing in a file that is already somebody's.
func (w *writer) ensureSchema() error {
	// Of two processes that switch to WAL at once, SQLite fails one without waiting.
	_, err := backoff.Retry(context.Background(), func() (sql.Result, error) {
		err := checkFormat(w.pool.db)
		if errors.Is(err, fs.ErrNotExist) {
			_, err = w.pool.db.Exec(fmt.Sprintf(`PRAGMA journal_mode = WAL;
				BEGIN IMMEDIATE; %s PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT`, schema, applicationID, format))
		}
		if primaryCode(err) != sqlite3.SQLITE_BUSY {
			err = backoff.Permanent(err)
		}
		return nil, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(10*time.Millisecond)), backoff.WithMaxElapsedTime(patience))
	return err
}
