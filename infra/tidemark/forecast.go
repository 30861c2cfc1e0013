package main

import (
	"context"
	"io"
	"io/fs"

	"github.com/tidemark-sync/tidemark/shared/engine"
	"github.com/tidemark-sync/tidemark/shared/local"
	"github.com/tidemark-sync/tidemark/shared/queue"
)

// forecast is the dry run of a sync or sweep.
func (w *workspace) forecast(ctx context.Context, chosen selection, message queue.Message) error {
	progress := w.app.newProgress(chosen.names)
	options := w.options
	options.Observe = progress.tally.observe
	e := engine.New(options)
	groups := w.groups
	if w.deployed == nil && w.folder.Lacks(local.GroupsName) {
		groups = noGroups{}
	}
	changes := make([][]engine.Change, len(chosen.names))
	for i, name := range chosen.names {
		message.Source = name
		forecast, err := e.Forecast(ctx, message, groups)
		progress.tally.observe(name, forecast.Counts)
		progress.tally.end(name, err)
		changes[i] = forecast.Changes
	}
	reports := progress.stop()
	for i := range reports {
		reports[i].Changes = changes[i]
	}
	return w.app.conclude(summary{Sources: reports, DryRun: true}, nil)
}

// noGroups stands for the empty folder that a first sync would create.
type noGroups struct{}

func (noGroups) Open(context.Context, string) (io.ReadCloser, error) { return nil, fs.ErrNotExist }
