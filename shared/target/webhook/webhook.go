// Package webhook posts batches of events, signed by the Standard Webhooks scheme.
package webhook

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/internal/rest"
	"github.com/tidemark-sync/tidemark/shared/target"
)

// Kind is the webhook target.
var Kind = target.NewKind[options]("webhook")

const (
	batchSize   = 100
	answerLimit = 30 * time.Second
	// retries are safe, since a receiver drops a message whose ID it has seen.
	retries     = 2
	minKeyBytes = 24
)

type options struct {
	URL string `yaml:"url"`
	// Secrets has two while a receiver changes from one to the other.
	Secrets []string `yaml:"secret" secret:"true"`
}

var errSecret = fmt.Errorf("secret: give at least %d random bytes in base64, as `echo whsec_$(openssl rand -base64 32)` prints", minKeyBytes)

func (o options) Open(_ context.Context, env target.Env) (target.Driver, error) {
	address, err := rest.ParseURL(o.URL)
	if err != nil {
		return nil, err
	}
	d := &driver{url: address.String(), now: env.Now}
	d.client = rest.NewWriter(rest.Service{Name: "the receiver", Base: address, Authorize: d.authorize, Retryable: retryable, Classify: classify}, retries)
	for _, secret := range o.Secrets {
		key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimPrefix(strings.TrimSpace(secret), "whsec_"), "="))
		if err != nil || len(key) < minKeyBytes {
			return nil, errSecret
		}
		d.keys = append(d.keys, key)
	}
	if len(d.keys) == 0 {
		return nil, errSecret
	}
	return d, nil
}

type driver struct {
	client *rest.Client
	url    string
	keys   [][]byte
	now    func() time.Time
}

// Traits has no Place: a new address is more often the same receiver than another.
func (*driver) Traits() target.Traits {
	return target.Traits{Batch: batchSize, Parallel: 1, Moves: true}
}

func (d *driver) Probe(ctx context.Context) error { return d.post(ctx, []change.Event{}) }

func (d *driver) Apply(ctx context.Context, changes []target.Change) error {
	events := make([]change.Event, len(changes))
	for i := range changes {
		events[i] = changes[i].Event
	}
	return d.post(ctx, events)
}

func (*driver) FollowUp(context.Context) (target.Progress, error) { return target.Progress{}, nil }

type payload struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      struct {
		Events []change.Event `json:"events"`
	} `json:"data"`
}

func (d *driver) post(ctx context.Context, events []change.Event) error {
	message := payload{Type: "tidemark.changes", Timestamp: d.now().UTC()}
	message.Data.Events = events
	// Retries share an ID. A replay must not, or a receiver would drop it as a repeat.
	header := map[string]string{"Webhook-Id": "msg_" + rand.Text()}
	_, err := d.client.JSON(ctx, rest.Request{URL: d.url, Header: header, JSON: message, Timeout: answerLimit}, nil)
	return err
}

// authorize signs each attempt with its own time.
func (d *driver) authorize(request *http.Request) error {
	reader, err := request.GetBody()
	if err != nil {
		return err
	}
	body, err := io.ReadAll(reader)
	timestamp := strconv.FormatInt(d.now().Unix(), 10)
	request.Header.Set("Webhook-Timestamp", timestamp)
	request.Header.Set("Webhook-Signature", sign(d.keys, request.Header.Get("Webhook-Id"), timestamp, body))
	return err
}

func retryable(response *http.Response) bool {
	return response.StatusCode >= http.StatusInternalServerError || response.StatusCode == http.StatusRequestTimeout
}

func classify(failure *rest.StatusError) error {
	failure.Message = fmt.Sprintf("the receiver answered HTTP %d %s; %s", failure.Status, http.StatusText(failure.Status),
		cmp.Or(remedies[failure.Status], "look at its log: it must answer 2xx, also to a batch without events"))
	return failure
}

var remedies = map[int]string{
	http.StatusUnauthorized:          "check that it has the same secret, and that both clocks are right",
	http.StatusForbidden:             "check that it has the same secret, and that both clocks are right",
	http.StatusNotFound:              "check url",
	http.StatusGone:                  "check url, or remove the target",
	http.StatusRequestEntityTooLarge: "raise its limit on the size of a request",
}

func sign(keys [][]byte, id, timestamp string, body []byte) string {
	signatures := make([]string, len(keys))
	for i, key := range keys {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(id + "." + timestamp + "."))
		mac.Write(body)
		signatures[i] = "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
	}
	return strings.Join(signatures, " ")
}
