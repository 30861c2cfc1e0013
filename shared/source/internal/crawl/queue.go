package crawl

import (
	"context"

	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
)

// Queue holds durable tasks in the order of their names. So a name that begins
// with a priority or a due time orders the work, and one that ends with the
// subject's ID merges tasks for the same subject.
//
// Changes wait for the Batch's Commit, and the last change to a name wins.
type Queue[T any] struct {
	table kv.Table[T]
	added map[string]*T
	// updated holds nil for a finished task.
	updated map[string]*T
}

// NewQueue returns the queue in a table.
func NewQueue[T any](batch *Batch, table kv.Table[T]) *Queue[T] {
	q := &Queue[T]{table: table, added: map[string]*T{}, updated: map[string]*T{}}
	batch.before = append(batch.before, drain(table, q.added))
	batch.after = append(batch.after, drain(table, q.updated))
	return q
}

// Add stores a task, in place of any with that name.
func (q *Queue[T]) Add(name string, task T) {
	delete(q.updated, name)
	q.added[name] = &task
}

// Finish removes a task.
func (q *Queue[T]) Finish(name string) { q.update(name, nil) }

func (q *Queue[T]) update(name string, task *T) {
	delete(q.added, name)
	q.updated[name] = task
}

// Next returns up to limit committed tasks from the start of a span.
func (q *Queue[T]) Next(ctx context.Context, span keyrange.Span, limit int) ([]kv.Named[T], error) {
	return q.table.First(ctx, span, limit)
}

// Work does tasks in order for as long as more allows, and returns how many it finished.
//
// Do records its progress in the task. If it is not done, or fails, the task stays
// with that progress and Work stops. A task that is done may have added itself again.
func (q *Queue[T]) Work(tasks []kv.Named[T], more func() bool, do func(*T) (done bool, err error)) (finished int, err error) {
	for ; finished < len(tasks) && more(); finished++ {
		name, task := tasks[finished].Name, &tasks[finished].Value
		q.Finish(name)
		done, err := do(task)
		if err != nil || !done {
			q.update(name, task)
			return finished, err
		}
	}
	return finished, nil
}
