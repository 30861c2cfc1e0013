package github

import (
	"context"
	"fmt"
	"slices"
)

// continuation is a list of posts that has yet to be read to its end.
type continuation struct {
	thread *thread
	// parent has the list, and kind is its type in the schema.
	parent *post
	kind   string
	field  func(page string) string
	list   *connection[*post]
}

// complete reads the rest of the threads' comments and reviews, a hundred
// lists to a query. Comments on lines are always read this way: nested in the
// first query they would be charged for every review that there might be.
func (r threadReader) complete(ctx context.Context, threads []*thread) error {
	var pending []continuation
	// follow records what is left of a list, and of the posts just added to it.
	follow := func(c continuation, added []*post) {
		if slices.Contains(added, nil) && c.thread.err == nil {
			c.thread.err = fmt.Errorf("%s: GitHub left out a comment of #%d", r.what, c.thread.Number)
		}
		if c.thread.err != nil {
			return
		}
		if c.list.next() != "" {
			pending = append(pending, c)
		}
		if c.list == &c.thread.Reviews {
			for _, review := range added {
				pending = append(pending, continuation{c.thread, review, "PullRequestReview", r.remarks, &review.Comments})
			}
		}
	}
	for _, t := range threads {
		follow(continuation{t, &t.post, schemaNames[r.stage].kind, r.comments, &t.Comments}, t.Comments.Nodes)
		follow(continuation{t, &t.post, schemaNames[r.stage].kind, r.reviews, &t.Reviews}, t.Reviews.Nodes)
	}
	for len(pending) > 0 {
		round := pending
		pending = nil
		if err := inChunks(ctx, round, func(ctx context.Context, chunk []continuation) error {
			var data map[string]*struct{ Posts connection[*post] }
			q := &query{what: r.what, connections: len(chunk)}
			answer, err := r.api.query(ctx, q, aliased(chunk, func(c continuation) string {
				return q.node(c.parent.ID, c.kind, "posts: "+c.field(q.page(100, c.list.next())))
			}), &data)
			if err != nil {
				return err
			}
			for i, c := range chunk {
				if parent := data[alias(i)]; parent == nil || answer.errorAt(alias(i)) != nil {
					c.thread.err = fmt.Errorf("%s: #%d changed or failed while its comments were read: %s", r.what, c.thread.Number, answer.whyNull(alias(i)).Error())
				} else {
					c.list.Nodes, c.list.PageInfo = append(c.list.Nodes, parent.Posts.Nodes...), parent.Posts.PageInfo
					follow(c, parent.Posts.Nodes)
				}
			}
			return nil
		}, func(c continuation, err error) { c.thread.err = err }); err != nil {
			return err
		}
	}
	return nil
}
