package rest

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
)

// gate sleeps through short pauses and refuses long ones, as a budget does.
type gate struct {
	spent  int
	pauses []time.Duration
	until  time.Time
}

func (g *gate) Wait(_ context.Context, cost int) error {
	if wait := time.Until(g.until); wait > 10*time.Second {
		return &errclass.ThrottledError{Wait: wait}
	}
	time.Sleep(time.Until(g.until))
	g.spent += cost
	return nil
}

func (g *gate) Pause(_ context.Context, wait time.Duration) {
	g.pauses = append(g.pauses, wait)
	g.until = time.Now().Add(wait)
}

type answer func(*http.Request) (*http.Response, error)

func status(code int, header ...string) answer {
	return func(request *http.Request) (*http.Response, error) {
		response := &http.Response{StatusCode: code, Header: http.Header{}, Body: io.NopCloser(strings.NewReader("body")), Request: request}
		for pair := range slices.Chunk(header, 2) {
			response.Header.Set(pair[0], pair[1])
		}
		return response, nil
	}
}

func reset(*http.Request) (*http.Response, error) { return nil, errors.New("connection reset") }

func silence(request *http.Request) (*http.Response, error) {
	<-request.Context().Done()
	return nil, request.Context().Err()
}

// network gives its answers in turn, and the last one for ever.
type network struct {
	answers []answer
	seen    []*http.Request
	bodies  []string
	gate    gate
	refusal error
}

func (n *network) RoundTrip(request *http.Request) (*http.Response, error) {
	n.seen = append(n.seen, request)
	if request.Body != nil {
		body, _ := io.ReadAll(request.Body)
		n.bodies = append(n.bodies, string(body))
	}
	return n.answers[min(len(n.seen), len(n.answers))-1](request)
}

func (n *network) client(policy policy, service Service) *Client {
	policy.connections = n
	service.Name, service.Base = "Example", &url.URL{Scheme: "https", Host: "API.example:443"}
	service.Authorize = Bearer(func(context.Context) (string, error) { return "secret", n.refusal })
	return newClient(service, policy)
}

// post returns the status and the body that a request comes to.
func (n *network) post(t *testing.T) (int, string, error) {
	client := n.client(reader, Service{Gate: &n.gate})
	response, err := client.send(t.Context(), Request{URL: "https://api.example/items?token=secret", Stream: strings.NewReader("query"), Cost: 2})
	if err != nil {
		if strings.Contains(err.Error(), "secret") {
			t.Errorf("the error shows a secret: %v", err)
		}
		return 0, "", err
	}
	defer response.Body.Close()
	Peek(response, 2)
	body, err := io.ReadAll(response.Body)
	return response.StatusCode, string(body), err
}

func TestOutcomes(t *testing.T) {
	const elsewhere = "https://files.example/1?signature=secret"
	for name, c := range map[string]struct {
		answers         []answer
		requests, spent int
		code            int
		throttled       time.Duration
		took            time.Duration
	}{
		"transient failures":         {answers: []answer{reset, status(502), status(200)}, requests: 3, spent: 6, code: 200},
		"a persistent server error":  {answers: []answer{status(503)}, requests: 4, spent: 8, code: 503},
		"a persistent network error": {answers: []answer{reset}, requests: 4, spent: 8},
		"a refusal":                  {answers: []answer{status(403)}, requests: 1, spent: 2, code: 403},
		"a stalled response":         {answers: []answer{silence, status(200)}, requests: 2, spent: 4, code: 200, took: maxSilence},
		"a short throttle":           {answers: []answer{status(529, "Retry-After", "1.5"), status(200)}, requests: 2, spent: 4, code: 200, took: 1500 * time.Millisecond},
		"a long throttle":            {answers: []answer{status(429, "Retry-After", "90")}, requests: 1, spent: 2, throttled: 90 * time.Second},
		"endless throttles":          {answers: []answer{status(429)}, requests: 5, spent: 10, throttled: 30 * time.Second},
		"throttles spare retries":    {answers: []answer{status(429), status(429), status(429), status(429), status(500), status(200)}, requests: 6, spent: 12, code: 200},
		"a throttle on another host": {answers: []answer{status(307, "Location", elsewhere), status(429, "Retry-After", "5"), status(200)}, requests: 3, spent: 2, code: 200, took: 5 * time.Second},
		"a failure on another host":  {answers: []answer{status(307, "Location", elsewhere), reset}, requests: 5, spent: 2},
		"a redirect at home":         {answers: []answer{status(307, "Location", "/moved"), status(200)}, requests: 2, spent: 4, code: 200},
		"another port":               {answers: []answer{status(307, "Location", "https://api.example:8443/"), status(200)}, requests: 2, spent: 2, code: 200},
		"a downgrade":                {answers: []answer{status(307, "Location", "http://api.example/?token=secret")}, requests: 1, spent: 2},
		"a malformed redirect":       {answers: []answer{status(307, "Location", "https://[?token=secret")}, requests: 1, spent: 2},
		"a redirect loop":            {answers: []answer{status(307, "Location", "/again?token=secret")}, requests: 10, spent: 20},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				n, began := &network{answers: c.answers}, time.Now()
				code, body, err := n.post(t)
				if code != c.code || (code != 0 && body != "body") {
					t.Errorf("got %d %q, %v; want %d", code, body, err, c.code)
				}
				if throttled, ok := errors.AsType[*errclass.ThrottledError](err); ok != (c.throttled > 0) || ok && throttled.Wait != c.throttled {
					t.Errorf("got %v; want a throttle of %s", err, c.throttled)
				}
				if len(n.seen) != c.requests || n.gate.spent != c.spent || time.Since(began) < c.took {
					t.Errorf("%d requests cost %d in %s; want %d, %d and at least %s", len(n.seen), n.gate.spent, time.Since(began), c.requests, c.spent, c.took)
				}
				for i, request := range n.seen {
					home := request.URL.Host == "api.example"
					if home != (request.Header.Get("Authorization") != "") || request.Referer() != "" || request.UserAgent() != reader.userAgent || n.bodies[i] != "query" {
						t.Errorf("%s was sent %v and %q", request.URL, request.Header, n.bodies[i])
					}
				}
			})
		})
	}
}

