package github

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-sync/tidemark/shared/internal/rest"
)

const (
	// maxFailureBytes is more than any refusal takes to explain itself.
	maxFailureBytes = 4 << 10
	// secondaryWait is what GitHub asks for when it names no time.
	secondaryWait = time.Minute
)

// throttle recognises the primary and the secondary limits, which REST reports
// as 403 or 429 and GraphQL also as 200.
func throttle(response *http.Response) (time.Duration, bool) {
	wait, hinted := rest.RetryAfter(response.Header)
	exhausted := response.Header.Get("X-RateLimit-Remaining") == "0"
	switch response.StatusCode {
	case http.StatusTooManyRequests:
	case http.StatusForbidden:
		message := strings.ToLower(messageOf(rest.Peek(response, maxFailureBytes)))
		if !hinted && !exhausted && !strings.Contains(message, "rate limit") && !strings.Contains(message, "abuse detection") {
			return 0, false
		}
	case http.StatusOK:
		if response.Request.Method != http.MethodPost || !queryThrottled(response) {
			return 0, false
		}
	default:
		return rest.DefaultThrottle(response)
	}
	if hinted {
		return wait, true
	}
	if reset, err := strconv.ParseInt(response.Header.Get("X-RateLimit-Reset"), 10, 64); exhausted && err == nil {
		return max(time.Unix(reset, 0).Sub(rest.Date(response.Header)), 0) + time.Second, true
	}
	return secondaryWait, true
}

func queryThrottled(response *http.Response) bool {
	var refusal reply
	return json.Unmarshal(rest.Peek(response, maxFailureBytes), &refusal) == nil && slices.ContainsFunc(refusal.Errors, func(e queryError) bool {
		return strings.HasPrefix(e.Type, "RATE_LIMIT") || strings.Contains(strings.ToLower(e.Message), "secondary rate limit")
	})
}
