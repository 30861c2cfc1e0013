// Package doubt narrows ACLs that name a group whose members cannot be confirmed.
//
// Such a group is usually withdrawn, so that it grants nothing. That would let
// in the members of a group that something denies. A denied group therefore
// keeps its last known members, and the documents give way: it is taken out of
// what they allow, and if it stays unconfirmed for a day, those that deny it
// admit no one. Consumers need to know none of this.
package doubt

import "slices"

// Doubts are what the documents of every source must allow for. They are stored.
type Doubts struct {
	Serials Serials `json:"serials,omitzero"`
	// Stale groups may hold members who have left, and so grant nothing.
	Stale GroupSet `json:"stale,omitzero"`
	// Unknown groups may lack members, and so cannot keep anyone out.
	Unknown GroupSet `json:"unknown,omitzero"`
	// Answered are the denied groups that a source has published. Any other that a
	// source may define is unknown too, and so is every group while the
	// configuration has an entry that is not among Entries.
	Answered []string `json:"answered,omitempty"`
	Entries  []string `json:"entries,omitempty"`
}

// Serials count the changes in Doubts that bear on allow lists and on deny lists.
type Serials struct {
	Allow int `json:"allow,omitempty"`
	Deny  int `json:"deny,omitempty"`
}

// Succeeding returns d with the serials that it has as the successor of old.
func (d Doubts) Succeeding(old Doubts) Doubts {
	d.Serials = old.Serials
	if !d.Stale.equal(old.Stale) {
		d.Serials.Allow++
	}
	if !d.Unknown.equal(old.Unknown) || !slices.Equal(d.Answered, old.Answered) || !slices.Equal(d.Entries, old.Entries) {
		d.Serials.Deny++
	}
	return d
}
