package sqldb

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	mssql "github.com/microsoft/go-mssqldb"
	"github.com/microsoft/go-mssqldb/msdsn"

	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
)

// sqlServer is SQL Server 2016 and later. It has no read-only session.
type sqlServer struct{}

func (sqlServer) name() string { return "mssql" }

func (sqlServer) locate(address *url.URL) (server, error) {
	written, err := url.ParseQuery(address.RawQuery)
	if err != nil {
		return server{}, errParameters
	}
	query := url.Values{}
	for name, values := range written {
		query[strings.ToLower(name)] = values
	}
	if !query.Has("database") {
		// The driver would take the path for an instance.
		query.Set("database", strings.TrimPrefix(address.Path, "/"))
		address.Path = ""
	}
	if !query.Has("encrypt") {
		// The driver would encrypt only the login. Like the other two, it verifies when asked to.
		query.Set("encrypt", "true")
		query.Set("trustservercertificate", cmp.Or(query.Get("trustservercertificate"), "true"))
	}
	address.Scheme, address.RawQuery = "sqlserver", query.Encode()
	config, err := msdsn.Parse(address.String())
	if err != nil {
		return server{}, errors.New("the SQL Server URL has a setting that cannot be used: check its port, encrypt and certificate")
	}
	config.AppName = applicationName
	host := net.JoinHostPort(config.Host, strconv.FormatUint(cmp.Or(config.Port, 1433), 10))
	if config.Instance != "" {
		host += "/" + config.Instance
	}
	return server{connector: mssql.NewConnectorConfig(config), host: host, database: config.Database}, nil
}

func (sqlServer) classify(err error) error {
	refusal, ok := errors.AsType[mssql.Error](err)
	if !ok {
		return nil
	}
	switch refusal.Number {
	case 18456, 18486, 18487, 18488: // login failed, locked or expired
		return errclass.ErrAuth
	case 102, 156, 1033, 8155, 8156, // a query that cannot be a derived table
		207, 208, 229, 230, 916, 4060, 4063, // missing or forbidden column, table or database
		241, 242, 245, 529, 8114, 8115, 8169: // failed conversions
		return errclass.ErrPermanent
	}
	return nil
}

func (sqlServer) begin(ctx context.Context, db *sql.DB) (*sql.Tx, error) { return db.BeginTx(ctx, nil) }

func (sqlServer) quote(identifier string) string { return enclose("[", identifier, "]") }

func (sqlServer) kindOf(typeName string) kind {
	switch typeName {
	case "BINARY", "VARBINARY", "IMAGE":
		return kindBinary
	case "BIT", "TINYINT", "SMALLINT", "INT", "BIGINT":
		return kindInteger
	case "DECIMAL", "MONEY", "SMALLMONEY":
		return kindDecimal
	case "REAL", "FLOAT":
		return kindFloat
	case "UNIQUEIDENTIFIER":
		return kindUUID
	case "DATETIMEOFFSET":
		return kindInstant
	case "DATE", "SMALLDATETIME", "DATETIME", "DATETIME2":
		return kindWallClock
	}
	return kindText
}

func (d sqlServer) primaryKey(p *parameters, table []string) string {
	return `SELECT COL_NAME(c.object_id, c.column_id) FROM sys.indexes i
JOIN sys.index_columns c ON c.object_id = i.object_id AND c.index_id = i.index_id
WHERE i.is_primary_key = 1 AND c.key_ordinal > 0 AND i.object_id = OBJECT_ID(` + p.add(qualify(d, table)) + `)
ORDER BY c.key_ordinal`
}

func (sqlServer) collation(p *parameters, c column, from string) string {
	return "SELECT collation_name FROM sys.dm_exec_describe_first_result_set(" + p.add("SELECT "+c.expression+" FROM "+from) +
		", NULL, 0) WHERE collation_name IS NOT NULL"
}

func (sqlServer) present() string { return "SYSUTCDATETIME()" }

func (sqlServer) limit(rows int) string {
	return fmt.Sprintf("OFFSET 0 ROWS FETCH NEXT %d ROWS ONLY", rows)
}

// The numbers are CONVERT's styles that lose nothing and ignore the session's language.
func (sqlServer) value(c column) string {
	switch {
	case c.kind == kindBinary:
		return "CONVERT(varbinary(max), " + c.expression + ")"
	case c.kind == kindInstant:
		return "CONVERT(nvarchar(max), " + c.expression + ", 127)"
	case c.kind == kindWallClock:
		return "CONVERT(nvarchar(max), " + c.expression + ", 126)"
	case c.kind == kindFloat:
		return "CONVERT(nvarchar(max), " + c.expression + ", 3)"
	case strings.HasSuffix(c.typeName, "MONEY"):
		return "CONVERT(nvarchar(max), " + c.expression + ", 2)"
	}
	return "CONVERT(nvarchar(max), " + c.expression + ")"
}

func (sqlServer) length(value string) string { return "DATALENGTH(" + value + ")" }

func (d sqlServer) digest(hash algorithm, columns []column) string {
	apply := func(bytes string) string {
		if hash == md5 {
			return "HASHBYTES('MD5', " + bytes + ")"
		}
		return "HASHBYTES('SHA2_256', " + bytes + ")"
	}
	return "CONVERT(binary(16), " + apply("CONVERT(varbinary(max), 0x) + "+joinEach(columns, " + ", func(c column) string {
		return "COALESCE(" + apply(d.value(c)) + ", 0x2D)"
	})) + ")"
}

func (sqlServer) placeholder(n int) string { return "@p" + strconv.Itoa(n) }

func (sqlServer) operand(c column, placeholder string) string {
	switch {
	case c.kind.isTime():
		// The older types round, and do not parse more than three decimals themselves.
		return "CAST(CAST(" + placeholder + " AS datetimeoffset) AS " + c.typeName + ")"
	case c.collation != "" && (c.typeName == "CHAR" || c.typeName == "VARCHAR"):
		// Text is sent as Unicode, which SQL_ collations order by other rules than the index's.
		return "CAST(" + placeholder + " COLLATE " + c.collation + " AS varchar(8000))"
	}
	return placeholder
}

func (sqlServer) sortKey(c column) string { return c.expression }
func (sqlServer) comparesRows() bool      { return false }
