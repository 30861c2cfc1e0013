package awstest

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/tidemark-sync/tidemark/shared/internal/awsclient"
)

// S3 returns a client for an emulator.
func S3(endpoint string) *s3.Client { return awsclient.NewS3(Config(endpoint)) }

// Bucket creates a bucket and returns its name.
func Bucket(t testing.TB, client *s3.Client) string {
	t.Helper()
	name := Name("bucket")
	if _, err := client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &name}); err != nil {
		t.Fatal(err)
	}
	return name
}

// Queue creates a queue, FIFO if its name says so, and returns its URL.
func Queue(t testing.TB, client *sqs.Client, name string) string {
	t.Helper()
	input := &sqs.CreateQueueInput{QueueName: &name}
	if strings.HasSuffix(name, ".fifo") {
		input.Attributes = map[string]string{"FifoQueue": "true"}
	}
	output, err := client.CreateQueue(t.Context(), input)
	if err != nil {
		t.Fatal(err)
	}
	return *output.QueueUrl
}

// CreateTable returns once the table is ready.
func CreateTable(ctx context.Context, client *dynamodb.Client, input *dynamodb.CreateTableInput) error {
	if _, err := client.CreateTable(ctx, input); err != nil {
		return err
	}
	waiter := dynamodb.NewTableExistsWaiter(client, func(o *dynamodb.TableExistsWaiterOptions) { o.MinDelay = 5 * time.Millisecond })
	return waiter.Wait(ctx, &dynamodb.DescribeTableInput{TableName: input.TableName}, time.Minute)
}
