package rest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

// maxSilence is how long a service may send nothing. A download may take any
// time so long as it moves.
const maxSilence = time.Minute

var errStalled = fmt.Errorf("the service sent nothing for %s", maxSilence)

// watchdog ends a request whose headers or body have stalled.
type watchdog struct{ next http.RoundTripper }

func (w watchdog) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	watch := &watchedBody{ctx: ctx, cancel: cancel, timer: time.AfterFunc(maxSilence, func() { cancel(errStalled) })}
	response, err := w.next.RoundTrip(request.WithContext(ctx))
	if err = watch.stop(err); err != nil {
		cancel(nil)
		return nil, err
	}
	watch.body, response.Body = response.Body, watch
	return response, nil
}

// watchedBody runs the timer only within Read, since a slow reader is no fault
// of the service.
type watchedBody struct {
	body   io.ReadCloser
	ctx    context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer
}

func (b *watchedBody) Read(into []byte) (int, error) {
	b.timer.Reset(maxSilence)
	n, err := b.body.Read(into)
	return n, b.stop(err)
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.body.Close()
}

// stop ends a wait, and tells a stall apart from the caller's own cancellation.
func (b *watchedBody) stop(err error) error {
	b.timer.Stop()
	if err != nil && errors.Is(context.Cause(b.ctx), errStalled) {
		return errStalled
	}
	return err
}
