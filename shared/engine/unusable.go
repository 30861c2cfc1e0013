package engine

import (
	"context"
	"errors"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/config"
	"github.com/tidemark-sync/tidemark/shared/errclass"
	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/queue"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// refuse answers a message for a source that cannot be used at all. The next pass
// starts whatever is dropped here again; only a hint would be lost, so it is kept.
func (p *pipeline) refuse(ctx context.Context, message queue.Message, cause error) error {
	if message.Task == queue.Restate {
		standIn, _, err := p.standIn(ctx, cause)
		if standIn != nil {
			_, err = standIn.fetch(ctx, message)
		}
		if standIn != nil || err != nil {
			return err
		}
	}
	if !isMistake(cause) && isSourceError(cause) && message.Task != queue.List {
		return cause
	}
	p.observe(Counts{Failed: 1})
	p.log.Error("the source cannot be used", "error", cause)
	return p.noteUnusable(ctx, cause, message.Task == queue.List || message.Task == queue.Sweep)
}

// isMistake reports whether a source's settings or secrets are wrong, so that trying again cannot help.
func isMistake(err error) bool {
	_, ok := errors.AsType[*config.Error](err)
	return ok || isBound(err)
}

// refuseSync is refuse for Sync. It lets status show the cause if the source
// has been synced before. What was typed may be another place under its name, and so closes nothing.
func (p *pipeline) refuseSync(ctx context.Context, cause error, drain func(context.Context) error) error {
	s, _, err := p.loadState(ctx)
	if err != nil || s.Place == "" || !isSourceError(cause) && (!isBound(cause) || p.settings.Typed) {
		return errors.Join(cause, err)
	}
	return errors.Join(cause, p.syncOwnGroups(ctx), p.noteUnusable(ctx, cause, !p.settings.Typed), drain(ctx))
}

// noteUnusable records the cause. In place of a pass it also guards access, as a refused pass does.
func (p *pipeline) noteUnusable(ctx context.Context, cause error, pass bool) error {
	_, err := p.updateState(ctx, func(s *state) error {
		s.Error, s.Failures, s.Triggered, s.Unclean = cause.Error(), s.Failures+1, p.now(), true
		s.Prompted = p.prompt(s)
		return p.fence(ctx, s.control)
	})
	if err != nil || !pass {
		return err
	}
	standIn, s, err := p.standIn(ctx, cause)
	if standIn == nil {
		return err
	}
	// Rules for a place known to be another say nothing of these documents.
	byRules := s.Rules != p.policy.rules && s.Narrowed != p.policy.rules && !isBound(cause)
	if byRules || p.doubtsChanged(&s, s.Applied) {
		err = standIn.narrowAccess(ctx, !isBound(cause))
	}
	if s.NativeAccess && isMistake(cause) {
		err = errors.Join(err, standIn.noteRefusal(ctx, s.Refused))
	}
	return errors.Join(err, standIn.resendRestatements(ctx))
}

// narrowAccess shuts out the readers whom the doubts, and perhaps the rules, no longer
// admit. It lets no one in, since there is no telling whether the address still names the same place.
func (p *pipeline) narrowAccess(ctx context.Context, byRules bool) error {
	s, err := p.updateState(ctx, func(s *state) error {
		if s.adjust(p.policy); s.Pass != nil {
			s.Pass.Scope = identity.Hash{} // It would not come back to the rows that it has passed.
		}
		return nil
	})
	if err != nil {
		return err
	}
	guard, err := p.newGuard(ctx, s.control)
	if err != nil {
		return err
	}
	err = p.restate(ctx, p.ledger.Scan(ctx, p.name, keyrange.Span{}), everyRow, func(record *source.Record) grant {
		if !byRules {
			return guard.narrow(fingerprinted(record.ACL))
		}
		return guard.narrow(fingerprinted(access.Intersect(p.policy.reassess(record, s.NativeAccess).acl, record.ACL)))
	})
	if err != nil {
		return err
	}
	_, err = p.updateState(ctx, func(next *state) error {
		if next.Applied = s.control.Doubts.Serials; byRules {
			next.Narrowed = p.policy.rules
		}
		return nil
	})
	return err
}

// standIn returns a pipeline that can close or narrow the access of a source that is out of reach.
func (p *pipeline) standIn(ctx context.Context, cause error) (*pipeline, state, error) {
	s, _, err := p.loadState(ctx)
	if err != nil || s.Corpus != p.opt.Config.Corpus {
		return nil, s, err
	}
	if isMistake(cause) {
		cause = errclass.Errorf(errclass.ErrPermanent, "%s", cause)
	} else if !isSourceError(cause) {
		return nil, s, nil
	}
	standIn := newPipeline(p.Engine, p.settings)
	standIn.attach(unopened{cause})
	return standIn, s, nil
}

// unopened is a source that refuses every request. It has NativeAccess so that
// a fetcher publishes the access that was claimed, and not what the rules say.
type unopened struct{ err error }

func (unopened) Traits() source.Traits { return source.Traits{NativeAccess: true} }

func (u unopened) ListKeys(context.Context, source.ListRequest) (source.Page, error) {
	return source.Page{}, u.err
}

func (u unopened) GetValue(context.Context, string) (source.Value, error) {
	return source.Value{}, u.err
}

func (u unopened) Lookup(context.Context, string) (source.Record, error) {
	return source.Record{}, u.err
}

func (u unopened) ReadAccess(context.Context, string) (*access.ACL, error) { return nil, u.err }
