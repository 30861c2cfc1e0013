package work

import (
	"errors"

	"github.com/tidemark-sync/tidemark/shared/engine/internal/utf8text"
	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
)

// ErrLeaseLost says that the work now belongs to another run.
var ErrLeaseLost = errors.New("another run took over")

// MaxReasonBytes bounds the text of an error, which rows and entries store.
const MaxReasonBytes = 2000

// SourceError is a failure of a source, as opposed to one of Tidemark's own
// storage. Its text holds no secret.
type SourceError struct {
	text  string
	cause error
}

// NewSourceError returns an error that matches cause, which may be nil. The caller has redacted text.
func NewSourceError(text string, cause error) error {
	return &SourceError{text: utf8text.Shorten(text, MaxReasonBytes), cause: cause}
}

func (e *SourceError) Error() string { return e.text }
func (e *SourceError) Unwrap() error { return e.cause }

// IsSourceError reports whether err came from a source.
func IsSourceError(err error) bool {
	_, ok := errors.AsType[*SourceError](err)
	return ok
}

// IsFailure reports whether err is a source's failure rather than a request to wait, and so uses up an attempt.
func IsFailure(err error) bool {
	_, throttled := errclass.ThrottledFor(err)
	return IsSourceError(err) && !throttled
}
