package engine

import "context"

// Retry queues every failed or waiting document of a source at once, whatever
// its back-off, and returns how many there were. That covers dead-lettered
// work too, since a message only ever points at a claim.
func (e *Engine) Retry(ctx context.Context, name string) (int64, error) {
	p, err := e.open(ctx, name)
	if err != nil {
		return 0, err
	}
	return p.claims.RetryAll(ctx)
}
