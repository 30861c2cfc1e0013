package doubt

import (
	"strings"
	"testing"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/config"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/policy"
)

func owner(source, prefix string) Owner {
	return Owner{Source: source, Owns: func(principal string) bool { return strings.HasPrefix(principal, prefix) }}
}

func TestNarrow(t *testing.T) {
	const hr, staff, wiki, ann = "group:hr", "group:staff", "group:wiki/editors", "user:ann@example.com"
	allow := func(principals ...string) *access.ACL { return &access.ACL{Allow: principals} }
	deny := func(principal string) *access.ACL { return &access.ACL{Public: true, Deny: []string{principal}} }
	onlyHR, all := GroupSet{Names: []string{hr}}, GroupSet{All: true}
	file := []config.GroupSource{{Name: "@people"}}
	for _, c := range []struct {
		name        string
		doubts      Doubts
		entries     []config.GroupSource
		given, want *access.ACL
	}{
		{"unknown access stays unknown", Doubts{}, nil, nil, nil},
		{"a stale group grants nothing", Doubts{Stale: onlyHR}, nil, allow(hr, staff), allow(staff)},
		{"it still keeps its members out", Doubts{Stale: onlyHR}, nil, deny(hr), deny(hr)},
		{"users stay when every group is stale", Doubts{Stale: all}, nil, allow(hr, ann), allow(ann)},
		{"denying an unknown group admits no one", Doubts{Unknown: onlyHR}, nil, deny(hr), nil},
		{"denying a user is never in doubt", Doubts{Unknown: all}, nil, deny(ann), deny(ann)},
		{"a group that nothing defines is the consumer's to resolve", Doubts{}, nil, deny(hr), deny(hr)},
		{"a source's group is unknown until it is read", Doubts{}, nil, deny(wiki), nil},
		{"and known from then on", Doubts{Answered: []string{wiki}}, nil, deny(wiki), deny(wiki)},
		{"a file that was never read may define any group", Doubts{}, file, deny(hr), nil},
		{"it takes no grant away", Doubts{}, file, allow(hr), allow(hr)},
		{"once read it casts no doubt", Doubts{Entries: []string{"@people"}}, file, deny(hr), deny(hr)},
	} {
		t.Run(c.name, func(t *testing.T) {
			given := policy.Fingerprinted(c.given)
			got := NewGuard(c.doubts, c.entries, Owners{owner("wiki", "group:wiki/")}).Narrow(given)
			if got.Fingerprint != c.want.Fingerprint() || got.Fingerprint != got.ACL.Fingerprint() {
				t.Errorf("got %+v with fingerprint %s, want %+v", got.ACL, got.Fingerprint, c.want)
			}
			if c.given.Fingerprint() != given.Fingerprint {
				t.Errorf("the given ACL, which documents share, became %+v", c.given)
			}
		})
	}
}

func TestOnlyOthersOwn(t *testing.T) {
	owners := Owners{owner("code", "group:code/"), owner("site", "group:"), owner("wiki", "group:wiki/")}
	for _, c := range []struct {
		name, principal string
		want            bool
	}{
		{"another source's group is foreign", "group:code/admins", true},
		{"one that this source may define too is not", "group:wiki/editors", false},
		{"nor is a user", "user:ann@example.com", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := owners.OnlyOthersOwn("wiki", c.principal); got != c.want {
				t.Errorf("got %t, want %t", got, c.want)
			}
		})
	}
}
