package stack

import (
	"slices"
	"strings"

	"github.com/tidemark-sync/tidemark/shared/config"
)

// ConfigurationFile is the file that the stack's layer holds.
const ConfigurationFile = "tidemark.yaml"

// Configuration reads the shipped file and adds the stack's own bucket, unless
// the file says how to sync that: all of it must not slip past a source that
// takes only a part.
func (s Stack) Configuration(file []byte) (*config.Config, error) {
	configuration, err := config.Parse(file, "/opt")
	if err != nil {
		return nil, err
	}
	// Lambda never gives a layer's version number again, so a deployment that
	// goes back to an earlier text still has a revision of its own.
	configuration.Revision = strings.Join([]string{s.Layer, s.SourceBucket, s.SourceName}, " ")
	if len(configuration.Targets) > 0 && s.Queues[DeliveryLane] == "" {
		return nil, configuration.Targets[0].Options.Errorf("nothing would deliver to it: set the stack's parameter Targets=true")
	}
	for _, groups := range configuration.Groups {
		if groups.Query == "" && isLocal(groups.URL) {
			return nil, groups.Options.Errorf("a stack gets no file but %s: put this one in a bucket, give its s3:// address, and add the bucket to SourceBuckets", ConfigurationFile)
		}
	}
	name := s.SourceName
	if name == s.SourceBucket {
		name = "" // Not every bucket's name is a valid source name.
	}
	own, err := config.Adhoc("s3://"+s.SourceBucket, name)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(configuration.Sources, func(source config.Source) bool {
		return strings.EqualFold(source.Name, own.Name) || BucketOf(source) == s.SourceBucket
	}) {
		configuration.Sources = append(configuration.Sources, own)
	}
	return configuration, nil
}

// BucketOf returns the bucket in a source's address as it is written, or "" if it has none.
func BucketOf(source config.Source) string { return bucketIn(source.URL) }

func bucketIn(address string) string {
	if config.Scheme(address) != "s3" {
		return ""
	}
	bucket, _, _ := strings.Cut(address[len("s3://"):], "/")
	return bucket
}
