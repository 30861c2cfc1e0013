package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/tidemark-sync/tidemark/shared/engine/internal/deadline"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/upstream"
	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// maxCheckedPages bounds the search for a document to try.
const maxCheckedPages = 20

// Check tries whether a source can be listed and read, and changes nothing. It
// returns advice even where it fails.
func (e *Engine) Check(ctx context.Context, name string) (advice []string, err error) {
	traceless := e.traceless()
	defer traceless.Close()
	p, err := traceless.open(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := p.binder.Ensure(ctx); err != nil {
		return nil, err
	}
	if checker, ok := upstream.Capability[source.Checker](p.upstream); ok {
		if advice, err = checker.Check(ctx); err != nil {
			err = p.upstream.WrapError(err)
		}
	}
	if err == nil {
		var more []string
		more, err = trySource(ctx, p)
		advice = append(advice, more...)
	}
	if !p.upstream.Traits().NativeAccess && len(p.policy.Settings.Access) == 0 {
		advice = append(advice, `no access rule is set, so every document's ACL is unknown and admits no one; to open the source to all, add access: [{path: "**", public: true}]`)
	}
	if err == nil {
		var more []string
		more, err = traceless.checkRules(ctx, p)
		advice = append(advice, more...)
	}
	var distinct []string
	for _, line := range advice {
		if line = p.upstream.Redact(line); !slices.Contains(distinct, line) {
			distinct = append(distinct, line)
		}
	}
	return distinct, err
}

// trySource lists until it meets a wanted document, and reads the start of it.
func trySource(ctx context.Context, p *parts) (advice []string, err error) {
	var request source.ListRequest
	for range maxCheckedPages {
		page, err := p.upstream.List(ctx, request)
		if err != nil {
			return advice, err
		}
		advice = append(advice, page.Warnings...)
		if i := slices.IndexFunc(page.Gaps, p.policy.Misses); i >= 0 {
			return advice, p.upstream.WrapError(page.Gaps[i].Err)
		}
		for i := range page.Records {
			if record := &page.Records[i]; p.policy.Wants(record) {
				if err := tryDocument(ctx, p, record); !errors.Is(err, errclass.ErrUnavailable) && !errors.Is(err, errclass.ErrNotFound) {
					return advice, err
				}
			}
		}
		if request.Cursor = page.Cursor; page.Cursor == "" {
			return append(advice, "it has no document to read: it is empty, or include, exclude and max_size leave nothing"), nil
		}
	}
	return append(advice, "its first pages hold no wanted document, so reading was not tried"), nil
}

func tryDocument(ctx context.Context, p *parts, record *source.Record) error {
	value, err := p.upstream.Get(ctx, record.Key)
	if err == nil {
		if _, err = io.Copy(io.Discard, io.LimitReader(value.Body, 1024)); err != nil {
			err = p.upstream.WrapError(err)
		}
		value.Body.Close()
	}
	if err != nil {
		return fmt.Errorf("it can be listed, but %q cannot be read: %w", record.Path, err)
	}
	if err := p.upstream.NewResolver(nil, deadline.Stop{}).Observe(ctx, &value.Record).AccessErr; err != nil {
		return fmt.Errorf("it can be read, but the permissions of %q cannot: %s", record.Path, err.Error())
	}
	return nil
}
