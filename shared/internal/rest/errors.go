package rest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
)

// maxFailureBytes is more than any failure takes to explain itself.
const maxFailureBytes = 64 << 10

var (
	// ErrMalformed says that a successful reply is not the JSON expected.
	ErrMalformed = errors.New("malformed reply")
	// ErrTooLarge says that asking for less at a time may succeed.
	ErrTooLarge = errors.New("too much for one request")
)

// StatusError is a response other than success.
type StatusError struct {
	// What is the request's.
	What   string
	Status int
	// URL is nil for a part of a batch.
	URL *url.URL
	// Body is the start of the reply. It may echo a secret, so it is never shown as it is.
	Body []byte
	// Message, if a classifier sets it, is the error's text.
	Message string
}

func (e *StatusError) Error() string {
	if e.Message != "" {
		return e.Message
	}
	return about(e.What, fmt.Errorf("HTTP %d", e.Status)).Error()
}

// StatusOf returns the status of the response that caused an error, or 0 if none did.
func StatusOf(err error) int {
	if failure, ok := errors.AsType[*StatusError](err); ok {
		return failure.Status
	}
	return 0
}

// DefaultClassify makes a client error permanent, except for 408 and 409. It never
// returns ErrNotFound: only the caller knows whether a 404 means that a document is gone.
func DefaultClassify(failure *StatusError) error {
	if status := failure.Status; status/100 == 4 && status != http.StatusRequestTimeout && status != http.StatusConflict {
		return errclass.Errorf(errclass.ErrPermanent, "%w", failure)
	}
	return failure
}

// Halts reports whether an error would meet any other request too.
func Halts(ctx context.Context, err error) bool {
	_, throttled := errclass.ThrottledFor(err)
	return err != nil && (throttled || errors.Is(err, errclass.ErrAuth) || ctx.Err() != nil)
}

func (c *Client) failure(what string, response *http.Response) error {
	if response.StatusCode/100 == 3 && !c.policy.redirects {
		return fmt.Errorf("%s redirects (HTTP %d); set url to the address that it leads to", c.service.Base.Host, response.StatusCode)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxFailureBytes))
	if err != nil {
		return c.unreadable(what, err)
	}
	return c.service.Classify(&StatusError{What: what, Status: response.StatusCode, URL: response.Request.URL, Body: body})
}

func (c *Client) unreadable(what string, err error) error {
	return about(what, fmt.Errorf("read %s's reply: %w", c.service.Name, err))
}

// about begins an error with what was being done, if that has a name.
func about(what string, err error) error {
	if what == "" {
		return err
	}
	return fmt.Errorf("%s: %w", what, err)
}
