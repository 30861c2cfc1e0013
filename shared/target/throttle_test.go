package target_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidemark-sync/tidemark/shared/engine/enginetest"
	"github.com/tidemark-sync/tidemark/shared/target"
	"github.com/tidemark-sync/tidemark/shared/target/ragflow"
	"github.com/tidemark-sync/tidemark/shared/target/ragflow/ragflowtest"
	"github.com/tidemark-sync/tidemark/shared/target/targettest"
	"github.com/tidemark-sync/tidemark/shared/target/webhook"
	"github.com/tidemark-sync/tidemark/shared/target/webhook/webhooktest"
)

// limiter is a proxy before a target. It refuses so many requests after the first, which is the probe.
type limiter struct {
	url                string
	requests, refusals atomic.Int32
}

func newLimiter(t *testing.T, behind string, status int, retryAfter string, refusals int32) *limiter {
	address, err := url.Parse(behind)
	if err != nil {
		t.Fatal(err)
	}
	l, proxy := &limiter{}, httputil.NewSingleHostReverseProxy(address)
	l.refusals.Store(refusals)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if l.requests.Add(1) == 1 || l.refusals.Add(-1) < 0 {
			proxy.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(status)
	}))
	t.Cleanup(server.Close)
	l.url = server.URL
	return l
}

func limitedWebhook(t *testing.T, status int, retryAfter string, refusals int32) (*targettest.World, *limiter, func() int) {
	receiver := webhooktest.New(t)
	l := newLimiter(t, receiver.URL, status, retryAfter, refusals)
	fields := fmt.Sprintf("type: webhook, url: %q, secret: %q, audience: public", l.url, webhooktest.Secret)
	return targettest.New(t, webhook.Kind, enginetest.NewBucket(), fields), l, func() int { return len(receiver.Paths()) }
}

func limitedRAGFlow(t *testing.T, status int, retryAfter string, refusals int32) (*targettest.World, *limiter, func() int) {
	server := ragflowtest.New(t)
	l := newLimiter(t, server.URL, status, retryAfter, refusals)
	fields := fmt.Sprintf("type: ragflow, url: %q, api_key: %s, dataset: %s, audience: public", l.url, ragflowtest.Key, ragflowtest.Dataset)
	return targettest.New(t, ragflow.Kind, enginetest.NewBucket(), fields), l, func() int { return len(server.Documents()) }
}

func TestATargetGetsNoRequestBeforeItsRetryAfter(t *testing.T) {
	for name, c := range map[string]struct {
		start      func(*testing.T, int, string, int32) (*targettest.World, *limiter, func() int)
		status     int
		retryAfter string
		wait       time.Duration
	}{
		"a webhook's 429":    {limitedWebhook, http.StatusTooManyRequests, "300", 5 * time.Minute},
		"a webhook's 503":    {limitedWebhook, http.StatusServiceUnavailable, "300", 5 * time.Minute},
		"RAGFlow's 429":      {limitedRAGFlow, http.StatusTooManyRequests, "300", 5 * time.Minute},
		"a wait of one week": {limitedWebhook, http.StatusTooManyRequests, "604800", time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			w, limiter, held := c.start(t, c.status, c.retryAfter, 1)
			putMany(w.Script, 1)
			w.Deliver()
			w.Advance(c.wait - 30*time.Second)
			w.Deliver() // from another process
			if requests := limiter.requests.Load(); requests != 2 {
				t.Fatalf("%d requests, want the probe and the one that was refused", requests)
			}
			if status := w.WantHealth(target.Down); status.Rejected > 0 || !strings.Contains(status.Problems[0].Cause, "asked for no requests until") {
				t.Errorf("%+v", status)
			}
			w.Advance(30 * time.Second)
			w.Deliver()
			if held() != 1 {
				t.Errorf("the target has %d documents", held())
			}
		})
	}
}

func TestAShortRetryAfterIsWaitedOutButNotForEver(t *testing.T) {
	for refusals, want := range map[int32]int{2: 1, 1000: 0} {
		w, limiter, held := limitedWebhook(t, http.StatusTooManyRequests, "0.01", refusals)
		putMany(w.Script, 1)
		options := w.TargetOptions()
		options.Now = time.Now
		if err := w.Open(options)[0].Deliver(t.Context(), w.News()); err != nil {
			t.Fatal(err)
		}
		if requests := limiter.requests.Load(); held() != want || requests > 10 {
			t.Errorf("after %d refusals the target has %d documents, from %d requests", refusals, held(), requests)
		}
	}
}

func TestAnEditOfTheConfigurationEndsAPause(t *testing.T) {
	w, _, _ := limitedWebhook(t, http.StatusTooManyRequests, "3600", 1)
	putMany(w.Script, 1)
	w.Deliver()
	another := webhooktest.New(t)
	w.SetTarget(another.Fields() + ", audience: public")
	w.Deliver()
	wantPaths(t, another, "a/0.md")
}
