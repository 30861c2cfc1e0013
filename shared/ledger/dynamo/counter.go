package dynamo

import (
	"context"
	"math/rand/v2"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
)

func counterAddress(name string, shard int) address {
	return address{counterKind.partition(name, shard), "documents"}
}

// addTotals changes one counter. The token stops a resent request from counting twice.
func (l *Ledger) addTotals(ctx context.Context, name string, gained ledger.Totals) error {
	if gained == (ledger.Totals{}) {
		return nil
	}
	_, err := l.client.UpdateItem(ctx, &dynamodb.UpdateItemInput{
		TableName:           &l.table,
		Key:                 counterAddress(name, rand.N(shards)).key(),
		UpdateExpression:    aws.String("SET t = :token ADD " + countAttribute + " :documents, " + unreadableAttribute + " :unreadable"),
		ConditionExpression: aws.String("attribute_not_exists(t) OR t <> :token"),
		ExpressionAttributeValues: item{
			":token": number(int64(kv.NewToken())), ":documents": number(gained.Documents), ":unreadable": number(gained.Unreadable),
		},
	})
	return l.unlessRefused(err)
}

func (l *Ledger) sumCounters(ctx context.Context, name string) (sum ledger.Totals, err error) {
	addresses := make([]address, shards)
	for shard := range addresses {
		addresses[shard] = counterAddress(name, shard)
	}
	counters, err := l.readAll(ctx, addresses)
	for _, counter := range counters {
		sum.Documents += counter.number(countAttribute)
		sum.Unreadable += counter.number(unreadableAttribute)
	}
	return sum, err
}

// Documents implements [ledger.Rows].
func (l *Ledger) Documents(ctx context.Context, name string) (int64, error) {
	sum, err := l.sumCounters(ctx, name)
	return max(sum.Documents, 0), err
}

// Unreadable implements [ledger.Rows].
func (l *Ledger) Unreadable(ctx context.Context, name string) (int64, error) {
	sum, err := l.sumCounters(ctx, name)
	return max(sum.Unreadable, 0), err
}

// Recount implements [ledger.Rows].
func (l *Ledger) Recount(ctx context.Context, name string, totals ledger.Totals) error {
	sum, err := l.sumCounters(ctx, name)
	if err != nil {
		return err
	}
	return l.addTotals(ctx, name, ledger.Totals{Documents: totals.Documents - sum.Documents, Unreadable: totals.Unreadable - sum.Unreadable})
}
