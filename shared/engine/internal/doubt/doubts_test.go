package doubt

import "testing"

func TestSucceeding(t *testing.T) {
	old := Doubts{Serials: Serials{Allow: 3, Deny: 7}}
	for _, c := range []struct {
		name string
		next Doubts
		want Serials
	}{
		{"the same doubts start no pass", Doubts{}, Serials{Allow: 3, Deny: 7}},
		{"a stale group bears on allow lists", Doubts{Stale: GroupSet{Names: []string{"group:hr"}}}, Serials{Allow: 4, Deny: 7}},
		{"unknown groups bear on deny lists", Doubts{Unknown: GroupSet{All: true}}, Serials{Allow: 3, Deny: 8}},
		{"so does a source's answer", Doubts{Answered: []string{"group:hr"}}, Serials{Allow: 3, Deny: 8}},
		{"so does a file that has been read", Doubts{Entries: []string{"@people"}}, Serials{Allow: 3, Deny: 8}},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := c.next.Succeeding(old).Serials; got != c.want {
				t.Errorf("got %+v, want %+v", got, c.want)
			}
		})
	}
}
