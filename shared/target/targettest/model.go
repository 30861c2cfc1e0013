package targettest

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/engine/enginetest"
	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/target"
)

// Subject is an empty fake of one kind of target.
type Subject struct {
	Kind target.Kind
	// Fields configure a target for it, less the audience.
	Fields string
	// Holds returns what it has, each document as [Describe] has it.
	Holds func() []string
	// SetDown makes it refuse every request, or ends that.
	SetDown func(bool)
	// Finish, if set, completes what it is doing.
	Finish func()
}

// Describe names a document by its path and the hash of its body.
func Describe(path, hash string) string { return path + " " + hash }

// Seeds returns how many histories to run: more with TIDEMARK_TEST_LONG set.
func Seeds(quick uint64) uint64 {
	if os.Getenv("TIDEMARK_TEST_LONG") != "" {
		return 25 * quick
	}
	return quick
}

// RunModel runs random histories of a bucket or a drive. Events arrive late,
// twice and out of order; processes die; the target goes down; the audience is
// edited. After each, the target must hold exactly what the audience may see.
func RunModel(t *testing.T, seeds uint64, newSubject func(*testing.T) Subject) {
	for seed := range Seeds(seeds) {
		t.Run(fmt.Sprintf("seed %d", seed), func(t *testing.T) {
			script := enginetest.NewBucket()
			if seed%3 == 2 {
				script = enginetest.NewDrive()
			}
			m := &model{Subject: newSubject(t), random: rand.New(rand.NewPCG(seed, 7))}
			m.history = enginetest.NewHistory(script.Editor(), m.random)
			m.World = New(t, m.Kind, script, m.Fields+", audience: public")
			for range 3 {
				m.editAudience()
				for range 8 {
					m.step()
				}
				m.converge()
			}
		})
	}
}

type model struct {
	Subject
	*World
	random   *rand.Rand
	history  *enginetest.History
	audience string
	// queued are events that were not delivered, or are to be delivered again.
	queued []change.Event
}

func (m *model) editAudience() {
	m.audience = []string{"public", "group:staff", "group:staff"}[m.random.IntN(3)]
	m.history.Log = append(m.history.Log, "audience "+m.audience)
	m.SetTarget(fmt.Sprintf("%s, audience: %q", m.Fields, m.audience))
}

func (m *model) step() {
	m.history.Step()
	m.history.Step()
	m.queued = append(m.queued, m.News()...)
	m.random.Shuffle(len(m.queued), func(a, b int) { m.queued[a], m.queued[b] = m.queued[b], m.queued[a] })
	some := m.random.IntN(len(m.queued) + 1)
	m.SetDown(m.random.IntN(6) == 0)
	m.DeliverAndCrash(m.random, m.queued[:some])
	m.queued = m.queued[some-m.random.IntN(min(some, 2)+1):]
	switch m.random.IntN(8) {
	case 0:
		m.editAudience()
	case 1, 2, 3:
		m.finish()
	}
}

func (m *model) finish() {
	if m.Finish != nil {
		m.Finish()
	}
}

func (m *model) converge() {
	m.SetDown(false)
	m.DeliverAndCrash(m.random, m.queued)
	m.queued = nil
	for range 4 {
		m.Advance(7 * time.Hour)
		m.finish()
		m.Reconcile()
	}
	acls := map[string]*access.ACL{}
	for _, event := range m.Feed.Events() {
		if event.Type != change.Deleted {
			acls[event.Path] = event.ACL
		}
	}
	var want []string
	for path, body := range m.history.Bodies {
		if access.Allowed(acls[path], []string{m.audience}) {
			want = append(want, Describe(path, identity.Of(body).String()))
		}
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(m.Holds()))); diff != "" {
		m.T.Fatalf("the target differs (-want +got):\n%s\nafter:\n%s", diff, strings.Join(m.history.Log, "\n"))
	}
	m.WantHealth(target.OK)
}
