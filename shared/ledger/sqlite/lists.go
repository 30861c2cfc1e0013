package sqlite

import (
	"context"
	"database/sql"
	"iter"

	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/ledger/internal/paging"
)

// These are counted like lists, though their rows are not listed.
const (
	live       ledger.List = "live"
	unreadable ledger.List = "unreadable"
)

// tally is by how much some swaps change each count.
type tally map[ledger.List]int64

// relist brings the lists in step with a row that was just replaced.
func (tx *transaction) relist(name string, old, next *ledger.Row, changes tally) {
	for _, list := range ledger.Lists {
		from, to := old.Position(list), next.Position(list)
		if from == to {
			continue
		}
		if from != "" && tx.exec("DELETE FROM lists WHERE source = ? AND list = ? AND position = ? AND key = ?", name, string(list), from, blob(next.Key)) {
			changes[list]--
		}
		if to != "" && tx.exec("INSERT OR IGNORE INTO lists VALUES (?, ?, ?, ?)", name, string(list), to, blob(next.Key)) {
			changes[list]++
		}
	}
	var gained ledger.Totals
	gained.Count(old, -1)
	gained.Count(next, 1)
	changes[live] += gained.Documents
	changes[unreadable] += gained.Unreadable
}

func (tx *transaction) count(name string, changes tally) {
	for list, change := range changes {
		if change != 0 {
			tx.exec("INSERT INTO counts VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET count = count + excluded.count", name, string(list), change)
		}
	}
}

// Select implements [ledger.Rows]. It stops where the list ended when it began,
// so a caller that postpones each row it is given does not chase them for ever.
func (l *Ledger) Select(ctx context.Context, name string, list ledger.List, span keyrange.Span) iter.Seq2[ledger.Row, error] {
	const (
		pageSize = 64
		lastOne  = "SELECT position FROM lists WHERE source = ? AND list = ? ORDER BY position DESC LIMIT 1"
		page     = `SELECT key, entry FROM lists CROSS JOIN rows USING (source, key)
			WHERE source = ? AND list = ? AND (position, key) > (?, ?) AND position <= ? ORDER BY position, key`
	)
	return func(yield func(ledger.Row, error) bool) {
		var end string
		if err := l.read(ctx, lastOne, []any{name, string(list)}, func(result *sql.Rows) error { return result.Scan(&end) }); err != nil {
			yield(ledger.Row{}, err)
			return
		}
		if span.Through != "" {
			end = min(end, span.Through)
		}
		paging.All(func(last *ledger.Row) (rows []ledger.Row, more bool, err error) {
			position, key := span.After+"\x00", ""
			if last != nil {
				position, key = last.Position(list), last.Key
			}
			err = l.read(ctx, page+limit(pageSize), []any{name, string(list), position, blob(key), end}, func(result *sql.Rows) error {
				var c chunk
				if err := result.Scan(&c.keys, &c.entries); err != nil {
					return err
				}
				row, err := c.next()
				rows = append(rows, row)
				return err
			})
			return rows, len(rows) == pageSize, err
		})(yield)
	}
}

// Count implements [ledger.Rows].
func (l *Ledger) Count(ctx context.Context, name string, list ledger.List) (count int64, err error) {
	err = l.read(ctx, "SELECT count FROM counts WHERE source = ? AND list = ?", []any{name, string(list)}, func(result *sql.Rows) error {
		return result.Scan(&count)
	})
	return count, err
}

// Documents implements [ledger.Rows].
func (l *Ledger) Documents(ctx context.Context, name string) (int64, error) {
	return l.Count(ctx, name, live)
}

// Unreadable implements [ledger.Rows].
func (l *Ledger) Unreadable(ctx context.Context, name string) (int64, error) {
	return l.Count(ctx, name, unreadable)
}

// Recount implements [ledger.Rows].
func (l *Ledger) Recount(context.Context, string, ledger.Totals) error { return nil }
