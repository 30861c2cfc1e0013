// Package platform describes the two ways to run the engine: as one command
// that has the ledger to itself, and as a stack of functions that share it.
// The engine chooses one when it is constructed.
package platform

import (
	"time"

	"github.com/tidemark-sync/tidemark/shared/budget"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
)

// Platform answers the questions on which the command and the stack differ.
type Platform interface {
	// Process marks this process's claims and leases.
	Process() kv.Token
	// Holds reports whether someone may still be working under a lease, which may be nil.
	Holds(lease *ledger.Lease, now time.Time) bool
	// MessageLost reports whether the message that was sent for a claim will never be handled.
	MessageLost(claim *ledger.Claim, now time.Time) bool
	// MayBeLost returns the part of a list of claims in which MessageLost can be true.
	MayBeLost(now time.Time) keyrange.Span
	// Budget returns the options of a source's budget. A private one has no rate to share.
	Budget(private bool) budget.Options
	Properties() Properties
}

// Properties are what a platform can do to the engine. The zero value is a single, reliable process.
type Properties struct {
	// ClockSkew is how far the clocks of two workers may differ.
	ClockSkew time.Duration
	// ListLag is how long a row usually takes, at most, to show on one of the ledger's lists.
	ListLag time.Duration
	// MaxMoveWait is how long a deletion waits for a fetcher that may find it to be a move. Zero is no limit.
	MaxMoveWait time.Duration
	// LosesMessages says that a message may be lost while its sender lives.
	LosesMessages bool
	// ManyProcesses work at once, and any may die or be frozen while the others go on.
	ManyProcesses bool
	// Scheduled says that passes are started by a clock, not by a person's command.
	Scheduled bool
}

// LeaseMargin is how long a lease outlasts its holder's deadline, and so how far clocks may differ.
const LeaseMargin = time.Minute
