package awsclient_test

import (
	"os"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/tidemark-sync/tidemark/shared/internal/awsclient"
)

func isolate(t *testing.T) {
	for _, name := range []string{"AWS_PROFILE", "AWS_REGION", "AWS_DEFAULT_REGION", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"} {
		t.Setenv(name, "")
	}
	t.Setenv("AWS_CONFIG_FILE", os.DevNull)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
}

func TestOnlyACustomEndpointChangesAddressesAndChecksums(t *testing.T) {
	for _, test := range []struct {
		name, variable string
		option         *string
		custom         bool
	}{
		{name: "AWS"},
		{name: "for all services", variable: "AWS_ENDPOINT_URL", custom: true},
		{name: "for S3", variable: "AWS_ENDPOINT_URL_S3", custom: true},
		{name: "by option", option: aws.String("http://127.0.0.1:1"), custom: true},
	} {
		t.Run(test.name, func(t *testing.T) {
			isolate(t)
			if test.variable != "" {
				t.Setenv(test.variable, "http://127.0.0.1:1")
			}
			settings, err := awsclient.Load(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			got := awsclient.NewS3(settings, func(o *s3.Options) {
				if test.option != nil {
					o.BaseEndpoint = test.option
				}
			}).Options()
			sparing := got.RequestChecksumCalculation == aws.RequestChecksumCalculationWhenRequired
			if got.UsePathStyle != test.custom || sparing != test.custom || got.Region != "us-east-1" {
				t.Errorf("path style %t, checksums only when required %t, region %q", got.UsePathStyle, sparing, got.Region)
			}
		})
	}
}

func TestAMissingProfileIsNamed(t *testing.T) {
	isolate(t)
	t.Setenv("AWS_PROFILE", "staging")
	if _, err := awsclient.Load(t.Context()); err == nil || !strings.Contains(err.Error(), "staging") {
		t.Errorf("got %v", err)
	}
}
