package bedrock

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/tidemark-sync/tidemark/shared/target"
)

const (
	// Up to smallChange documents are ingested directly, without a job's scan of the folder.
	smallChange = 50
	// maxJobBytes is what Bedrock takes in one job.
	maxJobBytes = 100e9
	// notesAtOnce is the most documents that one Settle sends directly.
	notesAtOnce = 100
)

type state struct {
	// Root is the folder that the data source last read.
	Root string `json:"root,omitempty"`
	// Job is the one that was running when we last looked.
	Job string `json:"job,omitempty"`
	// Since is when it was first seen, and Stopped says that we stopped it.
	Since   time.Time `json:"since,omitzero"`
	Stopped bool      `json:"stopped,omitempty"`
	Audit   audit     `json:"audit,omitzero"`
	// Due says that a job must start, whatever is owed, and NotBefore when it may.
	Due       bool      `json:"due,omitempty"`
	NotBefore time.Time `json:"not_before,omitzero"`
	// Overlapped says that something changed while a job ran, which may have read half of it.
	Overlapped bool `json:"overlapped,omitempty"`
	// Failure is what went wrong with the last job.
	Failure string `json:"failure,omitempty"`
}

// Settle tells Bedrock what is owed, by a job or by direct calls. Those two never overlap.
func (d *driver) Settle(ctx context.Context) (target.Progress, error) {
	states, err := target.ReadNotes[state](ctx, d.env.Notes, d.shelf(stateShelf), stateShelf)
	if err != nil {
		return target.Progress{}, err
	}
	s := &settling{driver: d, state: states[0]}
	if s.Root != d.root {
		if err := drain(ctx, d, rejectedShelf, func([]target.Named[string]) error { return nil }); err != nil {
			return target.Progress{}, err
		}
		// Only a job drops what came from the former folder, which may have had other readers.
		s.Root, s.Due = d.root, s.Due || s.Root != ""
		if err := s.save(ctx); err != nil {
			return target.Progress{}, err
		}
	}
	activity, err := s.advance(ctx)
	if err != nil {
		return target.Progress{}, err
	}
	return s.progress(ctx, activity)
}

type settling struct {
	*driver
	state
	// unstoppable is why a job that holds up a revocation runs on.
	unstoppable error
}

func (s *settling) save(ctx context.Context) error {
	return s.env.Notes.WriteEntries(ctx, s.shelf(stateShelf), target.NewNote(stateShelf, s.state))
}

func (s *settling) advance(ctx context.Context) (activity string, _ error) {
	unanswered, err := s.followDocuments(ctx)
	if err == nil {
		err = s.followJob(ctx)
	}
	if err != nil {
		return "", err
	}
	if s.Job != "" {
		return running(s.Job), s.makeWay(ctx)
	}
	// Revocations go on even if the audit cannot.
	unaudited := s.audit(ctx)
	activity, err = s.tell(ctx, unanswered)
	return activity, errors.Join(unaudited, err)
}

func (s *settling) tell(ctx context.Context, unanswered []string) (activity string, _ error) {
	owed, err := s.backlog(ctx)
	if err != nil {
		return "", err
	}
	s.Due = s.Due || owed.job
	switch {
	case len(unanswered) > 0 || s.Audit.Due:
		count, err := s.overtake(ctx, owed.revocations(), unanswered)
		if count += len(unanswered); count == 0 {
			return "the documents of the last job are being checked", err
		}
		return ingesting(count), err
	case s.goesDirectly(owed):
		count, err := s.sendDirectly(ctx, owed.head)
		if err != nil || count > 0 {
			return ingesting(count), err
		}
		if owed.direct || owed.bytes > maxJobBytes {
			return "Bedrock has no room for documents that are sent directly", nil
		}
	case owed.count == 0 && !s.Due:
		return "", nil
	}
	return s.startJob(ctx, owed)
}

func (s *settling) goesDirectly(owed backlog) bool {
	resting := (s.Failure != "" || s.Stopped) && s.env.Now().Before(s.NotBefore)
	small := owed.count <= smallChange && !s.Due && !s.Overlapped
	return owed.count > 0 && (resting || small || owed.direct || owed.bytes > maxJobBytes)
}

func ingesting(count int) string { return fmt.Sprintf("documents being ingested directly: %d", count) }

func running(job string) string { return "ingestion job " + job + " is running" }

func (s *settling) progress(ctx context.Context, activity string) (target.Progress, error) {
	owed, err := first[debt](ctx, s.driver, owedShelf, target.MaxCount)
	if err != nil {
		return target.Progress{}, err
	}
	rejected, err := first[string](ctx, s.driver, rejectedShelf, target.MaxCount)
	progress := target.Progress{Activity: activity, Waiting: len(owed), Rejected: len(rejected)}
	if s.Due {
		progress.Waiting = max(progress.Waiting, 1)
	}
	if s.Failure != "" {
		next := "look at the last job in the Bedrock console"
		if s.Due {
			next += "; another starts from " + s.NotBefore.UTC().Format(time.RFC3339)
		}
		progress.Problems = append(progress.Problems, target.Problem{Cause: s.Failure, Next: next})
	}
	if s.unstoppable != nil {
		progress.Problems = append(progress.Problems, target.Problem{
			Cause: "a removal or a change of access waits for a job that could not be stopped: " + s.unstoppable.Error(),
			Next:  "allow bedrock:StopIngestionJob on the knowledge base, or stop the job in the Bedrock console",
		})
	}
	for _, found := range rejected[:min(len(rejected), target.MaxProblems)] {
		id, _, _ := strings.Cut(path.Base(found.Name), ".")
		progress.Problems = append(progress.Problems, target.Problem{
			ID: id, Cause: found.Value,
			Next: "change or exclude the document, or put the knowledge base right and run `tidemark replay --target " + s.env.Name + "`",
		})
	}
	return progress, err
}
