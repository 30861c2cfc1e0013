// Package errclass has the classes of error by which Tidemark chooses a response.
// Sources and targets translate a service's errors into them; nothing matches text.
package errclass

import (
	"errors"
	"fmt"
	"time"
)

// Give an error its class with [Errorf]. One without a class is transient.
var (
	// ErrNotFound says that a document is gone. A missing bucket, table or site is ErrPermanent.
	ErrNotFound = errors.New("not found")
	// ErrCursorExpired makes the engine list everything afresh.
	ErrCursorExpired = errors.New("cursor expired")
	// ErrAuth makes the engine read its secrets again, reopen the source and retry once.
	ErrAuth = errors.New("credentials refused")
	// ErrPermanent says that trying again soon will not help.
	ErrPermanent = errors.New("permanent failure")
	// ErrUnavailable says that a document exists but by design cannot be read,
	// like an archived object. It counts as skipped rather than failed.
	ErrUnavailable = errors.New("unavailable")
	// ErrUnpublished is ErrUnavailable for a draft: the version before it still stands.
	ErrUnpublished = fmt.Errorf("unpublished: %w", ErrUnavailable)
)

// Errorf returns an error of the given kind. Its text is only what the format
// says, which should be the cause and the remedy.
func Errorf(kind error, format string, args ...any) error {
	return &kindError{kind: kind, cause: fmt.Errorf(format, args...)}
}

type kindError struct{ kind, cause error }

func (e *kindError) Error() string   { return e.cause.Error() }
func (e *kindError) Unwrap() []error { return []error{e.kind, e.cause} }

// ThrottledError says that no request may be made for a while. The work goes
// back to the queue and no attempt is counted.
type ThrottledError struct {
	Wait time.Duration
}

func (e *ThrottledError) Error() string {
	return fmt.Sprintf("throttled for %s", e.Wait.Round(time.Millisecond))
}

// ThrottledFor returns how long err asks us to wait, if it is a throttle.
func ThrottledFor(err error) (time.Duration, bool) {
	if throttled, ok := errors.AsType[*ThrottledError](err); ok {
		return max(throttled.Wait, time.Millisecond), true
	}
	return 0, false
}

// IsPermanent reports whether err is a refusal rather than a transient fault.
func IsPermanent(err error) bool {
	return errors.Is(err, ErrPermanent) || errors.Is(err, ErrAuth) || errors.Is(err, ErrNotFound)
}
