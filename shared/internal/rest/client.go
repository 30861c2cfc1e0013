// Package rest is the HTTP client of the sources that talk to a web API. It
// keeps to the rate budget, retries what is passing, gives up on what has
// stalled, and sends credentials to one host only.
package rest

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/tidemark-sync/tidemark/shared/errclass"
)

const (
	// userAgent has the form that Microsoft asks for; other services take any.
	userAgent    = "NONISV|Tidemark|Tidemark/1.0"
	maxRetries   = 3
	maxRedirects = 10
)

// Options say how to talk to one service.
type Options struct {
	// Gate is the rate budget. Without one, a throttle is returned at once.
	Gate Gate
	// Base's scheme and host are the only ones that see credentials and draw on Gate.
	Base *url.URL
	// Authorize adds credentials to each attempt. Its error ends the request.
	Authorize func(*http.Request) error
	// Cost is what an attempt draws from Gate. The default is 1.
	Cost func(*http.Request) int
	// Throttle recognises a refusal to go so fast; a wait of zero is no hint. It
	// reads a body only with [Peek]. The default is [DefaultThrottle].
	Throttle func(*http.Response) (wait time.Duration, throttled bool)
	// Final recognises a server error that is not worth a retry. By default none is.
	Final func(*http.Response) bool
}

// connections is shared, so that a source that is reopened leaves none behind.
var connections = func() *http.Transport {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 32
	return transport
}()

// NewClient returns a client for one service. Throttling that outlasts the
// gate's patience ends as a *errclass.ThrottledError; a server error that
// outlasts the retries is returned as the response it is.
func NewClient(options Options) *http.Client {
	return newClient(options, connections)
}

func newClient(options Options, transport http.RoundTripper) *http.Client {
	if options.Cost == nil {
		options.Cost = func(*http.Request) int { return 1 }
	}
	if options.Throttle == nil {
		options.Throttle = DefaultThrottle
	}
	retrying := &retryablehttp.Client{
		HTTPClient: &http.Client{
			Transport: &gated{Options: options, next: watchdog{transport}},
			// The outer client follows redirects, so that each hop is retried alone.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		RetryMax:     maxRetries,
		RetryWaitMin: 100 * time.Millisecond,
		RetryWaitMax: 300 * time.Millisecond,
		Backoff:      retryablehttp.LinearJitterBackoff,
		CheckRetry:   options.checkRetry,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}
	return &http.Client{Transport: &retryablehttp.RoundTripper{Client: retrying}, CheckRedirect: checkRedirect}
}

func (o Options) checkRetry(ctx context.Context, response *http.Response, err error) (bool, error) {
	if _, final := errors.AsType[finalError](err); final || err == nil && o.Final != nil && o.Final(response) {
		return false, nil
	}
	return retryablehttp.DefaultRetryPolicy(ctx, response, err)
}

func checkRedirect(next *http.Request, via []*http.Request) error {
	if len(via) >= maxRedirects {
		return errclass.Errorf(errclass.ErrPermanent, "stopped after %d redirects", maxRedirects)
	}
	if via[len(via)-1].URL.Scheme == "https" && next.URL.Scheme != "https" {
		return errclass.Errorf(errclass.ErrPermanent, "refused a redirect from https to %s", next.URL.Scheme)
	}
	next.Header.Del("Referer") // It would carry a signed link to the next host.
	return nil
}

// Do is client.Do with errors that never show a URL's query, where signatures
// and tokens live.
func Do(client *http.Client, request *http.Request) (*http.Response, error) {
	response, err := client.Do(request)
	if err == nil {
		return response, nil
	}
	if final, ok := errors.AsType[finalError](err); ok {
		return nil, final.error
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		failure.URL = withoutSecrets(failure.URL)
	}
	return nil, err
}

// Download gets a signed link that the API at base gave out. The link must be
// as well protected as that API, and the client must carry no credentials.
func Download(ctx context.Context, client *http.Client, base *url.URL, link string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, link, nil)
	if err != nil || request.URL.Scheme != "https" && request.URL.Scheme != base.Scheme {
		return nil, errclass.Errorf(errclass.ErrPermanent, "%s gave a download link that is malformed or not https", base.Host)
	}
	return Do(client, request)
}

// Halts reports whether an error would meet any other request too.
func Halts(ctx context.Context, err error) bool {
	_, throttled := errors.AsType[*errclass.ThrottledError](err)
	return err != nil && (throttled || errors.Is(err, errclass.ErrAuth) || ctx.Err() != nil)
}

func withoutSecrets(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return (&url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: parsed.Path}).String()
}

// finalError comes from the gate or the credentials rather than from the
// network, so it is neither retried nor reworded.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }
