package membership

import (
	"slices"
	"strings"

	"github.com/tidemark-sync/tidemark/shared/access"
)

// looksCut judges the last row of a file that ends without a line break. That
// alone proves nothing, since Notepad and Google Sheets save whole files so.
// The row is nil if the file ends in its header.
func (h header) looksCut(row []string, all []access.Membership) bool {
	switch {
	case row == nil:
		return true
	case isBlank(row):
		return false
	case len(row) < len(h.names):
		return true
	}
	var principal string
	var err error
	switch last := len(row) - 1; last {
	case h.member:
		principal, err = ParseMember(row[last])
	case h.group:
		principal, err = ParseGroup(row[last])
	default:
		return false
	}
	return err != nil || nameLooksCut(principal, all)
}

// nameLooksCut reports whether a user's domain is incomplete, or if that or a
// group's name is only the start of another in the file.
func nameLooksCut(principal string, all []access.Membership) bool {
	ending := func(principal string) string { return principal[strings.LastIndexByte(principal, '@')+1:] }
	own := ending(principal)
	if dot := strings.LastIndexByte(own, '.'); access.IsUser(principal) && own != principal && (dot < 0 || len(own)-dot < len(".de")) {
		return true
	}
	continues := func(other string) bool { return len(ending(other)) > len(own) && strings.HasPrefix(ending(other), own) }
	return slices.ContainsFunc(all, func(m access.Membership) bool { return continues(m.Group) || slices.ContainsFunc(m.Members, continues) })
}
