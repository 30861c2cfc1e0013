// Package engine makes every decision in Tidemark. The command and the Lambdas
// differ only in the adapters that they hand it.
//
// A lister compares a source with the ledger and claims the keys that differ
// (run.go, verdict.go). A fetcher works off claims (fetch.go, write.go,
// commit.go). A sweeper deletes what is known to be absent (settle.go). Three
// rules make a crash at any line harmless:
//
//  1. A claim is written before its message is sent and before the mark moves.
//  2. A version is reserved before the source is read, so a higher version
//     always carries a later reading.
//  3. A row names every place that an attempt may write before it writes there,
//     and is committed last. Whatever is left unfinished is done again.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark-sync/tidemark/shared/config"
	"github.com/tidemark-sync/tidemark/shared/corpus"
	"github.com/tidemark-sync/tidemark/shared/feed"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/queue"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// Opener turns configured sources into working ones.
type Opener interface {
	// Open reads the source's secrets afresh.
	Open(ctx context.Context, settings config.Source, env source.Env) (source.Source, error)
	// Redact masks every secret that Open has read.
	Redact(text string) string
}

// Options wire an engine up. Everything down to Feed is required.
type Options struct {
	Config  *config.Config
	Sources Opener
	Ledger  ledger.Ledger
	Queue   queue.Queue
	// Corpus holds bodies and sidecars; Groups holds group membership.
	Corpus, Groups corpus.Corpus
	Feed           feed.Feed

	// Output is the folder or s3:// prefix behind Corpus, which no source may include.
	Output string
	// GroupSources is required if Config has groups.
	GroupSources GroupSources
	// GroupLocks must be shared by the Exclusive engines that work side by side.
	GroupLocks *GroupLocks
	// Deployment rises with each deployment of a stack's configuration. An engine
	// gives way to one with a higher number.
	Deployment int64
	Log        *slog.Logger
	// Observe is told of work as it is done, from many goroutines.
	Observe func(source string, delta Counts)
	// Exclusive says that no other process uses the ledger and that Queue loses
	// nothing while this one lives. What others left behind is then taken up at
	// once, and nothing of our own times out.
	Exclusive bool
	// Settle is how long a hinted change waits for the other half of a move. Zero
	// means that no hints arrive.
	Settle time.Duration
	// Downloads caps the simultaneous reads from one source, and Writes the
	// simultaneous corpus writes of one batch.
	Downloads, Writes int
	Now               func() time.Time
}

// Engine is safe for concurrent use.
type Engine struct {
	opt Options
	// process marks this engine's claims and leases.
	process ledger.Token
	// lastControl is the latest reading of that note, and owners the result of groupOwners.
	lastControl atomic.Pointer[control]
	owners      atomic.Pointer[[]groupOwner]

	mu        sync.Mutex
	pipelines map[string]*pipeline
}

// New returns an engine. It opens each source when it first needs it.
func New(opt Options) *Engine {
	opt.Downloads, opt.Writes = cmp.Or(opt.Downloads, 64), cmp.Or(opt.Writes, 16)
	opt.Log = cmp.Or(opt.Log, slog.New(slog.DiscardHandler))
	opt.GroupLocks = cmp.Or(opt.GroupLocks, &GroupLocks{})
	if opt.Observe == nil {
		opt.Observe = func(string, Counts) {}
	}
	if opt.Now == nil {
		opt.Now = time.Now
	}
	return &Engine{opt: opt, process: kv.NewToken(), pipelines: map[string]*pipeline{}}
}

// ErrUnknownSource says that the configuration has no source of the name asked for.
var ErrUnknownSource = errors.New("no such source in the configuration")

// Source returns the named source, open.
func (e *Engine) Source(ctx context.Context, name string) (source.Source, error) {
	p, err := e.open(ctx, name)
	if err != nil {
		return nil, err
	}
	return p.connection.Load().Source, nil
}

// Close closes the sources.
func (e *Engine) Close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, p := range e.pipelines {
		p.connection.Load().close()
	}
	clear(e.pipelines)
	e.owners.Store(nil)
}

func (e *Engine) configured(name string) (config.Source, bool) {
	i := slices.IndexFunc(e.opt.Config.Sources, func(s config.Source) bool { return s.Name == name })
	if i < 0 {
		return config.NewSource(name, ""), false
	}
	return e.opt.Config.Sources[i], true
}

// pipeline returns the engine's view of a source, which need not be open or even configured.
func (e *Engine) pipeline(name string) *pipeline {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.pipelines[name] == nil {
		settings, _ := e.configured(name)
		e.pipelines[name] = newPipeline(e, settings)
	}
	return e.pipelines[name]
}

func (e *Engine) open(ctx context.Context, name string) (*pipeline, error) {
	if _, ok := e.configured(name); !ok {
		return nil, fmt.Errorf("%q: %w", name, ErrUnknownSource)
	}
	p := e.pipeline(name)
	return p, p.connect(ctx)
}
