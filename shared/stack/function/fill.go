package function

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/engine"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/stack"
	"github.com/tidemark-sync/tidemark/shared/target"
)

const (
	fillPage = 100
	// changeover outlasts a deployment, during which functions of the old one
	// still publish events that a new target does not get.
	changeover = time.Hour
)

// filling is how far a target has been given what was published without it. A
// first pass over the ledger gives it everything, and a second, after the
// changeover, whatever changed during that.
type filling struct {
	// Queue is the delivery queue. Without the same one, events were missed.
	Queue  string    `json:"queue"`
	Began  time.Time `json:"began"`
	Passes int       `json:"passes,omitempty"`
	// Source and After are the last row that the pass under way has dealt with.
	Source string `json:"source,omitempty"`
	After  []byte `json:"after,omitempty"`
}

func (f filling) due(now time.Time) bool {
	return f.Passes == 0 || f.Passes == 1 && now.Sub(f.Began) > changeover
}

func (f filling) wants(row ledger.Row) bool {
	return f.Passes == 0 || time.UnixMilli(row.Version).After(f.Began.Add(-changeover))
}

// filler is one invocation's part in a filling.
type filler struct {
	engine *engine.Engine
	ledger ledger.Ledger
	corpus string
	target *target.Target
	fills  kv.Table[filling]
	state  filling
	// token is that of the state as it was last read or written.
	token ledger.Token
}

// errPaused says that time is short, or that another invocation has overtaken this one.
var errPaused = errors.New("the fill is left to another invocation")

// fill goes on until there is no more to do, or it is paused.
func (d *deliverer) fill(ctx context.Context, t *target.Target) error {
	fills := stack.FillTable[filling](d.ledger)
	state, token, err := fills.Read(ctx, t.Name())
	if err != nil {
		return err
	}
	if state.Queue != d.queueURL {
		state = filling{Queue: d.queueURL, Began: time.Now()}
	}
	f := filler{engine: d.engine, ledger: d.ledger, corpus: d.config.Corpus, target: t, fills: fills, state: state, token: token}
	for err == nil && f.state.due(time.Now()) {
		err = f.pass(ctx)
	}
	if errors.Is(err, errPaused) || errors.Is(err, engine.ErrSuperseded) {
		return nil
	}
	return err
}

func (f *filler) pass(ctx context.Context) error {
	names, err := f.engine.Names(ctx)
	if err != nil {
		return err
	}
	next, _ := slices.BinarySearch(names, f.state.Source)
	for _, name := range names[next:] {
		if name != f.state.Source {
			f.state.Source, f.state.After = name, nil
		}
		if err := f.passOverSource(ctx); err != nil {
			return err
		}
	}
	f.state.Source, f.state.After, f.state.Passes = "", nil, f.state.Passes+1
	return f.save(ctx)
}

// passOverSource goes by rows, since only they can be read from a given place.
func (f *filler) passOverSource(ctx context.Context) error {
	var page []ledger.Row
	for row, err := range f.ledger.Scan(ctx, f.state.Source, keyrange.Span{After: string(f.state.After)}) {
		if err != nil {
			return err
		}
		page = append(page, row)
		if len(page) < fillPage {
			continue
		}
		if err := f.give(ctx, page); err != nil {
			return err
		}
		page = page[:0]
	}
	return f.give(ctx, page)
}

// give delivers the last events of the next rows, and saves the place after them.
func (f *filler) give(ctx context.Context, rows []ledger.Row) error {
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < time.Minute {
		return errPaused
	}
	if err := f.engine.CheckRevision(ctx); err != nil {
		return err
	}
	ids := map[string]bool{}
	for _, row := range rows {
		f.state.After = []byte(row.Key)
		if f.state.wants(row) {
			ids[row.Location.IDOf(f.corpus, f.state.Source, row.Key).String()] = true
		}
	}
	recalled, err := f.ledger.Recall(ctx, f.state.Source, slices.Collect(maps.Keys(ids)))
	var events []change.Event
	for _, event := range recalled {
		if event != nil {
			events = append(events, *event)
		}
	}
	if len(events) > 0 && err == nil {
		err = f.target.Deliver(ctx, events)
	}
	if err != nil {
		return err
	}
	return f.save(ctx)
}

func (f *filler) save(ctx context.Context) error {
	entry, err := f.fills.Encode(f.target.Name(), &f.state)
	if err != nil {
		return err
	}
	// The table's own Swap would not give the token that the next one needs.
	entry.Token = kv.NewToken()
	won, err := f.ledger.SwapEntry(ctx, stack.Fills, f.token, entry)
	f.token = entry.Token
	if !won && err == nil {
		return errPaused
	}
	return err
}
