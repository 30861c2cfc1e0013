package github

import (
	"cmp"
	"context"

	"github.com/tidemark-sync/tidemark/shared/source"
)

// maxChecked bounds the repositories whose collaborators Check asks for.
const maxChecked = 100

// Check implements [source.Checker]. It tries each permission that a sync
// needs on the first repositories.
func (s *Source) Check(ctx context.Context) (advice []string, err error) {
	found, err := s.readSurvey(ctx, "")
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(found.refusal, found.fault); err != nil {
		return nil, err
	}
	hasPrivate := false
	for _, repo := range found.repositories {
		hasPrivate = hasPrivate || repo.Visibility != "PUBLIC"
		for _, stage := range s.stages {
			if err := s.surveyError(repo, stage); err != nil {
				return nil, err
			}
		}
	}
	if s.address.isOwner() && !hasPrivate && found.after == "" {
		advice = append(advice, "the credentials see no private repository of "+s.address.owner+"; if it has any, grant access to them, and authorise the token for single sign-on")
	}
	return advice, s.checkGroups(ctx)
}

func (s *Source) checkGroups(ctx context.Context) error {
	var request source.GroupRequest
	for checked := 0; checked < maxChecked; {
		page, err := s.ReadGroups(ctx, request)
		if len(page.Failed) > 0 {
			return page.Failed[0].Err
		}
		if err != nil || page.Cursor == "" {
			return err
		}
		checked, request.Cursor = checked+len(page.Groups), page.Cursor
	}
	return nil
}
