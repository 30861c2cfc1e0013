package engine

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/tidemark-sync/tidemark/shared/catalog"
	"github.com/tidemark-sync/tidemark/shared/errclass"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// listing is one invocation's work on a pass.
type listing struct {
	*pipeline
	// mu guards pass.
	mu sync.Mutex
	*pass
	// before is the source's state when the invocation began.
	before   state
	stop     time.Time
	saved    time.Time
	resolver resolver
	// notedMentions holds each mention that this invocation has stored.
	notedMentions sync.Map
	// claiming has a place for each batch of claims that is being written.
	claiming chan struct{}
	// ownsQueue says that every queued claim is this process's, so that none can be stranded.
	ownsQueue bool
	// take receives the findings that call for more than a bypass. A survey
	// replaces it, and then no row is written.
	take   func(ctx context.Context, findings []finding) error
	survey bool
}

func newListing(ctx context.Context, p *pipeline, s state, guard *guard) *listing {
	l := &listing{pipeline: p, pass: s.Pass, before: s, stop: stoppingTime(ctx), saved: p.now()}
	l.take, l.claiming = l.claimAll, make(chan struct{}, maxClaimers)
	l.resolver.guard = guard
	// A page with many containers must not outlast the invocation.
	l.resolver.defers = func() error { return pastTime(l.stop) }
	return l
}

// run lists until the pass is complete, starting afresh once if a cursor has expired.
func (l *listing) run(ctx context.Context) error {
	list := l.listStream
	if l.traits.Ordered {
		list = l.listRanges
	}
	err := list(ctx)
	if errors.Is(err, errclass.ErrCursorExpired) {
		l.log.Info("listing everything afresh", "reason", err)
		l.restart(l.traits.Ordered, l.now())
		err = list(ctx)
	}
	return err
}

// save stores the pass and whatever else change alters, provided that the lease is still ours.
func (l *listing) save(ctx context.Context, change func(*state)) (state, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.saved = l.now()
	return l.updateState(ctx, func(s *state) error {
		if s.Lease == nil || s.Lease.ID != l.before.Lease.ID {
			return errLeaseLost
		}
		s.Pass, s.Denies = l.pass, s.Denies || l.Denies
		change(s)
		return nil
	})
}

func (l *listing) checkpoint(ctx context.Context) error {
	s, err := l.save(ctx, func(s *state) {
		s.Lease, s.Error, s.Failures = l.newLease(ctx, s.Lease.ID), "", 0
	})
	if err == nil && l.superseded(s.control) {
		return &errclass.ThrottledError{Wait: supersededWait} // A new function goes on, and starts afresh if it must.
	}
	return err
}

// page fetches one page and deals with what it says besides its records.
func (l *listing) page(ctx context.Context, request source.ListRequest) (source.Page, error) {
	page, err := ask(ctx, l.pipeline, func(s source.Source) (source.Page, error) { return s.ListKeys(ctx, request) })
	if err != nil {
		return page, err
	}
	for _, warning := range page.Warnings {
		if l.note(&l.Warnings, l.opt.Sources.Redact(warning)) {
			l.log.Warn(l.opt.Sources.Redact(warning))
		}
	}
	page.Records = slices.DeleteFunc(page.Records, func(record source.Record) bool {
		tooLong := len(record.Key) > catalog.MaxKeyBytes
		if tooLong && !record.Deleted && l.policy.objection(&record) == "" {
			l.fail("key too long", errors.New(shorten(record.Key, 200)+"… is longer than 8 KiB: shorten or exclude it"))
		}
		return tooLong
	})
	// What is excluded leaves the corpus, whether or not it can be listed.
	page.Gaps = slices.DeleteFunc(page.Gaps, func(gap source.Gap) bool { return !l.policy.misses(gap) })
	for _, gap := range page.Gaps {
		l.fail("part of the source was not listed, so nothing in it is deleted", l.blame(gap.Err))
		if err := l.coverGap(ctx, gap); err != nil {
			return page, err
		}
	}
	return page, nil
}

// fail reports a failure that does not stop the pass.
func (l *listing) fail(what string, err error) {
	l.observe(Counts{Failed: 1})
	l.log.Warn(what, "error", err)
	l.note(&l.Gaps, err.Error())
}

// maxNotes is how many warnings or gaps a pass keeps for status.
const maxNotes = 10

// note adds text to a list of the pass, and reports whether it was new.
func (l *listing) note(notes *[]string, text string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	text = shorten(text, maxReasonBytes)
	fresh := !slices.Contains(*notes, text)
	if fresh && len(*notes) < maxNotes {
		*notes = append(*notes, text)
	}
	return fresh
}

func (l *listing) terms() terms {
	t := l.newTerms(l.Started, !l.Full)
	t.reindex = l.Reindex
	return t
}

// maxLiveDownloads is how many downloads one pass may treat as live changes.
// More than that is a bulk load, and must not hold up tomorrow's edit.
const maxLiveDownloads = 1000

// maxClaimers bounds the writing that is left to do when time runs out.
const maxClaimers = 4
