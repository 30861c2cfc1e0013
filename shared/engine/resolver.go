package engine

import (
	"context"
	"sync"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// resolver gives records their ACLs during one run, and reads each container's only once.
type resolver struct {
	guard *guard
	// defers, once it returns an error, leaves further reads to the fetchers.
	defers func() error

	mu    sync.Mutex
	reads map[string]*accessRead
}

// maxCachedAccess keeps memory flat where every item has access of its own.
const maxCachedAccess = 10_000

// accessRead holds its answer once done is closed.
type accessRead struct {
	done chan struct{}
	grant
	err error
}

func (c *resolver) read(ctx context.Context, p *pipeline, ref string) (grant, error) {
	c.mu.Lock()
	read, begun := c.reads[ref]
	if !begun {
		if c.reads == nil || len(c.reads) == maxCachedAccess {
			c.reads = map[string]*accessRead{}
		}
		read = &accessRead{done: make(chan struct{})}
		c.reads[ref] = read
	}
	c.mu.Unlock()
	if !begun {
		read.grant, read.err = c.readAfresh(ctx, p, ref)
		close(read.done)
	}
	<-read.done
	return read.grant, read.err
}

func (c *resolver) readAfresh(ctx context.Context, p *pipeline, ref string) (grant, error) {
	if c.defers != nil {
		if err := c.defers(); err != nil {
			return unknownAccess, err
		}
	}
	acl, err := ask(ctx, p, func(s source.Source) (*access.ACL, error) { return s.(source.AccessReader).ReadAccess(ctx, ref) })
	if err != nil {
		return unknownAccess, err
	}
	return grantOf(acl)
}
