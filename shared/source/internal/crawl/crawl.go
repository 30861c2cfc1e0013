// Package crawl has the parts of a resumable listing, for a source that must
// remember things between calls of ListKeys.
//
// # The problem
//
// The engine asks for one page at a time, perhaps in a new process each time. Any
// call may die after some of its writes to the Store, or its page may be lost on
// the way to the ledger. The engine then repeats the call with the same cursor, or
// starts a new listing from the previous mark. The source knows only two things:
//
//   - when it is called with a cursor, the page that carried that cursor is safe;
//   - when it is called with a mark, the whole listing that gave that mark is safe.
//
// So a source cannot simply update what it has stored and return the difference.
// If the page were lost, the repeated call would find no difference, and the
// change would never be reported.
//
// # The parts
//
//   - [Cursors] turns a struct into a versioned cursor, and runs one call.
//   - A [Queue] holds tasks that the source still has to do.
//   - An [Outbox] holds what the engine still has to hear, until it has.
//   - A [Batch] collects one call's changes to both, and writes them in a safe order.
//   - [Marks] numbers listings, and a [Bookmark] keeps a place in a service's change
//     feed, for a source with more such places than fit in a mark.
//
// A source takes the ones that it needs. What is in its cursor, tasks and outbox is
// its own business, and so are their names in the Store.
//
// # The order of writes
//
// The Store has no transactions. Instead, [Batch.Commit] writes
//
//  1. the tasks and outbox entries that a change calls for,
//  2. the change itself,
//  3. the end, or the progress, of the task that found the change.
//
// After a crash at any point, a change either is found again or already has its
// work stored. The price is that work may be done twice, or for a change that was
// never stored. So a task or an outbox entry should name its subject ("look at page
// 7") and read the subject's state when its turn comes.
//
// The wiki in walk_test.go is a small source built this way.
package crawl

import (
	"encoding/json"
	"strings"

	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// Cursors is the format of a source's cursor: a C in JSON. Its version belongs in
// Prefix, or in a field of C that Valid checks. A cursor of any other version has
// expired, which makes the engine list afresh.
type Cursors[C any] struct {
	// Service names the source in errors.
	Service string
	Prefix  string
	// Valid rejects a cursor that a listing could not safely go on from. Nil accepts all.
	Valid func(*C) bool
}

// ListKeys runs one call of a listing. Start gives the cursor of a new listing.
// Step does a bounded amount of work, adds to the page and moves the cursor on. It
// ends the listing by setting the page's Mark. If it fails, the page is dropped.
func (f Cursors[C]) ListKeys(request source.ListRequest, start func() (C, error), step func(*C, *source.Page) error) (source.Page, error) {
	var cursor C
	var err error
	if request.Cursor == "" {
		cursor, err = start()
	} else {
		cursor, err = f.Decode(request.Cursor)
	}
	if err != nil {
		return source.Page{}, err
	}

	var page source.Page
	if err := step(&cursor, &page); err != nil {
		return source.Page{}, err
	}
	if page.Mark == "" {
		page.Cursor, err = f.Encode(cursor)
	}
	return page, err
}

// Encode returns the text of a cursor.
func (f Cursors[C]) Encode(cursor C) (string, error) {
	text, err := json.Marshal(cursor)
	return f.Prefix + string(text), err
}

// Decode reads the text of a cursor, or fails with [Cursors.Expired].
func (f Cursors[C]) Decode(text string) (C, error) {
	var cursor C
	state, current := strings.CutPrefix(text, f.Prefix)
	if !current {
		return cursor, f.Expired()
	}
	err := json.Unmarshal([]byte(state), &cursor)
	if err != nil || f.Valid != nil && !f.Valid(&cursor) {
		return cursor, f.Expired()
	}
	return cursor, nil
}

// Expired is the error for a cursor that is unreadable, or does not fit what is in the Store.
func (f Cursors[C]) Expired() error {
	return errclass.Errorf(errclass.ErrCursorExpired, "the stored cursor is not one of this %s source", f.Service)
}
