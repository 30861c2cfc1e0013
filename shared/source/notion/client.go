package notion

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/internal/rest"
	"github.com/tidemark-sync/tidemark/shared/source"
)

const (
	apiVersion = "2026-03-11"
	// maxReplyBytes is far above the 20,000 blocks that one reply can hold.
	maxReplyBytes = 256 << 20
)

func newClient(base *url.URL, token string, gate source.Gate) *rest.Client {
	return rest.NewReader(rest.Service{
		Name:      "Notion",
		Base:      base,
		Gate:      gate,
		Header:    http.Header{"Notion-Version": {apiVersion}, "Content-Type": {"application/json"}},
		Authorize: rest.FixedBearer(token),
		MaxReply:  maxReplyBytes,
		Succeeded: func(response *http.Response) bool { return response.StatusCode == http.StatusOK },
		Classify:  func(failure *rest.StatusError) error { return classify(failure, token) },
	})
}

// api makes the requests of one operation, one after another.
type api struct {
	client *rest.Client
	// root and maxSize are the source's.
	root    string
	maxSize int64
	// now is Notion's clock at the latest reply. Whatever is read next is at least as recent.
	now time.Time
	// replies counts the requests that were answered.
	replies int
}

func (s *Source) api() *api { return &api{client: s.client, root: s.root, maxSize: s.maxSize} }

// call sends body, or a GET if it is nil, to a path under /v1/.
func (a *api) call(ctx context.Context, path string, body, into any) error {
	what, _, _ := strings.Cut(path, "?")
	header, err := a.client.JSON(ctx, rest.Request{What: what, URL: "/v1/" + path, JSON: body, Cost: 1}, into)
	if header != nil {
		a.replies++
		a.now = rest.Date(header)
	}
	if errors.Is(err, rest.ErrMalformed) || errors.Is(err, rest.ErrTooLarge) {
		return &refusal{text: err.Error()}
	}
	return err
}

// refusal is a reply that is of no use although its status is a success.
type refusal struct{ text string }

func (r *refusal) Error() string { return r.text }

// refused reports whether err concerns one request, so that a listing can record it and carry on.
func refused(err error) bool {
	_, is := errors.AsType[*refusal](err)
	return is || rest.StatusOf(err) != 0
}

func badRequest(err error) bool { return rest.StatusOf(err) == http.StatusBadRequest }

func unusable(what, why string) error {
	return &refusal{text: fmt.Sprintf("the reply for %s is not what Notion's API gives (%s): check endpoint", what, why)}
}

// classify gives a failure its cause and remedy. Only that of the token is not [refused].
func classify(cause *rest.StatusError, token string) error {
	var problem struct{ Code, Message string }
	_ = json.Unmarshal(cause.Body, &problem) // A proxy's error page leaves it empty.
	cause.Message = fmt.Sprintf("Notion answered %d for %s", cause.Status, cause.What)
	if problem.Code != "" {
		cause.Message += fmt.Sprintf(" (%.300q)", strings.ReplaceAll(problem.Code+": "+problem.Message, token, "***"))
	}
	switch status := cause.Status; {
	case status == http.StatusUnauthorized:
		return errclass.Errorf(errclass.ErrAuth, "Notion refused the token (401): copy the integration's secret again from https://www.notion.so/profile/integrations into token")
	case status == http.StatusForbidden:
		return errclass.Errorf(errclass.ErrPermanent, "%w: give the integration the Read content capability", cause)
	case status == http.StatusNotFound && problem.Code == "object_not_found" && cause.What != "search":
		return errclass.Errorf(errclass.ErrNotFound, "%w", cause)
	case status == http.StatusNotFound, problem.Code == "invalid_request_url":
		return errclass.Errorf(errclass.ErrPermanent, "%w: check that endpoint is Notion's API", cause)
	case status == http.StatusBadRequest:
		return errclass.Errorf(errclass.ErrPermanent, "%w", cause)
	}
	return cause
}

// download opens a signed link.
func (a *api) download(ctx context.Context, link string) (*http.Response, error) {
	response, err := a.client.Download(ctx, link, 1)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		// This says nothing about the token or about whether the file exists.
		return nil, fmt.Errorf("the store of Notion's files answered %d; the next attempt asks for a new link", response.StatusCode)
	}
	return response, nil
}
