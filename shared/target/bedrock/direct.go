package bedrock

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/bedrockagent"
	"github.com/aws/aws-sdk-go-v2/service/bedrockagent/types"

	"github.com/tidemark-sync/tidemark/shared/corpus"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/target"
)

const (
	// Bedrock's limits on the calls that name documents.
	documentsPerCall = 10
	callsPerSecond   = 5
	// patience is how long a document may stay unanswered before a job is left to see to it.
	patience = time.Hour
)

type verdict int

const (
	undecided verdict = iota
	indexed
	absent
	refused
)

var verdicts = map[types.DocumentStatus]verdict{
	types.DocumentStatusIndexed:                  indexed,
	types.DocumentStatusNotFound:                 absent,
	types.DocumentStatusFailed:                   refused,
	types.DocumentStatusIgnored:                  refused,
	types.DocumentStatusPartiallyIndexed:         refused,
	types.DocumentStatusMetadataPartiallyIndexed: refused,
	types.DocumentStatusMetadataUpdateFailed:     refused,
}

// sent is a debt that Bedrock was told of directly, and has yet to answer for.
type sent struct {
	debt
	At time.Time `json:"at"`
}

func (d *driver) s3Location(location string) *types.S3Location {
	return &types.S3Location{Uri: aws.String(d.root + location)}
}

func (d *driver) identifiers(locations []string) (identifiers []types.DocumentIdentifier) {
	for _, location := range locations {
		identifiers = append(identifiers, types.DocumentIdentifier{DataSourceType: types.ContentDataSourceTypeS3, S3: d.s3Location(location)})
	}
	return identifiers
}

// byLocation returns the documents that lie in our folder.
func (d *driver) byLocation(details []types.KnowledgeBaseDocumentDetail) (_ map[string]types.KnowledgeBaseDocumentDetail, locations []string) {
	documents := map[string]types.KnowledgeBaseDocumentDetail{}
	for _, document := range details {
		if document.Identifier == nil || document.Identifier.S3 == nil {
			continue
		}
		if location, ours := strings.CutPrefix(aws.ToString(document.Identifier.S3.Uri), d.root); ours {
			documents[location] = document
		}
	}
	return documents, slices.Sorted(maps.Keys(documents))
}

func reasonOf(document types.KnowledgeBaseDocumentDetail) string {
	return fmt.Sprintf("Bedrock reports %s: %s", document.Status, aws.ToString(document.StatusReason))
}

// overtake sends revocations while Bedrock is still at work on other locations.
func (s *settling) overtake(ctx context.Context, revocations []namedDebt, unanswered []string) (taken int, _ error) {
	revocations = slices.DeleteFunc(revocations, func(found namedDebt) bool { return slices.Contains(unanswered, found.Name) })
	return s.sendDirectly(ctx, revocations)
}

// errNoRoom says that the account has as many direct calls under way as it may.
var errNoRoom = errors.New("no room for a direct call")

// sendDirectly sends removals first. What Bedrock does not take stays owed.
func (s *settling) sendDirectly(ctx context.Context, owed []namedDebt) (taken int, _ error) {
	for _, gone := range []bool{true, false} {
		debts := slices.DeleteFunc(slices.Clone(owed), func(found namedDebt) bool { return found.Value.Gone != gone })
		for batch := range slices.Chunk(debts, documentsPerCall) {
			count, err := s.sendBatch(ctx, batch)
			taken += count
			if errors.Is(err, errNoRoom) {
				return taken, nil
			} else if err != nil {
				return taken, err
			}
		}
	}
	return taken, nil
}

func (s *settling) sendBatch(ctx context.Context, batch []namedDebt) (taken int, _ error) {
	if err := s.pace.Wait(ctx); err != nil {
		return 0, err
	}
	tell, locations := s.ingest, target.NamesOf(batch)
	if batch[0].Value.Gone {
		tell = s.delete
	}
	err := tell(ctx, locations)
	if invalid, ok := errors.AsType[*types.ValidationException](err); ok {
		return s.sendInvalid(ctx, batch, invalid)
	} else if err != nil {
		return 0, err
	}
	notes := make([]kv.Entry, len(batch))
	for i, found := range batch {
		notes[i] = target.NewNote(found.Name, sent{found.Value, s.env.Now()})
	}
	if err := s.env.Notes.WriteEntries(ctx, s.shelf(sentShelf), notes...); err != nil {
		return 0, err
	}
	if err := s.forget(ctx, entrustedShelf, locations); err != nil {
		return 0, err
	}
	return len(batch), s.forget(ctx, owedShelf, locations)
}

