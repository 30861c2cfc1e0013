package rest

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

// DefaultRetryable recognises a server error, other than 501.
func DefaultRetryable(response *http.Response) bool {
	return response.StatusCode >= http.StatusInternalServerError && response.StatusCode != http.StatusNotImplemented
}

// retrying repeats a request after a transient failure. It holds the body in memory to do so.
func retrying(next http.RoundTripper, retries int, retryable func(*http.Response) bool) http.RoundTripper {
	check := func(ctx context.Context, response *http.Response, err error) (bool, error) {
		_, final := errors.AsType[finalError](err)
		switch {
		case ctx.Err() != nil:
			return false, ctx.Err()
		case err == nil:
			return retryable(response), nil
		case final, requestIn(ctx).Timeout > 0 && errors.Is(err, context.DeadlineExceeded):
			return false, nil
		}
		return retryablehttp.DefaultRetryPolicy(ctx, response, err)
	}
	return &retryablehttp.RoundTripper{Client: &retryablehttp.Client{
		// The outer client follows redirects, so that each hop is retried alone.
		HTTPClient:   &http.Client{Transport: next, CheckRedirect: followNoRedirect},
		RetryMax:     retries,
		RetryWaitMin: 100 * time.Millisecond,
		RetryWaitMax: 300 * time.Millisecond,
		Backoff:      retryablehttp.LinearJitterBackoff,
		CheckRetry:   check,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}}
}

// finalError comes from the gate or the credentials rather than from the
// network, so it is neither retried nor reworded.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }
