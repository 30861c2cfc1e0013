package kv_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/ledger/memory"
)

func newTable(t *testing.T) kv.Table[int] {
	t.Helper()
	table := kv.NewTable[int](ledger.Store{Entries: memory.New()}, "numbers")
	if err := table.Put(t.Context(), map[string]*int{"c": new(3), "a": new(0), "b": new(2)}); err != nil {
		t.Fatal(err)
	}
	return table
}

func TestGetTellsAZeroValueFromADeletedOne(t *testing.T) {
	table := newTable(t)
	if err := table.Delete(t.Context(), "b", "never stored"); err != nil {
		t.Fatal(err)
	}
	values, err := table.Get(t.Context(), "c", "b", "a")
	if err != nil {
		t.Fatal(err)
	}
	if values[0] == nil || *values[0] != 3 || values[1] != nil || values[2] == nil || *values[2] != 0 {
		t.Errorf("got %v, want 3, nil and 0", values)
	}
}

func TestFirst(t *testing.T) {
	for _, c := range []struct {
		name  string
		span  keyrange.Span
		limit int
		want  []string
	}{
		{"no limit gives all, in order", keyrange.Span{}, 0, []string{"a", "b", "c"}},
		{"a limit gives the first", keyrange.Span{}, 2, []string{"a", "b"}},
		{"a span leaves out its start and takes in its end", keyrange.Span{After: "a", Through: "b"}, 5, []string{"b"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			entries, err := newTable(t).First(t.Context(), c.span, c.limit)
			if got := kv.Names(entries); err != nil || !slices.Equal(got, c.want) {
				t.Errorf("got %q, %v; want %q", got, err, c.want)
			}
		})
	}
}

func TestOnlyTheFirstSwapOfAReadingWins(t *testing.T) {
	for _, name := range []string{"b", "never stored"} {
		table := newTable(t)
		_, token, err := table.Read(t.Context(), name)
		if err != nil {
			t.Fatal(err)
		}
		for i, want := range []bool{true, false} {
			won, err := table.Swap(t.Context(), name, token, new(10+i))
			if err != nil || won != want {
				t.Errorf("swap %d of %q: got %t, %v; want %t", i+1, name, won, err, want)
			}
		}
		if got, err := table.OrZero(t.Context(), name); err != nil || got != 10 {
			t.Errorf("%q is %d, %v; want 10", name, got, err)
		}
	}
}

func TestAStampPrecedesTheJSON(t *testing.T) {
	entry, err := newTable(t).Stamped("v1:").Encode("a", new(7))
	if err != nil || string(entry.Value) != "v1:7" {
		t.Errorf("got %q, %v; want v1:7", entry.Value, err)
	}
}

func TestDecode(t *testing.T) {
	for _, c := range []struct {
		name, stamp, stored string
		want                int
		wantErr             string
	}{
		{name: "a value is JSON", stored: "7", want: 7},
		{name: "a stamp is taken off", stamp: "v1:", stored: "v1:7", want: 7},
		{name: "another stamp is refused", stamp: "v1:", stored: "v2:7", wantErr: `"a" in numbers has another format: upgrade Tidemark`},
		{name: "damage is not read as zero", stored: "{", wantErr: `"a" in numbers is damaged`},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, err := newTable(t).Stamped(c.stamp).Decode(kv.Entry{Name: "a", Value: []byte(c.stored)})
			if got != c.want || (err == nil) != (c.wantErr == "") || err != nil && !strings.Contains(err.Error(), c.wantErr) {
				t.Errorf("got %d, %v; want %d, %q", got, err, c.want, c.wantErr)
			}
		})
	}
}
