package sharepoint

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/internal/rest"
)

const (
	// batchSize is the most parts that Graph takes in one request.
	batchSize = 20
	// maxBatchRounds is how often parts are sent before the work goes back to the queue.
	maxBatchRounds = 5
)

type batchRequest struct {
	ID     string `json:"id"`
	Method string `json:"method"`
	URL    string `json:"url"`
}

type batchReply struct {
	ID      string            `json:"id"`
	Status  int               `json:"status"`
	Headers map[string]string `json:"headers"`
	Body    json.RawMessage   `json:"body"`
}

// answer is the outcome of one part.
type answer[T any] struct {
	value T
	err   error
}

// batch answers each call, in order, in as few requests as it can.
func batch[T any](ctx context.Context, a *api, calls []rest.Request) ([]answer[T], error) {
	answers := make([]answer[T], len(calls))
	if len(calls) == 1 {
		answers[0].err = a.do(ctx, calls[0], &answers[0].value)
		if !confined(answers[0].err) {
			return answers, answers[0].err
		}
		return answers, nil
	}
	for start := 0; start < len(calls); start += batchSize {
		parts := calls[start:min(start+batchSize, len(calls))]
		replies, err := a.exchange(ctx, parts)
		if err != nil {
			return nil, err
		}
		for i, reply := range replies {
			part := &answers[start+i]
			if reply.Status/100 == 2 {
				part.err = a.client.Decode(parts[i].What, reply.Body, &part.value)
				continue
			}
			part.err = a.isolate(ctx, parts[i].URL, classify(&rest.StatusError{What: parts[i].What, Status: reply.Status, Body: reply.Body}))
			if !confined(part.err) {
				return nil, part.err
			}
		}
	}
	return answers, nil
}

// exchange sends one batch. Its parts are throttled one by one behind an outer
// 200, so it pauses every worker for the longest wait and sends those again.
func (a *api) exchange(ctx context.Context, calls []rest.Request) ([]batchReply, error) {
	replies, pending := make([]batchReply, len(calls)), map[string]int{}
	for i := range calls {
		pending[strconv.Itoa(i)] = i
	}
	var longest time.Duration
	for range maxBatchRounds {
		received, err := a.post(ctx, calls, slices.Sorted(maps.Values(pending)))
		if err != nil {
			return nil, err
		}
		throttled := false
		longest = 0
		for _, reply := range received {
			header := http.Header{}
			for name, value := range reply.Headers {
				header.Set(name, value)
			}
			if wait, slow := rest.DefaultThrottle(&http.Response{StatusCode: reply.Status, Header: header}); slow {
				throttled, longest = true, max(longest, wait)
			} else if i, asked := pending[reply.ID]; asked {
				a.heedRateLimit(ctx, header)
				replies[i] = reply
				delete(pending, reply.ID)
			}
		}
		if len(pending) == 0 {
			return replies, nil
		} else if !throttled {
			return nil, fmt.Errorf("%s: Graph left %d parts of a batch unanswered", calls[0].What, len(pending))
		}
		a.gate.Pause(ctx, longest)
	}
	return nil, &errclass.ThrottledError{Wait: cmp.Or(longest, 30*time.Second)}
}

func (a *api) post(ctx context.Context, calls []rest.Request, chosen []int) ([]batchReply, error) {
	outer := rest.Request{What: calls[0].What, URL: "/$batch"}
	var parts []batchRequest
	for _, i := range chosen {
		parts = append(parts, batchRequest{ID: strconv.Itoa(i), Method: http.MethodGet, URL: calls[i].URL})
		outer.Cost += calls[i].Cost
	}
	outer.JSON = map[string][]batchRequest{"requests": parts}
	var reply struct{ Responses []batchReply }
	_, err := a.client.JSON(ctx, outer, &reply)
	return reply.Responses, a.isolate(ctx, outer.URL, err)
}
