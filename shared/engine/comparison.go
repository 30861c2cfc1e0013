package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// comparison gathers the findings of one page. Nearly all are bypassed at once.
type comparison struct {
	*listing
	terms    terms
	now      time.Time
	findings []finding
	counts   Counts
	// mentions holds the groups that its ACLs name. Neighbours often share an ACL, the lastGathered.
	mentions     map[shelved]bool
	lastGathered *access.ACL
	lastConflict []string
	// lacking are live rows that the listing lacks, perhaps because their paths are now left out.
	lacking []ledger.Row
	// met counts the rows met, and unknown the wanted keys that had none.
	met                           ledger.Totals
	unknown, busy, missed, spared int64
}

func (l *listing) compare() *comparison {
	return &comparison{listing: l, terms: l.terms(), now: l.now(), mentions: map[shelved]bool{}}
}

// listed compares a record with its row.
func (c *comparison) listed(ctx context.Context, row ledger.Row, record *source.Record) error {
	f := c.find(ctx, row, record, &c.resolver, &c.counts)
	if f.presence == present {
		c.gatherMentions(f.given)
		c.noteConflict(f.conflict, f.Path)
		if row.Token == 0 {
			c.unknown++
		}
	}
	return c.add(ctx, &f)
}

func (c *comparison) noteConflict(rules []string, path string) {
	if rules == nil || slices.Equal(rules, c.lastConflict) {
		return
	}
	c.lastConflict = rules
	conflict := fmt.Sprintf("the access rules %q and %q overlap and have no reader in common, so what both match admits no one; add a rule for it that lies within both", rules[0], rules[1])
	if c.note(&c.Conflicts, conflict) {
		c.log.Warn(conflict, "path", path)
	}
}

// unlisted takes a row that a complete listing left out.
func (c *comparison) unlisted(ctx context.Context, row ledger.Row) error {
	_, omits := able[source.Omitter](c.pipeline)
	mayBeLeftOut := c.before.Scope != c.Scope || c.accessOutdated() || omits && row.Absence == nil || row.Absence != nil && row.Absence.Excluded
	if !row.Live && row.Claim == nil || !mayBeLeftOut {
		return c.add(ctx, &finding{row: row, presence: missing})
	}
	if c.lacking = append(c.lacking, row); len(c.lacking) < batchSize {
		return nil
	}
	return c.sortOutLacking(ctx)
}

// sortOutLacking tells the documents that are missing from those in a folder that
// is no longer entered. The missing may stay for long, so their access must be right.
func (c *comparison) sortOutLacking(ctx context.Context) error {
	rows := c.lacking
	c.lacking = nil
	last, err := c.lastEvents(ctx, rows)
	if err != nil {
		return err
	}
	var staying []ledger.Row
	for i, row := range rows {
		f := finding{row: row, presence: missing}
		if c.leftOut(last[i]) != "" {
			f.presence = unwanted
		} else {
			staying = append(staying, row)
		}
		if err := c.add(ctx, &f); err != nil {
			return err
		}
	}
	if len(staying) == 0 || c.survey || !c.accessOutdated() {
		return nil
	}
	return c.restateRows(ctx, staying, everyRow, c.reassess)
}

// leftOut returns why the path that a document was last published under is not wanted now, or "".
func (p *pipeline) leftOut(last *change.Event) string {
	if last == nil || last.Path == "" {
		return ""
	}
	objection := p.policy.objectionToPath(last.Path, last.RealPath)
	if omitter, ok := able[source.Omitter](p); ok && objection == "" {
		return omitter.Omits(last.Path)
	}
	return objection
}

func (c *comparison) add(ctx context.Context, f *finding) error {
	c.met.Count(&f.row, 1)
	if f.row.Live && f.presence == missing {
		c.missed++
	}
	switch v := c.terms.judge(f, c.now); v {
	case bypass:
		c.counts.Bypassed++
		return nil
	case ignore:
		if v.spares(f) {
			c.spared++
		}
		if c.survey && f.row.Absence != nil {
			break // Its deletion is still to come.
		}
		if !f.row.Settled() || f.row.Live {
			c.busy++
		}
		return nil
	}
	c.busy++
	if c.findings = append(c.findings, *f); len(c.findings) < batchSize {
		return nil
	}
	return c.store(ctx)
}

// flush finishes with the rows so far.
func (c *comparison) flush(ctx context.Context) error {
	if err := c.sortOutLacking(ctx); err != nil {
		return err
	}
	return c.store(ctx)
}

// store makes the findings so far durable, and then counts them.
func (c *comparison) store(ctx context.Context) error {
	if err := c.noteMentions(ctx); err != nil {
		return err
	}
	if len(c.findings) > 0 {
		if err := c.take(ctx, c.findings); err != nil {
			return err
		}
	}
	c.observe(c.counts)
	c.mu.Lock()
	c.Listed += c.counts.Listed
	c.Unwanted += c.counts.Skipped
	c.Live += c.met.Documents
	c.Unreadable += c.met.Unreadable
	c.Busy += c.busy
	c.Missed += c.missed
	c.Spared += c.spared
	c.mu.Unlock()
	c.findings, c.counts, c.met, c.busy, c.missed, c.spared = nil, Counts{}, ledger.Totals{}, 0, 0, 0
	return nil
}

func (l *listing) claimAll(ctx context.Context, findings []finding) error {
	defer func() { <-l.claiming }()
	select {
	case l.claiming <- struct{}{}:
	default:
		// Those ahead are making progress, so this page can be left to the next invocation.
		l.claiming <- struct{}{}
		if err := pastTime(l.stop); err != nil {
			return err
		}
	}
	l.mu.Lock()
	for i := range findings {
		f := &findings[i]
		if f.presence != present {
			l.Unsettled = true
			continue
		}
		if claimed := f.row.Claim != nil && claimCovers(&f.row, f.sighting); !claimed && (f.row.Adopted || !sameContent(f.Record, &f.row.Committed)) {
			l.Downloads++
			f.backfill = l.First || l.Downloads > maxLiveDownloads
		} else {
			f.backfill = l.Reindex != nil
		}
		f.arrival = f.KeyIsPath && !f.row.Live && l.Documents > 0
		l.Unsettled = l.Unsettled || f.arrival
		l.Reshared = l.Reshared || f.changesAccess(&f.row.Committed)
	}
	l.mu.Unlock()
	if err := l.noteSizes(ctx, findings); err != nil {
		return err
	}
	resend := !l.opt.Exclusive && (l.before.Unclean || l.Sweep && !l.First)
	verdicts, err := l.claim(ctx, claimer{terms: l.terms(), park: true, resend: resend}, findings)
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, v := range verdicts {
		if v.spares(&findings[i]) {
			l.Spared++
		}
	}
	return err
}
