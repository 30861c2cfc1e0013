package rest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
)

func reply(code int, body string) answer {
	return func(request *http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: code, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body)), Request: request}, nil
	}
}

func TestAJSONCall(t *testing.T) {
	for name, c := range map[string]struct {
		answer answer
		class  error
		status int
		text   string
	}{
		"a success":         {answer: reply(201, `{"id": 7}`), text: "<nil>"},
		"a web page":        {answer: reply(200, `<html>`), class: ErrMalformed, text: "add: the reply is not Example's JSON"},
		"too much":          {answer: reply(200, `{"id": 7}`+strings.Repeat(" ", 1<<20)), class: ErrTooLarge, text: "larger than 1 MiB"},
		"a missing thing":   {answer: reply(404, `secret`), class: errclass.ErrPermanent, status: 404, text: "add: HTTP 404"},
		"a conflict":        {answer: reply(409, `secret`), status: 409, text: "add: HTTP 409"},
		"a missing feature": {answer: reply(501, `secret`), status: 501, text: "add: HTTP 501"},
	} {
		t.Run(name, func(t *testing.T) {
			n := &network{answers: []answer{c.answer}}
			client := n.client(reader, Service{MaxReply: 1 << 20, Header: http.Header{"Accept": {"usual"}, "Version": {"1"}}})
			var got struct{ ID int }
			header, err := client.JSON(t.Context(), Request{What: "add", URL: "/items", JSON: []int{1}, Header: map[string]string{"Accept": "raw", "Version": ""}}, &got)
			if text := fmt.Sprint(err); !strings.Contains(text, c.text) || strings.Contains(text, "secret") || header == nil || err == nil && got.ID != 7 {
				t.Errorf("got %+v, %v, %v", got, header, err)
			}
			for _, class := range []error{ErrMalformed, ErrTooLarge, errclass.ErrPermanent, errclass.ErrNotFound} {
				if errors.Is(err, class) != errors.Is(class, c.class) || StatusOf(err) != c.status {
					t.Errorf("%v has the status %d, and is %q: %t", err, StatusOf(err), class, errors.Is(err, class))
				}
			}
			sent := n.seen[0]
			if len(n.seen) != 1 || sent.Method != http.MethodPost || sent.URL.Path != "/items" || n.bodies[0] != "[1]" ||
				sent.Header.Get("Content-Type") != "application/json" || sent.Header.Get("Accept") != "raw" || sent.Header.Get("Version") != "1" {
				t.Errorf("sent %d, the first %+v", len(n.seen), sent)
			}
		})
	}
}

func TestALinkToAnotherHostIsNotCalled(t *testing.T) {
	n := &network{answers: []answer{status(200)}}
	_, err := n.client(reader, Service{}).JSON(t.Context(), Request{URL: "https://files.example/next?token=secret"}, nil)
	if !errors.Is(err, errclass.ErrPermanent) || strings.Contains(err.Error(), "secret") || len(n.seen) > 0 {
		t.Errorf("got %v after %d requests", err, len(n.seen))
	}
}

func TestASignedLinkGetsNoCredentialsEvenAtHome(t *testing.T) {
	n := &network{answers: []answer{status(302, "Location", "/signed"), status(200)}}
	client := n.client(reader, Service{})
	if _, err := client.JSON(t.Context(), Request{URL: "/content", SignedRedirect: true}, nil); err != nil {
		t.Fatal(err)
	}
	response, err := client.Download(t.Context(), "https://api.example/signed", 0)
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	var sent []string
	for _, request := range n.seen {
		sent = append(sent, request.Header.Get("Authorization"))
	}
	if !slices.Equal(sent, []string{"Bearer secret", "", ""}) {
		t.Errorf("sent %q", sent)
	}
}

func TestAWriterRepeatsOnlyWhatItIsToldIsSafe(t *testing.T) {
	for name, c := range map[string]struct {
		answer            answer
		retries, requests int
		text              string
		wait              time.Duration
	}{
		"a lost answer":           {answer: reset, requests: 1, text: "request to API.example:443: connection reset"},
		"a server error":          {answer: status(502), requests: 1, text: "HTTP 502"},
		"a lost answer, retried":  {answer: reset, retries: 2, requests: 3, text: "connection reset"},
		"a server error, retried": {answer: status(502), retries: 2, requests: 3, text: "HTTP 502"},
		"no answer in time":       {answer: silence, retries: 2, requests: 1, text: "no answer within 2m0s"},
		"a redirect":              {answer: status(307, "Location", "https://files.example/"), retries: 2, requests: 1, text: "redirects (HTTP 307)"},
		"a throttle":              {answer: status(429), retries: 2, requests: 1, text: "fewer requests (HTTP 429)"},
		"a throttle with a hint":  {answer: status(429, "Retry-After", "90"), retries: 2, requests: 1, text: "fewer requests", wait: 90 * time.Second},
		"an outage with a hint":   {answer: status(503, "Retry-After", "7"), retries: 2, requests: 1, text: "fewer requests (HTTP 503)", wait: 7 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				n, policy := &network{answers: []answer{c.answer}}, writer
				policy.retries = c.retries
				_, err := n.client(policy, Service{}).JSON(t.Context(), Request{URL: "/hooks/secret", JSON: 1, Timeout: 2 * time.Minute}, nil)
				if text := fmt.Sprint(err); !strings.Contains(text, c.text) || strings.Contains(text, "secret") || len(n.seen) != c.requests {
					t.Errorf("got %v after %d requests", err, len(n.seen))
				}
				if throttled, ok := errors.AsType[*errclass.ThrottledError](err); ok != strings.Contains(c.text, "fewer") || ok && throttled.Wait != c.wait {
					t.Errorf("got the throttle %v, want one of %s", throttled, c.wait)
				}
				if errors.Is(err, context.DeadlineExceeded) != strings.Contains(c.text, "no answer") {
					t.Errorf("%v has the wrong class", err)
				}
			})
		})
	}
}

func TestAllPages(t *testing.T) {
	pages := map[string]string{"": "b", "b": "c", "c": ""}
	read := func(cursor string) ([]string, string, error) {
		next, known := pages[cursor]
		if !known {
			return nil, "", errclass.ErrCursorExpired
		}
		return []string{"at " + cursor}, next, nil
	}
	if items, err := AllPages("", read); err != nil || !slices.Equal(items, []string{"at ", "at b", "at c"}) {
		t.Errorf("got %q, %v", items, err)
	}
	delete(pages, "c")
	if items, err := AllPages("", read); !errors.Is(err, errclass.ErrCursorExpired) || items != nil {
		t.Errorf("a list that was cut short gave %q, %v", items, err)
	}
}
