package sqlite

import (
	"context"
	"database/sql"
	"os"
	"sync"
	"time"

	sqlite3 "modernc.org/sqlite/lib"
)

// The log is copied into the file when it passes 32 MiB, so that a page which
// many commits touch is copied once. Readers that overlap without a break keep
// it from starting over; past logLimit the writer waits for them.
const (
	checkpointEvery = "wal_autocheckpoint(8192)"
	logLimit        = 64 << 20
)

// writer commits together the jobs that arrive during the previous commit, so
// that they share one flush. Whichever caller gets the turn does it for all.
type writer struct {
	pool   *pool
	log    string
	maxLog int64
	turn   chan struct{}

	queueMu sync.Mutex
	queue   []job
}

type job struct {
	run  func(*transaction)
	done chan error
}

func newWriter(path string) (*writer, error) {
	connection, err := newPool(address(path, busyTimeout(glance), "synchronous(FULL)", "cache_size(-8192)", checkpointEvery), 1)
	if err != nil {
		return nil, err
	}
	return &writer{pool: connection, log: path + "-wal", maxLog: logLimit, turn: make(chan struct{}, 1)}, nil
}

// write returns once run's changes are durable, or have all been undone.
func (l *Ledger) write(ctx context.Context, run func(*transaction)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	w := l.writer
	if w == nil {
		return l.explain(errReadOnly)
	}
	done := make(chan error, 1)
	w.queueMu.Lock()
	w.queue = append(w.queue, job{run, done})
	w.queueMu.Unlock()
	select {
	case err := <-done:
		return l.explain(err)
	case w.turn <- struct{}{}:
		if len(done) == 0 {
			w.commitQueue()
		}
		<-w.turn
		return l.explain(<-done)
	}
}

// glance is how long SQLite may wait for the write lock at a time. Left to wait
// longer it looks only ten times a second, and misses the gaps between the
// commits of a busy sync.
const glance = time.Millisecond

func (w *writer) begin() *transaction {
	tx := &transaction{pool: w.pool}
	for range patience / glance {
		tx.err = nil
		if tx.exec("BEGIN IMMEDIATE"); primaryCode(tx.err) != sqlite3.SQLITE_BUSY {
			break
		}
	}
	return tx
}

func (w *writer) commitQueue() {
	tx := w.begin()
	w.queueMu.Lock()
	jobs := w.queue
	w.queue = nil
	w.queueMu.Unlock()
	for _, job := range jobs {
		job.run(tx)
	}
	if tx.exec("COMMIT"); tx.err != nil {
		// After some errors SQLite has rolled back already, and says so.
		_, _ = w.pool.db.Exec("ROLLBACK")
	}
	for _, job := range jobs {
		job.done <- tx.err
	}
	if log, err := os.Stat(w.log); err == nil && log.Size() > w.maxLog {
		// Our readers are brief. Another program's may not be: then the next commit tries again.
		_, _ = w.pool.db.Exec("PRAGMA " + busyTimeout(250*time.Millisecond) + "; PRAGMA wal_checkpoint(TRUNCATE)")
		_, _ = w.pool.db.Exec("PRAGMA " + busyTimeout(glance))
	}
}

func (w *writer) close() error {
	w.turn <- struct{}{}
	defer func() { <-w.turn }()
	return w.pool.db.Close()
}

// transaction keeps its first error and does nothing after it.
type transaction struct {
	pool *pool
	err  error
}

// exec reports whether the statement changed anything.
func (tx *transaction) exec(query string, args ...any) bool {
	if tx.err != nil {
		return false
	}
	var statement *sql.Stmt
	if statement, tx.err = tx.pool.prepare(query); tx.err != nil {
		return false
	}
	var result sql.Result
	if result, tx.err = statement.Exec(args...); tx.err != nil {
		return false
	}
	var changed int64
	changed, tx.err = result.RowsAffected()
	return changed > 0
}

// number returns the query's result, or zero if it has none.
func (tx *transaction) number(query string, args ...any) (number int64) {
	if tx.err == nil {
		tx.err = tx.pool.each(query, args, func(result *sql.Rows) error { return result.Scan(&number) })
	}
	return number
}
