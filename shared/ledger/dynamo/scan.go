package dynamo

import (
	"context"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/ledger"
)

// Scan implements [ledger.Rows] by merging the shards, each read a page ahead.
func (l *Ledger) Scan(ctx context.Context, name string, span keyrange.Span) iter.Seq2[ledger.Row, error] {
	return func(yield func(ledger.Row, error) bool) {
		var readers sync.WaitGroup
		defer readers.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()

		streams := make([]*stream, shards)
		for shard := range streams {
			s := &stream{runs: make(chan []ledger.Row)}
			streams[shard] = s
			readers.Go(func() {
				defer close(s.runs)
				s.err = l.readShard(ctx, rowKind.partition(name, shard), span, s.runs)
			})
		}
		for {
			var least *stream
			for _, s := range streams {
				if err := s.fill(); err != nil {
					yield(ledger.Row{}, err)
					return
				}
				if len(s.rows) > 0 && (least == nil || s.rows[0].Key < least.rows[0].Key) {
					least = s
				}
			}
			if least == nil || !yield(least.rows[0], nil) {
				return
			}
			least.rows = least.rows[1:]
		}
	}
}

// stream is the rows of one shard, in order.
type stream struct {
	runs chan []ledger.Row
	// err is set before runs is closed.
	err   error
	rows  []ledger.Row
	ended bool
}

// fill leaves rows empty only at the end.
func (s *stream) fill() error {
	for len(s.rows) == 0 && !s.ended {
		var open bool
		if s.rows, open = <-s.runs; !open {
			s.ended = true
			return s.err
		}
	}
	return nil
}

func (l *Ledger) readShard(ctx context.Context, partition string, span keyrange.Span, runs chan<- []ledger.Row) error {
	var run []ledger.Row
	send := func() error {
		slices.SortFunc(run, func(a, b ledger.Row) int { return strings.Compare(a.Key, b.Key) })
		select {
		case runs <- run:
			run = nil
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	// Long keys with one stem are stored out of order, so a run never ends among them.
	var openStem string
	for page, err := range l.pages(ctx, primary, partition, keyRange(rowPrefix, span), mediumPage) {
		if err != nil {
			return err
		}
		if openStem != "" && !strings.HasPrefix(page[0].text(sortAttribute), openStem) {
			if err := send(); err != nil {
				return err
			}
		}
		run = slices.Grow(run, len(page))
		for _, it := range page {
			row, err := decodeRow(it)
			if err != nil {
				return err
			}
			if span.Contains(row.Key) {
				run = append(run, row)
			}
		}
		if last := page[len(page)-1]; last.hasLongKey() {
			openStem, _ = stem(rowPrefix, last.key(rowPrefix))
			continue
		}
		openStem = ""
		if err := send(); err != nil {
			return err
		}
	}
	return send()
}
