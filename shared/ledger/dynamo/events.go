package dynamo

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/tidemark-sync/tidemark/shared/change"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/ledger"
)

func eventAddress(name, id string) address {
	return address{eventKind.partition(name, shardOf(id)), id}
}

func encodeEvent(name string, event *change.Event) (item, error) {
	it := eventAddress(name, event.ID).key()
	it[versionAttribute] = number(event.Version)
	if event.Type == change.Deleted {
		it.setExpiry(time.UnixMilli(event.Version).Add(ledger.TombstoneLife))
	}
	data, err := json.Marshal(event)
	if err == nil {
		err = it.setData(data)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot store the event for %q: %w", event.Key, err)
	}
	return it, nil
}

func decodeEvent(it item) (event change.Event, err error) {
	data, err := it.data()
	if err == nil {
		err = json.Unmarshal(data, &event)
	}
	if err != nil {
		return event, fmt.Errorf("cannot read the stored event for %s: %w", it.text(sortAttribute), err)
	}
	return event, nil
}

// Remember implements [ledger.Events].
func (l *Ledger) Remember(ctx context.Context, name string, events []change.Event) error {
	return inParallel(len(events), func(i int) error {
		it, err := encodeEvent(name, &events[i])
		if err != nil {
			return err
		}
		_, err = l.client.PutItem(ctx, &dynamodb.PutItemInput{
			TableName: &l.table, Item: it,
			ConditionExpression:       aws.String("attribute_not_exists(v) OR v <= :version"),
			ExpressionAttributeValues: item{":version": it[versionAttribute]},
		})
		return l.unlessRefused(err)
	})
}

// Recall implements [ledger.Events].
func (l *Ledger) Recall(ctx context.Context, name string, ids []string) ([]*change.Event, error) {
	return lookUp(ctx, l, ids, func(id string) address { return eventAddress(name, id) },
		func(_ string, it item) (*change.Event, error) {
			if it == nil {
				return nil, nil
			}
			event, err := decodeEvent(it)
			return &event, err
		})
}

// Events implements [ledger.Events].
func (l *Ledger) Events(ctx context.Context, name string) iter.Seq2[change.Event, error] {
	return func(yield func(change.Event, error) bool) {
		for shard := range shards {
			pages := l.pages(ctx, primary, eventKind.partition(name, shard), keyRange("", keyrange.Span{}), largePage)
			if !yieldEach(pages, decodeEvent, yield) {
				return
			}
		}
	}
}

// yieldEach decodes and yields every item, and reports whether it reached the end.
func yieldEach[T any](pages iter.Seq2[[]item, error], decode func(item) (T, error), yield func(T, error) bool) bool {
	for page, err := range pages {
		if err != nil {
			yield(*new(T), err)
			return false
		}
		for _, it := range page {
			if value, err := decode(it); !yield(value, err) || err != nil {
				return false
			}
		}
	}
	return true
}
