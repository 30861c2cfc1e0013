package sqldb

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
)

// mySQL is MySQL and MariaDB.
type mySQL struct{}

// mySQLSession starts every connection. A server's own limits could silently sort
// long IDs by their beginnings, cut a GROUP_CONCAT short, or drop rows from a batch.
// Only MariaDB reads the first comment, and only MySQL the second.
const mySQLSession = "SET NAMES utf8mb4, time_zone = '+00:00', autocommit = 1, " +
	"max_sort_length = 8192, group_concat_max_len = 1073741824, sql_select_limit = 1073741824, " +
	"/*M! tx_read_only */ /*!50720 transaction_read_only */ = 1"

// mySQLTLS maps the driver's tls values, and the mysql client's ssl-mode values, to the driver's.
var mySQLTLS = map[string]string{
	"false": "false", "disabled": "false",
	"preferred":   "preferred",
	"skip-verify": "skip-verify", "required": "skip-verify",
	"true": "true", "verify_ca": "true", "verify_identity": "true",
}

func (mySQL) name() string { return "mysql" }

func (mySQL) locate(address *url.URL) (server, error) {
	config := mysql.NewConfig()
	config.User = address.User.Username()
	config.Passwd, _ = address.User.Password()
	config.Net = "tcp"
	config.Addr = net.JoinHostPort(cmp.Or(address.Hostname(), "localhost"), cmp.Or(address.Port(), "3306"))
	config.DBName = strings.TrimPrefix(address.Path, "/")
	config.TLSConfig = "preferred"
	config.ParseTime = true
	config.InterpolateParams = true
	config.Logger = &mysql.NopLogger{}
	config.ConnectionAttributes = "program_name:" + applicationName

	query, err := url.ParseQuery(address.RawQuery)
	if err != nil {
		return server{}, errParameters
	}
	for name, values := range query {
		switch strings.ToLower(name) {
		case "tls", "ssl-mode", "sslmode":
			if config.TLSConfig = mySQLTLS[strings.ToLower(values[0])]; config.TLSConfig == "" {
				return server{}, errors.New("tls in a MySQL URL is true, skip-verify, preferred or false")
			}
		case "socket":
			config.Net, config.Addr = "unix", values[0]
		case "charset", "parsetime", "loc":
			// Often left in a URL copied from an application; the session fixes all three.
		default:
			return server{}, errors.New("a MySQL URL takes only the parameters tls and socket")
		}
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return server{}, fmt.Errorf("the MySQL URL cannot be used: %w", err)
	}
	return server{connector: mySQLConnector{connector}, host: config.Addr, database: config.DBName}, nil
}

type mySQLConnector struct{ driver.Connector }

func (c mySQLConnector) Connect(ctx context.Context) (driver.Conn, error) {
	// The driver's own timeout leaves out the greeting, which another kind of server never sends.
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := c.Connector.Connect(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("no MySQL server answered; check the host and port in url: %w", err)
	} else if err != nil {
		return nil, err
	}
	if _, err := conn.(driver.ExecerContext).ExecContext(ctx, mySQLSession, nil); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func (mySQL) classify(err error) error {
	refusal, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		return nil
	}
	switch refusal.Number {
	case 1203, 1226: // too many connections for this user, though the state says otherwise
		return nil
	case 1820, 1862, 3118, 4151: // password expired, account locked
		return errclass.ErrAuth
	case 1052, 1130, 1356, 1525, // ambiguous column, host not allowed, broken view, bad value
		1267, 1270, 1271, 3854, 3988: // character sets that do not mix
		return errclass.ErrPermanent
	}
	return classifyState(string(refusal.SQLState[:]))
}

func (mySQL) begin(ctx context.Context, db *sql.DB) (*sql.Tx, error) {
	return db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
}

func (mySQL) quote(identifier string) string { return enclose("`", identifier, "`") }

func (mySQL) kindOf(typeName string) kind {
	switch strings.TrimPrefix(typeName, "UNSIGNED ") {
	case "JSON":
		return kindJSON
	case "BINARY", "VARBINARY", "TINYBLOB", "BLOB", "MEDIUMBLOB", "LONGBLOB", "GEOMETRY", "VECTOR":
		return kindBinary
	case "BIT", "TINYINT", "SMALLINT", "MEDIUMINT", "INT", "BIGINT", "YEAR":
		return kindInteger
	case "DECIMAL":
		return kindDecimal
	case "FLOAT", "DOUBLE":
		return kindFloat
	case "TIMESTAMP":
		return kindInstant
	case "DATETIME", "DATE":
		return kindWallClock
	}
	return kindText
}

func (mySQL) primaryKey(p *parameters, table []string) string {
	schema := "DATABASE()"
	if len(table) > 1 {
		schema = p.add(table[0])
	}
	return "SELECT column_name FROM information_schema.statistics WHERE table_schema = " + schema +
		" AND table_name = " + p.add(table[len(table)-1]) + " AND index_name = 'PRIMARY' ORDER BY seq_in_index"
}

// Text takes on a stored column's collation, but not that of a value which a view
// makes from literals and numbers: that is as coercible (4) as the text is.
func (mySQL) collation(_ *parameters, c column, from string) string {
	return fmt.Sprintf("SELECT IF(COERCIBILITY(MAX(%s)) = 4, COLLATION(MAX(%[1]s)), '') FROM %s WHERE 1 = 0", c.expression, from)
}

func (mySQL) present() string       { return "UTC_TIMESTAMP(6)" }
func (mySQL) limit(rows int) string { return "LIMIT " + strconv.Itoa(rows) }

func (mySQL) value(c column) string {
	switch {
	case c.kind == kindBinary:
		return c.expression
	case c.typeName == "BIT":
		return "CONVERT(" + c.expression + " + 0 USING utf8mb4)"
	}
	// CAST AS CHAR would cut a value at max_allowed_packet.
	return "CONVERT(" + c.expression + " USING utf8mb4)"
}

func (mySQL) length(value string) string { return "LENGTH(" + value + ")" }

// Each column is hashed by itself because CONCAT gives NULL beyond max_allowed_packet.
func (d mySQL) digest(hash algorithm, columns []column) string {
	apply := func(text string) string {
		if hash == md5 {
			return "MD5(" + text + ")"
		}
		return "SHA2(" + text + ", 256)"
	}
	return "UNHEX(LEFT(" + apply("CONCAT("+joinEach(columns, ", ", func(c column) string {
		return "COALESCE(" + apply(d.value(c)) + ", '-')"
	})+")") + ", 32))"
}

func (mySQL) placeholder(int) string { return "?" }

func (mySQL) operand(c column, placeholder string) string {
	if c.kind == kindDecimal {
		// Compared with text, a decimal would be rounded to a double.
		return fmt.Sprintf("CAST(%s AS DECIMAL(65, %d))", placeholder, c.scale)
	}
	if charset, _, ok := strings.Cut(c.collation, "_"); ok {
		return fmt.Sprintf("CONVERT(%s USING %s) COLLATE %s", placeholder, charset, c.collation)
	}
	return placeholder
}

func (d mySQL) sortKey(c column) string {
	if c.typeName == "ENUM" || c.typeName == "SET" {
		// These sort by position but compare by name.
		return d.value(c)
	}
	return c.expression
}

func (mySQL) comparesRows() bool { return false }
