package engine

import (
	"context"
	"errors"
	"path"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/errclass"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// lookAgain replaces claimed records that may be older than what was published.
// One that cannot be confirmed lets no one in whom the last event kept out.
func (b *batch) lookAgain(ctx context.Context, jobs []*job) {
	if _, findable := able[source.Finder](b.pipeline); !findable {
		return
	}
	for i, answer := range b.lookUpAll(ctx, keysOf(jobs)) {
		j, record := jobs[i], &answer.record
		switch {
		case answer.err != nil:
			j.err = interruption(ctx, answer.err)
		case record.Deleted || b.policy.objection(record) != "":
			j.err = errGone
		default:
			tidy(record)
			g, err := grantOf(record.ACL)
			record.Key, record.ACL = j.row.Key, g.acl
			j.record, j.accessUnread = record, record.AccessRef != "" || err != nil
			continue
		}
		claimed := j.record.ACL
		if j.accessUnread, j.record.ACL = false, nil; j.last != nil && !j.redo() {
			j.record.ACL = access.Intersect(claimed, j.last.ACL)
		}
	}
}

// confirmAccess gives each job the access that the configuration and the doubts
// call for now, which may not be what they did when it was claimed.
//
// An old function must not act on its own rules. It need not ask whether it is
// one if it only publishes what was claimed and changes nobody's access: the
// pass that a new configuration starts will see both claim and lease.
func (b *batch) confirmAccess(ctx context.Context, jobs []*job) error {
	jobs = only(jobs, func(j *job) bool { return j.record != nil && j.record.Path != "" })
	grants, decides := make([]grant, len(jobs)), false
	for i, j := range jobs {
		grants[i] = b.policy.reassess(j.record, b.traits.NativeAccess)
		claimed := j.row.Claim.Record
		decides = decides || claimed == nil || grants[i].fingerprint != claimed.ACL.Fingerprint() ||
			j.row.Live && grants[i].fingerprint != j.row.Access || j.redo() || errors.Is(j.err, errGone) || errors.Is(j.err, errTooLarge)
	}
	var guard *guard
	if decides {
		c, err := b.loadControl(ctx)
		if err == nil {
			err = b.fence(ctx, c)
		}
		if err == nil {
			guard, err = b.newGuard(ctx, c)
		}
		if err != nil {
			return err
		}
	}
	for i, j := range jobs {
		j.record.ACL = guard.narrow(grants[i]).acl
	}
	return nil
}

// maxAccessAttempts is how often a passing error may leave a document's old access standing.
const maxAccessAttempts = 5

// readAccess reads the access that the lister could not.
func (b *batch) readAccess(ctx context.Context, j *job) {
	g, err := unknownAccess, errACLTooLarge
	if j.record.AccessRef != "" {
		g, err = b.resolver.read(ctx, b.pipeline, j.record.AccessRef)
	}
	j.record.ACL = g.acl
	if err == nil {
		return
	}
	j.err = interruption(ctx, err)
	claim := j.row.Claim
	if !isFailure(j.err) {
		j.aim, j.record = leave, nil
		return
	}
	persistent := errclass.IsPermanent(err) || claim.Failure != nil && claim.Failure.Attempts+1 >= maxAccessAttempts
	// A document that has moved to another folder may have left its readers behind.
	unchanged := j.last != nil && path.Dir(j.last.Path) == path.Dir(j.record.Path) && sameContent(j.record, &j.row.Committed)
	if unchanged && !persistent && !claim.AccessDoubted {
		j.record.ACL = j.last.ACL
	}
}
