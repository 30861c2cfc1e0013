// Package sqldb reads the rows of a table or query as Markdown documents.
//
// A listing moves only IDs and hashes that the server computes. Bodies move
// when a hash has changed, a batch of rows at a time.
package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// Source is one table or query.
type Source struct {
	options Options
	server  server
	env     source.Env
	db      *sql.DB

	// prefix begins every key.
	prefix string
	// table is nil for a query.
	table []string
	// from follows FROM, and calls the rows t.
	from string
	// zone is nil unless time_zone is set.
	zone *time.Location

	described atomic.Pointer[layout]
}

var _ interface {
	source.Source
	source.BatchFinder
	source.BatchGetter
	source.Checker
	source.Rester
	io.Closer
} = (*Source)(nil)

// Traits implements [source.Source].
func (s *Source) Traits() source.Traits {
	return source.Traits{
		Place:        s.server.place(),
		NativeAccess: s.options.ACLColumn != "",
		Concurrency:  maxConnections,
		Workers:      maxWorkers,
	}
}

// Check implements [source.Checker].
func (s *Source) Check(ctx context.Context) ([]string, error) {
	l, err := s.layout(ctx)
	if err != nil {
		return nil, err
	}
	var advice []string
	if l.keyless {
		advice = append(advice, keylessWarning)
	}
	if l.incremental() && l.timestamp.kind == kindWallClock && s.zone == nil {
		advice = append(advice, fmt.Sprintf(
			"%q has no time zone, so each sync looks again at up to a day of edits: set time_zone to shorten that", l.timestamp.name))
	}
	return advice, nil
}

// Rest implements [source.Rester].
func (s *Source) Rest() {
	s.db.SetMaxIdleConns(0)
	s.db.SetMaxIdleConns(maxConnections)
}

// Close ends the source's connections.
func (s *Source) Close() error { return s.db.Close() }

func (s *Source) parameters() *parameters { return &parameters{dialect: s.server.dialect} }

// query is the only way to the server. Read must not start another query,
// since there may be no connection to spare.
func (s *Source) query(ctx context.Context, statement string, p *parameters, read func(*sql.Rows) error) error {
	if err := s.env.Gate.Wait(ctx, 1); err != nil {
		return err
	}
	rows, err := s.db.QueryContext(ctx, statement, p.values...)
	if err != nil {
		return s.explain(err)
	}
	defer rows.Close()
	if err := read(rows); err != nil {
		return s.explain(err)
	}
	if err := rows.Err(); err != nil {
		return s.explain(err)
	}
	return nil
}

// scan reads each row of a result into the same variables and calls visit, if there is one.
func (s *Source) scan(ctx context.Context, statement string, p *parameters, into []any, visit func()) error {
	return s.query(ctx, statement, p, func(rows *sql.Rows) error {
		for rows.Next() {
			if err := rows.Scan(into...); err != nil {
				return err
			}
			if visit != nil {
				visit()
			}
		}
		return nil
	})
}

func (s *Source) explain(err error) error {
	if errors.Is(s.server.dialect.classify(err), errclass.ErrPermanent) {
		s.described.Store(nil) // the table may have been altered
	}
	return s.server.explain(err)
}

// explain types a driver's error, which says what is wrong but holds no password.
func (s server) explain(err error) error {
	place := s.place()
	switch kind := s.dialect.classify(err); {
	case errors.Is(kind, errclass.ErrAuth):
		return errclass.Errorf(kind, "%s refused the login; check the user and password in url: %w", place, err)
	case errors.Is(kind, errclass.ErrPermanent):
		return errclass.Errorf(kind, "%s refused the request; check the names in the configuration, their letter case, and the user's privileges: %w", place, err)
	}
	if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op == "dial" {
		return fmt.Errorf("cannot reach %s; check the host and port in url: %w", place, dial)
	}
	return fmt.Errorf("reading from %s: %w", place, err)
}
