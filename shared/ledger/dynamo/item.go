package dynamo

import (
	"bytes"
	"compress/flate"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// Attribute names are billed with every item, so they are short.
const (
	partitionAttribute  = "p"
	sortAttribute       = "s"
	longKeyAttribute    = "k"
	tokenAttribute      = "t"
	versionAttribute    = "v"
	countAttribute      = "n"
	unreadableAttribute = "u"
	dataAttribute       = "d"
	expiryAttribute     = "x"
)

// item is a set of attributes. One that is missing reads as zero.
type item map[string]types.AttributeValue

// address is an item's primary key.
type address struct{ partition, sort string }

func (a address) key() item {
	return item{partitionAttribute: text(a.partition), sortAttribute: text(a.sort)}
}

func text(value string) types.AttributeValue { return &types.AttributeValueMemberS{Value: value} }

func number(value int64) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: strconv.FormatInt(value, 10)}
}

func (it item) address() address {
	return address{it.text(partitionAttribute), it.text(sortAttribute)}
}

func (it item) text(name string) string {
	if value, ok := it[name].(*types.AttributeValueMemberS); ok {
		return value.Value
	}
	return ""
}

func (it item) number(name string) int64 {
	if value, ok := it[name].(*types.AttributeValueMemberN); ok {
		n, _ := strconv.ParseInt(value.Value, 10, 64) // only this package writes them
		return n
	}
	return 0
}

func (it item) binary(name string) []byte {
	if value, ok := it[name].(*types.AttributeValueMemberB); ok {
		return value.Value
	}
	return nil
}

// newItem starts the item for a key, keeping the key beside a sort key that is cut.
func newItem(partition, prefix, key string) item {
	encoded, whole := sortKey(prefix, key)
	it := address{partition, encoded}.key()
	if !whole {
		it[longKeyAttribute] = &types.AttributeValueMemberB{Value: []byte(key)}
	}
	return it
}

func (it item) hasLongKey() bool { return it[longKeyAttribute] != nil }

func (it item) key(prefix string) string {
	if it.hasLongKey() {
		return string(it.binary(longKeyAttribute))
	}
	return decodeKey(prefix, it.text(sortAttribute))
}

func (it item) setExpiry(at time.Time) {
	if !at.IsZero() {
		it[expiryAttribute] = number(at.Unix())
	}
}

// size is no less than what DynamoDB bills for.
func (it item) size() (size int) {
	const longestNumber = 10
	for name, value := range it {
		size += len(name) + len(it.text(name)) + len(it.binary(name))
		if _, ok := value.(*types.AttributeValueMemberN); ok {
			size += longestNumber
		}
	}
	return size
}

// The first byte of an item's data is its format.
const (
	plainFormat    = 1
	deflatedFormat = 2
)

const (
	writeUnitBytes = 1 << 10
	maxItemBytes   = 400 << 10
)

var deflaters = sync.Pool{New: func() any {
	writer, _ := flate.NewWriter(nil, flate.DefaultCompression) // the level is valid
	return writer
}}

// setData completes an item, compressing only what would cost a second write unit.
func (it item) setData(data []byte) error {
	value := &types.AttributeValueMemberB{Value: append([]byte{plainFormat}, data...)}
	it[dataAttribute] = value
	if it.size() <= writeUnitBytes {
		return nil
	}
	deflater := deflaters.Get().(*flate.Writer)
	defer deflaters.Put(deflater)
	deflated := bytes.NewBuffer([]byte{deflatedFormat})
	deflater.Reset(deflated)
	if _, err := io.Copy(deflater, bytes.NewReader(data)); err != nil {
		return err
	}
	if err := deflater.Close(); err != nil {
		return err
	}
	if deflated.Len() < len(value.Value) {
		value.Value = deflated.Bytes()
	}
	if size := it.size(); size > maxItemBytes {
		return fmt.Errorf("it takes %d KiB when compressed and DynamoDB holds 400: shorten its ACL or metadata", size>>10)
	}
	return nil
}

func (it item) data() ([]byte, error) {
	stored := it.binary(dataAttribute)
	switch {
	case len(stored) == 0:
		return nil, errors.New("an item in the ledger's table has no data: only Tidemark may write there")
	case stored[0] == plainFormat:
		return stored[1:], nil
	case stored[0] == deflatedFormat:
		return io.ReadAll(flate.NewReader(bytes.NewReader(stored[1:])))
	}
	return nil, fmt.Errorf("an item in the ledger's table has format %d: upgrade Tidemark to read it", stored[0])
}
