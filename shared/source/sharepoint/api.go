package sharepoint

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-sync/tidemark/shared/errclass"
	"github.com/tidemark-sync/tidemark/shared/internal/rest"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// What Microsoft charges for a request, in resource units.
const (
	costItem        = 1 // also a download, and a delta with a token
	costList        = 2 // also a delta without one
	costPermissions = 5
	// costFetch pays for a download together with its link. Otherwise the budget
	// could refuse between the two, and each try would buy the link again.
	costFetch = 2 * costItem
)

// maxReplyBytes is far above the largest page of items.
const maxReplyBytes = 64 << 20

// api talks to Graph or to SharePoint's own API.
type api struct {
	base   *url.URL
	client *http.Client
	gate   source.Gate
	signIn *signIn
	// probe, if set, is a link that belongs to no site; see [api.isolate].
	probe string
}

// call is one request.
type call struct {
	// what begins the message of a failure.
	what string
	// link is below the API's base, or a whole link that the API gave.
	link   string
	cost   int
	prefer string
	// post is the body of a POST.
	post []byte
	// signed says that the answer redirects to a link which carries its own credentials.
	signed bool
}

type callKey struct{}

func callOf(request *http.Request) call { return request.Context().Value(callKey{}).(call) }

func newAPI(base *url.URL, gate source.Gate, signIn *signIn) *api {
	return &api{base: base, gate: gate, signIn: signIn, client: rest.NewClient(rest.Options{
		Gate: gate,
		Base: base,
		Cost: func(request *http.Request) int { return callOf(request).cost },
		Authorize: func(request *http.Request) error {
			if redirected := request.Response != nil; redirected && callOf(request).signed {
				return nil
			}
			token, err := signIn.token(request.Context())
			request.Header.Set("Authorization", "Bearer "+token)
			return err
		},
	})}
}

// open returns a successful response.
func (a *api) open(ctx context.Context, c call) (*http.Response, error) {
	if strings.HasPrefix(c.link, "/") {
		c.link = a.base.String() + c.link
	}
	method, body := http.MethodGet, io.Reader(nil)
	if c.post != nil {
		method, body = http.MethodPost, bytes.NewReader(c.post)
	}
	request, err := http.NewRequestWithContext(context.WithValue(ctx, callKey{}, c), method, c.link, body)
	if err != nil || !rest.SameOrigin(a.base, request.URL) {
		return nil, errclass.Errorf(errclass.ErrPermanent, "%s: the service gave a link that leads away from %s; check endpoint", c.what, a.base.Host)
	}
	request.Header.Set("Accept", "application/json")
	if c.post != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.prefer != "" {
		request.Header.Set("Prefer", c.prefer)
	}
	response, err := rest.Do(a.client, request)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.what, err)
	}
	a.heedRateLimit(ctx, response.Header)
	// Graph has answered 424 for a whole batch when one part was throttled.
	if response.StatusCode/100 == 2 || response.StatusCode == http.StatusFailedDependency && c.post != nil {
		return response, nil
	}
	defer response.Body.Close()
	err = failure(c.what, response.StatusCode, rest.Peek(response, 8<<10))
	if c.link == a.base.String()+a.probe {
		return nil, err
	}
	return nil, a.isolate(ctx, err)
}

// isolate makes a 401 the refusal of one site if the token is good elsewhere.
// It returns any other error as it is.
func (a *api) isolate(ctx context.Context, err error) error {
	answer, _ := errors.AsType[*statusError](err)
	if a.probe == "" || statusOf(err) != http.StatusUnauthorized || answer.code == "InvalidAuthenticationToken" {
		return err
	}
	switch elsewhere := a.do(ctx, call{what: answer.what, link: a.probe, cost: costList}, &struct{}{}); {
	case elsewhere == nil || lasting(elsewhere):
		return errclass.Errorf(errclass.ErrPermanent, "%w; the token is good elsewhere, so the site shuts the app out: "+
			"look at its policies in the SharePoint admin centre, or exclude it", answer)
	default:
		return elsewhere
	}
}

