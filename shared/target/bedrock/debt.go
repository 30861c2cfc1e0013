package bedrock

import (
	"cmp"
	"context"
	"slices"

	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/target"
)

// A debt passes from the owed shelf to that of whoever is to settle it, and back
// if they do not. Unless it is First, it ends only when Bedrock says how the
// location stands. Notes on all shelves but the state's are named by location.
const (
	stateShelf = "state"
	owedShelf  = "owed"
	// entrustedShelf has what to check once the job is over.
	entrustedShelf = "entrusted"
	sentShelf      = "sent"
	rejectedShelf  = "rejected"
)

// anywhere stands for a location that is not known, which only a job can see to.
const anywhere = "*"

// debt is a location that has changed since Bedrock last read it.
type debt struct {
	Gone bool  `json:"gone,omitempty"`
	Size int64 `json:"size,omitempty"`
	// First says that Bedrock has no earlier chunks there.
	First      bool `json:"first,omitempty"`
	NewReaders bool `json:"new_readers,omitempty"`
	// LongSidecar says that a job may ignore the document, and not say so.
	LongSidecar bool `json:"long_sidecar,omitempty"`
	// Direct says that a job will not do it.
	Direct bool `json:"direct,omitempty"`
	// Rejection is why a document is Gone although its file is not.
	Rejection string `json:"rejection,omitempty"`
}

type namedDebt = target.Named[debt]

// revokes reports whether someone can read what they must not until the debt is settled.
func (d debt) revokes() bool { return d.Gone || d.NewReaders }

func (d debt) rank() int {
	return slices.Index([]bool{d.Gone, d.NewReaders, d.Direct, !d.First, true}, true)
}

// backlog sums up the owed shelf.
type backlog struct {
	// head has the most urgent debts, at most notesAtOnce, and not the one for anywhere.
	head  []namedDebt
	count int
	bytes int64
	// direct says that some debt needs a direct call, and job that one needs a job.
	direct, job bool
}

// revocations returns the start of the head.
func (b backlog) revocations() []namedDebt {
	return slices.DeleteFunc(slices.Clone(b.head), func(found namedDebt) bool { return !found.Value.revokes() })
}

func (d *driver) backlog(ctx context.Context) (b backlog, _ error) {
	for span := (keyrange.Span{}); ; {
		owed, err := target.ScanNotes[debt](ctx, d.env.Notes, d.shelf(owedShelf), span, target.MaxCount)
		if err != nil {
			return b, err
		}
		for _, found := range owed {
			if span.After = found.Name; found.Name == anywhere {
				b.job = true
				continue
			}
			b.head, b.count, b.bytes = append(b.head, found), b.count+1, b.bytes+found.Value.Size
			b.direct = b.direct || found.Value.Direct
		}
		slices.SortStableFunc(b.head, func(x, y namedDebt) int { return cmp.Compare(x.Value.rank(), y.Value.rank()) })
		b.head = b.head[:min(len(b.head), notesAtOnce)]
		if len(owed) < target.MaxCount {
			return b, nil
		}
	}
}

func (d *driver) shelf(name string) ledger.Namespace {
	return d.env.Shelf(name + "/" + d.base + "/" + d.source)
}

func (d *driver) store(ctx context.Context, shelf string, debts ...namedDebt) error {
	notes := make([]kv.Entry, len(debts))
	for i, found := range debts {
		notes[i] = target.NewNote(found.Name, found.Value)
	}
	return d.env.Notes.WriteEntries(ctx, d.shelf(shelf), notes...)
}

// oweAgain puts debts back, unless their location has changed since.
func (d *driver) oweAgain(ctx context.Context, debts []namedDebt) error {
	newer, err := target.ReadNotes[*debt](ctx, d.env.Notes, d.shelf(owedShelf), target.NamesOf(debts)...)
	if err != nil {
		return err
	}
	var owed []namedDebt
	for i, found := range debts {
		if newer[i] != nil {
			revokes := found.Value.revokes()
			found.Value = *newer[i]
			found.Value.NewReaders = found.Value.NewReaders || revokes
		}
		owed = append(owed, found)
	}
	return d.store(ctx, owedShelf, owed...)
}

// outcomes are what Bedrock's answers call for.
type outcomes struct {
	owed       []namedDebt
	rejections []kv.Entry
}

// settled ends a debt, and any earlier rejection that it does not stand for.
func (o *outcomes) settled(found namedDebt) {
	note := kv.Entry{Name: found.Name}
	if found.Value.Rejection != "" {
		note = target.NewNote(found.Name, found.Value.Rejection)
	}
	o.rejections = append(o.rejections, note)
}

// rejected also has the document deleted, since it may keep its earlier chunks and readers.
func (o *outcomes) rejected(found namedDebt, reason string) {
	o.rejections = append(o.rejections, target.NewNote(found.Name, reason))
	if !found.Value.First {
		o.owe(found.Name, debt{Gone: true, Direct: true, Rejection: reason})
	}
}

func (o *outcomes) owe(location string, owed debt) {
	o.owed = append(o.owed, namedDebt{Name: location, Value: owed})
}

func (d *driver) record(ctx context.Context, o outcomes) error {
	if err := d.oweAgain(ctx, o.owed); err != nil {
		return err
	}
	return d.env.Notes.WriteEntries(ctx, d.shelf(rejectedShelf), o.rejections...)
}

func first[T any](ctx context.Context, d *driver, shelf string, limit int) ([]target.Named[T], error) {
	return target.ScanNotes[T](ctx, d.env.Notes, d.shelf(shelf), keyrange.Span{}, limit)
}

func (d *driver) forget(ctx context.Context, shelf string, locations []string) error {
	notes := make([]kv.Entry, len(locations))
	for i, location := range locations {
		notes[i].Name = location
	}
	return d.env.Notes.WriteEntries(ctx, d.shelf(shelf), notes...)
}

// drain takes notes off a shelf once use has had them.
func drain[T any](ctx context.Context, d *driver, shelf string, use func([]target.Named[T]) error) error {
	for {
		found, err := first[T](ctx, d, shelf, target.MaxCount)
		if err != nil || len(found) == 0 {
			return err
		}
		if err := use(found); err != nil {
			return err
		}
		if err := d.forget(ctx, shelf, target.NamesOf(found)); err != nil {
			return err
		}
	}
}
