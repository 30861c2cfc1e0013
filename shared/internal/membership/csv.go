package membership

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tidemark-sync/tidemark/shared/access"
)

// ReadCSV reads a file with the columns group and member.
func ReadCSV(file io.Reader) ([]access.Membership, error) {
	text, err := readText(file)
	if err != nil {
		return nil, err
	}
	header, body, err := findHeader(text)
	if err != nil {
		return nil, err
	}
	table := NewTable()
	var last []string
	line := header.line
	for rows := newReader(body, header.separator); ; {
		row, err := rows.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if malformed, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, fmt.Errorf(`line %d: a quotation mark is out of place, or the file is cut short; enclose a whole cell in ", and double each " within it`,
				header.line+malformed.StartLine)
		} else if err != nil {
			return nil, err
		}
		line, _ = rows.FieldPos(0)
		line, last = header.line+line, row
		if err := header.addRow(table, row); err != nil {
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
	}
	memberships := table.Memberships()
	if !strings.HasSuffix(text, "\n") && header.looksCut(last, memberships) {
		return nil, fmt.Errorf("line %d: the file seems to be cut short; if it is whole, end it with a line break", line)
	}
	return memberships, nil
}

var lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func readText(file io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(file, MaxBytes+1))
	if err != nil {
		return "", err
	}
	if len(data) > MaxBytes {
		return "", errTooLarge
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", fmt.Errorf("the text cannot be decoded; save the file as UTF-8: %w", err)
	}
	text := lineBreaks.Replace(string(data))
	if strings.TrimSpace(text) == "" {
		return "", errors.New("the file is empty, as after an export that failed; if no one is in any group, keep the line group,member")
	}
	return text, nil
}

func newReader(text string, separator rune) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, -1, separator != '\t'
	return reader
}

// header is the line that names the columns.
type header struct {
	line      int
	separator rune
	// names are in lower case, and group and member are positions among them.
	names         []string
	group, member int
}

// maxHeaderLine leaves room for a title, or for the line sep=; that Excel reads.
const maxHeaderLine = 20

var holdsMember = regexp.MustCompile(`(?i)@|(user|group):`)

// findHeader returns the header and the text below it. It passes over no line that may hold a member.
func findHeader(text string) (_ header, body string, _ error) {
	for number := 1; number <= maxHeaderLine; number++ {
		var line string
		line, text, _ = strings.Cut(text, "\n")
		for _, separator := range ",;\t|" {
			names, _ := newReader(line, separator).Read() // A line that is not CSV is no header.
			for i, name := range names {
				names[i] = columnName(name)
			}
			h := header{number, separator, names, slices.Index(names, "group"), slices.Index(names, "member")}
			if h.group < 0 || h.member < 0 {
				continue
			}
			if slices.Contains(names[h.group+1:], "group") || slices.Contains(names[h.member+1:], "member") {
				return h, "", fmt.Errorf("line %d: two columns have the name group, or member; keep one of each, with a row for each member", number)
			}
			return h, text, nil
		}
		if holdsMember.MatchString(line) {
			break
		}
	}
	return header{}, "", errors.New("the file has no columns named group and member; make group,member the first line, and save it as CSV in UTF-8")
}

// columnName drops the byte order mark that a second file brings when two are joined.
func columnName(cell string) string {
	return strings.ToLower(strings.TrimSpace(strings.TrimPrefix(cell, "\uFEFF")))
}

func isBlank(row []string) bool { return strings.TrimSpace(strings.Join(row, "")) == "" }

func (h header) addRow(table *Table, row []string) error {
	if isBlank(row) {
		return nil
	}
	if len(row) <= max(h.group, h.member) {
		return fmt.Errorf("a cell is missing, or the file is cut short; give a group and a member, with %q between cells", h.separator)
	}
	for i := h.member + 1; i < len(row); i++ {
		if unnamed := i >= len(h.names) || h.names[i] == ""; unnamed && strings.TrimSpace(row[i]) != "" {
			return fmt.Errorf("cell %d is in a column with no name; give each member a row, and put a name that holds %q in quotes", i+1, h.separator)
		}
	}
	group, member := strings.TrimSpace(row[h.group]), strings.TrimSpace(row[h.member])
	switch {
	case columnName(group) == "group" && columnName(member) == "member":
		return nil // Files that were joined repeat the header.
	case group == "" && member == "":
		return nil
	case group == "":
		// In a spreadsheet that often means the group above.
		return errors.New("the group is empty; write it in every row, or remove the row")
	}
	return table.Add(group, member)
}
