package function

import (
	"context"
	"encoding/json"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/tidemark-sync/tidemark/shared/queue"
)

func decodeBatch(payload []byte) ([]events.SQSMessage, bool) {
	var event events.SQSEvent
	err := json.Unmarshal(payload, &event)
	return event.Records, err == nil && len(event.Records) > 0 && event.Records[0].EventSource == "aws:sqs"
}

// invokeBatch names the messages that are to be delivered again.
func (f *Function) invokeBatch(ctx context.Context, batch []events.SQSMessage) events.SQSEventResponse {
	deliveries := make([]delivery, len(batch))
	for i, message := range batch {
		deliveries[i] = delivery{body: []byte(message.Body), trusted: f.fromOwnLane(message)}
	}
	response := events.SQSEventResponse{BatchItemFailures: []events.SQSBatchItemFailure{}}
	for i, err := range f.perform(ctx, deliveries) {
		if err != nil {
			response.BatchItemFailures = append(response.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: batch[i].MessageId})
			f.hasten(ctx, batch[i])
		}
	}
	return response
}

func (f *Function) fromOwnLane(message events.SQSMessage) bool {
	return slices.ContainsFunc(f.role.Lanes, func(lane queue.Lane) bool { return f.stack.Queues[lane] == f.queueOf(message) })
}

// queueOf returns the URL of the queue that a message came from. Those of a stack's queues differ only in the name.
func (f *Function) queueOf(message events.SQSMessage) string {
	account, _ := path.Split(f.stack.Feed)
	return account + message.EventSourceARN[strings.LastIndex(message.EventSourceARN, ":")+1:]
}

// retryWaits follow a message's first failures. After them it stays hidden for
// the queue's own half hour.
var retryWaits = map[int]time.Duration{1: 15 * time.Second, 2: 2 * time.Minute, 3: 10 * time.Minute}

// hasten keeps a transient fault from delaying a change by half an hour.
func (f *Function) hasten(ctx context.Context, message events.SQSMessage) {
	attempt, _ := strconv.Atoi(message.Attributes["ApproximateReceiveCount"])
	url, wait := f.queueOf(message), retryWaits[attempt]
	if wait == 0 {
		return
	}
	ctx, cancel := withReserve(ctx)
	defer cancel()
	_, err := f.queues.ChangeMessageVisibility(ctx, &sqs.ChangeMessageVisibilityInput{
		QueueUrl: &url, ReceiptHandle: &message.ReceiptHandle, VisibilityTimeout: int32(wait.Seconds()),
	})
	if err != nil {
		f.log.Warn("a failed message will be slow to return", "error", err)
	}
}
