package sqldb

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
)

// postgres is PostgreSQL 12 and later.
type postgres struct{}

// postgresSession fixes the settings that a value's text depends on. They go in
// the start-up message, which a transaction pooler refuses or tracks; a SET
// would linger and make other clients' sessions read-only.
var postgresSession = map[string]string{
	"default_transaction_read_only": "on",
	"client_encoding":               "UTF8",
	"timezone":                      "UTC",
	"datestyle":                     "ISO, MDY",
	"intervalstyle":                 "postgres",
	"extra_float_digits":            "3",
}

func (postgres) name() string { return "postgresql" }

func (postgres) locate(address *url.URL) (server, error) {
	address.Scheme = "postgres"
	config, err := pgx.ParseConfig(address.String())
	if err != nil {
		return server{}, errors.New("the PostgreSQL URL has a setting that cannot be used: check its port, sslmode and certificate files")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	// Statements differ with every batch, and a plan kept for one cursor suits no other.
	config.DefaultQueryExecMode = pgx.QueryExecModeDescribeExec
	maps.DeleteFunc(config.RuntimeParams, func(name, _ string) bool { return postgresSession[strings.ToLower(name)] != "" })
	maps.Copy(config.RuntimeParams, postgresSession)
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], applicationName)
	return server{
		connector: postgresConnector{stdlib.GetConnector(*config)},
		host:      net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))),
		database:  config.Database,
	}, nil
}

type postgresConnector struct{ driver.Connector }

// Connect picks the cause from the driver's account of every address that it
// tried, with TLS and without.
func (c postgresConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return nil, refusal
	}
	var joined interface{ Unwrap() []error }
	if errors.As(err, &joined) {
		attempts := joined.Unwrap()
		return nil, fmt.Errorf("no session began; check the host, port and sslmode in url: %w", attempts[len(attempts)-1])
	}
	return conn, err
}

func (postgres) classify(err error) error {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return nil
	}
	return classifyState(refusal.Code)
}

// classifyState sorts a standard SQLSTATE by its class.
func classifyState(state string) error {
	switch state[:min(2, len(state))] {
	case "28":
		return errclass.ErrAuth
	case "0A", "21", "22", "25", "3D", "3F", "42":
		return errclass.ErrPermanent
	}
	return nil
}

func (postgres) begin(ctx context.Context, db *sql.DB) (*sql.Tx, error) {
	tx, err := db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return nil, err
	}
	// A policy would otherwise leave rows out with no error.
	if _, err := tx.ExecContext(ctx, "SET LOCAL row_security = off"); err != nil {
		return nil, errors.Join(err, tx.Rollback())
	}
	return tx, nil
}

// isRowSecurity goes by the routine, since a missing privilege has the same code and the text is in the server's language.
func isRowSecurity(err error) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && refusal.Routine == "check_enable_rls"
}

func (postgres) quote(identifier string) string { return enclose(`"`, identifier, `"`) }

func isPostgresArray(typeName string) bool { return strings.HasPrefix(typeName, "_") }

func (postgres) kindOf(typeName string) kind {
	switch typeName {
	case "JSON", "JSONB":
		return kindJSON
	case "BYTEA":
		return kindBinary
	case "BOOL":
		return kindBoolean
	case "INT2", "INT4", "INT8":
		return kindInteger
	case "NUMERIC":
		return kindDecimal
	case "FLOAT4", "FLOAT8":
		return kindFloat
	case "UUID":
		return kindUUID
	case "TIMESTAMPTZ":
		return kindInstant
	case "TIMESTAMP", "DATE":
		return kindWallClock
	}
	if isPostgresArray(typeName) {
		return kindJSON
	}
	return kindText
}

func (d postgres) primaryKey(p *parameters, table []string) string {
	return `SELECT a.attname FROM pg_constraint c
JOIN pg_attribute a ON a.attrelid = c.conrelid AND a.attnum = ANY (c.conkey)
WHERE c.contype = 'p' AND c.conrelid = ` + p.add(qualify(d, table)) + `::text::regclass
ORDER BY array_position(c.conkey, a.attnum)`
}

func (postgres) present() string       { return "now()" }
func (postgres) limit(rows int) string { return "LIMIT " + strconv.Itoa(rows) }

func (postgres) value(c column) string {
	switch {
	case c.kind == kindBinary:
		return c.expression
	case isPostgresArray(c.typeName):
		return "to_json(" + c.expression + ")::text"
	}
	return c.expression + "::text"
}

func (postgres) length(value string) string { return "octet_length(" + value + ")" }

func (d postgres) digest(hash algorithm, columns []column) string {
	apply := func(bytes string) string {
		if hash == md5 {
			return "decode(md5(" + bytes + "), 'hex')"
		}
		return "sha256(" + bytes + ")"
	}
	return "substr(" + apply(joinEach(columns, " || ", func(c column) string {
		bytes := d.value(c)
		if c.kind != kindBinary {
			bytes = "convert_to(" + bytes + ", 'UTF8')"
		}
		return "COALESCE(" + apply(bytes) + ", '-')"
	})) + ", 1, 16)"
}

func (postgres) placeholder(n int) string { return "$" + strconv.Itoa(n) }

func (postgres) operand(c column, placeholder string) string {
	if c.kind == kindInteger {
		return placeholder + "::int8"
	}
	return placeholder
}

func (postgres) sortKey(c column) string { return c.expression }
func (postgres) comparesRows() bool      { return true }
