package stacktest

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing/fstest"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/tidemark-sync/tidemark/shared/awstest"
	"github.com/tidemark-sync/tidemark/shared/stack"
)

// resource is what the template can say about one of its resources.
type resource struct{ kind, name, ref, arn string }

func arnOf(service, resource string) string {
	if service == "s3" {
		return "arn:aws:s3:::" + resource
	}
	return strings.Join([]string{"arn:aws", service, awstest.Region, account, resource}, ":")
}

// name gives a resource its names, which depend on no other resource.
func (s *Stack) name(id string) resource {
	definition := s.Resources[id]
	r := resource{kind: definition.Type, name: s.Name + "-" + strings.ToLower(id)}
	if definition.Properties["FifoQueue"] == true {
		r.name += ".fifo"
	}
	switch r.ref = r.name; r.kind {
	case "AWS::S3::Bucket":
		r.arn = arnOf("s3", r.name)
	case "AWS::DynamoDB::Table":
		r.arn = arnOf("dynamodb", "table/"+r.name)
	case "AWS::SQS::Queue":
		r.arn, r.ref = arnOf("sqs", r.name), awstest.Kumo.Address()+"/"+account+"/"+r.name
	default:
		r.arn = arnOf(strings.ToLower(strings.Split(r.kind, "::")[1]), r.name)
		r.ref = r.arn
	}
	return r
}

// idOf returns the logical ID of the resource with an ARN.
func (s *Stack) idOf(arn string) string {
	for id, r := range s.resources {
		if r.arn == arn {
			return id
		}
	}
	return ""
}

func (s *Stack) create(ctx context.Context, root string) error {
	for id, definition := range s.Resources {
		if s.holds(definition.Condition) {
			s.resources[id] = s.name(id)
		}
	}
	for id, r := range s.resources {
		var err error
		switch r.kind {
		case "AWS::S3::Bucket":
			err = s.createBucket(ctx, id)
		case "AWS::DynamoDB::Table":
			err = s.createTable(ctx, id)
		case "AWS::SQS::Queue":
			err = s.createQueue(ctx, id)
		}
		if err != nil {
			return fmt.Errorf("cannot create %s: %w", id, err)
		}
	}
	if s.options.Configuration != "" {
		return s.ship([]byte(s.options.Configuration))
	}
	configuration, err := os.ReadFile(filepath.Join(root, stack.ConfigurationFile))
	if err != nil {
		return err
	}
	return s.ship(configuration)
}

// layerID is the logical ID of the layer.
const layerID = "Configuration"

// layer returns the folder of the layer's latest version.
func (s *Stack) layer() string { return filepath.Join(s.layers, strconv.Itoa(s.layerVersion)) }

// ship publishes a version of the layer, and describes the functions and the outputs anew.
func (s *Stack) ship(configuration []byte) (err error) {
	s.layerVersion++
	layer := s.resources[layerID]
	layer.ref = arnOf("lambda", fmt.Sprintf("layer:%s:%d", layer.name, s.layerVersion))
	s.resources[layerID] = layer
	if err := os.CopyFS(s.layer(), fstest.MapFS{stack.ConfigurationFile: {Data: configuration}}); err != nil {
		return err
	}
	for id, r := range s.resources {
		if r.kind != "AWS::Serverless::Function" {
			continue
		}
		if s.Functions[id], err = s.describeFunction(id); err != nil {
			return fmt.Errorf("cannot create %s: %w", id, err)
		}
	}
	for name, output := range s.template.Outputs {
		if !s.holds(output.Condition) {
			continue
		}
		var value string
		if err := s.read(output.Value, &value); err != nil {
			return fmt.Errorf("output %s: %w", name, err)
		}
		s.Outputs[name] = value
	}
	return nil
}

// Properties evaluates the properties of a resource into a struct.
func (s *Stack) Properties(id string, into any) error {
	return s.read(s.Resources[id].Properties, into)
}

func (s *Stack) createBucket(ctx context.Context, id string) error {
	name, store := s.resources[id].name, s.options.Store
	if id == "Corpus" {
		store = awstest.Kumo
	}
	if store == "" {
		s.Sources.Bucket(name)
		return nil
	}
	_, err := awstest.S3(store.Address()).CreateBucket(ctx, &s3.CreateBucketInput{Bucket: &name})
	return err
}

func (s *Stack) createTable(ctx context.Context, id string) error {
	name := s.resources[id].name
	input := dynamodb.CreateTableInput{TableName: &name}
	if err := s.Properties(id, &input); err != nil {
		return err
	}
	return awstest.CreateTable(ctx, dynamodb.NewFromConfig(awstest.Config(s.options.Ledger.Address())), &input)
}

func (s *Stack) createQueue(ctx context.Context, id string) error {
	var properties map[string]json.RawMessage
	if err := s.Properties(id, &properties); err != nil {
		return err
	}
	name, attributes := s.resources[id].name, map[string]string{}
	for property, value := range properties {
		attributes[property] = strings.Trim(string(value), `"`)
	}
	_, err := s.queues.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: &name, Attributes: attributes})
	return err
}
