package rest

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
)

// maxThrottles is how often one request is refused before its work goes back to the queue.
const maxThrottles = 5

// Gate is a rate budget, such as the one that a source is given.
type Gate interface {
	// Wait returns when a request of the given cost may be sent, or fails rather than wait long.
	Wait(ctx context.Context, cost int) error
	// Pause stops every request for as long as the service asked. Zero says that it gave no hint.
	Pause(ctx context.Context, wait time.Duration)
}

// gated sends a request when the budget allows, and again after a throttle.
type gated struct {
	service Service
	policy  policy
	next    http.RoundTripper
}

func (g *gated) RoundTrip(original *http.Request) (*http.Response, error) {
	for refusals := 0; ; refusals++ {
		request, err := g.admit(original, refusals > 0)
		if err != nil {
			return nil, finalError{err}
		}
		response, err := g.next.RoundTrip(request)
		if err != nil {
			return nil, err
		}
		wait, throttled := g.service.Throttle(response)
		if !throttled {
			return checkLocation(response)
		}
		response.Body.Close()
		wait = min(max(wait, 0), maxWait)
		throttle := &errclass.ThrottledError{Wait: cmp.Or(wait, g.policy.unhintedWait)}
		if g.service.Gate == nil {
			return nil, finalError{errclass.Errorf(throttle, "%s asks for fewer requests (HTTP %d)", request.URL.Host, response.StatusCode)}
		}
		g.service.Gate.Pause(request.Context(), wait)
		repeatable := original.GetBody != nil || original.Body == nil || original.Body == http.NoBody
		if !repeatable || refusals+1 == maxThrottles {
			return nil, finalError{throttle}
		}
	}
}

// admit waits for the gate and returns a copy to send. Credentials go on the
// copy alone, so a redirect never inherits them.
func (g *gated) admit(original *http.Request, again bool) (*http.Request, error) {
	ctx := original.Context()
	call, request := requestIn(ctx), original.Clone(ctx)
	request.Header.Set("User-Agent", g.policy.userAgent)
	if again && original.GetBody != nil {
		var err error
		if request.Body, err = original.GetBody(); err != nil {
			return nil, err
		}
	}
	home := g.service.Base != nil && sameOrigin(g.service.Base, request.URL)
	if g.service.Gate != nil && (home || again) {
		cost := 0 // Another host is free, but the pause that it asked for must pass.
		if home {
			cost = call.Cost
		}
		if err := g.service.Gate.Wait(ctx, cost); err != nil {
			return nil, err
		}
	}
	redirected := request.Response != nil
	signed := call.anonymous || call.SignedRedirect && redirected
	if !home || signed || g.service.Authorize == nil {
		return request, nil
	}
	return request, g.service.Authorize(request)
}

// Bearer returns a [Service.Authorize] that sends a token.
func Bearer(token func(context.Context) (string, error)) func(*http.Request) error {
	return func(request *http.Request) error {
		text, err := token(request.Context())
		request.Header.Set("Authorization", "Bearer "+text)
		return err
	}
}

// FixedBearer is [Bearer] for a token that never changes.
func FixedBearer(token string) func(*http.Request) error {
	return Bearer(func(context.Context) (string, error) { return token, nil })
}

// checkLocation refuses a malformed redirect before net/http can quote it,
// signature and all.
func checkLocation(response *http.Response) (*http.Response, error) {
	if _, err := url.Parse(response.Header.Get("Location")); err != nil && response.StatusCode/100 == 3 {
		response.Body.Close()
		return nil, finalError{errors.New("the service redirected to a malformed address")}
	}
	return response, nil
}

// sameOrigin reports whether two addresses have one scheme, host and port.
func sameOrigin(a, b *url.URL) bool {
	port := func(u *url.URL) string {
		if u.Scheme == "https" {
			return cmp.Or(u.Port(), "443")
		}
		return cmp.Or(u.Port(), "80")
	}
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && port(a) == port(b)
}
