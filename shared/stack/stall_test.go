package stack_test

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"

	"github.com/tidemark-sync/tidemark/shared/awstest"
	"github.com/tidemark-sync/tidemark/shared/engine"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/queue"
	"github.com/tidemark-sync/tidemark/shared/stack"
)

// deadAtFirst dials a service that answers on every connection but the first.
func deadAtFirst(transport *http.Transport) {
	var dialled atomic.Bool
	transport.Proxy, transport.DialContext = nil, func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		alive := dialled.Swap(true)
		go func() {
			if request, err := http.ReadRequest(bufio.NewReader(server)); err == nil && alive {
				_, _ = io.Copy(io.Discard, request.Body)
				_, _ = io.WriteString(server, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\n{}")
			}
			_, _ = io.Copy(io.Discard, server)
		}()
		return client, nil
	}
}

func TestACallThatGetsNoAnswerIsSentAgainWithinTheInvocation(t *testing.T) {
	for name, call := range map[string]func(context.Context, engine.Options) error{
		"ledger": func(ctx context.Context, o engine.Options) error {
			return o.Ledger.WriteEntries(ctx, ledger.Namespace{Name: "namespace"}, kv.Entry{Name: "entry"})
		},
		"queue": func(ctx context.Context, o engine.Options) error {
			return o.Queue.Send(ctx, queue.Message{Task: queue.List})
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			settings := awstest.Config("http://127.0.0.1:1")
			settings.HTTPClient = awshttp.NewBuildableClient().WithTransportOptions(deadAtFirst)
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			defer cancel()
			if err := call(ctx, stack.Stack{Ledger: "ledger"}.Options(settings)); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		})
	}
}
