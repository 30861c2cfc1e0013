package sqldb

import (
	"context"
	"database/sql"
	"net/url"
	"strings"
)

// dialect is all that differs between servers. The server turns every value
// into text, and hashes that same text, so that no driver's conversions can
// round a number or shift a time.
type dialect interface {
	// name begins every key.
	name() string
	// locate makes no request, and its errors do not quote the address.
	locate(address *url.URL) (server, error)
	// classify returns errclass.ErrAuth, errclass.ErrPermanent, or nil for a transient error.
	classify(err error) error

	// begin starts a transaction that is to be rolled back. Where the server allows,
	// it cannot write, and fails rather than hide rows.
	begin(ctx context.Context, db *sql.DB) (*sql.Tx, error)

	quote(identifier string) string
	// kindOf sorts a type, given the driver's name for it.
	kindOf(typeName string) kind
	// primaryKey selects the names of a table's key columns, in order.
	primaryKey(p *parameters, table []string) string
	// present is the server's clock, in UTC.
	present() string
	// limit is the clause that follows ORDER BY.
	limit(rows int) string

	// value is a column as text or, if it is binary, as bytes.
	value(c column) string
	// length counts the bytes in a value.
	length(value string) string
	// digest is the first 16 bytes of a hash over the columns' values. It tells
	// NULL from empty, and no value runs into the next.
	digest(hash algorithm, columns []column) string

	// placeholder stands for the nth parameter, from 1.
	placeholder(n int) string
	// operand is a parameter made fit to compare with a column.
	operand(c column, placeholder string) string
	// sortKey is a column in a form that ORDER BY and > agree about.
	sortKey(c column) string
	// comparesRows reports whether (a, b) > (x, y) is valid and uses an index.
	comparesRows() bool
}

// collator is a dialect whose operands depend on a column's collation.
type collator interface {
	// collation selects the one that a column's operands must be given: no row, or an empty name, for none.
	collation(p *parameters, c column, from string) string
}

type algorithm int

const (
	sha256 algorithm = iota
	md5
)

// kind groups the types that are handled alike.
type kind int

const (
	kindText kind = iota
	kindJSON
	kindBinary
	kindBoolean
	kindInteger
	kindDecimal
	kindFloat
	kindUUID
	// kindInstant is a time with a zone.
	kindInstant
	// kindWallClock is a date or time without one.
	kindWallClock
)

func (k kind) isTime() bool { return k == kindInstant || k == kindWallClock }

// column is one column of the table or query.
type column struct {
	name string
	// expression refers to it in SQL.
	expression string
	typeName   string
	kind       kind
	// scale is the number of decimal places.
	scale     int64
	collation string
}

// parameters collects a statement's arguments, in the order of its text.
type parameters struct {
	dialect dialect
	values  []any
}

func (p *parameters) add(value any) (placeholder string) {
	p.values = append(p.values, value)
	return p.dialect.placeholder(len(p.values))
}

func (p *parameters) operand(c column, value any) string {
	return p.dialect.operand(c, p.add(value))
}

func qualify(d dialect, table []string) string { return joinEach(table, ".", d.quote) }

// enclose quotes an identifier, doubling the closing mark inside it.
func enclose(opening, identifier, closing string) string {
	return opening + strings.ReplaceAll(identifier, closing, closing+closing) + closing
}

func joinEach[T any](items []T, separator string, text func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return strings.Join(texts, separator)
}
