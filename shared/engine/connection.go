package engine

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark-sync/tidemark/shared/budget"
	"github.com/tidemark-sync/tidemark/shared/errclass"
	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// connection is a source opened with one reading of its secrets.
type connection struct {
	source.Source
	// renewed is when it replaced a connection whose credentials were refused.
	renewed time.Time
	proven  atomic.Bool
	// bound says that the name is known to be bound to the source's place.
	bound atomic.Bool
}

func (c *connection) close() {
	if c == nil {
		return
	}
	if closer, ok := c.Source.(io.Closer); ok {
		_ = closer.Close() // Sources only read, so nothing can be lost.
	}
}

func (p *pipeline) connect(ctx context.Context) error {
	p.connecting.Lock()
	defer p.connecting.Unlock()
	if p.connection.Load() != nil {
		return nil
	}
	src, err := p.openSource(ctx)
	if err == nil {
		p.attach(src)
	}
	return err
}

// attach gives the pipeline its first connection.
func (p *pipeline) attach(src source.Source) {
	p.traits = src.Traits()
	if p.traits.Files {
		p.policy.leaveOutNonDocuments()
	}
	p.limit = cmp.Or(p.settings.Budget, p.traits.Budget)
	p.limit.Name = cmp.Or(p.limit.Name, "source:"+p.name)
	options := budget.Options{Local: p.backsOffAlone(), Now: p.opt.Now}
	if p.opt.Exclusive {
		// Waiting costs a command nothing, nor does noting a pause where status sees it.
		options.Patience, options.Local = time.Minute, false
	}
	p.gate.Bucket = budget.New(p.ledger, p.limit, options)
	most := min(cmp.Or(p.traits.Concurrency, p.opt.Downloads), p.opt.Downloads)
	p.live, p.backfill = newLimiter(most, p.gate.Refusals), newLimiter(most, p.gate.Refusals)
	p.connection.Store(&connection{Source: src})
}

func (p *pipeline) openSource(ctx context.Context) (source.Source, error) {
	store := &ledger.Store{Entries: p.ledger, Source: p.name, Prefix: storePrefix("")}
	src, err := p.opt.Sources.Open(ctx, p.settings, source.Env{
		Name:     p.name,
		Dir:      p.opt.Config.Dir,
		Output:   p.opt.Output,
		Overlap:  p.settings.Overlap,
		MaxSize:  p.settings.MaxSize,
		Excludes: p.policy.excludes,
		Includes: p.policy.includes,
		Gate:     p.newGate(),
		Store:    store,
	})
	if err != nil {
		return nil, p.blame(err)
	}
	store.Prefix = storePrefix(src.Traits().Place)
	return src, nil
}

// storePrefix keeps a name that is purged and used for another place from finding the old state.
func storePrefix(place string) string { return "store/" + identity.Of(place).String()[:8] + "/" }

// renew replaces a connection whose credentials were refused, and reports
// whether there is now another to try.
func (p *pipeline) renew(ctx context.Context, refused *connection) bool {
	p.connecting.Lock()
	defer p.connecting.Unlock()
	if p.connection.Load() != refused {
		return true
	}
	if !refused.proven.Load() && p.now().Sub(refused.renewed) < time.Minute {
		return false
	}
	src, err := p.openSource(ctx)
	if err != nil {
		p.log.Warn("cannot read the credentials again", "error", err)
		return false
	}
	renewed := &connection{Source: src, renewed: p.now()}
	if place := src.Traits().Place; place != p.traits.Place {
		p.log.Warn("the new credentials are not used", "error", &BoundError{p.name, "place", p.traits.Place, place})
		renewed.close()
		return false
	}
	p.connection.Store(renewed)
	refused.close()
	return true
}

// ask makes one call to the source, renewing its credentials once if they are refused.
func ask[T any](ctx context.Context, p *pipeline, call func(source.Source) (T, error)) (T, error) {
	conn := p.connection.Load()
	answer, err := call(conn.Source)
	if errors.Is(err, errclass.ErrAuth) && p.renew(ctx, conn) {
		conn = p.connection.Load()
		answer, err = call(conn.Source)
	}
	if err != nil {
		return answer, p.blame(err)
	}
	conn.proven.Store(true)
	return answer, nil
}

// able reports whether the source has the optional ability T.
func able[T any](p *pipeline) (ability T, ok bool) {
	// A purge does not open the source.
	if conn := p.connection.Load(); conn != nil {
		ability, ok = conn.Source.(T)
	}
	return ability, ok
}

// gate is the budget as a source sees it.
type gate struct {
	p *pipeline
	// stored is the budget in the ledger, where status looks.
	stored func() *budget.Bucket
}

func (p *pipeline) newGate() gate {
	return gate{p, sync.OnceValue(func() *budget.Bucket { return budget.New(p.ledger, p.limit, budget.Options{Now: p.opt.Now}) })}
}

// backsOffAlone reports whether the budget is kept in this process only.
func (p *pipeline) backsOffAlone() bool { return p.traits.Elastic && p.limit.PerSecond == 0 }

type patientKey struct{}

// patiently returns a context whose requests wait for the budget, however long it takes.
func patiently(ctx context.Context) context.Context {
	return context.WithValue(ctx, patientKey{}, true)
}

func (g gate) Wait(ctx context.Context, cost int) error {
	for {
		err := g.p.gate.Wait(ctx, cost)
		wait, throttled := errclass.ThrottledFor(err)
		if !throttled || ctx.Value(patientKey{}) == nil {
			return err
		}
		if err := g.p.sleep(ctx, wait); err != nil {
			return err
		}
	}
}

func (g gate) Pause(ctx context.Context, wait time.Duration) {
	if g.p.gate.Pause(ctx, wait); wait > 0 && g.p.backsOffAlone() {
		g.stored().Pause(ctx, wait)
	}
}

// rest lets the source close idle connections, unless the process goes on working.
func (p *pipeline) rest() {
	if rester, ok := able[source.Rester](p); ok && !p.opt.Exclusive {
		rester.Rest()
	}
}

// SourceError is a failure of a source, as opposed to one of Tidemark's own
// storage. Its text holds no secret.
type SourceError struct {
	text  string
	cause error
}

func (e *SourceError) Error() string { return e.text }
func (e *SourceError) Unwrap() error { return e.cause }

// maxReasonBytes bounds the text of an error, which rows and notes store.
const maxReasonBytes = 2000

func (p *pipeline) blame(err error) error {
	return &SourceError{text: shorten(p.opt.Sources.Redact(err.Error()), maxReasonBytes), cause: err}
}

func isSourceError(err error) bool {
	_, ok := errors.AsType[*SourceError](err)
	return ok
}
