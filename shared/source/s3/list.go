package s3

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/source"
)

const (
	fullPage       = 1000
	tokenParameter = "continuation-token"
	// maxPageBytes is several times a page of the longest keys, each byte escaped.
	maxPageBytes = 16 << 20
)

// cursor holds S3's token, since only that can pass an empty page, and the last
// object so far, to check the order across pages.
type cursor struct{ last, token string }

func (c cursor) String() string { return url.QueryEscape(c.last) + " " + c.token }

func parseCursor(text string) (cursor, error) {
	escaped, token, _ := strings.Cut(text, " ")
	last, err := url.QueryUnescape(escaped)
	if text != "" && (token == "" || err != nil) {
		return cursor{}, errclass.Errorf(errclass.ErrCursorExpired, "the stored cursor is not a bucket's")
	}
	return cursor{last: last, token: token}, nil
}

// ListKeys implements [source.Source].
func (s *Source) ListKeys(ctx context.Context, request source.ListRequest) (page source.Page, err error) {
	at, err := parseCursor(request.Cursor)
	if err != nil {
		return source.Page{}, err
	}
	span, first := request.Span, s.keyPrefix+s.prefix
	reached := max(first, span.After, s.keyPrefix+at.last)
	if !strings.HasPrefix(reached, first) || (span.Through != "" && span.Through <= reached) {
		return source.Page{}, nil
	}

	query := url.Values{"max-keys": {strconv.Itoa(s.pageSize)}}
	if at.token != "" {
		query.Set(tokenParameter, at.token)
	} else if reached != first {
		query.Set("start-after", startAfter(reached[len(s.keyPrefix):]))
	}
	err = s.list(ctx, query, nil, func(answer *listing) (err error) {
		page, err = s.pageOf(answer, at, span)
		return err
	})
	if err == nil && request == (source.ListRequest{}) && len(page.Records) == 0 && page.Cursor == "" && s.prefix != "" {
		page.Warnings = []string{fmt.Sprintf("%s holds no objects: the url must name a folder, not an object, and letter case matters", s.address)}
	}
	return page, err
}

// startAfter shortens a bound to what any store takes. The few extra objects
// that this lets in are outside the span.
func startAfter(bound string) string {
	bound = bound[:min(len(bound), maxObjectKey)]
	if odd := strings.IndexFunc(bound, func(r rune) bool { return r < ' ' || r == utf8.RuneError }); odd >= 0 {
		bound = bound[:odd]
	}
	// Part of a key can end in "/." or "/..", which MinIO refuses.
	return strings.TrimRight(bound, ". ")
}

// probe makes the smallest listing.
func (s *Source) probe(ctx context.Context, header http.Header) error {
	return s.list(ctx, url.Values{"max-keys": {"1"}}, header, func(*listing) error { return nil })
}

// pageMemory is what reading one page takes.
type pageMemory struct {
	body    bytes.Buffer
	decoder decoder
}

var pageMemories = sync.Pool{New: func() any { return new(pageMemory) }}

// list asks for one page. The listing is valid only while use runs.
func (s *Source) list(ctx context.Context, query url.Values, header http.Header, use func(*listing) error) error {
	query.Set("list-type", "2")
	query.Set("prefix", s.prefix)
	query.Set("encoding-type", "url") // XML cannot carry every key
	return s.client.do(ctx, request{method: http.MethodGet, query: query.Encode(), header: header}, func(response *http.Response) error {
		defer response.Body.Close()
		memory := pageMemories.Get().(*pageMemory)
		defer pageMemories.Put(memory)
		memory.body.Reset()
		if _, err := memory.body.ReadFrom(io.LimitReader(response.Body, maxPageBytes)); err != nil {
			return fmt.Errorf("the listing of %s broke off: %w", s.address, err)
		}
		answer, err := memory.decoder.decode(memory.body.Bytes())
		if err != nil {
			return fmt.Errorf("the answer for %s is not a whole S3 listing, so check the endpoint and any proxy: %w", s.address, err)
		}
		s.client.listedAt.Store(time.Now().UnixNano())
		return use(answer)
	})
}

func (s *Source) pageOf(answer *listing, at cursor, span keyrange.Span) (source.Page, error) {
	page := source.Page{Records: make([]source.Record, 0, len(answer.Contents))}
	last := s.keyPrefix + at.last
	for i := range answer.Contents {
		record, err := s.recordOf(&answer.Contents[i], string(answer.EncodingType) == "url")
		if err != nil {
			return source.Page{}, errclass.Errorf(errclass.ErrPermanent, "the listing of %s has a faulty entry, %.200q: %w", s.address, answer.Contents[i].Key, err)
		}
		if record.Key <= last {
			return source.Page{}, errclass.Errorf(errclass.ErrPermanent, "the store lists %q after %q, and only stores that list in byte order are supported", record.Key, last)
		}
		if last = record.Key; span.Contains(last) && record.Path != "" && !isPlaceholder(last, record.Size) {
			page.Records = append(page.Records, record)
		}
		if span.Through != "" && last >= span.Through {
			return page, nil
		}
	}
	if string(answer.IsTruncated) == "false" {
		return page, nil
	}
	if len(answer.NextContinuationToken) == 0 {
		return source.Page{}, errclass.Errorf(errclass.ErrPermanent, "the listing of %s is unfinished but has no continuation token: the store must support ListObjectsV2", s.address)
	}
	page.Cursor = cursor{last: last[len(s.keyPrefix):], token: string(answer.NextContinuationToken)}.String()
	return page, nil
}

func (s *Source) recordOf(entry *listed, encoded bool) (record source.Record, err error) {
	object := string(entry.Key)
	if encoded {
		if object, err = url.QueryUnescape(object); err != nil {
			return record, err
		}
	}
	if object == "" || !strings.HasPrefix(object, s.prefix) {
		return record, errors.New("it is not under the prefix")
	}
	size, err := strconv.ParseInt(string(entry.Size), 10, 64)
	if err != nil {
		return record, err
	}
	var modified time.Time
	if err := modified.UnmarshalText(entry.LastModified); err != nil {
		return record, err
	}
	return s.record(object, string(bytes.Trim(entry.ETag, `"`)), size, modified), nil
}
