package notion

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"time"

	"github.com/tidemark-sync/tidemark/shared/errclass"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// phase is a part of a listing. They run in this order, leaving out those that do not apply.
type phase int

const (
	// begin proves that the root, or the workspace, is still there.
	begin phase = iota
	// resume queues what earlier listings left for later.
	resume
	// searchNewest stops before the mark, if there is one.
	searchNewest
	// searchTrash finds removals between full listings.
	searchTrash
	// searchOldest and searchDataSources reach past the limit of one search.
	searchOldest
	searchDataSources
	// work does the tasks that the searches queued, and those that they queue.
	work
	// audit queues a look-up for each node that a full listing has not met.
	audit
	workAgain
	finished
)

const cursorVersion = 1

// cursor is a listing's position. Its tasks and unsent results are in the Store.
type cursor struct {
	Version int `json:"version"`
	// Listing tells this listing from all others, and Step its calls from each other.
	Listing string `json:"listing"`
	Step    int    `json:"step"`
	Phase   phase  `json:"phase"`
	// Position is the place within the phase.
	Position string `json:"position,omitempty"`
	// Began and Now are Notion's clock at the first search and at the latest reply.
	Began time.Time `json:"began,omitzero"`
	Now   time.Time `json:"now,omitzero"`
	// First says that the tree was empty when the listing began.
	First bool `json:"first,omitempty"`
	// Capped says that a search ran into Notion's limit.
	Capped bool `json:"capped,omitempty"`
	// Sent names the notices that the previous page stood for.
	Sent []string `json:"sent,omitempty"`
}

func parseCursor(text string) (cursor, error) {
	if text == "" {
		return cursor{Version: cursorVersion, Listing: rand.Text()[:12]}, nil
	}
	var c cursor
	if err := json.Unmarshal([]byte(text), &c); err != nil || c.Version != cursorVersion || c.Phase < begin || c.Phase > finished {
		return c, errclass.Errorf(errclass.ErrCursorExpired, "the stored cursor is not that of a Notion listing")
	}
	return c, nil
}

// listing is one call of ListKeys.
type listing struct {
	*api
	cursor
	tree *tree
	mark string
	page source.Page
}

func (l *listing) full() bool { return l.mark == "" }

// ListKeys implements [source.Source]. A call takes one step, which leaves
// notices in the outbox, and returns what the first of them stand for.
func (s *Source) ListKeys(ctx context.Context, request source.ListRequest) (source.Page, error) {
	c, err := parseCursor(request.Cursor)
	if err != nil {
		return source.Page{}, err
	}
	l := &listing{api: s.api(), cursor: c, tree: newTree(s.store), mark: request.Since}
	l.now = c.Now
	// A call that clears notices adds none, or repeating it would clear the new ones.
	if len(l.Sent) > 0 {
		err = l.clearSent(ctx)
	} else if err = l.step(ctx); err == nil {
		err = l.tree.flush(ctx)
	}
	if err == nil {
		err = l.send(ctx)
	}
	if err != nil {
		return source.Page{}, err
	}
	if l.Phase == finished && len(l.Sent) == 0 {
		l.page.Mark = source.TimeMark(l.Began, l.Began)
		return l.page, nil
	}
	l.Step, l.Now = l.Step+1, l.now
	next, err := json.Marshal(l.cursor)
	l.page.Cursor = string(next)
	return l.page, err
}

func (l *listing) step(ctx context.Context) (err error) {
	over := true
	switch l.Phase {
	case begin:
		err = l.begin(ctx)
	case resume:
		over, err = l.resume(ctx)
	case searchNewest:
		over, err = l.searchPage(ctx, searchRequest{Sort: newestFirst})
	case searchTrash:
		over, err = l.searchPage(ctx, searchRequest{Sort: newestFirst, Filter: searchFilter{InTrash: true}})
	case searchOldest:
		over, err = l.searchPage(ctx, searchRequest{Sort: oldestFirst})
	case searchDataSources:
		over, err = l.searchPage(ctx, searchRequest{Sort: newestFirst, Filter: searchFilter{Property: "object", Value: kindDataSource}})
	case work, workAgain:
		over, err = l.work(ctx)
	case audit:
		over, err = l.audit(ctx)
	}
	for over && l.Phase < finished {
		l.Phase, l.Position = l.Phase+1, ""
		over = !l.applies()
	}
	return err
}

func (l *listing) applies() bool {
	switch l.Phase {
	case searchTrash:
		return !l.full()
	case searchOldest, searchDataSources:
		return l.Capped
	case audit, workAgain:
		return l.full()
	}
	return true
}

func (l *listing) begin(ctx context.Context) (err error) {
	l.bodies.clear()
	if l.First, err = l.tree.empty(ctx); err != nil {
		return err
	}
	if l.root == "" {
		return l.checkWorkspace(ctx)
	}
	known, err := l.tree.get(ctx, l.root)
	if err != nil {
		return err
	}
	likely := kindPage
	if known != nil {
		likely = known.Kind
	}
	o, err := l.getRoot(ctx, likely)
	if err != nil {
		return err
	}
	root := l.nodeOf(o)
	if !l.full() && known != nil && known.facts == root.facts {
		return nil
	}
	return l.observe(ctx, root)
}

// resume turns a batch of postponed tasks into current ones.
func (l *listing) resume(ctx context.Context) (over bool, err error) {
	names, tasks, err := scan[task](ctx, l.tree, taskShelf, keyrange.Under(string(later)))
	for i, t := range tasks {
		l.queue(confirm, t.ref)
		l.tree.writeLast(taskShelf, names[i], nil)
	}
	return len(tasks) < batchSize, err
}

// remembered is how long full listings ask after something that was unshared, in
// case it is shared again and search does not say so.
const remembered = 90 * 24 * time.Hour

// audit goes through a batch of the tree. Search proves no absence, so whatever
// the listing has not met is looked up.
func (l *listing) audit(ctx context.Context) (over bool, err error) {
	ids, nodes, err := scan[*node](ctx, l.tree, nodeShelf, keyrange.Span{After: l.Position})
	if err != nil {
		return false, err
	}
	for i, n := range nodes {
		l.Position = ids[i]
		switch {
		case n.Seen == l.Listing:
		case n.State == trashed, n.State == unshared && l.Began.Sub(n.Left) > remembered:
			l.tree.forget(n)
		case n.State == unshared:
			parent, err := l.tree.get(ctx, n.Parent.ID)
			if err != nil {
				return false, err
			}
			// What left with its parent is looked up when the parent returns.
			if parent == nil || parent.State != unshared {
				l.queue(confirm, n.ref)
			}
		case n.Kind == kindPage:
			l.queue(confirm, n.ref)
		default:
			// These go first, since one query may spare a look-up of every row.
			l.queue(lookUp, n.ref)
		}
	}
	return len(nodes) < batchSize, nil
}
