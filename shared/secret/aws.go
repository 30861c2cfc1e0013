package secret

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/smithy-go"

	"github.com/tidemark-sync/tidemark/shared/internal/awsclient"
)

// awsStores reads Secrets Manager and Parameter Store.
type awsStores struct {
	mutex      sync.Mutex
	secrets    *secretsmanager.Client
	parameters *ssm.Client
}

func (s *awsStores) connect(ctx context.Context) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.secrets != nil {
		return nil
	}
	settings, err := awsclient.Load(ctx)
	if err != nil {
		return err
	}
	s.secrets, s.parameters = secretsmanager.NewFromConfig(settings), ssm.NewFromConfig(settings)
	return nil
}

func (s *awsStores) read(ctx context.Context, reference Reference) (string, error) {
	if err := s.connect(ctx); err != nil {
		return "", err
	}
	// An ARN can be read only in its own region. A plain name gives none.
	resource, _ := arn.Parse(reference.Name)
	if reference.Store == SSM {
		output, err := s.parameters.GetParameter(ctx,
			&ssm.GetParameterInput{Name: &reference.Name, WithDecryption: aws.Bool(true)},
			func(o *ssm.Options) { o.Region = cmp.Or(resource.Region, o.Region) })
		if err != nil {
			return "", explain(err, "ssm:GetParameter")
		}
		if output.Parameter == nil {
			return "", nil
		}
		return aws.ToString(output.Parameter.Value), nil
	}
	output, err := s.secrets.GetSecretValue(ctx,
		&secretsmanager.GetSecretValueInput{SecretId: &reference.Name},
		func(o *secretsmanager.Options) { o.Region = cmp.Or(resource.Region, o.Region) })
	if err != nil {
		return "", explain(err, "secretsmanager:GetSecretValue")
	}
	return cmp.Or(aws.ToString(output.SecretString), string(output.SecretBinary)), nil
}

func explain(err error, action string) error {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		switch refusal.ErrorCode() {
		case "ResourceNotFoundException", "ParameterNotFound", "ParameterVersionNotFound":
			return errors.New("there is no such secret; check its name, the account and the region")
		case "AccessDeniedException", "DecryptionFailure", "InvalidKeyId":
			return fmt.Errorf("access is denied; allow %s, and kms:Decrypt on a customer key: %w", action, refusal)
		case "ValidationException", "InvalidParameterException", "InvalidRequestException":
			return refusal
		}
	}
	return fmt.Errorf("%w: %w", ErrUnreachable, err)
}
