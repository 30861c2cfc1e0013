// Package bedrock keeps an Amazon Bedrock knowledge base in step, through a data
// source that reads from S3.
//
// An ingestion job takes everything under the data source's prefix. So unless
// queries are filtered by ACL and the corpus is in S3 itself, the data source
// reads a mirror that holds only what the audience may see.
package bedrock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/bedrockagent"
	"golang.org/x/time/rate"

	"github.com/tidemark-sync/tidemark/shared/awsclient"
	"github.com/tidemark-sync/tidemark/shared/corpus/bucket"
	"github.com/tidemark-sync/tidemark/shared/target"
)

// Kind is the Bedrock Knowledge Bases target.
var Kind = target.NewKind[options]("bedrock")

type options struct {
	KnowledgeBase string `yaml:"knowledge_base"`
	DataSource    string `yaml:"data_source"`
	// URL is the mirror.
	URL    string `yaml:"url"`
	Region string `yaml:"region"`
}

var (
	resourceID = regexp.MustCompile(`^[0-9A-Za-z]{10}$`)
	mirrorURL  = regexp.MustCompile(`^s3://([a-z0-9.-]{3,63})(?:/(.*))?$`)
)

// folder gives an s3:// address one slash at its end.
func folder(address string) string { return strings.TrimRight(strings.TrimSpace(address), "/") + "/" }

func (o options) Open(ctx context.Context, env target.Env) (target.Driver, error) {
	// An ARN ends in the ID.
	base := strings.TrimSpace(o.KnowledgeBase[strings.LastIndexByte(o.KnowledgeBase, '/')+1:])
	d := &driver{env: env, base: base, source: strings.TrimSpace(o.DataSource), pace: rate.NewLimiter(callsPerSecond, callsPerSecond)}
	if !resourceID.MatchString(d.base) || !resourceID.MatchString(d.source) {
		return nil, errors.New("give knowledge_base and data_source: each is an ID of ten letters and digits, not a name")
	}
	settings, err := awsclient.Load(ctx)
	if err != nil {
		return nil, err
	}
	if settings.Region = cmp.Or(strings.TrimSpace(o.Region), settings.Region); settings.Region == "" {
		return nil, errors.New("give region, or set AWS_REGION")
	}
	d.agent = bedrockagent.NewFromConfig(settings)

	corpus, inS3 := env.Bodies.(*bucket.Corpus)
	if o.URL == "" {
		if !inS3 || !env.Unfiltered {
			return nil, errors.New("give url, an s3:// folder for the data source to read: " +
				"it can read the corpus itself only in the stack, with enforces_acl and without audience or sources")
		}
		d.root = corpus.URL("")
		return d, nil
	}
	d.root = folder(o.URL)
	parts := mirrorURL.FindStringSubmatch(d.root)
	if parts == nil {
		return nil, errors.New("url: write s3://BUCKET/FOLDER")
	}
	var others []string
	for _, source := range env.Config.Sources {
		others = append(others, folder(source.URL))
	}
	if inS3 {
		others = append(others, corpus.URL(""))
	}
	if slices.ContainsFunc(others, func(other string) bool { return strings.HasPrefix(other, d.root) || strings.HasPrefix(d.root, other) }) {
		return nil, errors.New("url overlaps a source or the corpus; give the target a folder of its own")
	}
	d.mirror = bucket.New(awsclient.NewS3(settings), parts[1], parts[2])
	return d, nil
}

// format says that Bedrock has answered for each document. Those delivered without that are checked once.
const format = "audited"

type driver struct {
	env          target.Env
	agent        *bedrockagent.Client
	base, source string
	// root is the s3:// folder that the data source reads.
	root string
	// mirror is nil if root is the corpus.
	mirror *bucket.Corpus
	pace   *rate.Limiter
}

func (d *driver) Traits() target.Traits {
	return target.Traits{
		Place: d.base + "/" + d.source + "/" + d.root, Store: d.root, Format: format,
		Batch: 1, Parallel: 16, ReadsCorpus: d.mirror == nil,
	}
}

// Probe also makes sure that a job would read our folder and nothing beside it.
func (d *driver) Probe(ctx context.Context) error {
	answer, err := d.agent.GetDataSource(ctx, &bedrockagent.GetDataSourceInput{KnowledgeBaseId: &d.base, DataSourceId: &d.source})
	if err != nil {
		return fmt.Errorf("%w; check knowledge_base, data_source, region and the permission bedrock:GetDataSource", err)
	}
	reads := "something other than S3"
	if settings := answer.DataSource.DataSourceConfiguration; settings != nil && settings.S3Configuration != nil {
		arn := *settings.S3Configuration.BucketArn
		reads = "s3://" + arn[strings.LastIndexByte(arn, ':')+1:] + "/" + strings.Join(settings.S3Configuration.InclusionPrefixes, " and ")
	}
	if reads != d.root {
		return fmt.Errorf("the data source reads %s; set its S3 URI to exactly %s", reads, d.root)
	}
	return nil
}
