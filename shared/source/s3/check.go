package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/source"
)

const (
	// maxSamples bounds the search for an object that is not archived.
	maxSamples = 5
	// unknownPrincipal stands in a policy for the operator to replace.
	unknownPrincipal = "arn:aws:iam::ACCOUNT:role/ROLE"
)

var keyARN = regexp.MustCompile(`arn:[a-z-]+:kms:[a-z0-9-]+:\d+:key/[A-Za-z0-9-]+`)

// findings is what reading a little of the bucket showed.
type findings struct {
	denied, encrypted bool
	kmsKey            string
}

// Check implements [source.Checker]. With or without an error, its advice holds
// the policies that a bucket needs if it is another account's or uses KMS.
func (s *Source) Check(ctx context.Context) (advice []string, err error) {
	found, err := s.sample(ctx)
	if refused, ok := errors.AsType[*refusal](err); ok && errors.Is(err, errclass.ErrPermanent) {
		found.encrypted, found.kmsKey = refused.isAboutKMS(), keyARN.FindString(refused.Message)
		found.denied = !found.encrypted && refused.Code == "AccessDenied"
	}
	if s.options.provider() != providerS3 || (err != nil && !found.denied && !found.encrypted) {
		return nil, err
	}

	readers, _ := ctx.Value(readersKey{}).([]string)
	if len(readers) > 0 && s.options.RoleARN != "" {
		advice = append(advice, "The trust policy of role_arn must name the stack's roles: "+strings.Join(readers, ", "))
	}
	if len(readers) == 0 || s.options.RoleARN != "" {
		readers = []string{s.principal(ctx)}
	}
	if found.denied || s.isAnotherAccounts(ctx, readers[0]) {
		advice = append(advice, bucketAdvice(s.address, readers))
	}
	key := cmp.Or(found.kmsKey, s.options.KMSKey)
	if found.encrypted || key != "" {
		advice = append(advice, keyAdvice(key, readers, s.client.route.Load().region))
	}
	if key != "" && s.options.RoleARN == "" {
		advice = append(advice, fmt.Sprintf("A stack needs SourceKeys=%s among its parameters.", key))
	}
	return advice, err
}

type readersKey struct{}

// CheckFor makes a check's policies admit a stack's roles rather than the caller.
func CheckFor(ctx context.Context, roles []string) context.Context {
	return context.WithValue(ctx, readersKey{}, roles)
}

// sample lists a page and reads one byte, which makes S3 use the object's key.
func (s *Source) sample(ctx context.Context) (findings, error) {
	page, err := s.ListKeys(ctx, source.ListRequest{})
	if err != nil {
		return findings{}, err
	}
	for _, record := range page.Records[:min(len(page.Records), maxSamples)] {
		r := request{method: http.MethodGet, object: record.Key[len(s.keyPrefix):]}
		if record.Size > 0 {
			r.header = http.Header{"Range": {"bytes=0-0"}}
		}
		response, err := s.open(ctx, r)
		if errors.Is(err, errclass.ErrUnavailable) || errors.Is(err, errclass.ErrNotFound) {
			continue
		} else if err != nil {
			return findings{}, err
		}
		response.Body.Close()
		return findings{
			encrypted: strings.HasPrefix(response.Header.Get("X-Amz-Server-Side-Encryption"), "aws:kms"),
			kmsKey:    keyARN.FindString(response.Header.Get("X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id")),
		}, nil
	}
	return findings{}, nil
}

// principal returns who reads the bucket, as a policy names them.
func (s *Source) principal(ctx context.Context) string {
	if s.options.RoleARN != "" || s.client.service.BaseEndpoint != nil {
		return cmp.Or(s.options.RoleARN, unknownPrincipal)
	}
	identity, err := sts.NewFromConfig(s.settings).GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return unknownPrincipal
	}
	caller, err := arn.Parse(aws.ToString(identity.Arn))
	if err != nil {
		return unknownPrincipal
	}
	if session, ok := strings.CutPrefix(caller.Resource, "assumed-role/"); ok {
		role, _, _ := strings.Cut(session, "/")
		caller.Service, caller.Resource = "iam", "role/"+role
	}
	return caller.String()
}

// isAnotherAccounts asks S3 to refuse a listing unless the principal's account owns the bucket.
func (s *Source) isAnotherAccounts(ctx context.Context, principal string) bool {
	reader, err := arn.Parse(principal)
	if err != nil || principal == unknownPrincipal {
		return false
	}
	refused, ok := errors.AsType[*refusal](s.probe(ctx, http.Header{"X-Amz-Expected-Bucket-Owner": {reader.AccountID}}))
	return ok && refused.status == http.StatusForbidden
}
