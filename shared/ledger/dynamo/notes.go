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

// shelfPlace is where a shelf's notes lie. A source's shelves share its sixteen
// partitions, so that Drop finds them without knowing their names.
type shelfPlace struct{ partition, prefix string }

func placeOf(shelf ledger.Namespace) shelfPlace {
	return shelfPlace{noteKind.partition(shelf.Source, shardOf(shelf.Name)), identity.Of(shelf.Name).String()}
}

func (p shelfPlace) address(name string) address {
	encoded, _ := sortKey(p.prefix, name)
	return address{p.partition, encoded}
}

func (p shelfPlace) encode(note kv.Entry) (item, error) {
	it := newItem(p.partition, p.prefix, note.Name)
	it[tokenAttribute] = number(int64(note.Token))
	it.setExpiry(note.Expires)
	if err := it.setData(note.Value); err != nil {
		return nil, fmt.Errorf("cannot store the note %q: %w", note.Name, err)
	}
	return it, nil
}

func (p shelfPlace) decode(it item) (note kv.Entry, err error) {
	note = kv.Entry{Name: it.key(p.prefix), Token: ledger.Token(it.number(tokenAttribute))}
	if expiry := it.number(expiryAttribute); expiry != 0 {
		note.Expires = time.Unix(expiry, 0)
	}
	note.Value, err = it.data()
	return note, err
}

// ReadEntries implements [ledger.Entries].
func (l *Ledger) ReadEntries(ctx context.Context, shelf ledger.Namespace, names ...string) ([]kv.Entry, error) {
	place := placeOf(shelf)
	return lookUp(ctx, l, names, place.address, func(name string, it item) (kv.Entry, error) {
		if it == nil {
			return kv.Entry{Name: name}, nil
		}
		return place.decode(it)
	})
}

// ScanEntries implements [ledger.Entries].
func (l *Ledger) ScanEntries(ctx context.Context, shelf ledger.Namespace, span keyrange.Span) iter.Seq2[kv.Entry, error] {
	return func(yield func(kv.Entry, error) bool) {
		place := placeOf(shelf)
		yieldEach(l.pages(ctx, primary, place.partition, keyRange(place.prefix, span), mediumPage), place.decode, yield)
	}
}

// WriteEntries implements [ledger.Entries].
func (l *Ledger) WriteEntries(ctx context.Context, shelf ledger.Namespace, notes ...kv.Entry) error {
	place := placeOf(shelf)
	writes := make([]types.WriteRequest, len(notes))
	for i, note := range notes {
		if note.Value == nil {
			writes[i].DeleteRequest = &types.DeleteRequest{Key: place.address(note.Name).key()}
			continue
		}
		it, err := place.encode(note)
		if err != nil {
			return err
		}
		writes[i].PutRequest = &types.PutRequest{Item: it}
	}
	return l.writeAll(ctx, writes)
}

// SwapEntry implements [ledger.Entries].
func (l *Ledger) SwapEntry(ctx context.Context, shelf ledger.Namespace, old ledger.Token, note kv.Entry) (bool, error) {
	place := placeOf(shelf)
	if note.Value == nil {
		// Finding nothing there passes, as it would after a lost response.
		_, err := l.client.DeleteItem(ctx, &dynamodb.DeleteItemInput{
			TableName: &l.table, Key: place.address(note.Name).key(),
			ConditionExpression:       aws.String("t = :old OR attribute_not_exists(p)"),
			ExpressionAttributeValues: item{":old": number(int64(old))},
		})
		return err == nil, l.unlessRefused(err)
	}
	it, err := place.encode(note)
	if err != nil {
		return false, err
	}
	result, err := l.swap(ctx, old, it)
	return result != refused, err
}
