package engine

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
)

// control is the ledger's note on what concerns every source. It lies among
// their states, so that reading one brings it along at no further request.
type control struct {
	Format int `json:"format"`
	// Revision and Deployment identify the configuration that is in force.
	Revision   string `json:"revision,omitempty"`
	Deployment int64  `json:"deployment,omitempty"`
	// Ticked is about when that deployment was last seen to be running.
	Ticked time.Time `json:"ticked,omitzero"`

	Doubts doubts `json:"doubts,omitzero"`
	// Vetted is the groupSettings under which Doubts were worked out.
	Vetted identity.Hash `json:"vetted,omitzero"`

	token ledger.Token
	read  time.Time
}

const controlName = "@control"

// isSourceName tells a source's note from the others among the states.
func isSourceName(name string) bool { return !strings.HasPrefix(name, "@") }

// decodeControl also keeps the note, for those who can do with a recent reading.
func (e *Engine) decodeControl(note kv.Entry) (*control, error) {
	c := control{Format: stateFormat, token: note.Token}
	if last := e.lastControl.Load(); last != nil && last.token == note.Token {
		c = *last
	} else if err := decodeNote(note, &c, &c.Format); err != nil {
		return nil, err
	}
	c.read = e.opt.Now()
	e.lastControl.Store(&c)
	return &c, nil
}

func (e *Engine) loadControl(ctx context.Context) (*control, error) {
	notes, err := e.opt.Ledger.ReadEntries(ctx, stateShelf, controlName)
	if err != nil {
		return nil, err
	}
	return e.decodeControl(notes[0])
}

// recentControl spares a request if the note was read within a minute.
func (e *Engine) recentControl(ctx context.Context) (*control, error) {
	if last := e.lastControl.Load(); last != nil && e.opt.Now().Sub(last.read).Abs() < time.Minute {
		return last, nil
	}
	return e.loadControl(ctx)
}

// swapControl stores next, a changed copy of a note that was read, unless another writer came first.
func (e *Engine) swapControl(ctx context.Context, next control) (stored bool, err error) {
	value, err := json.Marshal(next)
	if err != nil {
		return false, err
	}
	note := kv.Entry{Name: controlName, Value: value, Token: kv.NewToken()}
	if stored, err = e.opt.Ledger.SwapEntry(ctx, stateShelf, next.token, note); stored && err == nil {
		_, err = e.decodeControl(note)
	}
	return stored, err
}
