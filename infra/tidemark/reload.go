package main

import (
	"context"
	"errors"

	"github.com/tidemark-sync/tidemark/shared/config"
)

// configure makes a reading of the file the workspace's configuration. An invalid
// one is only recorded, and the configuration stays as it was.
func (w *workspace) configure(loaded *config.Config, err error) {
	if err == nil {
		err = w.validate(loaded)
	}
	if w.invalid = err; err == nil {
		w.use(loaded)
	}
}

// use makes the engines that follow work under a configuration.
func (w *workspace) use(loaded *config.Config) {
	w.config, w.options.Config, w.options.Sources = loaded, loaded, w.sources.For(loaded)
}

// reload reads the file again if it has changed. Nothing else may use the
// workspace meanwhile. It fails only if ctx ends.
func (w *workspace) reload(ctx context.Context) error {
	if !w.file.stale() {
		return nil
	}
	loaded, err := w.file.readSettled(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if w.configure(loaded, err); w.invalid != nil {
		w.app.log.Error("the configuration is invalid, and is not applied", "error", w.invalid)
	} else {
		w.app.log.Info("the configuration was read again", "file", w.app.configPath)
	}
	return nil
}

// refresh is reload for a command that has yet to begin, and so needs a valid file.
func (w *workspace) refresh(ctx context.Context) error {
	if err := w.reload(ctx); err != nil {
		return err
	}
	return w.invalid
}

// repeatOnChange does work in a workspace that is open for writing. Whenever the
// file changes, it interrupts the work and starts it again, so that it ends in
// step with the file. If that has become invalid, the work is finished under the
// last valid one, which no other command can have superseded, and the error says so.
func (w *workspace) repeatOnChange(ctx context.Context, work func(context.Context) error) error {
	if w.deployed != nil {
		return work(ctx)
	}
	for {
		current, stop := w.file.untilChanged(ctx)
		err := work(current)
		outdated := current.Err() != nil || w.file.changed()
		stop(nil)
		if ctx.Err() != nil || !outdated {
			return errors.Join(err, w.invalid)
		}
		if err := w.reload(ctx); err != nil {
			return err
		}
	}
}
