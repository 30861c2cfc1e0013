package membership

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/tidemark-sync/tidemark/shared/access"
)

// The limits of one file or query, which is read whole in a function that may have 256 MB.
const (
	MaxRows  = 500_000
	MaxBytes = 32 << 20
)

var errTooLarge = fmt.Errorf("one file or query gives at most 500,000 rows and %d MiB; split it into several entries under groups", MaxBytes>>20)

// Groups holds the members of each group, as principals, in any order and perhaps repeated.
type Groups map[string][]string

// Memberships returns the groups in order, each with its members in order and once.
func (g Groups) Memberships() []access.Membership {
	var memberships []access.Membership
	for _, group := range slices.Sorted(maps.Keys(g)) {
		members := append([]string{}, g[group]...)
		slices.Sort(members)
		memberships = append(memberships, access.Membership{Group: group, Members: slices.Compact(members)})
	}
	return memberships
}

// Table gathers the rows of a file or query.
type Table struct {
	groups Groups
	// spellings has the principal of each group that was named, by its folded name.
	spellings map[string]string
	// bare has the folded addresses that were taken for users without saying so.
	bare        map[string]bool
	rows, bytes int
}

// NewTable returns an empty table.
func NewTable() *Table {
	return &Table{groups: Groups{}, spellings: map[string]string{}, bare: map[string]bool{}}
}

// Memberships returns what the rows say, as [Groups.Memberships] does.
func (t *Table) Memberships() []access.Membership { return t.groups.Memberships() }

// Add reads one row. With an empty member, it only says that the group exists.
func (t *Table) Add(group, member string) error {
	t.rows, t.bytes = t.rows+1, t.bytes+len(group)+len(member)
	if t.rows > MaxRows || t.bytes > MaxBytes {
		return errTooLarge
	}
	name, err := ParseGroup(group)
	if err == nil {
		err = t.recordSpelling(name)
	}
	if err != nil {
		return fmt.Errorf("the group %.80q: %w", group, err)
	}
	members := t.groups[name]
	if member = strings.TrimSpace(member); member != "" {
		principal, err := t.readMember(member)
		if err != nil {
			return fmt.Errorf("the member %.80q: %w", member, err)
		}
		members = append(members, principal)
	}
	t.groups[name] = members
	return nil
}

func (t *Table) readMember(text string) (string, error) {
	principal, err := ParseMember(text)
	switch {
	case err != nil:
		return "", err
	case !access.IsUser(principal):
		return principal, t.recordSpelling(principal)
	case prefixed.MatchString(text):
		return principal, nil
	}
	address := fold(principal)
	t.bare[address] = true
	if t.spellings[address] != "" {
		return "", errUserOrGroup
	}
	return principal, nil
}

// errUserOrGroup refuses the bare address of a mailing list that is a member of another.
var errUserOrGroup = errors.New("this address is both a group's name and a member; where it is a member, write group: or user: before it")

// recordSpelling refuses a second spelling, since a rule that denies hr would let the members of HR in.
func (t *Table) recordSpelling(principal string) error {
	name := fold(principal)
	if first := t.spellings[name]; first != "" && first != principal {
		return fmt.Errorf("an earlier row has %+.80q, and a rule matches only one spelling; write both alike", first)
	}
	t.spellings[name] = principal
	if t.bare[name] {
		return errUserOrGroup
	}
	return nil
}

// fold returns a principal's name, without what tells look-alikes apart.
func fold(principal string) string {
	_, name, _ := strings.Cut(principal, ":")
	return strings.TrimRight(strings.ToLower(norm.NFKC.String(name)), ".")
}
