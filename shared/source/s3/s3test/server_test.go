package s3test_test

import (
	"crypto/md5"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/tidemark-sync/tidemark/shared/internal/awsclient"
	"github.com/tidemark-sync/tidemark/shared/source/s3/s3test"
)

func start(t *testing.T) (*s3test.Server, *s3.Client) {
	server := s3test.Start(t)
	s3test.Setenv(t, server.URL)
	settings, err := awsclient.Load(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return server, awsclient.NewS3(settings)
}

func TestTheSDKPagesThroughKeysAndFolders(t *testing.T) {
	server, client := start(t)
	server.SetPageSize(1)
	for _, key := range []string{"o", "p/a&b", "p/b/1", "p/b/2", "p/b0", "p/c/d/1", "q"} {
		server.Bucket("docs").Put(key, "text")
	}
	for delimiter, want := range map[string][]string{
		"":  {"p/a&b", "p/b/1", "p/b/2", "p/b0", "p/c/d/1"},
		"/": {"p/a&b", "p/b/", "p/b0", "p/c/"},
	} {
		var got []string
		input := &s3.ListObjectsV2Input{Bucket: aws.String("docs"), Prefix: aws.String("p/"), Delimiter: &delimiter}
		for pages := s3.NewListObjectsV2Paginator(client, input); pages.HasMorePages(); {
			page, err := pages.NextPage(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			for _, object := range page.Contents {
				got = append(got, *object.Key)
			}
			for _, folder := range page.CommonPrefixes {
				got = append(got, *folder.Prefix)
			}
		}
		if requests := server.ResetRequests()[s3test.List]; !slices.Equal(got, want) || requests != len(want) {
			t.Errorf("delimiter %q: got %q in %d requests, want %q", delimiter, got, requests, want)
		}
	}
}

func TestGeneratedBodiesMatchTheirETags(t *testing.T) {
	server, client := start(t)
	for _, size := range []int64{0, 3, 4096, 200_000} {
		server.Bucket("docs").Generate("key", size)
		object, err := client.GetObject(t.Context(), &s3.GetObjectInput{Bucket: aws.String("docs"), Key: aws.String("key")})
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(object.Body)
		object.Body.Close()
		stored, _ := server.Bucket("docs").Body("key")
		if err != nil || int64(len(body)) != size || string(body) != stored || *object.ETag != fmt.Sprintf(`"%x"`, md5.Sum(body)) {
			t.Errorf("size %d: read %d bytes with ETag %s: %v", size, len(body), *object.ETag, err)
		}
	}
}