// sendInvalid follows up on a ValidationException, which Bedrock gives both for
// one bad document and for the account's quota. Only the message tells which, so
// nothing depends on reading it right: a removal stays owed, and a job is due.
func (s *settling) sendInvalid(ctx context.Context, batch []namedDebt, invalid *types.ValidationException) (taken int, _ error) {
	s.Due = true
	if err := s.save(ctx); err != nil {
		return 0, err
	}
	switch found := batch[0]; {
	case strings.Contains(strings.ToLower(invalid.ErrorMessage()), "concurren"):
		return 0, errNoRoom
	case len(batch) > 1:
		for single := range slices.Chunk(batch, 1) {
			count, err := s.sendBatch(ctx, single)
			if taken += count; err != nil {
				return taken, err
			}
		}
		return taken, nil
	case found.Value.Gone:
		return 0, nil
	default:
		var o outcomes
		o.rejected(found, "Bedrock refuses it: "+invalid.ErrorMessage())
		if err := s.env.Notes.WriteEntries(ctx, s.shelf(rejectedShelf), o.rejections...); err != nil {
			return 0, err
		}
		if found.Value.First {
			return 0, s.forget(ctx, owedShelf, []string{found.Name})
		}
		if err := s.store(ctx, owedShelf, o.owed...); err != nil {
			return 0, err
		}
		return s.sendBatch(ctx, o.owed)
	}
}

func (d *driver) delete(ctx context.Context, locations []string) error {
	_, err := d.agent.DeleteKnowledgeBaseDocuments(ctx, &bedrockagent.DeleteKnowledgeBaseDocumentsInput{
		KnowledgeBaseId: &d.base, DataSourceId: &d.source, DocumentIdentifiers: d.identifiers(locations),
	})
	return err
}

func (d *driver) ingest(ctx context.Context, locations []string) error {
	input := &bedrockagent.IngestKnowledgeBaseDocumentsInput{KnowledgeBaseId: &d.base, DataSourceId: &d.source}
	for _, location := range locations {
		input.Documents = append(input.Documents, types.KnowledgeBaseDocument{
			Content: &types.DocumentContent{DataSourceType: types.ContentDataSourceTypeS3, S3: &types.S3Content{S3Location: d.s3Location(location)}},
			Metadata: &types.DocumentMetadata{
				Type:       types.MetadataSourceTypeS3Location,
				S3Location: &types.CustomS3Location{Uri: d.s3Location(corpus.SidecarLocation(location)).Uri},
			},
		})
	}
	_, err := d.agent.IngestKnowledgeBaseDocuments(ctx, input)
	return err
}

// followDocuments asks after what was sent directly, and returns the locations that are unanswered.
func (s *settling) followDocuments(ctx context.Context) (unanswered []string, _ error) {
	waiting, err := first[sent](ctx, s.driver, sentShelf, target.MaxCount)
	if err != nil {
		return nil, err
	}
	for batch := range slices.Chunk(waiting, documentsPerCall) {
		left, err := s.followBatch(ctx, batch)
		if err != nil {
			return nil, err
		}
		unanswered = append(unanswered, left...)
	}
	return unanswered, nil
}

func (s *settling) followBatch(ctx context.Context, batch []target.Named[sent]) (unanswered []string, _ error) {
	if err := s.pace.Wait(ctx); err != nil {
		return nil, err
	}
	answer, err := s.agent.GetKnowledgeBaseDocuments(ctx, &bedrockagent.GetKnowledgeBaseDocumentsInput{
		KnowledgeBaseId: &s.base, DataSourceId: &s.source, DocumentIdentifiers: s.identifiers(target.NamesOf(batch)),
	})
	if err != nil {
		return nil, err
	}
	documents, _ := s.byLocation(answer.DocumentDetails)
	var o outcomes
	var answered []string
	for _, waiting := range batch {
		found, document := namedDebt{Name: waiting.Name, Value: waiting.Value.debt}, documents[waiting.Name]
		switch verdict, gone := verdicts[document.Status], found.Value.Gone; {
		case gone && verdict == absent, !gone && verdict == indexed:
			o.settled(found)
		case !gone && verdict == refused:
			o.rejected(found, reasonOf(document))
			// A job may succeed with the metadata.
			s.Due = s.Due || strings.HasPrefix(string(document.Status), "METADATA_")
		case verdict == refused || s.env.Now().Sub(waiting.Value.At) > patience:
			found.Value.Direct = false
			o.owe(found.Name, found.Value)
			s.leaveToJob(found, document)
		default:
			unanswered = append(unanswered, found.Name)
			continue
		}
		answered = append(answered, found.Name)
	}
	if err := s.save(ctx); err != nil {
		return nil, err
	}
	if err := s.record(ctx, o); err != nil {
		return nil, err
	}
	return unanswered, s.forget(ctx, sentShelf, answered)
}

// leaveToJob is for a debt that a direct call did not settle. A removal is
// repeated until that job, which is put off lest jobs follow each other without end.
func (s *settling) leaveToJob(found namedDebt, document types.KnowledgeBaseDocumentDetail) {
	if found.Value.Gone {
		s.Failure = fmt.Sprintf("%s is not yet deleted. %s", found.Name, reasonOf(document))
		if !s.Due {
			s.NotBefore = s.env.Now().Add(afterFailure)
		}
	}
	s.Due = true
}
