package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// listingVouchesFor is how long a listing shows that the bucket is there.
const listingVouchesFor = 10 * time.Second

// GetValue implements [source.Source].
func (s *Source) GetValue(ctx context.Context, key string) (source.Value, error) {
	return s.read(ctx, http.MethodGet, key)
}

// Lookup implements [source.Finder].
func (s *Source) Lookup(ctx context.Context, key string) (source.Record, error) {
	value, err := s.read(ctx, http.MethodHead, key)
	if err == nil {
		return value.Record, value.Body.Close()
	}
	// A HEAD is refused without a reason: a missing bucket, or a proxy with nothing
	// behind it, looks like a missing key. A listing tells them apart.
	if refused, ok := errors.AsType[*refusal](err); ok && refused.status < http.StatusInternalServerError {
		if err := s.confirmBucket(ctx); err != nil {
			return source.Record{}, err
		}
	}
	return source.Record{}, err
}

func (s *Source) confirmBucket(ctx context.Context) error {
	s.probing.Lock()
	defer s.probing.Unlock()
	if time.Since(time.Unix(0, s.client.listedAt.Load())) < listingVouchesFor {
		return nil
	}
	return s.probe(ctx, nil)
}

func (s *Source) read(ctx context.Context, method, key string) (source.Value, error) {
	object, ours := strings.CutPrefix(key, s.keyPrefix)
	if !ours || !s.covers(object) {
		return source.Value{}, errclass.Errorf(errclass.ErrNotFound, "%q is not a key of %s", key, s.address)
	}
	response, err := s.open(ctx, request{method: method, object: object})
	if err == nil && wasUnzipped(response.Header) {
		response.Body.Close()
		response, err = s.open(ctx, request{method: method, object: object, encoding: "gzip"})
	}
	if err != nil {
		return source.Value{}, err
	}
	if isPlaceholder(object, response.ContentLength) {
		response.Body.Close()
		return source.Value{}, errclass.Errorf(errclass.ErrNotFound, "%q is a folder's placeholder", key)
	}
	modified, _ := http.ParseTime(response.Header.Get("Last-Modified")) // zero is unknown
	etag := strings.TrimPrefix(response.Header.Get("Etag"), "W/")
	record := s.record(object, etag, max(response.ContentLength, 0), modified)
	if record.LeftOut != "" && method == http.MethodGet {
		response.Body.Close()
		return source.Value{}, errclass.Errorf(errclass.ErrNotFound, "%q is left out: %s", key, record.LeftOut)
	}
	return source.Value{Record: record, ContentType: contentType(response.Header), Body: body{response.Body, record.URL}}, nil
}

// open returns a response whose body the caller closes.
func (s *Source) open(ctx context.Context, r request) (opened *http.Response, err error) {
	err = s.client.do(ctx, r, func(response *http.Response) error {
		// A proxy's own page has no ETag, and a body with no framing could end early unnoticed.
		framed := r.method == http.MethodHead || response.ContentLength >= 0 || len(response.TransferEncoding) > 0
		unasked := response.StatusCode == http.StatusPartialContent && r.header.Get("Range") == ""
		if !framed || unasked || response.Header.Get("Etag") == "" {
			response.Body.Close()
			return fmt.Errorf("the answer for %q is not a whole S3 object: check the endpoint and any proxy", s.urlPrefix+r.object)
		}
		opened = response
		return nil
	})
	return opened, err
}

// wasUnzipped spots a store that undid an object's gzip because we had not asked
// for it. Always asking would make others compress what was stored plain.
func wasUnzipped(header http.Header) bool {
	return header.Get("Content-Encoding") == "" &&
		(header.Get("X-Goog-Stored-Content-Encoding") == "gzip" || strings.HasPrefix(header.Get("Etag"), "W/"))
}

// contentType describes the stored bytes, and is empty if the writer did not say.
func contentType(header http.Header) string {
	switch stated := header.Get("Content-Type"); {
	case strings.Contains(header.Get("Content-Encoding"), "gzip"):
		return "application/gzip"
	case strings.HasSuffix(stated, "/octet-stream"):
		return ""
	default:
		return stated
	}
}

// body says which object a failed read was of.
type body struct {
	io.ReadCloser
	url string
}

func (b body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("the download of %q broke off: %w", b.url, err)
	}
	return n, err
}
