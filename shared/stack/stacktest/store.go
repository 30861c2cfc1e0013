package stacktest

import (
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/tidemark-sync/tidemark/shared/awstest"
)

// SignForStore signs a request to [Options.Store] with the only key that it knows.
func SignForStore(request *http.Request) error {
	const unsigned = "UNSIGNED-PAYLOAD"
	request.Header.Set("X-Amz-Content-Sha256", unsigned)
	key := aws.Credentials{AccessKeyID: awstest.AccessKey, SecretAccessKey: awstest.SecretKey}
	signer := v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true })
	return signer.SignHTTP(request.Context(), key, request, unsigned, "s3", awstest.Region, time.Now())
}

// serveSource answers a call to a bucket other than the corpus.
func (s *Stack) serveSource(w http.ResponseWriter, request *awstest.Call) {
	if s.options.Store == "" {
		s.Sources.ServeHTTP(w, request.Request)
		return
	}
	if err := SignForStore(request.Request); err != nil {
		panic(http.ErrAbortHandler)
	}
	request.Forward(s.options.Store.Address()).Send(w)
}
