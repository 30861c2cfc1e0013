package target

import (
	"testing"
	"time"
)

func TestRetryWait(t *testing.T) {
	for _, c := range []struct {
		failures         int
		urgent, rejected bool
		wait             time.Duration
		again            bool
	}{
		{failures: 1, again: true},
		{failures: 2, again: true},
		{failures: 3, wait: time.Minute, again: true},
		{failures: 5, wait: 4 * time.Minute, again: true},
		{failures: 500, wait: 6 * time.Hour, again: true},
		{failures: 1, rejected: true},
		{failures: 1, urgent: true, rejected: true, again: true},
		{failures: 500, urgent: true, wait: time.Minute, again: true},
	} {
		if wait, again := retryWait(c.failures, c.urgent, c.rejected); wait != c.wait || again != c.again {
			t.Errorf("%+v: got %s, %t", c, wait, again)
		}
	}
}
