package sqldb

import (
	"net/url"
	"strings"
	"testing"

	"github.com/tidemark-sync/tidemark/shared/source/sourcetest"
)

func TestPlaceIsCanonicalAndHoldsNoCredentials(t *testing.T) {
	t.Setenv("PGPORT", "")
	for address, want := range map[string]string{
		"postgres://ann:hunter2@DB.example/faq":                       "postgresql://db.example:5432/faq",
		"PostgreSQL://db.example:5432/faq/?user=a@b&password=hunter2": "postgresql://db.example:5432/faq",
		"postgresql+psycopg2://ann:hunter2@db.example/faq":            "postgresql://db.example:5432/faq",
		" mariadb://ann:p@ss@db.example/faq?ssl-mode=REQUIRED\r\n":    "mysql://db.example:3306/faq",
		"sqlserver://ann:hunter2@db.example?database=faq":             "mssql://db.example:1433/faq",
		"mssql://ann:hunter2@db.example/faq":                          "mssql://db.example:1433/faq",
		"sqlserver://ann:hunter2@db.example/EXPRESS?Database=faq":     "mssql://db.example:1433/express/faq",
	} {
		equal(t, address, Kind.Matches(address), true)
		equal(t, address, open(t, address, Options{Table: "docs"}).Traits().Place, want)
	}
}

func TestBadConfigurationIsRefusedWithoutQuotingTheAddress(t *testing.T) {
	t.Setenv("PGDATABASE", "")
	const good = "postgres://ann:hunter2@db.example/faq"
	table := Options{Table: "docs"}
	for _, test := range []struct {
		address string
		options Options
		says    string
	}{
		{good, Options{}, "needs a table or a query"},
		{good, Options{Table: "a", Query: "b"}, "keep one"},
		{good, Options{Table: "a", TimeZone: "Berlin"}, "Europe/Berlin"},
		{good, Options{Table: "a", PageSize: -1}, "page_size"},
		{good + "?sslmode=hunter2", table, "sslmode"},
		{"postgres://ann:hunter2@db.example", table, "names no database"},
		{"postgres://ann:12/hunter2@db.example/faq", table, "percent-encode"},
		{"mysql://ann:hunter2%@db.example/faq", table, "percent-encode"},
		{"mysql://ann:a@b/c?d=hunter2@db.example/faq", table, "percent-encode"},
		{"mysql://ann:hunter2@tcp(db.example:3306)/faq", table, "scheme://user:password@host:port/database"},
		{"ann:hunter2@tcp(db.example:3306)/faq", table, "scheme://user:password@host:port/database"},
		{"host=db.example password=hunter2 dbname=faq", table, "scheme://"},
		{"Data Source=db.example;Initial Catalog=faq;Password=hunter2", table, "scheme://"},
		{"jdbc:postgresql://db.example/faq?password=hunter2", table, "scheme://"},
		{"mysql://ann:hunter2@db.example/faq?tls=true;charset=utf8mb4", table, "with &"},
		{"sqlserver://ann:hunter2@db.example/faq?encrypt=true;TrustServerCertificate=false", table, "with &"},
		{"mysql://ann@db.example/faq?hunter2=1", table, "only the parameters"},
		{"sqlserver://ann:#hunter2@db.example/faq", table, "percent-encode"},
	} {
		equal(t, test.address+" is claimed", Kind.Matches(test.address), true)
		_, err := test.options.Open(t.Context(), sourcetest.Env(t, test.address))
		if err == nil || !strings.Contains(err.Error(), test.says) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", test.address, err, test.says)
		}
	}
}

func TestFoldersAreNotClaimed(t *testing.T) {
	for _, address := range []string{"postgres", "database=sales/table=orders", "./a=b database=c"} {
		equal(t, address, Kind.Matches(address), false)
	}
}

func FuzzAddress(f *testing.F) {
	f.Add("a@b/c?d=e#f%")
	f.Add("plain")
	f.Fuzz(func(t *testing.T, password string) {
		address := url.URL{Scheme: "mysql", User: url.UserPassword("ann", password), Host: "db.example", Path: "/faq"}
		server, err := parseAddress(address.String())
		if err != nil || server.place() != "mysql://db.example:3306/faq" {
			t.Errorf("%s: %+v, %v", &address, server, err)
		}
		if _, err := parseAddress("mysql://ann:hunter2" + password + "@db.example/faq"); err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the password is in %q", err)
		}
	})
}

func TestSplitTable(t *testing.T) {
	for name, want := range map[string][]string{
		"docs":            {"docs"},
		"hr.My docs":      {"hr", "My docs"},
		`"a.b"."c""d"`:    {"a.b", `c"d`},
		"[dbo].[x]]y]":    {"dbo", "x]y"},
		"`a`.b; DROP c\"": {"a", `b; DROP c"`},
	} {
		equal(t, name, splitTable(name), want)
	}
}