// do decodes the answer to a call.
func (a *api) do(ctx context.Context, c call, into any) error {
	response, err := a.open(ctx, c)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err != nil {
		return fmt.Errorf("%s: %w", c.what, err)
	}
	return decode(c.what, body, into)
}

func decode(what string, body []byte, into any) error {
	if err := json.Unmarshal(body, into); err != nil {
		return fmt.Errorf("%s: the answer is not the JSON expected: %w", what, err)
	}
	return nil
}

// all follows a collection to its end.
func all[T any](ctx context.Context, a *api, c call) ([]T, error) {
	var values []T
	for c.link != "" {
		var page collection[T]
		if err := a.do(ctx, c, &page); err != nil {
			return nil, err
		}
		values, c.link = append(values, page.Value...), page.NextLink
	}
	return values, nil
}

// heedRateLimit stops short of a refusal, which would count against the app as
// well. The headers appear once 80% of a minute's units are spent.
func (a *api) heedRateLimit(ctx context.Context, header http.Header) {
	limit, _ := strconv.Atoi(header.Get("RateLimit-Limit"))
	reset, _ := strconv.Atoi(header.Get("RateLimit-Reset"))
	remaining, err := strconv.Atoi(header.Get("RateLimit-Remaining"))
	if err == nil && reset > 0 && remaining <= limit/10 {
		a.gate.Pause(ctx, time.Duration(min(reset, 3600))*time.Second)
	}
}

// statusError is an answer other than success.
type statusError struct {
	what   string
	status int
	code   string
}

func (e *statusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("%s: HTTP %d %s", e.what, e.status, e.code))
}

var errorCode = regexp.MustCompile(`^\w{1,60}$`)

// failure never returns ErrNotFound: only the caller knows whether a 404 means
// that a document is gone.
func failure(what string, status int, body []byte) error {
	var reply struct{ Error struct{ Code string } }
	_ = json.Unmarshal(body, &reply) // The status alone will do.
	err := &statusError{what: what, status: status, code: errorCode.FindString(reply.Error.Code)}
	switch {
	case status == http.StatusUnauthorized:
		return errclass.Errorf(errclass.ErrAuth, "%w; the token has expired, is for another tenant, "+
			"or the app lacks an administrator's consent under API permissions", err)
	case status == http.StatusForbidden:
		return errclass.Errorf(errclass.ErrPermanent, "%w; grant the app Sites.FullControl.All under API permissions, "+
			"or with Sites.Selected grant it this site", err)
	case status == http.StatusLocked:
		return errclass.Errorf(errclass.ErrPermanent, "%w; the site is locked or archived: an administrator can open it in the SharePoint admin centre", err)
	case status/100 == 4 && status != http.StatusRequestTimeout && status != http.StatusConflict:
		return errclass.Errorf(errclass.ErrPermanent, "%w", err)
	}
	return err
}

// statusOf returns 0 for an error that is not an answer of the API.
func statusOf(err error) int {
	if failure, ok := errors.AsType[*statusError](err); ok {
		return failure.status
	}
	return 0
}

func notFound(err error) bool { return statusOf(err) == http.StatusNotFound }

// refused reports whether the app is shut out, by its rights or by a lock or policy on the site.
func refused(err error) bool {
	status := statusOf(err)
	return status == http.StatusForbidden || status == http.StatusLocked || status == http.StatusUnauthorized && lasting(err)
}

// confined reports whether a failure concerns only what was asked for, so that
// other work can go on. Throttling, sign-in, the network and the Store concern everything.
func confined(err error) bool {
	return !errors.Is(err, errclass.ErrAuth) && (statusOf(err) != 0 || errors.Is(err, errclass.ErrPermanent))
}

// lasting reports whether a confined failure will still be there on the next try.
func lasting(err error) bool { return errors.Is(err, errclass.ErrPermanent) }

func sitePath(id string) string {
	return "/sites/" + strings.ReplaceAll(url.PathEscape(id), "%2C", ",")
}
func drivePath(id string) string { return "/drives/" + url.PathEscape(id) }

func itemPath(drive, item string) string { return drivePath(drive) + "/items/" + url.PathEscape(item) }
