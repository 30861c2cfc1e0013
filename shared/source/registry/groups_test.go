package registry

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-sync/tidemark/shared/config"
	"github.com/tidemark-sync/tidemark/shared/secret"
	"github.com/tidemark-sync/tidemark/shared/source/s3/s3test"
	"github.com/tidemark-sync/tidemark/shared/source/sqldb/sqltest"
)

const (
	people = "group,member\nhr,ann@example.com\nhr,bo@example.com\n"
	inHR   = "[{group:hr [user:ann@example.com user:bo@example.com]}]"
)

func withGroups(t *testing.T, fields string) (*Registry, *config.Config) {
	t.Helper()
	parsed, err := config.Parse([]byte("groups:\n  - {"+fields+"}"), "")
	if err != nil {
		t.Fatal(err)
	}
	return New(secret.NewResolver(secret.Options{Environment: true})), parsed
}

func readGroups(t *testing.T, dir, fields string) (string, error) {
	t.Helper()
	registry, parsed := withGroups(t, fields)
	memberships, err := registry.ReadGroups(t.Context(), parsed.Groups[0], dir)
	return fmt.Sprint(memberships), err
}

func TestReadGroupsFromEachPlace(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "people.csv")
	if err := errors.Join(os.WriteFile(path, []byte(people), 0o600), os.Chtimes(path, time.Time{}, time.Unix(1, 0))); err != nil {
		t.Fatal(err)
	}
	usual, other := s3test.Start(t), s3test.Start(t)
	s3test.Setenv(t, usual.URL)
	usual.Bucket("hr").Put("all staff/people.csv", people)
	other.Bucket("elsewhere").Put("people.csv", people)
	t.Setenv("PEOPLE", path)
	t.Setenv("ENDPOINT", other.URL)
	for _, fields := range []string{
		`name: hr, members: [bo@example.com, ann@example.com]`,
		`url: ./people.csv`,
		`url: "${PEOPLE}"`,
		`url: "s3://hr/all staff/people.csv"`,
		`url: "s3://elsewhere/people.csv", endpoint: "${ENDPOINT}", access_key_id: a, secret_access_key: b`,
	} {
		if got, err := readGroups(t, dir, fields); got != inHR || err != nil {
			t.Errorf("%s: got %s, %v", fields, got, err)
		}
	}
	if got := usual.Requests(); len(got) != 1 || got[s3test.Get] != 1 {
		t.Errorf("the requests were %v, want one GET", got)
	}
}

func TestReadGroupsFromADatabase(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, db *sqltest.Database) {
		const fields = `url: "${DSN}", query: "select 'hr', 'bo@example.com' union all select 'hr', 'ann@example.com'"`
		t.Setenv("DSN", db.URL)
		if got, err := readGroups(t, "", fields); got != inHR || err != nil {
			t.Errorf("got %s, %v", got, err)
		}
		t.Setenv("DSN", strings.Replace(db.URL, "@", "hunter2@", 1))
		if _, err := readGroups(t, "", fields); err == nil || !strings.Contains(err.Error(), "refused the login") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("with a wrong password: %v", err)
		}
	})
}

func TestGroupsThatCannotBeReadAreAnError(t *testing.T) {
	server := s3test.Start(t)
	s3test.Setenv(t, server.URL)
	server.Bucket("hr").Put("empty.csv", "")
	// The download stops at the end of a line.
	server.Bucket("hr").Put("people.csv", people+strings.Repeat("\n", len(people)))
	t.Setenv("SECRET", "s3://hr/hunter2.csv")
	t.Setenv("DSN", "postgres://u:hunter2@127.0.0.1/hr")
	for _, c := range []struct {
		fields, want string
		fault        s3test.Fault
		isMistake    bool
	}{
		{fields: `url: missing.csv`, want: "the file cannot be read"},
		{fields: `url: .`, want: "not a regular file"},
		{fields: `url: "s3://hr/empty.csv"`, want: "the file is empty"},
		{fields: `url: "${SECRET}"`, want: "no such object"},
		{fields: `url: "s3://hr/people.csv"`, want: "broke off", fault: s3test.Fault{Cut: true}},
		{fields: `url: "s3://hr/people.csv"`, want: "s3:GetObject", fault: s3test.AccessDenied},
		{fields: `url: "s3://hr/"`, want: "must name one object", isMistake: true},
		{fields: `url: "${TIDEMARK_UNSET}"`, want: "is not set", isMistake: true},
		{fields: `url: "${DSN}"`, want: "query is missing", isMistake: true},
		{fields: `url: "${SECRET}", query: select`, want: "a query needs", isMistake: true},
	} {
		server.SetFault(func(s3test.Request) s3test.Fault { return c.fault })
		got, err := readGroups(t, t.TempDir(), c.fields)
		_, isMistake := errors.AsType[*config.Error](err)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") || isMistake != c.isMistake {
			t.Errorf("%s: got %s, %#v; want %s", c.fields, got, err, c.want)
		}
	}
}

func TestValidateCoversGroups(t *testing.T) {
	for fields, want := range map[string]string{
		`name: hr, members: []`:                               "",
		`url: missing.csv`:                                    "",
		`url: "s3://hr/a.csv", region: eu-west-1`:             "",
		`url: "${TIDEMARK_UNSET}", region: eu-west-1`:         "",
		`url: "${TIDEMARK_UNSET}", query: select`:             "",
		`url: "${TIDEMARK_UNSET}", query: select, region: eu`: `unknown field "region"`,
		`url: "s3://hr/a.csv", regoin: eu-west-1`:             `did you mean "region"?`,
		`url: a.csv, region: eu-west-1`:                       `unknown field "region"`,
		`url: a.csv, query: select`:                           "remove query",
		`url: "mysql://u:hunter2@db/hr"`:                      "query is missing",
		`url: "mysql://u:hunter2@db/hr", qeury: select`:       `did you mean "query"?`,
		`url: "https://example.com/a.csv"`:                    "local or at s3://",
	} {
		registry, parsed := withGroups(t, fields)
		err := registry.Validate(parsed)
		if (err == nil) != (want == "") || err != nil && (!strings.HasPrefix(err.Error(), "line 2: groups: ") || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %v, want %q", fields, err, want)
		}
	}
}
