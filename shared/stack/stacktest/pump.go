package stacktest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/tidemark-sync/tidemark/shared/awstest"
	"github.com/tidemark-sync/tidemark/shared/change"
)

// Invoker runs a function on one event.
type Invoker func(ctx context.Context, f *Function, payload []byte) (response []byte, err error)

// Fire invokes a function as the schedule of that name in the template does.
func (s *Stack) Fire(ctx context.Context, schedule string, invoke Invoker) error {
	for _, f := range s.Functions {
		if e := f.events[schedule]; e.Type == "ScheduleV2" {
			_, err := invoke(ctx, f, []byte(e.Properties.Input))
			return err
		}
	}
	return fmt.Errorf("the template has no schedule %s", schedule)
}

// Notify offers an event of S3's, such as "Object Created", to the template's EventBridge rule.
func (s *Stack) Notify(ctx context.Context, detailType, bucket, key string) error {
	var rule struct {
		EventPattern struct {
			DetailType []string `json:"detail-type"`
			Detail     struct{ Bucket struct{ Name []string } }
		}
		Targets []struct{ Arn string }
	}
	if err := s.Properties("NotificationRule", &rule); err != nil {
		return err
	}
	if !slices.Contains(rule.EventPattern.DetailType, detailType) || !slices.Contains(rule.EventPattern.Detail.Bucket.Name, bucket) {
		return nil
	}
	if err := s.admitsEventBridge(rule.Targets[0].Arn); err != nil {
		return err
	}
	detail := awstest.JSON(map[string]map[string]string{"bucket": {"name": bucket}, "object": {"key": key}}).Payload
	event := awstest.JSON(events.EventBridgeEvent{Version: "0", Source: "aws.s3", DetailType: detailType, Time: time.Now(), Detail: detail}).Payload
	return s.Send(ctx, s.idOf(rule.Targets[0].Arn), string(event))
}

// admitsEventBridge reports a queue whose policy would have the rule's events dropped.
func (s *Stack) admitsEventBridge(arn string) error {
	for id, r := range s.resources {
		if r.kind != "AWS::SQS::QueuePolicy" {
			continue
		}
		var attached struct {
			Queues         []string
			PolicyDocument json.RawMessage
		}
		if err := s.Properties(id, &attached); err != nil {
			return err
		}
		if slices.Contains(attached.Queues, s.resources[s.idOf(arn)].ref) && bytes.Contains(attached.PolicyDocument, []byte("events.amazonaws.com")) {
			return nil
		}
	}
	return fmt.Errorf("no policy lets EventBridge write to %s", arn)
}

// Send puts a message on the queue with a logical ID.
func (s *Stack) Send(ctx context.Context, queue, body string) error {
	url := s.resources[queue].ref
	_, err := s.queues.SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: &url, MessageBody: &body})
	return err
}

// Depth counts the messages in the queue with a logical ID, hidden ones included.
func (s *Stack) Depth(ctx context.Context, queue string) (depth int, err error) {
	url := s.resources[queue].ref
	output, err := s.queues.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: &url, AttributeNames: []types.QueueAttributeName{"All"}})
	if err != nil {
		return 0, err
	}
	for _, state := range []string{"", "Delayed", "NotVisible"} {
		n, _ := strconv.Atoi(output.Attributes["ApproximateNumberOfMessages"+state])
		depth += n
	}
	return depth, nil
}

// Events takes what is in the feed.
func (s *Stack) Events(ctx context.Context) ([]change.Event, error) {
	bodies, err := awstest.Drain(ctx, s.queues, s.Outputs["Feed"])
	taken := make([]change.Event, len(bodies))
	for i := 0; i < len(bodies) && err == nil; i++ {
		err = json.Unmarshal([]byte(bodies[i]), &taken[i])
	}
	return taken, err
}

// Pump does the work of the event source mappings, one invocation at a time,
// until their queues are empty. It waits out a delay, but delivers a failed
// message again at once, until that is dead-lettered.
func (s *Stack) Pump(ctx context.Context, invoke Invoker) error {
	for {
		delivered, waiting := 0, 0
		for _, id := range slices.Sorted(maps.Keys(s.Functions)) {
			for _, e := range s.Functions[id].events {
				if !e.polls() {
					continue
				}
				n, err := s.deliver(ctx, s.Functions[id], e, invoke)
				if err != nil {
					return err
				}
				depth, err := s.Depth(ctx, s.idOf(e.Properties.Queue))
				if err != nil {
					return err
				}
				delivered, waiting = delivered+n, waiting+depth
			}
		}
		if delivered == 0 && waiting == 0 {
			return nil
		}
		if delivered == 0 {
			time.Sleep(100 * time.Millisecond)
		}
	}
}

// deliver passes at most one batch to a function, and returns its size.
func (s *Stack) deliver(ctx context.Context, f *Function, e event, invoke Invoker) (int, error) {
	arn, url := e.Properties.Queue, s.resources[s.idOf(e.Properties.Queue)].ref
	polling := Call{Caller: f.ID, needs: []permission{{"sqs:ReceiveMessage", arn}, {"sqs:DeleteMessage", arn}, {"sqs:GetQueueAttributes", arn}}}
	if !s.admit(polling) {
		return 0, s.Refused()
	}
	received, err := s.queues.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
		QueueUrl: &url, MaxNumberOfMessages: e.Properties.BatchSize,
		MessageSystemAttributeNames: []types.MessageSystemAttributeName{"All"},
	})
	if err != nil || len(received.Messages) == 0 {
		return 0, err
	}
	var batch events.SQSEvent
	for _, m := range received.Messages {
		batch.Records = append(batch.Records, events.SQSMessage{
			MessageId: *m.MessageId, ReceiptHandle: *m.ReceiptHandle, Body: *m.Body, Attributes: m.Attributes,
			EventSource: "aws:sqs", EventSourceARN: arn, AWSRegion: awstest.Region,
		})
	}
	var response events.SQSEventResponse
	answer, failure := invoke(ctx, f, awstest.JSON(batch).Payload)
	if failure == nil && slices.Contains(e.Properties.FunctionResponseTypes, "ReportBatchItemFailures") {
		failure = json.Unmarshal(answer, &response)
	}
	var done []types.Message
	for _, m := range received.Messages {
		if failure == nil && !slices.Contains(response.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: *m.MessageId}) {
			done = append(done, m)
		} else if _, err := s.queues.ChangeMessageVisibility(ctx, &sqs.ChangeMessageVisibilityInput{QueueUrl: &url, ReceiptHandle: m.ReceiptHandle}); err != nil {
			return 0, err
		}
	}
	return len(received.Messages), awstest.Acknowledge(ctx, s.queues, url, done)
}
