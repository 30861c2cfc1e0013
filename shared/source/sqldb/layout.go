package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
)

const (
	// format is part of every fingerprint, mark and cursor. Raise it when one of
	// them, or the rendering of a row, changes.
	format = "sql/1"
	// layoutLife is how long a process may be unaware of an ALTER TABLE.
	layoutLife = time.Minute
	// maxIDColumns keeps a batch within SQL Server's 2,100 parameters.
	maxIDColumns = 8

	keylessWarning = "the rows have no ID, so each is known by its MD5 and every edit will look like a new document: " +
		"set id_column or add a primary key"
)

// layout is the configuration matched with the columns that the server has.
type layout struct {
	dialect dialect
	ids     []column
	// keyless says that the one ID is the MD5 of the row.
	keyless bool

	content, metadata              []column
	title, acl, deleted, timestamp *column
	// fields are the columns that stay on the server until their hash changes, each once.
	fields []column

	// signature changes with anything but a row's values that would change its document.
	signature identity.Hash
	readAt    time.Time
}

func (s *Source) layout(ctx context.Context) (*layout, error) {
	if l := s.described.Load(); l != nil && time.Since(l.readAt) < layoutLife {
		return l, nil
	}
	columns, err := s.columns(ctx, "*")
	options := s.options
	if err == nil && len(options.IDColumn) == 0 && s.table != nil {
		options.IDColumn, columns, err = s.primaryKey(ctx, columns)
	}
	if err != nil {
		return nil, err
	}
	l, err := newLayout(s.server.dialect, options, columns)
	if err != nil {
		return nil, errclass.Errorf(errclass.ErrPermanent, "%w", err)
	}
	if err := s.readCollations(ctx, l.ids); err != nil {
		return nil, err
	}
	s.described.Store(l)
	return l, nil
}

// columns asks for no rows, which describes a query as well as it does a table.
func (s *Source) columns(ctx context.Context, list string) (columns []column, _ error) {
	d := s.server.dialect
	err := s.query(ctx, "SELECT "+list+" FROM "+s.from+" WHERE 1 = 0", s.parameters(), func(rows *sql.Rows) error {
		types, err := rows.ColumnTypes()
		for _, t := range types {
			_, scale, _ := t.DecimalSize()
			columns = append(columns, column{
				name: t.Name(), expression: "t." + d.quote(t.Name()),
				typeName: t.DatabaseTypeName(), kind: d.kindOf(t.DatabaseTypeName()), scale: scale,
			})
		}
		return err
	})
	return columns, err
}

// primaryKey names the table's key, and adds to columns the parts of it that *
// leaves out, such as the invisible one that MySQL gives a table without a key.
func (s *Source) primaryKey(ctx context.Context, columns []column) (names []string, _ []column, _ error) {
	d, p := s.server.dialect, s.parameters()
	var name string
	var hidden []string
	err := s.scan(ctx, d.primaryKey(p, s.table), p, []any{&name}, func() {
		if names = append(names, name); indexOf(columns, name) < 0 {
			hidden = append(hidden, name)
		}
	})
	if err != nil || len(hidden) == 0 {
		return names, columns, err
	}
	more, err := s.columns(ctx, joinEach(hidden, ", ", d.quote))
	return names, append(columns, more...), err
}

func (s *Source) readCollations(ctx context.Context, ids []column) error {
	d, ok := s.server.dialect.(collator)
	for i, c := range ids {
		if ok && c.kind == kindText {
			p := s.parameters()
			if err := s.scan(ctx, d.collation(p, c, s.from), p, []any{&ids[i].collation}, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

func newLayout(d dialect, o Options, columns []column) (*layout, error) {
	m := matcher{columns: columns}
	l := &layout{
		dialect:   d,
		ids:       m.all("id_column", o.IDColumn),
		content:   m.all("content_columns", o.ContentColumns),
		metadata:  m.all("metadata_columns", o.MetadataColumns),
		title:     m.one("title_column", o.TitleColumn),
		acl:       m.one("acl_column", o.ACLColumn),
		deleted:   m.one("deleted_column", o.DeletedColumn),
		timestamp: m.one("timestamp_column", o.TimestampColumn),
		readAt:    time.Now(),
	}
	if m.err != nil {
		return nil, m.err
	}
	if len(l.content) == 0 {
		l.content = slices.DeleteFunc(slices.Clone(columns), func(c column) bool { return slices.Contains(m.matched, c) })
	}
	if len(l.ids) == 0 {
		// An edit leaves a key behind that only a full listing can miss, so a timestamp is of no use.
		l.keyless, l.timestamp = true, nil
		l.ids = []column{{name: "the row's MD5", expression: d.digest(md5, columns), kind: kindBinary}}
	}
	if err := l.validate(); err != nil {
		return nil, err
	}

	signed := []string{format, o.TimeZone}
	for _, role := range [][]column{l.ids, optional(l.deleted), optional(l.title), l.content, l.metadata, optional(l.acl)} {
		signed = append(signed, joinEach(role, ",", func(c column) string { return fmt.Sprintf("%q %d", c.name, c.kind) }))
	}
	l.signature = identity.OfFields(signed...)
	for _, c := range slices.Concat(optional(l.title), l.content, l.metadata) {
		if !slices.Contains(l.fields, c) {
			l.fields = append(l.fields, c)
		}
	}
	return l, nil
}

func (l *layout) validate() error {
	if len(l.content) == 0 && l.title == nil {
		return errors.New("no column is left for the body: set content_columns")
	}
	if len(l.ids) > maxIDColumns {
		return fmt.Errorf("an ID has at most %d columns: set id_column", maxIDColumns)
	}
	for _, c := range l.ids {
		if c.kind == kindFloat || c.kind == kindJSON {
			return fmt.Errorf("%q is of type %s, which cannot identify a row: set id_column to another column, or cast it in a query", c.name, c.typeName)
		}
	}
	if c := l.timestamp; c != nil && !c.kind.isTime() {
		return fmt.Errorf("timestamp_column %q is of type %s, not a date or time: convert it in a query, or leave timestamp_column out", c.name, c.typeName)
	}
	return nil
}

func optional(c *column) []column {
	if c == nil {
		return nil
	}
	return []column{*c}
}

func indexOf(columns []column, name string) int {
	return slices.IndexFunc(columns, func(c column) bool { return c.name == name })
}

// matcher finds columns by the names that the user typed, and keeps the first error.
type matcher struct {
	columns []column
	matched []column
	err     error
}

func (m *matcher) all(option string, names []string) []column {
	var found []column
	if len(names) == 1 && indexOf(m.columns, names[0]) < 0 {
		names = strings.Split(names[0], ",") // a list written without its brackets
		for i, name := range names {
			names[i] = strings.TrimSpace(name)
		}
	}
	for _, name := range names {
		if c := m.one(option, name); c != nil && !slices.Contains(found, *c) {
			found = append(found, *c)
		}
	}
	return found
}

// one prefers the exact name, and takes another letter case if that leaves no doubt.
func (m *matcher) one(option, name string) *column {
	if name == "" || m.err != nil {
		return nil
	}
	candidates := slices.DeleteFunc(slices.Clone(m.columns), func(c column) bool { return !strings.EqualFold(c.name, name) })
	if i := indexOf(candidates, name); i >= 0 {
		candidates = candidates[i : i+1]
	}
	if len(candidates) != 1 {
		m.err = fmt.Errorf("%s: there is no column %q; the columns are %s", option, name,
			joinEach(m.columns, ", ", func(c column) string { return strconv.Quote(c.name) }))
		return nil
	}
	m.matched = append(m.matched, candidates[0])
	return &candidates[0]
}
