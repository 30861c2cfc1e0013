package s3

import (
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// Source is a bucket, or a folder in one.
type Source struct {
	address
	client   *client
	options  Options
	settings aws.Config
	place    string
	pageSize int
	// excludes may be nil.
	excludes func(path string) bool
	// own has the reasons to leave out Tidemark's own objects, by their keys in the bucket.
	own map[string]string
	// keyPrefix and urlPrefix go before an object's key.
	keyPrefix, urlPrefix string
	probing              sync.Mutex
}

var (
	_ source.Finder  = (*Source)(nil)
	_ source.Checker = (*Source)(nil)
)

// newSource takes the host of a store that is not AWS's, since its bucket names are its own.
func newSource(client *client, options Options, settings aws.Config, host string) *Source {
	s := &Source{address: client.address, client: client, options: options, settings: settings, place: client.address.String(), pageSize: fullPage}
	s.keyPrefix, s.urlPrefix = options.provider()+":"+s.bucket+":", scheme+s.bucket+"/"
	if host != "" {
		s.place += " at " + host + " (" + options.provider() + ")"
	}
	return s
}

// Traits implements [source.Source].
func (s *Source) Traits() source.Traits {
	return source.Traits{Place: s.place, Ordered: true, Ranged: true, Files: true, Elastic: true}
}

// Close lets go of idle connections.
func (s *Source) Close() error {
	s.client.transport.CloseIdleConnections()
	return nil
}

// KeyFor returns the key under which src would list the object that a
// notification names, already decoded. It is false if src does not cover it.
func KeyFor(src source.Source, bucket, object string) (key string, ok bool) {
	s, ok := src.(*Source)
	if !ok || bucket != s.bucket || !s.covers(object) || isPlaceholder(object, 0) {
		return "", false
	}
	return s.keyPrefix + object, true
}

func (s *Source) covers(object string) bool {
	return len(object) > len(s.prefix) && strings.HasPrefix(object, s.prefix)
}

// isPlaceholder matches the empty objects by which consoles and Hadoop show a folder.
func isPlaceholder(object string, size int64) bool {
	return size == 0 && (strings.HasSuffix(object, "/") || strings.HasSuffix(object, "_$folder$"))
}

// record is all that listings and reads say of an object, so that they agree.
func (s *Source) record(object, etag string, size int64, modified time.Time) source.Record {
	// Key, Path and URL share one allocation.
	text, keyLength := s.keyPrefix+object+s.urlPrefix+object, len(s.keyPrefix)+len(object)
	record := source.Record{
		Key:       text[:keyLength],
		KeyIsPath: true,
		Path:      text[len(s.keyPrefix)+len(s.prefix) : keyLength],
		URL:       text[keyLength:],
		Size:      size,
		LeftOut:   s.own[object],
		// Some listings have milliseconds, and no header has.
		Modified: time.Unix(modified.Unix(), 0).UTC(),
	}
	if etag != "" {
		record.Fingerprint = identity.OfETag(etag)
	}
	// The filter takes such a path for a folder's, which need match no include pattern.
	if name, slashed := strings.CutSuffix(record.Path, "/"); slashed && s.excludes != nil && s.excludes(strings.TrimRight(name, "/")) {
		record.LeftOut = "it is named like a folder, and a file of that name would be left out"
	}
	return record
}
