package platform

import (
	"time"

	"github.com/tidemark-sync/tidemark/shared/budget"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
)

// stack is one of many functions. It can tell that another has died, or that a
// message is lost, only by the time that has passed.
type stack struct{ process kv.Token }

// Stack returns the platform of a Lambda function.
func Stack() Platform { return stack{kv.NewToken()} }

func (s stack) Process() kv.Token { return s.process }

func (stack) Holds(lease *ledger.Lease, now time.Time) bool {
	return lease != nil && now.Before(lease.Until)
}

func (stack) MessageLost(claim *ledger.Claim, now time.Time) bool { return !now.Before(claim.Due) }

func (stack) MayBeLost(now time.Time) keyrange.Span { return ledger.DueBy(now) }

func (stack) Budget(private bool) budget.Options { return budget.Options{Local: private} }

func (stack) Properties() Properties {
	return Properties{
		ClockSkew: LeaseMargin, ListLag: 2 * time.Second, MaxMoveWait: time.Hour,
		LosesMessages: true, ManyProcesses: true, Scheduled: true,
	}
}
