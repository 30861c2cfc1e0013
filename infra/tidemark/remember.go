package main

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark-sync/tidemark/shared/config"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/secret"
)

// addresses holds the address of each source that was synced without a
// configuration, so that later commands can take its name.
var addresses = ledger.Namespace{Name: "addresses"}

func (w *workspace) rememberedAddresses(ctx context.Context) (map[string]string, error) {
	remembered := map[string]string{}
	for note, err := range w.options.Ledger.ScanEntries(ctx, addresses, keyrange.Span{}) {
		if err != nil {
			return nil, err
		}
		remembered[note.Name] = string(note.Value)
	}
	return remembered, nil
}

// addRemembered adds the sources that were synced without a configuration to it.
func (w *workspace) addRemembered(ctx context.Context) error {
	remembered, err := w.rememberedAddresses(ctx)
	for _, name := range slices.Sorted(maps.Keys(remembered)) {
		if w.indexOf(name) < 0 {
			w.config.Sources = append(w.config.Sources, config.NewSource(name, remembered[name]))
		}
	}
	return err
}

// remember keeps the address that a name was synced from, or forgets it if
// there is none. One that may hold a secret is never stored.
func (w *workspace) remember(ctx context.Context, name, address string) error {
	if scheme := config.Scheme(address); secret.HasPassword(address) || scheme != "" && strings.ContainsAny(address, "@?") {
		address = ""
	}
	return w.setNote(ctx, addresses, name, address)
}

// purges has a note for each source that has been purged and not synced since,
// so that a watcher which was following it does not bring it back.
var purges = ledger.Namespace{Name: "purges"}

func (w *workspace) notePurge(ctx context.Context, name string) error {
	return w.setNote(ctx, purges, name, "purged")
}

func (w *workspace) forgetPurge(ctx context.Context, name string) error {
	return w.setNote(ctx, purges, name, "")
}

func (w *workspace) wasPurged(ctx context.Context, name string) (bool, error) {
	notes, err := w.options.Ledger.ReadEntries(ctx, purges, name)
	return err == nil && notes[0].Value != nil, err
}

// setNote writes only a value that differs. An empty one removes the note.
func (w *workspace) setNote(ctx context.Context, shelf ledger.Namespace, name, value string) error {
	notes, err := w.options.Ledger.ReadEntries(ctx, shelf, name)
	if err != nil || string(notes[0].Value) == value {
		return err
	}
	note := kv.Entry{Name: name, Token: kv.NewToken()}
	if value != "" {
		note.Value = []byte(value)
	}
	return w.options.Ledger.WriteEntries(ctx, shelf, note)
}
