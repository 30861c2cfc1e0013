package notion

import (
	"context"
	"errors"

	"github.com/tidemark-sync/tidemark/shared/errclass"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
)

// binding ties a source without a root to one workspace. Its address names none,
// so another workspace's token would make every page look unshared.
type binding struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Credential stands for the last token that was seen to open the workspace.
	Credential string `json:"credential"`
}

// checkWorkspace makes a request only when the token has changed.
func (l *listing) checkWorkspace(ctx context.Context) error {
	_, bound, err := scan[binding](ctx, l.tree, bindingShelf, keyrange.Span{})
	if err != nil || len(bound) > 0 && bound[0].Credential == l.credential {
		return err
	}
	var me struct {
		Bot struct {
			ID   string `json:"workspace_id"`
			Name string `json:"workspace_name"`
		} `json:"bot"`
	}
	if err := l.call(ctx, "users/me", nil, &me); err != nil && !errors.Is(err, errclass.ErrPermanent) && !errors.Is(err, errclass.ErrNotFound) {
		return err
	}
	switch {
	case me.Bot.ID == "": // Notion need not say.
	case len(bound) > 0 && bound[0].ID != me.Bot.ID:
		return errclass.Errorf(errclass.ErrPermanent,
			"the token opens the Notion workspace %.100q, but this source holds %.100q: use a token of that workspace, or give the source a new name", me.Bot.Name, bound[0].Name)
	default:
		l.tree.writeFirst(bindingShelf, "workspace", binding{me.Bot.ID, me.Bot.Name, l.credential})
	}
	return nil
}
