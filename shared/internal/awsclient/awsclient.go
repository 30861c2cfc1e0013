// Package awsclient configures AWS clients the same way everywhere.
package awsclient

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"
)

// idleConnections replaces the SDK's ten a host, under which concurrent
// workers would shake hands anew for most requests.
const idleConnections = 1024

// connectionsPerHost keeps a parallel listing, with sixteen queries of the
// ledger for each range, within the 1,024 file descriptors that a Lambda has.
const connectionsPerHost = 128

// defaultS3Region answers for buckets anywhere, if only by naming their region.
const defaultS3Region = "us-east-1"

// Load reads the usual AWS settings from the environment and the shared files.
// It makes no request: credentials are fetched when they are first needed.
func Load(ctx context.Context) (aws.Config, error) {
	client := awshttp.NewBuildableClient().WithTransportOptions(func(transport *http.Transport) {
		transport.MaxIdleConns = idleConnections
		transport.MaxIdleConnsPerHost = idleConnections
		transport.MaxConnsPerHost = connectionsPerHost
	})
	settings, err := config.LoadDefaultConfig(ctx, config.WithHTTPClient(client), config.WithLogger(logging.Nop{}))
	if err != nil {
		return aws.Config{}, fmt.Errorf("read the AWS settings: %w", err)
	}
	return settings, nil
}

// NewS3 returns an S3 client. With a custom endpoint, from the settings or an
// option, it uses path-style addresses and only the checksums that an operation
// requires, since compatible stores refuse the others.
func NewS3(settings aws.Config, options ...func(*s3.Options)) *s3.Client {
	return s3.NewFromConfig(settings, func(o *s3.Options) {
		for _, option := range options {
			option(o)
		}
		o.Region = cmp.Or(o.Region, defaultS3Region)
		if o.BaseEndpoint != nil {
			o.UsePathStyle = true
			o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
			o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		}
	})
}
