package dynamo

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
)

// namespacePlace is where a namespace's entries lie. A source's namespaces share its sixteen
// partitions, so that Drop finds them without knowing their names.
type namespacePlace struct{ partition, prefix string }

func placeOf(namespace ledger.Namespace) namespacePlace {
	return namespacePlace{entryKind.partition(namespace.Source, shardOf(namespace.Name)), identity.Of(namespace.Name).String()}
}

func (p namespacePlace) address(name string) address {
	encoded, _ := sortKey(p.prefix, name)
	return address{p.partition, encoded}
}

func (p namespacePlace) encode(entry kv.Entry) (item, error) {
	it := newItem(p.partition, p.prefix, entry.Name)
	it[tokenAttribute] = number(int64(entry.Token))
	it.setExpiry(entry.Expires)
	if err := it.setData(entry.Value); err != nil {
		return nil, fmt.Errorf("cannot store the entry %q: %w", entry.Name, err)
	}
	return it, nil
}

func (p namespacePlace) decode(it item) (entry kv.Entry, err error) {
	entry = kv.Entry{Name: it.key(p.prefix), Token: ledger.Token(it.number(tokenAttribute))}
	if expiry := it.number(expiryAttribute); expiry != 0 {
		entry.Expires = time.Unix(expiry, 0)
	}
	entry.Value, err = it.data()
	return entry, err
}

// ReadEntries implements [ledger.Entries].
func (l *Ledger) ReadEntries(ctx context.Context, namespace ledger.Namespace, names ...string) ([]kv.Entry, error) {
	place := placeOf(namespace)
	return lookUp(ctx, l, names, place.address, func(name string, it item) (kv.Entry, error) {
		if it == nil {
			return kv.Entry{Name: name}, nil
		}
		return place.decode(it)
	})
}

// ScanEntries implements [ledger.Entries].
func (l *Ledger) ScanEntries(ctx context.Context, namespace ledger.Namespace, span keyrange.Span) iter.Seq2[kv.Entry, error] {
	return func(yield func(kv.Entry, error) bool) {
		place := placeOf(namespace)
		yieldEach(l.pages(ctx, primary, place.partition, keyRange(place.prefix, span), mediumPage), place.decode, yield)
	}
}

// WriteEntries implements [ledger.Entries].
func (l *Ledger) WriteEntries(ctx context.Context, namespace ledger.Namespace, entries ...kv.Entry) error {
	place := placeOf(namespace)
	writes := make([]types.WriteRequest, len(entries))
	for i, entry := range entries {
		if entry.Value == nil {
			writes[i].DeleteRequest = &types.DeleteRequest{Key: place.address(entry.Name).key()}
			continue
		}
		it, err := place.encode(entry)
		if err != nil {
			return err
		}
		writes[i].PutRequest = &types.PutRequest{Item: it}
	}
	return l.writeAll(ctx, writes)
}

// SwapEntry implements [ledger.Entries].
func (l *Ledger) SwapEntry(ctx context.Context, namespace ledger.Namespace, old ledger.Token, entry kv.Entry) (bool, error) {
	place := placeOf(namespace)
	if entry.Value == nil {
		// Finding nothing there passes, as it would after a lost response.
		_, err := l.client.DeleteItem(ctx, &dynamodb.DeleteItemInput{
			TableName: &l.table, Key: place.address(entry.Name).key(),
			ConditionExpression:       aws.String("t = :old OR attribute_not_exists(p)"),
			ExpressionAttributeValues: item{":old": number(int64(old))},
		})
		return err == nil, l.unlessRefused(err)
	}
	it, err := place.encode(entry)
	if err != nil {
		return false, err
	}
	result, err := l.swap(ctx, old, it)
	return result != refused, err
}
