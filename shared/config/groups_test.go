package config_test

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/config"
)

// withGroups returns a configuration whose entries begin on line 2.
func withGroups(entries ...string) string {
	return "groups:\n  - " + strings.Join(entries, "\n  - ") + "\n"
}

func TestGroups(t *testing.T) {
	got := parse(t, withGroups(
		`{url: ./people.csv}`,
		`{name: hr, members: ["user:ann@example.com", "group:payroll"]}`,
		`{url: "${HR_DSN}", query: "select team, email from staff"}`,
		`{name: "group:hr", members: [Bo@Example.com, ann@example.com, "User: CY"]}`,
		`{name: Alumni, members: []}`,
		`{url: "s3://key:hunter2@hr/people.csv", region: eu-west-1}`,
	)).Groups
	want := []config.GroupSource{
		{Name: "@inline", Label: "the configuration", Inline: []access.Membership{
			{Group: "group:Alumni", Members: []string{}},
			{Group: "group:hr", Members: []string{"group:payroll", "user:ann@example.com", "user:bo@example.com", "user:cy"}},
		}},
		{Name: "@8e757519fc78", Label: "./people.csv", URL: "./people.csv"},
		{Name: "@769dc7bc6a2a", Label: "the query on line 4", URL: "${HR_DSN}", Query: "select team, email from staff"},
		{Name: got[3].Name, Label: "the file on line 7", URL: "s3://key:hunter2@hr/people.csv", Options: got[3].Options},
	}
	if diff := cmp.Diff(want, got, byMeaning); diff != "" || got[3].Options.String() != `{region: "eu-west-1"}` {
		t.Error(diff, got[3].Options)
	}
}

func TestThePublishedNameFollowsURLAndQueryButNoPassword(t *testing.T) {
	name := func(address, query string) string {
		return parse(t, withGroups(fmt.Sprintf("{url: %q, query: %q}", address, query))).Groups[0].Name
	}
	first := name("postgres://u:one@db/hr", "select 1")
	if !regexp.MustCompile(`^@[0-9a-f]{12}$`).MatchString(first) || name("postgres://u:two@db/hr", "select 1") != first {
		t.Errorf("the name %q is malformed, or depends on the password", first)
	}
	if name("postgres://u:one@db/it", "select 1") == first || name("postgres://u:one@db/hr", "select 2") == first {
		t.Error("another url or query has the same name")
	}
}

func TestMistakesInGroupsNameLineAndCause(t *testing.T) {
	var tooMany []string
	for i := range config.MaxGroupSources + 1 {
		tooMany = append(tooMany, fmt.Sprintf("{url: %d.csv}", i))
	}
	for _, c := range []struct {
		text string
		line int
		want string
	}{
		{withGroups("./people.csv"), 2, "name and members, or the url"},
		{"groups:\n  hr: [hunter2@example.com]\n", 1, "- {name: hr, members: ["},
		{withGroups("{name: hr}"), 2, "members: []"},
		{withGroups("name: hr\n    members:"), 2, "members is missing"},
		{withGroups("{members: [a@example.com]}"), 2, "name is missing"},
		{withGroups("name: hr\n    member: [a@example.com]"), 3, `did you mean "members"?`},
		{withGroups("{ulr: hunter2}"), 2, `did you mean "url"?`},
		{withGroups("{query: select hunter2}"), 2, "url is missing"},
		{withGroups("{name: hr, url: hr.csv}"), 2, "names its own groups"},
		{withGroups(`{url: "${hunter2"}`), 2, "write $${"},
		{withGroups("{url: a.csv}", "{url: a.csv}"), 3, "line 2 already has"},
		{withGroups(`{name: "user:hunter2", members: []}`), 2, "as hr or group:hr"},
		{withGroups("name: hr\n    members:\n    - a@example.com\n    - hunter2"), 5, "item 2 of members: it could be a user or a group"},
		{withGroups("name: hr\n    members: a@example.com, hunter2@example.com"), 3, "one member at a time"},
		{withGroups("name: hr\n    members:\n      group:a\n      hunter2"), 3, "several lines"},
		{withGroups(`{name: hr, members: ["${hunter2}"]}`), 2, "not read in this field"},
		{withGroups(tooMany...), 102, "at most 100"},
	} {
		_, err := config.Parse([]byte(c.text), "")
		mistake, ok := errors.AsType[*config.Error](err)
		if !ok || mistake.Line != c.line || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.100q\n got: %v\nwant: line %d, %s", c.text, err, c.line, c.want)
		}
	}
}
