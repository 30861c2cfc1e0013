package bedrock

import (
	"context"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/bedrockagent"
	"github.com/aws/aws-sdk-go-v2/service/bedrockagent/types"

	"github.com/tidemark-sync/tidemark/shared/target"
)

// pagesAtOnce is a minute's worth. A longer listing goes on in the next Settle.
const pagesAtOnce = 60 * callsPerSecond

// audit is the listing of documents after a job. A job that is COMPLETE may have
// rejected a document, ignored it or failed to delete it, and counts only some of that.
type audit struct {
	Due bool `json:"due,omitempty"`
	// JobStart is by Bedrock's clock.
	JobStart time.Time `json:"job_start,omitzero"`
	Token    string    `json:"token,omitempty"`
}

func (s *settling) audit(ctx context.Context) error {
	for read := 0; s.Audit.Due && read < pagesAtOnce; read++ {
		if err := s.auditPage(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *settling) auditPage(ctx context.Context) error {
	if err := s.pace.Wait(ctx); err != nil {
		return err
	}
	input := &bedrockagent.ListKnowledgeBaseDocumentsInput{KnowledgeBaseId: &s.base, DataSourceId: &s.source}
	if s.Audit.Token != "" {
		input.NextToken = aws.String(s.Audit.Token)
	}
	page, err := s.agent.ListKnowledgeBaseDocuments(ctx, input)
	if _, expired := errors.AsType[*types.ValidationException](err); expired && s.Audit.Token != "" {
		s.Audit.Token = ""
		return s.save(ctx)
	}
	if err != nil {
		return err
	}
	if err := s.auditListed(ctx, page.DocumentDetails); err != nil {
		return err
	}
	if s.Audit.Token = aws.ToString(page.NextToken); s.Audit.Token == "" {
		if err := drain(ctx, s.driver, entrustedShelf, func(debts []namedDebt) error { return s.auditAbsent(ctx, debts) }); err != nil {
			return err
		}
		s.Audit = audit{}
	}
	return s.save(ctx)
}

func (s *settling) auditListed(ctx context.Context, listed []types.KnowledgeBaseDocumentDetail) error {
	documents, locations := s.byLocation(listed)
	debts, debtsErr := target.ReadNotes[*debt](ctx, s.env.Notes, s.shelf(entrustedShelf), locations...)
	rejections, rejectionsErr := target.ReadNotes[string](ctx, s.env.Notes, s.shelf(rejectedShelf), locations...)
	if err := errors.Join(debtsErr, rejectionsErr); err != nil {
		return err
	}
	var o outcomes
	var checked []string
	for i, location := range locations {
		document, found := documents[location], namedDebt{Name: location, Value: debt{First: true}}
		verdict := verdicts[document.Status]
		if verdict == absent {
			continue
		}
		if debts[i] != nil {
			found.Value, checked = *debts[i], append(checked, location)
		}
		untouched := aws.ToTime(document.UpdatedAt).Before(s.Audit.JobStart)
		switch {
		case verdict == refused && !found.Value.Gone:
			o.rejected(found, reasonOf(document))
		case found.Value.Gone, found.Value.LongSidecar && untouched, verdict == undecided && debts[i] != nil:
			// Bedrock answers for each document that is sent directly.
			found.Value.Direct = true
			o.owe(location, found.Value)
		case verdict == indexed && rejections[i] != "":
			o.settled(found)
		}
	}
	if err := s.record(ctx, o); err != nil {
		return err
	}
	return s.forget(ctx, entrustedShelf, checked)
}

// auditAbsent takes the debts whose locations were not listed.
func (s *settling) auditAbsent(ctx context.Context, debts []namedDebt) error {
	var o outcomes
	for _, found := range debts {
		if found.Value.Gone {
			o.settled(found)
		} else {
			found.Value.Direct = true
			o.owe(found.Name, found.Value)
		}
	}
	return s.record(ctx, o)
}
