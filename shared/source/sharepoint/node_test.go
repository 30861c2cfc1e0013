package sharepoint

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/tidemark-sync/tidemark/shared/access"
)

func TestWhetherAnItemKeepsItsOwnACL(t *testing.T) {
	const inherits, shared = `{"name": "a"}`, `{"name": "a", "shared": {}}`
	for _, test := range []struct {
		name, reported   string
		stored           *node
		flagged          bool
		wantOwn, wantHad bool
	}{
		{name: "a new item inherits", reported: inherits},
		{name: "a new item is shared", reported: shared, wantOwn: true},
		{name: "the root", reported: `{"root": {}}`, wantOwn: true},
		{name: "sharing ends with the flag", reported: inherits, stored: &node{Epoch: 2, OwnACL: true}, flagged: true},
		{name: "sharing ends without it", reported: inherits, stored: &node{Epoch: 2, OwnACL: true}, wantHad: true},
		{name: "the flag has still not come", reported: inherits, stored: &node{Epoch: 2, HadOwnACL: true}, wantHad: true},
		{name: "it is shared again", reported: shared, stored: &node{Epoch: 2, HadOwnACL: true}, wantOwn: true},
		{name: "an enumeration starts afresh", reported: inherits, stored: &node{Epoch: 1, OwnACL: true}},
	} {
		var it item
		if err := json.Unmarshal([]byte(test.reported), &it); err != nil {
			t.Fatal(err)
		}
		if got := nodeAfterDelta(&library{Epoch: 2}, 7, test.stored, &it, test.flagged); got.OwnACL != test.wantOwn || got.HadOwnACL != test.wantHad {
			t.Errorf("%s: got %+v", test.name, got)
		}
	}
}

func TestWhichNewACLsHaveItemsListedAgain(t *testing.T) {
	forSam, forKim := storedACL{ACL: &access.ACL{Allow: []string{sam}}}, storedACL{ACL: &access.ACL{Allow: []string{kim}}}
	failed, refused := storedACL{Unread: true}, storedACL{Unread: true, Refused: true}
	for _, test := range []struct {
		name          string
		before, after storedACL
		want          bool
	}{
		{"the same readers", forSam, forSam, false},
		{"other readers", forSam, forKim, true},
		{"a transient failure", forSam, failed, false},
		{"a refusal", forSam, refused, true},
		{"a failure that has lasted too long", failed, refused, true},
		{"another refusal", refused, refused, false},
		{"a read after a failure", failed, forSam, true},
	} {
		if got := test.after.invalidates(&test.before); got != test.want {
			t.Errorf("%s: got %t", test.name, got)
		}
	}
}

func TestWhichStoredACLsCoverAFile(t *testing.T) {
	now := time.Date(2026, time.June, 1, 12, 0, 0, 0, time.UTC)
	for _, test := range []struct {
		name string
		acl  *storedACL
		want bool
	}{
		{"none", nil, false},
		{"read with the file", &storedACL{Run: 5}, true},
		{"older than the file", &storedACL{Run: 4}, false},
		{"unread", &storedACL{Run: 5, Unread: true}, false},
		{"due later", &storedACL{Run: 5, Due: now.Add(time.Second)}, true},
		{"due now", &storedACL{Run: 5, Due: now}, false},
	} {
		if got := test.acl.covers(&node{Run: 5}, now); got != test.want {
			t.Errorf("%s: got %t", test.name, got)
		}
	}
}
