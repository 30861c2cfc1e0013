package platform

import (
	"time"

	"github.com/tidemark-sync/tidemark/shared/budget"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
)

// command is the only process that uses its ledger, and its queue loses nothing
// while it lives. What earlier processes left behind is taken up at once, and
// nothing of its own times out.
type command struct{ process kv.Token }

// Command returns the platform of a process that has locked its output folder.
func Command() Platform { return command{kv.NewToken()} }

func (c command) Process() kv.Token { return c.process }

func (c command) Holds(lease *ledger.Lease, _ time.Time) bool {
	return lease != nil && lease.Process == c.process
}

func (c command) MessageLost(claim *ledger.Claim, _ time.Time) bool { return claim.Sender != c.process }

func (command) MayBeLost(time.Time) keyrange.Span { return keyrange.Span{} }

// Budget is patient and always stored: waiting costs a command nothing, nor does recording a pause where status sees it.
func (command) Budget(bool) budget.Options { return budget.Options{Patience: time.Minute} }

func (command) Properties() Properties { return Properties{} }
