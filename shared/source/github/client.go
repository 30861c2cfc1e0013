package github

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/tidemark-sync/tidemark/shared/errclass"
	"github.com/tidemark-sync/tidemark/shared/internal/rest"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// maxReplyBytes bounds a JSON reply. The largest tree is about half of it.
const maxReplyBytes = 64 << 20

var (
	// errRefused says that the credentials may not see something. GitHub gives
	// one answer for hidden and for deleted, so this is never absence.
	errRefused = fmt.Errorf("refused: %w", errclass.ErrPermanent)
	// errTooHeavy says that asking for less at a time may succeed.
	errTooHeavy = errors.New("too much for one request")
	// errDown says that GitHub as a whole cannot be reached.
	errDown = errors.New("GitHub is down")
)

// client speaks to one GitHub API with one credential.
type client struct {
	base  *url.URL
	http  *http.Client
	token func(context.Context) (string, error)
}

func newClient(base *url.URL, gate source.Gate) *client {
	c := &client{base: base}
	c.http = rest.NewClient(rest.Options{Gate: gate, Base: base, Cost: costOf, Throttle: throttle, Final: betterSmaller, Authorize: func(request *http.Request) error {
		token, err := c.token(request.Context())
		request.Header.Set("Authorization", "Bearer "+token)
		return err
	}})
	return c
}

// rest returns the address of a REST resource. Its parts need no escaping.
func (c *client) rest(format string, parts ...any) string {
	return c.base.String() + fmt.Sprintf(format, parts...)
}

// call is one request.
type call struct {
	// what begins the message of any error.
	what   string
	method string
	url    string
	accept string
	// etag makes the request conditional.
	etag string
	body []byte
}

// send returns a response that is a success, or 304 to a conditional request.
func (c *client) send(ctx context.Context, call call) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, call.method, call.url, bytes.NewReader(call.body))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", call.what, err)
	}
	request.Header.Set("Accept", cmp.Or(call.accept, "application/vnd.github+json"))
	request.Header.Set("X-GitHub-Api-Version", "2022-11-28")
	if call.body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if call.etag != "" {
		request.Header.Set("If-None-Match", call.etag)
	}
	response, err := rest.Do(c.http, request)
	if _, unreachable := errors.AsType[*url.Error](err); unreachable {
		return nil, errclass.Errorf(errDown, "%s: %w", call.what, err)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", call.what, err)
	}
	if response.StatusCode/100 == 2 || response.StatusCode == http.StatusNotModified && call.etag != "" {
		return response, nil
	}
	defer response.Body.Close()
	return nil, statusError(response, call.what)
}

// decode sends a request and reads its JSON reply.
func (c *client) decode(ctx context.Context, call call, into any) (http.Header, error) {
	response, err := c.send(ctx, call)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return response.Header, readJSON(response, call.what, into)
}

func readJSON(response *http.Response, what string, into any) error {
	body := &io.LimitedReader{R: response.Body, N: maxReplyBytes}
	err := json.NewDecoder(body).Decode(into)
	if _, notJSON := errors.AsType[*json.SyntaxError](err); notJSON {
		return fmt.Errorf("%s: the reply is not GitHub's JSON; check url and endpoint", what)
	}
	switch {
	case err == nil:
		return nil
	case body.N == 0:
		return errclass.Errorf(errTooHeavy, "%s: the reply is larger than %d MiB", what, maxReplyBytes>>20)
	}
	return fmt.Errorf("%s: %w", what, err)
}

// statusError adds GitHub's own words to a failed status. None is ErrNotFound.
func statusError(response *http.Response, what string) error {
	if message := messageOf(response); message != "" {
		what = fmt.Sprintf("%s (GitHub says %.300q)", what, message)
	}
	code := response.StatusCode
	// The status line's own words are the server's, and so not shown.
	err := fmt.Errorf("%s: HTTP %s", what, strings.TrimSpace(fmt.Sprint(code, " ", http.StatusText(code))))
	switch {
	case code == http.StatusUnauthorized:
		return errclass.Errorf(errclass.ErrAuth, "%w; check that the credentials are right and have not expired", err)
	case code == http.StatusForbidden:
		return errclass.Errorf(errRefused, "%w; check what the credentials are allowed to read", err)
	case code == http.StatusNotFound && strings.HasSuffix(response.Request.URL.Path, "/graphql"):
		return errclass.Errorf(errRefused, "%w; %s does not serve GitHub's API there: check url and endpoint", err, response.Request.URL.Host)
	case code == http.StatusNotFound, code == http.StatusGone, code == http.StatusUnavailableForLegalReasons:
		return errclass.Errorf(errRefused, "%w", err)
	case code == http.StatusServiceUnavailable:
		return errclass.Errorf(errDown, "%w", err)
	case timedOut(response):
		return errclass.Errorf(errTooHeavy, "%w", err)
	case code/100 == 4 && code != http.StatusRequestTimeout && code != http.StatusConflict:
		return errclass.Errorf(errclass.ErrPermanent, "%w", err)
	}
	return err
}

// timedOut recognises the end of a request that took GitHub over ten seconds.
func timedOut(response *http.Response) bool {
	return response.StatusCode == http.StatusBadGateway || response.StatusCode == http.StatusGatewayTimeout
}

// messageOf returns the explanation in a failed reply, if it has one.
func messageOf(response *http.Response) string {
	var failure struct{ Message string }
	_ = json.Unmarshal(rest.Peek(response, maxFailureBytes), &failure)
	return failure.Message
}
