package sourcetest

import (
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// Groups is all the pages of one refresh.
type Groups struct {
	Members map[string][]string
	Failed  map[string]error
}

// Principals returns a user and the groups that hold them.
func (g Groups) Principals(user string) []string {
	var directory access.Directory
	for group, members := range g.Members {
		directory.Add(access.Membership{Group: group, Members: members})
	}
	return directory.Principals(user)
}

// ReadGroups takes each page from the source that open gives, and fails the
// test on an error or on a page that breaks the contract.
func ReadGroups[R source.GroupReader](t testing.TB, open func() R, named ...string) Groups {
	t.Helper()
	groups := Groups{Members: map[string][]string{}, Failed: map[string]error{}}
	request := source.GroupRequest{Named: slices.Sorted(slices.Values(named))}
	for range maxPages {
		page, err := open().ReadGroups(readOnly(t.Context()), request)
		if err != nil {
			t.Fatalf("ReadGroups(%+v): %v", request, err)
		}
		if !utf8.ValidString(page.Cursor) || len(page.Cursor) > source.MaxCursorBytes {
			t.Errorf("cursor %.80q, of %d bytes, is not short UTF-8 text", page.Cursor, len(page.Cursor))
		}
		groups.take(t, page)
		if request.Cursor = page.Cursor; page.Cursor == "" {
			return groups
		}
	}
	t.Fatalf("the groups have not ended after %d pages", maxPages)
	return groups
}

func (g Groups) take(t testing.TB, page source.GroupPage) {
	t.Helper()
	for _, membership := range page.Groups {
		for _, principal := range append([]string{membership.Group}, membership.Members...) {
			if canonical, err := access.ParsePrincipal(principal); err != nil || canonical != principal {
				t.Errorf("%q is not a canonical principal", principal)
			}
		}
		if _, repeated := g.Members[membership.Group]; !repeated {
			g.Members[membership.Group] = membership.Members
		}
	}
	for _, failure := range page.Failed {
		if failure.Err == nil {
			t.Errorf("the failure of %q gives no reason", failure.Group)
		}
		g.Failed[failure.Group] = failure.Err
	}
}
