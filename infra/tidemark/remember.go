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
	for entry, err := range w.options.Ledger.ScanEntries(ctx, addresses, keyrange.Span{}) {
		if err != nil {
			return nil, err
		}
		remembered[entry.Name] = string(entry.Value)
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
	return w.setEntry(ctx, addresses, name, address)
}

// purges has an entry for each source that has been purged and not synced since,
// so that a watcher which was following it does not bring it back.
var purges = ledger.Namespace{Name: "purges"}

func (w *workspace) recordPurge(ctx context.Context, name string) error {
	return w.setEntry(ctx, purges, name, "purged")
}

func (w *workspace) forgetPurge(ctx context.Context, name string) error {
	return w.setEntry(ctx, purges, name, "")
}

func (w *workspace) wasPurged(ctx context.Context, name string) (bool, error) {
	entries, err := w.options.Ledger.ReadEntries(ctx, purges, name)
	return err == nil && entries[0].Value != nil, err
}

// setEntry writes only a value that differs. An empty one removes the entry.
func (w *workspace) setEntry(ctx context.Context, namespace ledger.Namespace, name, value string) error {
	entries, err := w.options.Ledger.ReadEntries(ctx, namespace, name)
	if err != nil || string(entries[0].Value) == value {
		return err
	}
	entry := kv.Entry{Name: name, Token: kv.NewToken()}
	if value != "" {
		entry.Value = []byte(value)
	}
	return w.options.Ledger.WriteEntries(ctx, namespace, entry)
}
