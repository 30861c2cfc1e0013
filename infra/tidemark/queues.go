package main

import (
	"context"
	"fmt"
	"time"
)

// queueStatus is how one of a stack's queues stands.
type queueStatus struct {
	Name          string `json:"name"`
	Messages      int64  `json:"messages"`
	OldestSeconds int64  `json:"oldest_seconds"`
	Cause         string `json:"cause,omitempty"`
	Next          string `json:"next,omitempty"`
}

// consumerPatience is how long an event may wait before its consumer is taken to have stopped.
const consumerPatience = time.Hour

// queueStatus reports a queue that cannot be read, rather than fail: the rest of a status is still of use.
func (w *workspace) queueStatus(ctx context.Context) []queueStatus {
	if w.deployed == nil {
		return nil
	}
	const permit = "let your credentials read the stack's queues and their metrics"
	backlog, err := w.deployed.Feed(ctx)
	feed := queueStatus{Name: "feed", Messages: backlog.Messages, OldestSeconds: int64(backlog.Oldest.Seconds())}
	if err != nil {
		feed.Cause, feed.Next = err.Error(), permit
	} else if w.deployed.FeedHasConsumer && backlog.Oldest > consumerPatience {
		feed.Cause = fmt.Sprintf("its consumer has stopped or is behind: the oldest event has waited %s", backlog.Oldest.Round(time.Minute))
		feed.Next = "start the consumer. Events are kept 14 days; after a longer stop, run `tidemark replay --stack " + w.app.stackName + "`"
	}

	backlog, err = w.deployed.DeadLetters(ctx)
	dead := queueStatus{Name: "dead letters", Messages: backlog.Messages, OldestSeconds: int64(backlog.Oldest.Seconds())}
	if backlog.Messages > 0 {
		dead.Cause = "the functions gave up on some work"
		dead.Next = "fix the error in their logs, then run `tidemark retry --stack " + w.app.stackName + "`"
	} else if err != nil {
		dead.Cause, dead.Next = err.Error(), permit
	}
	if len(w.config.Targets) == 0 {
		return []queueStatus{feed, dead}
	}

	backlog, err = w.deployed.Delivery(ctx)
	delivery := queueStatus{Name: "delivery", Messages: backlog.Messages, OldestSeconds: int64(backlog.Oldest.Seconds())}
	if err != nil {
		delivery.Cause, delivery.Next = err.Error(), permit
	} else if backlog.Oldest > consumerPatience {
		delivery.Cause = fmt.Sprintf("an event has waited %s to reach the targets' backlogs", backlog.Oldest.Round(time.Minute))
		delivery.Next = "look at the log of the delivery function"
	}
	return []queueStatus{feed, delivery, dead}
}
