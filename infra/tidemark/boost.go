package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-sync/tidemark/shared/config"
)

func (a *app) boostCommand() *cobra.Command {
	var length string
	command := &cobra.Command{
		Use:   "boost SOURCE",
		Short: "Put a source's backfill before its live changes for a while",
		Long: `A backfill gets only what live changes and the sweep leave of a budget. Boost
turns that round. It does not raise the budget, and works during a sync.`,
		Example: `  tidemark boost wiki --for 1h
  tidemark boost wiki --for 0     # end it`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeSource,
		RunE: func(command *cobra.Command, args []string) error {
			duration, err := config.ParseDuration(length)
			if err != nil {
				return usagef("--for: %w", err)
			}
			return a.within(command.Context(), func(w *workspace) error { return w.boost(command.Context(), args, duration) })
		},
	}
	command.Flags().StringVar(&length, "for", "1h", "the boost's `duration`")
	return command
}

func (w *workspace) boost(ctx context.Context, args []string, duration time.Duration) error {
	names, err := w.synced(ctx, args)
	if err == nil {
		err = w.reopen(ctx, recording)
	}
	if err != nil {
		return err
	}
	budget, err := w.engine().Boost(ctx, names[0], time.Now().Add(duration))
	if err != nil {
		return err
	}
	return w.app.answer(budget, func() { w.app.say("%s: %s", names[0], describeBudget(budget)) })
}
