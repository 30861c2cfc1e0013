package bedrock

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/bedrockagent"
	"github.com/aws/aws-sdk-go-v2/service/bedrockagent/types"
)

const (
	// Bedrock starts one job in startEvery.
	startEvery   = 10 * time.Second
	afterFailure = 15 * time.Minute
	// After longRun a job is stopped for a revocation. The next goes on where it left off.
	longRun = 15 * time.Minute
)

func isOver(status types.IngestionJobStatus) bool {
	return status == types.IngestionJobStatusComplete || status == types.IngestionJobStatusFailed || status == types.IngestionJobStatusStopped
}

// followJob leaves in Job the one that is running, ours or not.
func (s *settling) followJob(ctx context.Context) error {
	before := s.state
	if s.Job != "" {
		if err := s.readJob(ctx); err != nil {
			return err
		}
	}
	owed, err := first[debt](ctx, s.driver, owedShelf, 1)
	if err != nil {
		return err
	}
	owing := len(owed) > 0
	if s.Job == "" && (owing || s.Due) {
		latest, err := s.agent.ListIngestionJobs(ctx, &bedrockagent.ListIngestionJobsInput{
			KnowledgeBaseId: &s.base, DataSourceId: &s.source, MaxResults: aws.Int32(1),
			SortBy: &types.IngestionJobSortBy{Attribute: types.IngestionJobSortByAttributeStartedAt, Order: types.SortOrderDescending},
		})
		if err != nil {
			return err
		}
		if jobs := latest.IngestionJobSummaries; len(jobs) > 0 && !isOver(jobs[0].Status) {
			s.Job, s.Since, s.Stopped = aws.ToString(jobs[0].IngestionJobId), s.env.Now(), false
		}
	}
	s.Overlapped = s.Overlapped || owing && s.Job != ""
	if s.state == before {
		return nil
	}
	return s.save(ctx)
}

func (s *settling) readJob(ctx context.Context) error {
	answer, err := s.agent.GetIngestionJob(ctx, &bedrockagent.GetIngestionJobInput{
		KnowledgeBaseId: &s.base, DataSourceId: &s.source, IngestionJobId: aws.String(s.Job),
	})
	if _, forgotten := errors.AsType[*types.ResourceNotFoundException](err); forgotten {
		s.Job, s.Due = "", true
		return s.takeBack(ctx)
	}
	if err != nil || !isOver(answer.IngestionJob.Status) {
		return err
	}
	job := answer.IngestionJob
	s.Failure, s.Stopped = "", s.Stopped && job.Status == types.IngestionJobStatusStopped
	if !s.Stopped && (job.Status != types.IngestionJobStatusComplete || len(job.FailureReasons) > 0) {
		s.Failure = fmt.Sprintf("ingestion job %s ended as %s: %s", s.Job, job.Status, strings.Join(job.FailureReasons, "; "))
	}
	s.Job = ""
	if job.Status != types.IngestionJobStatusComplete {
		s.Due, s.NotBefore = true, s.env.Now().Add(afterFailure)
		return s.takeBack(ctx)
	}
	s.Audit = audit{Due: true, JobStart: aws.ToTime(job.StartedAt)}
	if s.Due { // The job may have been another's, begun before our changes.
		return s.takeBack(ctx)
	}
	return nil
}

// takeBack owes again what a job was to do.
func (s *settling) takeBack(ctx context.Context) error {
	return drain(ctx, s.driver, entrustedShelf, func(debts []namedDebt) error { return s.oweAgain(ctx, debts) })
}

// makeWay stops a long job if a revocation waits for it.
func (s *settling) makeWay(ctx context.Context) error {
	if s.Stopped || s.env.Now().Sub(s.Since) < longRun {
		return nil
	}
	owed, err := s.backlog(ctx)
	if err != nil || len(owed.revocations()) == 0 {
		return err
	}
	_, s.unstoppable = s.agent.StopIngestionJob(ctx, &bedrockagent.StopIngestionJobInput{
		KnowledgeBaseId: &s.base, DataSourceId: &s.source, IngestionJobId: aws.String(s.Job),
	})
	s.Stopped = s.unstoppable == nil
	return s.save(ctx)
}

// startJob turns what is owed into one job. Due is stored first and cleared
// last, so no crash or refusal in between loses it.
func (s *settling) startJob(ctx context.Context, owed backlog) (activity string, _ error) {
	s.Due = true
	if err := s.save(ctx); err != nil || s.env.Now().Before(s.NotBefore) {
		return "an ingestion job is due", err
	}
	answer, refusal := s.agent.StartIngestionJob(ctx, &bedrockagent.StartIngestionJobInput{KnowledgeBaseId: &s.base, DataSourceId: &s.source})
	if refusal != nil {
		return "an ingestion job waits for others in the knowledge base or the account", s.withoutJob(ctx, owed, refusal)
	}
	err := drain(ctx, s.driver, owedShelf, func(debts []namedDebt) error {
		harmless := func(found namedDebt) bool { return found.Value.First && !found.Value.LongSidecar }
		return s.store(ctx, entrustedShelf, slices.DeleteFunc(slices.Clone(debts), harmless)...)
	})
	if err != nil {
		return "", err
	}
	s.Job, s.Since, s.NotBefore = aws.ToString(answer.IngestionJob.IngestionJobId), s.env.Now(), s.env.Now().Add(startEvery)
	s.Due, s.Overlapped, s.Stopped = false, false, false
	return running(s.Job), s.save(ctx)
}

// withoutJob makes the revocations that a job could not be started for. It
// returns the refusal, unless that only asks to wait.
func (s *settling) withoutJob(ctx context.Context, owed backlog, refusal error) error {
	// If only the answer was lost, the job is running.
	err := s.followJob(ctx)
	if err == nil && s.Job == "" {
		_, err = s.sendDirectly(ctx, owed.revocations())
	}
	_, conflict := errors.AsType[*types.ConflictException](refusal)
	_, quota := errors.AsType[*types.ServiceQuotaExceededException](refusal)
	if conflict || quota {
		return err
	}
	return errors.Join(refusal, err)
}
