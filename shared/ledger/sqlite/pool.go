package sqlite

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"encoding/hex"
	"strconv"
	"sync"

	"github.com/tidemark-sync/tidemark/shared/keyrange"
)

// pool is a few connections that parse each query once.
type pool struct {
	db         *sql.DB
	mu         sync.Mutex
	statements map[string]*sql.Stmt
}

func newPool(address string, connections int) (*pool, error) {
	db, err := sql.Open("sqlite", address)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return &pool{db: db, statements: map[string]*sql.Stmt{}}, nil
}

func (p *pool) prepare(query string) (statement *sql.Stmt, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if statement = p.statements[query]; statement == nil {
		statement, err = p.db.Prepare(query)
		p.statements[query] = statement
	}
	return statement, err
}

// each visits the results of a query. Every query is brief, so none is given a
// context, which would cost a goroutine to watch.
func (p *pool) each(query string, args []any, visit func(*sql.Rows) error) error {
	statement, err := p.prepare(query)
	if err != nil {
		return err
	}
	results, err := statement.Query(args...)
	if err != nil {
		return err
	}
	defer results.Close()
	for results.Next() {
		if err := visit(results); err != nil {
			return err
		}
	}
	return results.Err()
}

// read visits the results of a query. Visit holds a connection, so it must not
// use the ledger or call the caller.
func (l *Ledger) read(ctx context.Context, query string, args []any, visit func(*sql.Rows) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := l.readers.each(query, args, visit)
	return l.explain(cmp.Or(l.checkAtRest(), err))
}

// blob makes text compare as bytes. It is never nil, which would be NULL.
func blob(text string) []byte { return []byte(text) }

// upTo returns the condition that keeps a column within the span's upper bound,
// given as the named parameter. A condition with OR in it would not end the search.
func upTo(span keyrange.Span, column, parameter string) string {
	if span.Through == "" {
		return " AND " + parameter + " IS NOT NULL"
	}
	return " AND " + column + " <= " + parameter
}

// limit is part of the text because SQLite plans a query again whenever a
// parameter in its LIMIT is bound.
func limit(rows int) string { return " LIMIT " + strconv.Itoa(rows) }

// lookUp reads many keys in one query. The join finds each key as the blob
// "wanted", with args from ?2 on. Visit scans the key's index, then the columns.
func (l *Ledger) lookUp(ctx context.Context, columns, join string, keys []string, args []any, visit func(*sql.Rows) error) error {
	list := []byte{'['}
	for _, key := range keys {
		list = append(hex.AppendEncode(append(list, '"'), blob(key)), '"', ',')
	}
	list = append(bytes.TrimSuffix(list, []byte{','}), ']')
	query := "SELECT i, " + columns + " FROM (SELECT key AS i, unhex(value) AS wanted FROM json_each(?1)) CROSS JOIN " + join
	return l.read(ctx, query, append([]any{string(list)}, args...), visit)
}
