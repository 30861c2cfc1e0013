package rest

import (
	"bytes"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	// maxWait bounds a hint, so that a nonsensical one cannot stop a source for good.
	maxWait = 24 * time.Hour
	// statusOverloaded is Notion's word for 503.
	statusOverloaded = 529
)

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
