package membership_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/internal/membership"
)

const people = `group,member
hr,ann@example.com
Équipe 7,user:bo
hr,group:payroll
alumni,
hr,o'neil@example.com
`

var wanted = []access.Membership{
	{Group: "group:alumni", Members: []string{}},
	{Group: "group:hr", Members: []string{"group:payroll", "user:ann@example.com", "user:o'neil@example.com"}},
	{Group: "group:Équipe 7", Members: []string{"user:bo"}},
}

func read(text string) ([]access.Membership, error) {
	return membership.ReadCSV(strings.NewReader(text))
}

// eachRow lays the cells of people out anew, with a format that takes the group and the member.
func eachRow(format string) (text string) {
	for line := range strings.Lines(people) {
		group, member, _ := strings.Cut(strings.TrimSpace(line), ",")
		text += fmt.Sprintf(format, group, member) + "\n"
	}
	return text
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(people) }
	utf16 := func(order unicode.Endianness, text string) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	for name, text := range map[string]string{
		"plain":                    people,
		"BOM and CRLF":             "\ufeff" + replace("\n", "\r\n"),
		"CR":                       replace("\n", "\r"),
		"Excel's Unicode text":     utf16(unicode.LittleEndian, replace(",", "\t", "\n", "\r\n")),
		"UTF-16BE":                 utf16(unicode.BigEndian, people),
		"semicolons":               "sep=;\n" + replace(",", ";"),
		"bars":                     replace(",", "|"),
		"no last line break":       strings.TrimSpace(people),
		"letter case":              replace("group,member", "GROUP,Member", "ann@example", "Ann@EXAMPLE", "group:", "Group:"),
		"prefixes":                 replace("hr,", "group:hr,", "ann@", "user:ann@"),
		"other order":              eachRow("%[2]s,%[1]s"),
		"more columns":             eachRow("x,%s,\"Jos\xe9, \"\"Pepe\"\"\",%s,y"),
		"empty columns":            eachRow(",%s,%s,,"),
		"empty column before tabs": eachRow("\t%s\t\t%s"),
		"quotes":                   eachRow(`"%s", "%s"`),
		"spaces":                   eachRow(" %s\u00a0, %s "),
		"blank lines":              "\n" + replace("\n", "\n\n,\n  \n"),
		"a title":                  "#TYPE Selected.ADUser\nWho is who,\n" + people,
		"two files joined":         "\ufeff" + people + "\ufeff" + people,
	} {
		got, err := read(text)
		if diff := cmp.Diff(wanted, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestAHeaderAloneSaysThatThereAreNoGroups(t *testing.T) {
	if got, err := read("group,member\n"); err != nil || len(got) > 0 {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestWhatMightBeMisreadIsRefused(t *testing.T) {
	const header = "group,member\n"
	for text, want := range map[string]string{
		"":                                                "the file is empty",
		"\ufeff\r\n":                                      "the file is empty",
		"hr,ann@example.com\n":                            "make group,member the first line",
		"hr,ann@example.com\n" + people:                   "make group,member the first line",
		"team,email\nhr,ann@example.com\n":                "make group,member the first line",
		"PK\x03\x04\x14\x00":                              "save it as CSV",
		"group,member,Member\n":                           "line 1: two columns",
		header + "\nhr,ann\n":                             `line 3: the member "ann": it could be a user or a group`,
		header + "ann@example.com,hr\n":                   `line 2: the member "hr": it could be`,
		header + "hr,NULL\n":                              `line 2: the member "NULL"`,
		header + ",ann@example.com\n":                     "line 2: the group is empty",
		header + "hr\n":                                   "line 2: a cell is missing",
		header + "hr;ann@example.com\n":                   "with ',' between cells",
		header + "hr,a@example.com,b@x.com\n":             "line 2: cell 3 is in a column with no name",
		header + "hr,a@example.com;b@x.com\n":             "one member at a time",
		header + "hr,user:a@x.com b@x.com\n":              "one member at a time",
		header + "hr,Ann <ann@example.com>\n":             "one member at a time",
		header + "hr,mailto:ann@example.com\n":            "one member at a time",
		header + "hr,'ann@example.com'\n":                 "one member at a time",
		header + "hr,*@example.com\n":                     "one member at a time",
		header + "hr,user:*\n":                            "one member at a time",
		header + "user:ann,bo@example.com\n":              "as hr or group:hr",
		header + "hr\u200b,ann@example.com\n":             `invisible character "\u200b"`,
		header + "hr,group:\x1b[2J\n":                     `"group:\x1b[2J"`,
		header + "\xc9quipe,ann@example.com\n":            "save it as UTF-8",
		header + "hr,\"ann@example.com\nit,b@x\n":         "line 2: a quotation mark",
		header + "all,hr@x.com\nHR@x.com,a@x.com\n":       `line 3: the group "HR@x.com": this address is both`,
		header + "hr@x.com,a@x.com\nall,hr@x.com\n":       `line 3: the member "hr@x.com": this address is both`,
		header + "hr,a@x.com\nhr.,b@x.com\n":              `an earlier row has "group:hr"`,
		header + "hr,a@x.com\nHR,b@x.com\n":               `line 3: the group "HR": an earlier row has "group:hr"`,
		header + "é,a@x.com\nall,group:e\u0301\n":         `an earlier row has "group:\u00e9"`,
		header + strings.Repeat("x", 2000) + ",a@x.com\n": "at most 1024 bytes",
	} {
		if got, err := read(text); err == nil || !strings.Contains(err.Error(), want) || got != nil {
			t.Errorf("%.60q gives %v, %v; want %s", text, got, err, want)
		}
	}
}

func TestAFileThatIsCutWithinALineIsRefused(t *testing.T) {
	for _, whole := range []string{
		"group,member\nhr,ann@example.com\nhr,bo@example.com\n",
		"group,member\npayroll,\nhr,group:payroll\n",
		"member,group\nann@example.com,legal\nbo@example.com,legal\n",
		"group,member,name\nhr,ann@example.com,\n",
		"\"group\",\"member\"\n\"hr\",\"ann@example.com\"\n",
	} {
		lastLine := strings.LastIndexByte(strings.TrimSpace(whole), '\n') + 1
		for end := range len(whole) - 1 {
			inHeader := end <= strings.IndexByte(whole, '\n')
			if got, err := read(whole[:end]); err == nil && (inHeader || end > lastLine) {
				t.Errorf("%q gives %v", whole[:end], got)
			}
		}
	}
	if _, err := read("group,member\nhr,ann@exam"); err == nil || !strings.Contains(err.Error(), "line 2: the file seems to be cut short") {
		t.Errorf("got %v", err)
	}
	if got, err := membership.ReadCSV(io.MultiReader(strings.NewReader(people), iotest.ErrReader(io.ErrUnexpectedEOF))); err == nil {
		t.Errorf("a read that broke off gives %v", got)
	}
}

func TestLimits(t *testing.T) {
	table := membership.NewTable()
	for n := range membership.MaxRows + 1 {
		if err := table.Add("a", ""); (err != nil) != (n == membership.MaxRows) {
			t.Fatalf("row %d: %v", n+1, err)
		}
	}
	if _, err := read(people + strings.Repeat("\n", membership.MaxBytes)); err == nil || !strings.Contains(err.Error(), "32 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestAFileIsReadOnlyOnceItsWriterHasFinished(t *testing.T) {
	for rows, want := range map[int]string{7: "7 groups", 30: "still being written"} {
		synctest.Test(t, func(t *testing.T) {
			file, err := os.Create(filepath.Join(t.TempDir(), "people.csv"))
			if err != nil {
				t.Fatal(err)
			}
			defer file.Close()
			fmt.Fprintln(file, "group,member")
			finished := make(chan struct{})
			go func() {
				defer close(finished)
				for n := range rows {
					time.Sleep(330 * time.Millisecond)
					fmt.Fprintf(file, "team %d,ann@example.com\n", n)
				}
			}()
			memberships, err := membership.ReadFile(t.Context(), file.Name())
			if got := fmt.Sprintf("%d groups, %v", len(memberships), err); !strings.Contains(got, want) {
				t.Errorf("got %s, want %s", got, want)
			}
			<-finished
		})
	}
}

func FuzzReadCSV(f *testing.F) {
	f.Add(people)
	f.Add("title\nMember;x;Group\na@b.de;;\"hr\"")
	f.Fuzz(func(t *testing.T, text string) {
		memberships, _ := read(text)
		for _, m := range memberships {
			for _, principal := range append(m.Members, m.Group) {
				if canonical, err := access.ParsePrincipal(principal); err != nil || canonical != principal {
					t.Errorf("%q is not canonical", principal)
				}
			}
		}
	})
}
