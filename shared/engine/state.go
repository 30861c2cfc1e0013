package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/queue"
	"github.com/tidemark-sync/tidemark/shared/ratelimit"
)

const stateFormat = 1

var stateShelf = ledger.Namespace{Name: "sources"}

// state is the ledger's note on one source.
type state struct {
	Format int `json:"format"`
	// Place and Corpus are what the name is bound to.
	Place  string `json:"place,omitempty"`
	Corpus string `json:"corpus,omitempty"`
	// Limit lets status find the budget without opening the source.
	Limit  ratelimit.Limit `json:"limit,omitzero"`
	Purged time.Time       `json:"purged,omitzero"`
	// NativeAccess lets its ACLs be closed without opening it either.
	NativeAccess bool `json:"native_access,omitempty"`

	// Lease keeps runs from overlapping. Triggers meanwhile gather in Wanted.
	Lease  *ledger.Lease `json:"lease,omitempty"`
	Wanted *request      `json:"wanted,omitempty"`
	Pass   *pass         `json:"pass,omitempty"`
	// Resume is when the message that continues the work should arrive.
	Resume time.Time `json:"resume,omitzero"`
	// Unclean says that a run may have died between a claim and its message.
	Unclean bool `json:"unclean,omitempty"`

	// The last finished pass left these.
	Mark      string        `json:"mark,omitempty"`
	Scope     identity.Hash `json:"scope,omitzero"`
	Rules     identity.Hash `json:"rules,omitzero"`
	Landmarks []string      `json:"landmarks,omitempty"`
	// Finished vouches for the absences that were found up to then.
	Finished time.Time `json:"finished,omitzero"`
	// Documents is how many there were before that pass, and Empty that none was
	// found by the last full pass or since.
	Documents int64    `json:"documents,omitempty"`
	Empty     bool     `json:"empty,omitempty"`
	Gaps      []string `json:"gaps,omitempty"`
	Warnings  []string `json:"warnings,omitempty"`
	// Alarmed is when a pass last missed more documents than may be deleted unasked.
	// If that was the last pass, Spared is how many of them it left to the next.
	Alarmed time.Time `json:"alarmed,omitzero"`
	Spared  int64     `json:"spared,omitempty"`

	Triggered time.Time `json:"triggered,omitzero"`
	Swept     time.Time `json:"swept,omitzero"`
	// Prompted is the prompt under which it was last triggered.
	Prompted identity.Hash `json:"prompted,omitzero"`
	// Settling is when the latest delayed settlement is due.
	Settling time.Time `json:"settling,omitzero"`
	Held     int64     `json:"held,omitempty"`
	// HeldThrough is when the last of the held was found. It is zero while more of the same loss may follow.
	HeldThrough time.Time `json:"held_through,omitzero"`
	// Unconfirmed is why the last settlement could not look up a document that seems to be gone.
	Unconfirmed string `json:"unconfirmed,omitempty"`
	// Approved lets the absences found up to then through the hold.
	Approved time.Time `json:"approved,omitzero"`

	// Error is why the last Failures passes failed.
	Error    string `json:"error,omitempty"`
	Failures int    `json:"failures,omitempty"`
	// Refused starts the grace of a source with ACLs of its own that has refused a
	// pass, and finished none since.
	Refused time.Time `json:"refused,omitzero"`
	// Narrowed are the rules that the rows were narrowed to, if no pass has begun since.
	Narrowed identity.Hash `json:"narrowed,omitzero"`

	// Doubts are the serials that the last finished pass allowed for, and Applied
	// those that the rows have been narrowed to, with or without a listing.
	Doubts  serials `json:"doubts,omitzero"`
	Applied serials `json:"applied,omitzero"`
	// Denies says that the source's own ACLs have denied a group.
	Denies bool `json:"denies,omitempty"`
	// RulesDenied are the groups that its rules have denied since a sweep last found it at rest.
	RulesDenied groupSet `json:"rules_denied,omitzero"`
	// Conflicts name the pairs of rules that leave documents without a reader.
	Conflicts []string `json:"conflicts,omitempty"`

	groupState

	// control is that note as it was read with this one.
	control *control
}

