package sourcetest

import (
	"slices"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// Permissions is the part of a [Harness] that every source with NativeAccess needs.
type Permissions struct {
	// Share makes these the only readers of a document, and perhaps of others
	// too. It leaves bytes and dates alone.
	Share func(name string, readers Readers)
	// Wait, if set, lets the time pass within which the source promises to see a change.
	Wait func()
}

// Readers are everyone, or some people by their addresses.
type Readers struct {
	Public bool
	People []string
}

// Membership is the part of a [Harness] that every GroupReader needs. It
// concerns one group, which no document names.
type Membership struct {
	// Set gives the group these people, directly or not, and returns its principal.
	Set func(people ...string) (group string)
	// Hide takes away the right to see its members, and no other.
	Hide func()
}

const ada, kim, stranger = "ada@example.com", "kim@example.com", "lee@example.com"

func (s *suite) revocationsAreSeen() {
	if !s.traits.NativeAccess {
		s.Skip("the source has no permissions of its own")
	}
	permissions := s.harness.Permissions
	if permissions.Share == nil {
		s.Fatal("a source with NativeAccess needs Harness.Permissions")
	}
	s.fill()
	name := s.name(2)
	permissions.Share(name, Readers{Public: true})
	first := s.listAll(s.cold)
	before, mark, view := first.Records[s.documents[name].key], first.Mark, View(first.Records)
	s.wantReaders("the first listing", before, []string{ada, kim, stranger})

	for _, people := range [][]string{{ada, kim}, {kim}, {}} {
		permissions.Share(name, Readers{People: people})
		if permissions.Wait != nil {
			permissions.Wait()
		}
		listing := s.list(mark, s.crashing)
		view.Apply(listing, mark)
		mark = listing.Mark

		after, live := view[before.Key]
		if !live || after.ChangeMarker() != before.ChangeMarker() || !after.Modified.Equal(before.Modified) {
			s.Fatalf("a change of readers alone turned %+v into %+v", before, after)
		}
		s.wantReaders("the listing", after, people)
		fetcher := s.harness.Open()
		s.wantReaders("GetValue", s.read(fetcher, s.documents[name]), people)
		closeSource(fetcher)
	}
}

// wantReaders judges a record as a consumer would, with the groups as they are now.
func (s *suite) wantReaders(how string, record source.Record, want []string) {
	s.Helper()
	var groups Groups
	if _, ok := s.src.(source.GroupReader); ok {
		groups = s.readGroups()
	}
	acl := s.aclOf(record)
	got := slices.DeleteFunc([]string{ada, kim, stranger}, func(person string) bool {
		return !access.Allowed(acl, groups.Principals(access.User(person)))
	})
	if !slices.Equal(got, want) {
		s.Errorf("by %s, %q may read; want %q. The ACL is %+v and the groups are %+v", how, got, want, acl, groups)
	}
}

// readGroups reads each page cold.
func (s *suite) readGroups(named ...string) Groups {
	s.Helper()
	groups := ReadGroups(s, func() source.GroupReader {
		src := s.harness.Open()
		s.Cleanup(func() { closeSource(src) })
		return src.(source.GroupReader)
	}, named...)
	for group := range groups.Members {
		if !s.src.(source.GroupReader).OwnsGroup(group) {
			s.Errorf("the source gives %q but does not own it", group)
		}
	}
	return groups
}

func (s *suite) namedGroupsAreAnswered() {
	reader, ok := s.src.(source.GroupReader)
	if !ok {
		s.Skip("the source is no GroupReader")
	}
	membership := s.harness.Membership
	if membership.Set == nil || membership.Hide == nil {
		s.Fatal("a GroupReader needs Harness.Membership")
	}
	for _, principal := range []string{"", "group:", "group:hr", access.User(ada)} {
		if reader.OwnsGroup(principal) {
			s.Errorf("the source claims %q", principal)
		}
	}

	// The first answers come before any listing.
	for _, people := range [][]string{{ada, kim}, {kim}, {}} {
		group := membership.Set(people...)
		groups := s.readGroups(group)
		got := slices.DeleteFunc([]string{ada, kim}, func(person string) bool {
			return !slices.Contains(groups.Principals(access.User(person)), group)
		})
		if !slices.Equal(got, people) || len(groups.Failed) > 0 {
			s.Errorf("%s holds %q, want %q; failed: %v", group, got, people, groups.Failed)
		}
	}

	s.fill()
	if share := s.harness.Permissions.Share; share != nil {
		share(s.name(2), Readers{People: []string{kim}})
	}
	s.listAll(s.cold)
	group, own := membership.Set(ada), s.readGroups()
	membership.Hide()
	groups := s.readGroups(group)
	if _, given := groups.Members[group]; given || groups.Failed[group] == nil {
		s.Errorf("%s, whose members are hidden, is not a failure: %+v", group, groups)
	}
	for other, members := range own.Members {
		if again, given := groups.Members[other]; !given || !slices.Equal(again, members) {
			s.Errorf("the failure of %s cost %s its members", group, other)
		}
	}
}
