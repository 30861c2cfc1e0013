package notion

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidemark-sync/tidemark/shared/errclass"
	"github.com/tidemark-sync/tidemark/shared/internal/rest"
	"github.com/tidemark-sync/tidemark/shared/source"
)

const (
	apiVersion = "2026-03-11"
	// maxReplyBytes is far above the 20,000 blocks that one reply can hold.
	maxReplyBytes = 256 << 20
)

type client struct {
	base  *url.URL
	token string
	calls *http.Client
	// downloads never carries the token, even to the API's own host.
	downloads *http.Client
}

func newClient(base *url.URL, token string, gate source.Gate) *client {
	authorize := func(request *http.Request) error {
		request.Header.Set("Authorization", "Bearer "+token)
		return nil
	}
	return &client{
		base:      base,
		token:     token,
		calls:     rest.NewClient(rest.Options{Gate: gate, Base: base, Authorize: authorize}),
		downloads: rest.NewClient(rest.Options{Gate: gate, Base: base}),
	}
}

// api makes the requests of one operation, one after another.
type api struct {
	*Source
	// now is Notion's clock at the latest reply. Whatever is read next is at least as recent.
	now time.Time
	// replies counts the requests that were answered.
	replies int
}

func (s *Source) api() *api { return &api{Source: s} }

// call sends body, or a GET if it is nil, to a path under /v1/.
func (a *api) call(ctx context.Context, path string, body, into any) error {
	method, payload := http.MethodGet, []byte(nil)
	if body != nil {
		var err error
		if payload, err = json.Marshal(body); err != nil {
			return err
		}
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, a.client.base.String()+"/v1/"+path, bytes.NewReader(payload))
	if err != nil {
		return err
	}
	request.Header.Set("Notion-Version", apiVersion)
	request.Header.Set("Content-Type", "application/json")
	response, err := rest.Do(a.client.calls, request)
	if err != nil {
		return err
	}
	defer response.Body.Close()

	a.replies++
	a.now = rest.Date(response.Header)
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err != nil {
		return fmt.Errorf("reading Notion's reply: %w", err)
	}
	what, _, _ := strings.Cut(path, "?")
	if response.StatusCode != http.StatusOK {
		return a.client.explain(response, reply, what)
	}
	if err := json.Unmarshal(reply, into); err != nil {
		return unusable(what, err.Error())
	}
	return nil
}

// refusal is an answer that concerns one request, so others may still succeed.
type refusal struct {
	status int
	text   string
}

func (r *refusal) Error() string { return r.text }

// refused reports whether a listing can note err and carry on.
func refused(err error) bool {
	_, is := errors.AsType[*refusal](err)
	return is
}

func badRequest(err error) bool {
	r, is := errors.AsType[*refusal](err)
	return is && r.status == http.StatusBadRequest
}

func unusable(what, why string) error {
	return &refusal{text: fmt.Sprintf("the reply for %s is not what Notion's API gives (%s): check endpoint", what, why)}
}

// explain turns a failed reply into its cause and remedy.
func (c *client) explain(response *http.Response, reply []byte, what string) error {
	var problem struct{ Code, Message string }
	_ = json.Unmarshal(reply, &problem) // A proxy's error page leaves it empty.
	cause := &refusal{status: response.StatusCode, text: fmt.Sprintf("Notion answered %d for %s", response.StatusCode, what)}
	if problem.Code != "" {
		cause.text += fmt.Sprintf(" (%.300q)", strings.ReplaceAll(problem.Code+": "+problem.Message, c.token, "***"))
	}
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized:
		return errclass.Errorf(errclass.ErrAuth, "Notion refused the token (401): copy the integration's secret again from https://www.notion.so/profile/integrations into token")
	case status == http.StatusForbidden:
		return errclass.Errorf(errclass.ErrPermanent, "%w: give the integration the Read content capability", cause)
	case status == http.StatusNotFound && problem.Code == "object_not_found" && what != "search":
		return errclass.Errorf(errclass.ErrNotFound, "%w", cause)
	case status == http.StatusNotFound, problem.Code == "invalid_request_url":
		return errclass.Errorf(errclass.ErrPermanent, "%w: check that endpoint is Notion's API", cause)
	case status == http.StatusBadRequest:
		return errclass.Errorf(errclass.ErrPermanent, "%w", cause)
	}
	return cause
}

// download opens a signed link.
func (c *client) download(ctx context.Context, link string) (*http.Response, error) {
	response, err := rest.Download(ctx, c.downloads, c.base, link)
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