func TestRefusedCredentialsAreNotRetried(t *testing.T) {
	n := &network{refusal: errclass.Errorf(errclass.ErrAuth, "the key was revoked")}
	if _, _, err := n.post(t); !errors.Is(err, errclass.ErrAuth) || err.Error() != "the key was revoked" || n.gate.spent != 2 {
		t.Errorf("got %v after spending %d", err, n.gate.spent)
	}
}

func TestADownloadMayBeLongButNotStall(t *testing.T) {
	for gap, want := range map[time.Duration]error{maxSilence - time.Second: nil, maxSilence + time.Second: errStalled} {
		synctest.Test(t, func(t *testing.T) {
			trickle := func(request *http.Request) (*http.Response, error) {
				body, writer := io.Pipe()
				go func() {
					for range 100 {
						select {
						case <-time.After(gap):
							_, _ = writer.Write([]byte("x"))
						case <-request.Context().Done():
							writer.CloseWithError(request.Context().Err())
							return
						}
					}
					writer.Close()
				}()
				return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
			}
			_, body, err := (&network{answers: []answer{trickle}}).post(t)
			if !errors.Is(err, want) || err == nil && len(body) != 100 {
				t.Errorf("a byte every %s gave %d bytes and %v; want %v", gap, len(body), err, want)
			}
		})
	}
}

func TestADownloadLinkIsAsSafeAsItsAPI(t *testing.T) {
	for link, allowed := range map[string]bool{"https://files.example/1": true, "http://files.example/1?signature=secret": false, "https://[?signature=secret": false} {
		n := &network{answers: []answer{status(200)}}
		response, err := n.client(reader, Service{}).Download(t.Context(), link, 0)
		if err == nil {
			response.Body.Close()
		}
		if (err == nil) != allowed || (len(n.seen) > 0) != allowed || err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gave %v after %d requests", link, err, len(n.seen))
		}
	}
}

func TestRetryAfterGoesByTheServicesClock(t *testing.T) {
	header := http.Header{"Date": {"Mon, 01 Jan 2001 00:00:00 GMT"}, "Retry-After": {"Mon, 01 Jan 2001 00:00:07 GMT"}}
	if wait, ok := RetryAfter(header); !ok || wait != 7*time.Second {
		t.Errorf("got %s, %t", wait, ok)
	}
}

func FuzzRetryAfter(f *testing.F) {
	for _, seed := range []string{"", "7", "0.25", "-1", "NaN", "Inf", "1e300", "Fri, 31 Dec 9999 23:59:59 GMT"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, hint string) {
		if wait, _ := RetryAfter(http.Header{"Retry-After": {hint}}); wait < 0 || wait > maxWait {
			t.Errorf("%q gave %s", hint, wait)
		}
	})
}
