package engine

import (
	"context"
	"errors"
	"time"

	"github.com/tidemark-sync/tidemark/shared/errclass"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/ledger"
)

// refusalGrace is how long a source's own ACLs stand once it refuses to confirm
// them. Closing them empties every index, which one botched rotation of a secret
// must not do; never closing them would let a removed reader in for good.
const refusalGrace = 24 * time.Hour

// guardAccess keeps a source that cannot be listed from keeping a revoked reader in.
func (l *listing) guardAccess(ctx context.Context, cause error) (err error) {
	if l.accessOutdated() {
		err = l.restate(ctx, l.ledger.Scan(ctx, l.name, keyrange.Span{}), everyRow, l.reassess)
		if err == nil {
			_, err = l.save(ctx, func(s *state) {
				if !l.superseded(s.control) {
					s.Rules, s.Applied = l.policy.rules, l.Doubts
				}
			})
		}
	}
	if l.traits.NativeAccess && errclass.IsPermanent(cause) {
		err = errors.Join(err, l.noteRefusal(ctx, l.before.Refused))
	}
	return errors.Join(err, l.resendRestatements(ctx))
}

// noteRefusal starts the grace of a source with its own ACLs, or closes access if
// the grace that began at refused is over. Another then starts, for whatever a
// pass reopens without reaching its end.
func (p *pipeline) noteRefusal(ctx context.Context, refused time.Time) error {
	if !refused.IsZero() {
		if p.now().Sub(refused).Abs() < refusalGrace {
			return nil
		}
		if err := p.closeAccess(ctx); err != nil {
			return err
		}
	}
	_, err := p.updateState(ctx, func(s *state) error { s.Refused = p.now(); return nil })
	return err
}

// closeAccess makes every ACL unknown. First it asks for the sweep that will read them again.
func (p *pipeline) closeAccess(ctx context.Context) error {
	p.log.Warn("the source has been refusing for a day, so its documents admit no one until it is listed again")
	_, err := p.updateState(ctx, func(s *state) error { s.Wanted = request{Sweep: true}.with(s.Wanted); return nil })
	if err != nil {
		return err
	}
	return p.restate(ctx, p.ledger.Scan(ctx, p.name, keyrange.Span{}), everyRow, closed)
}

// resendRestatements queues the changes of access whose message was lost. The
// other stranded claims need the source, and would only use up their attempts.
func (p *pipeline) resendRestatements(ctx context.Context) error {
	now := p.now()
	wanted := func(row *ledger.Row) bool { return p.stranded(row, now) && restates(row) }
	span := ledger.DueBy(now)
	if p.opt.Exclusive {
		span = keyrange.Span{}
	}
	return inBatches(p.ledger.Select(ctx, p.name, ledger.Queued, span), wanted, func(rows []ledger.Row) error {
		return p.requeue(ctx, rows, wanted)
	})
}
