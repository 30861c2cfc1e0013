package notion

import (
	"context"
	"errors"

	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/kv"
)

// binding ties a source without a root to one workspace. Its address names none,
// so another workspace's token would make every page look unshared.
type binding struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Credential stands for the last token that was seen to open the workspace.
	Credential string `json:"credential"`
}

const bindingName = "workspace"

// checkWorkspace makes a request only when the token has changed.
func (l *listing) checkWorkspace(ctx context.Context) error {
	bindings := kv.NewTable[binding](l.src.store, bindingNamespace)
	bound, err := bindings.One(ctx, bindingName)
	if err != nil || bound != nil && bound.Credential == l.src.credential {
		return err
	}
	var me struct {
		Bot struct {
			ID   string `json:"workspace_id"`
			Name string `json:"workspace_name"`
		} `json:"bot"`
	}
	if err := l.api.call(ctx, "users/me", nil, &me); err != nil && !errors.Is(err, errclass.ErrPermanent) && !errors.Is(err, errclass.ErrNotFound) {
		return err
	}
	switch {
	case me.Bot.ID == "": // Notion need not say.
		return nil
	case bound != nil && bound.ID != me.Bot.ID:
		return errclass.Errorf(errclass.ErrPermanent,
			"the token opens the Notion workspace %.100q, but this source holds %.100q: use a token of that workspace, or give the source a new name", me.Bot.Name, bound.Name)
	}
	return bindings.Set(ctx, bindingName, &binding{me.Bot.ID, me.Bot.Name, l.src.credential})
}
