package main

import (
	"bytes"
	"testing"

	"github.com/tidemark-sync/tidemark/shared/source/sqldb/sqltest"
)

// syncsSilently checks that a sync ends with the given status and adds nothing to the feed.
func (u *user) syncsSilently(status int) *process {
	u.t.Helper()
	before := u.feedText()
	p := u.run(status, "sync")
	if after := u.feedText(); !bytes.Equal(before, after) {
		u.t.Errorf("the sync added events:\n%s", after[len(before):])
	}
	return p
}

func TestAChangeOfMembershipChangesWhoReadsAndCausesNoEvent(t *testing.T) {
	// Each place makes one person the only member of payroll, and returns its entry under groups.
	places := map[string]func(u *user, member string) string{
		"inline": func(_ *user, member string) string { return "{name: payroll, members: [" + member + "]}" },
		"file": func(u *user, member string) string {
			u.write("people.csv", "\ufeffMember;Group\r\n"+member+";payroll\r\n")
			return "{url: ./people.csv}"
		},
		"object": func(u *user, member string) string {
			u.server.Bucket("people").Put("all.csv", "group,member\npayroll,"+member+"\n")
			return "{url: s3://people/all.csv}"
		},
	}
	for _, server := range sqltest.Servers {
		var db *sqltest.Database
		places[server.Name] = func(u *user, member string) string {
			if db == nil {
				db = server.New(u.t)
				db.Do(u.t, "CREATE TABLE staff (team text, email text)")
				u.env = append(u.env, "HR_DSN="+db.URL)
			}
			db.Do(u.t, "DELETE FROM staff")
			db.Do(u.t, "INSERT INTO staff VALUES ('payroll', ?)", member)
			return `{url: "${HR_DSN}", query: "select team, email from staff"}`
		}
	}
	for name, employ := range places {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			const hr = "{name: hr, members: [group:payroll]}"
			u.putDocuments("guide.txt", "hr/pay.txt")
			u.configureAccess(staffAndHR, hr, employ(u, "Ann@Example.com"))
			u.run(0, "sync")
			u.run(0, "principals", "ann@example.com").says("group:hr\ngroup:payroll\nuser:ann@example.com\n")
			u.mayOpen("ann@example.com", "hr/pay.txt")
			u.mayOpen("bo@example.com")

			u.configureAccess(staffAndHR, hr, employ(u, "bo@example.com"))
			u.syncsSilently(0)
			u.mayOpen("ann@example.com")
			u.mayOpen("bo@example.com", "hr/pay.txt")

			u.configureAccess(staffAndHR, hr)
			u.syncsSilently(0)
			u.mayOpen("bo@example.com")
		})
	}
}

func TestAGroupsFileThatCannotBeReadLetsNoDeniedMemberIn(t *testing.T) {
	u := newUser(t)
	u.putDocuments("guide.txt")
	people := u.server.Bucket("people")
	u.configureAccess(`{path: "**", public: true, deny: [group:contractors]}`, "{url: s3://people/all.csv}")
	u.run(1, "sync").says("s3://people/all.csv", "no such object")
	u.mayOpen("sam@example.com")

	people.Put("all.csv", "group,member\ncontractors,sam@example.com\n")
	u.run(0, "sync")
	u.mayOpen("ann@example.com", "guide.txt")
	u.mayOpen("sam@example.com")

	for text, cause := range map[string]string{
		"":                                   "the file is empty",
		"group,member\ncontractors,sam@exam": "cut short",
		"group,member\ncontractors,sam\n":    "line 2",
	} {
		people.Put("all.csv", text)
		u.syncsSilently(1).says(cause)
		u.mayOpen("ann@example.com", "guide.txt")
		u.mayOpen("sam@example.com")
	}
}

func TestAMistakeUnderGroupsNamesItsLine(t *testing.T) {
	u := newUser(t)
	u.configureAccess(staffAndHR, "{name: hr, members: [ann]}")
	u.run(2, "sync").says("line 2: groups: members: it could be a user or a group")
	u.configureAccess(staffAndHR, "{url: ./people.csv, query: select}")
	u.run(2, "sync").says("line 2: groups: url: a query needs")
}
