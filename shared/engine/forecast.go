package engine

import (
	"context"

	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/dryrun"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/overlay"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/state"
	"github.com/tidemark-sync/tidemark/shared/queue"
)

type (
	// Forecast is what a sync would do, as far as a listing can tell.
	Forecast = dryrun.Forecast
	// Change is one event that a sync would publish.
	Change = dryrun.Change
)

// Forecast reads the groups and lists a source as a List or Sweep would, and
// changes nothing. It finds the published groups in groupFiles.
func (e *Engine) Forecast(ctx context.Context, message queue.Message, groupFiles change.Bodies) (Forecast, error) {
	traceless := e.traceless()
	defer traceless.Close()
	traceless.groups.Files = overlay.NewFiles(groupFiles)
	if err := traceless.handleConfiguredGroups(ctx); err != nil {
		return Forecast{}, err
	}
	p, err := traceless.open(ctx, message.Source)
	if err != nil {
		return Forecast{}, err
	}
	return dryrun.Run(ctx, p.lister, state.RequestOf(message))
}
