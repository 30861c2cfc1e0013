package rest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-sync/tidemark/shared/errclass"
)

const (
	// maxThrottles is how often one request is refused before its work goes back to the queue.
	maxThrottles = 5
	// unhintedWait is how long that work waits if the service did not say.
	unhintedWait = 30 * time.Second
	// maxWait bounds a hint, so that a nonsensical one cannot stop a source for good.
	maxWait = 24 * time.Hour
	// statusOverloaded is Notion's word for 503.
	statusOverloaded = 529
)

// gated sends a request when the budget allows, and again after a throttle.
type gated struct {
	Options
	next http.RoundTripper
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
		wait, throttled := g.Throttle(response)
		if !throttled {
			return checkLocation(response)
		}
		response.Body.Close()
		wait = min(max(wait, 0), maxWait)
		if g.Gate != nil {
			g.Gate.Pause(request.Context(), wait)
		}
		repeatable := original.GetBody != nil || original.Body == nil || original.Body == http.NoBody
		if g.Gate == nil || !repeatable || refusals+1 == maxThrottles {
			return nil, finalError{&errclass.ThrottledError{Wait: cmp.Or(wait, unhintedWait)}}
		}
	}
}

// admit waits for the gate and returns a copy to send. Credentials go on the
// copy alone, so a redirect never inherits them.
func (g *gated) admit(original *http.Request, again bool) (*http.Request, error) {
	request := original.Clone(original.Context())
	if request.Header.Get("User-Agent") == "" {
		request.Header.Set("User-Agent", userAgent)
	}
	if again && original.GetBody != nil {
		var err error
		if request.Body, err = original.GetBody(); err != nil {
			return nil, err
		}
	}
	home := g.Base != nil && SameOrigin(g.Base, request.URL)
	if g.Gate != nil && (home || again) {
		cost := 0 // Another host is free, but the pause that it asked for must pass.
		if home {
			cost = g.Cost(request)
		}
		if err := g.Gate.Wait(request.Context(), cost); err != nil {
			return nil, err
		}
	}
	if home && g.Authorize != nil {
		if err := g.Authorize(request); err != nil {
			return nil, err
		}
	}
	return request, nil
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

// SameOrigin reports whether two addresses have one scheme, host and port.
func SameOrigin(a, b *url.URL) bool {
	port := func(u *url.URL) string {
		if u.Scheme == "https" {
			return cmp.Or(u.Port(), "443")
		}
		return cmp.Or(u.Port(), "80")
	}
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && port(a) == port(b)
}

// DefaultThrottle recognises 429, and 503 or 529 with a Retry-After.
func DefaultThrottle(response *http.Response) (wait time.Duration, throttled bool) {
	wait, hinted := RetryAfter(response.Header)
	switch response.StatusCode {
	case http.StatusTooManyRequests:
		return wait, true
	case http.StatusServiceUnavailable, statusOverloaded:
		return wait, hinted
	}
	return 0, false
}

// RetryAfter reads the header of that name: seconds, perhaps with a fraction,
// or a date by the service's own clock.
func RetryAfter(header http.Header) (wait time.Duration, ok bool) {
	hint := strings.TrimSpace(header.Get("Retry-After"))
	if seconds, err := strconv.ParseFloat(hint, 64); err == nil && seconds >= 0 {
		return time.Duration(min(seconds, maxWait.Seconds()) * float64(time.Second)), true
	}
	if at, err := http.ParseTime(hint); err == nil {
		return min(max(at.Sub(Date(header)), 0), maxWait), true
	}
	return 0, false
}

// Date returns the service's clock as a response shows it, or else ours.
func Date(header http.Header) time.Time {
	if at, err := http.ParseTime(header.Get("Date")); err == nil {
		return at
	}
	return time.Now()
}

// Peek returns up to limit bytes of a body, and leaves them to be read again.
// An error is left for that reader too.
func Peek(response *http.Response, limit int64) []byte {
	head, err := io.ReadAll(io.LimitReader(response.Body, limit))
	var rest io.Reader = response.Body
	if err != nil {
		rest = failedReader{err}
	}
	response.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(head), rest), response.Body}
	return head
}

type failedReader struct{ err error }

func (r failedReader) Read([]byte) (int, error) { return 0, r.err }

// Gate is a rate budget.
type Gate interface {
	Wait(ctx context.Context, cost int) error
	Pause(ctx context.Context, wait time.Duration)
}