// request is what one or more triggers ask of a pass.
type request struct {
	Sweep   bool          `json:"sweep,omitempty"`
	Approve bool          `json:"approve,omitempty"`
	Reindex *queue.Window `json:"reindex,omitempty"`
}

// with returns a request that covers both. Other may be nil.
func (r request) with(other *request) *request {
	if other == nil {
		return &r
	}
	r.Sweep, r.Approve = r.Sweep || other.Sweep, r.Approve || other.Approve
	switch a, b := r.Reindex, other.Reindex; {
	case a == nil:
		r.Reindex = b
	case b != nil:
		hull := *a
		if b.Since.Before(a.Since) {
			hull.Since = b.Since
		}
		if b.Until.IsZero() || !a.Until.IsZero() && b.Until.After(a.Until) {
			hull.Until = b.Until
		}
		r.Reindex = &hull
	}
	return &r
}

// rawKey is a key that survives JSON even if it is not UTF-8.
type rawKey string

func (k rawKey) MarshalText() ([]byte, error) { return strconv.AppendQuote(nil, string(k)), nil }

func (k *rawKey) UnmarshalText(text []byte) error {
	key, err := strconv.Unquote(string(text))
	*k = rawKey(key)
	return err
}

// decodeNote fills a value from a note, if there is one. Format points into the value.
func decodeNote[T any](note kv.Entry, into *T, format *int) error {
	if note.Value == nil {
		return nil
	}
	if err := json.Unmarshal(note.Value, into); err != nil {
		return fmt.Errorf("the ledger's note on %q is damaged: %w", note.Name, err)
	}
	if *format > stateFormat {
		return fmt.Errorf("the ledger's note on %q has format %d: upgrade Tidemark to read it", note.Name, *format)
	}
	return nil
}

func decodeState(note kv.Entry, c *control) (state, error) {
	s := state{Format: stateFormat, control: c}
	err := decodeNote(note, &s, &s.Format)
	return s, err
}

// reset forgets everything about the source.
func (s *state) reset() { *s = state{Format: stateFormat, control: s.control} }

func (p *pipeline) loadState(ctx context.Context) (state, ledger.Token, error) {
	notes, err := p.ledger.ReadEntries(ctx, stateShelf, p.name, controlName)
	if err != nil {
		return state{}, 0, err
	}
	c, err := p.decodeControl(notes[1])
	if err != nil {
		return state{}, 0, err
	}
	s, err := decodeState(notes[0], c)
	return s, notes[0].Token, err
}

// updateState applies change by compare-and-swap, again if another writer came first.
func (p *pipeline) updateState(ctx context.Context, change func(*state) error) (state, error) {
	for {
		s, token, err := p.loadState(ctx)
		if err != nil {
			return s, err
		}
		if err := change(&s); err != nil {
			return s, err
		}
		value, err := json.Marshal(s)
		if err != nil {
			return s, err
		}
		note := kv.Entry{Name: p.name, Value: value, Token: kv.NewToken()}
		if stored, err := p.ledger.SwapEntry(ctx, stateShelf, token, note); stored || err != nil {
			return s, err
		}
	}
}

// states returns the state of every source that the ledger knows, by name.
func (e *Engine) states(ctx context.Context) (map[string]state, error) {
	states, _, err := e.allStates(ctx)
	maps.DeleteFunc(states, func(name string, _ state) bool { return !isSourceName(name) })
	return states, err
}

// allStates is states with those of the configured groups, and the control note.
func (e *Engine) allStates(ctx context.Context) (map[string]state, *control, error) {
	notes := map[string]kv.Entry{}
	for note, err := range e.opt.Ledger.ScanEntries(ctx, stateShelf, keyrange.Span{}) {
		if err != nil {
			return nil, nil, err
		}
		notes[note.Name] = note
	}
	c, err := e.decodeControl(notes[controlName])
	if err != nil {
		return nil, nil, err
	}
	delete(notes, controlName)
	states := make(map[string]state, len(notes))
	for name, note := range notes {
		if states[name], err = decodeState(note, c); err != nil {
			return nil, nil, err
		}
	}
	return states, c, nil
}
