package membership

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark-sync/tidemark/shared/access"
)

// The limits of one file or query.
const (
	MaxRows  = 1_000_000
	MaxBytes = 64 << 20
)

var errTooLarge = fmt.Errorf("one file or query gives at most 1,000,000 rows and %d MiB; split it into several entries under groups", MaxBytes>>20)

// Table gathers rows of a group and a member. The zero Table is empty.
type Table struct {
	members map[string][]string
	// bare holds the addresses that were taken for users without saying so, in lower case.
	bare map[string]bool
	// mailingLists holds the names of groups that have the form of an address, in lower case.
	mailingLists map[string]bool
	rows, bytes  int
}

// ErrUserOrGroup refuses the bare address of a mailing list that is a member of another.
var ErrUserOrGroup = errors.New("one address is both a group's name and a member; where it is a member, write group: or user: before it")

// Add reads one row. With an empty member, it only says that the group exists.
func (t *Table) Add(group, member string) error {
	t.rows, t.bytes = t.rows+1, t.bytes+len(group)+len(member)
	if t.rows > MaxRows || t.bytes > MaxBytes {
		return errTooLarge
	}
	if t.members == nil {
		t.members, t.bare, t.mailingLists = map[string][]string{}, map[string]bool{}, map[string]bool{}
	}
	name, err := ParseGroup(group)
	if err != nil {
		return fmt.Errorf("the group %.80q: %w", group, err)
	}
	members := t.members[name]
	if member = strings.TrimSpace(member); member != "" {
		principal, err := ParseMember(member)
		if err != nil {
			return fmt.Errorf("the member %.80q: %w", member, err)
		}
		members = append(members, principal)
	}
	t.members[name] = members
	return t.noteAddresses(strings.TrimPrefix(name, access.Group("")), member)
}

func (t *Table) noteAddresses(group, member string) error {
	group, member = strings.ToLower(group), strings.ToLower(member)
	if strings.Contains(group, "@") {
		t.mailingLists[group] = true
	}
	if member != "" && !prefixed.MatchString(member) {
		t.bare[member] = true
	}
	for _, name := range []string{group, member} {
		if t.bare[name] && t.mailingLists[name] {
			return fmt.Errorf("%q: %w", name, ErrUserOrGroup)
		}
	}
	return nil
}

// Memberships returns each group once, in order, with its members in order and once.
func (t *Table) Memberships() []access.Membership {
	var memberships []access.Membership
	for _, group := range slices.Sorted(maps.Keys(t.members)) {
		members := append([]string{}, t.members[group]...)
		slices.Sort(members)
		memberships = append(memberships, access.Membership{Group: group, Members: slices.Compact(members)})
	}
	return memberships
}
