package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/tidemark-sync/tidemark/shared/errclass"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// maxCheckedPages bounds the search for a document to try.
const maxCheckedPages = 20

// Check tries whether a source can be listed and read, and changes nothing. It
// returns advice even where it fails.
func (e *Engine) Check(ctx context.Context, name string) (advice []string, err error) {
	scratch := e.scratch()
	defer scratch.Close()
	p, err := scratch.open(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := p.ensureBound(ctx); err != nil {
		return nil, err
	}
	if checker, ok := able[source.Checker](p); ok {
		if advice, err = checker.Check(ctx); err != nil {
			err = p.blame(err)
		}
	}
	if err == nil {
		var more []string
		more, err = p.trySource(ctx)
		advice = append(advice, more...)
	}
	if !p.traits.NativeAccess && len(p.settings.Access) == 0 {
		advice = append(advice, `no access rule is set, so every document's ACL is unknown and admits no one; to open the source to all, add access: [{path: "**", public: true}]`)
	}
	if err == nil {
		var more []string
		more, err = p.checkRules(ctx)
		advice = append(advice, more...)
	}
	var distinct []string
	for _, line := range advice {
		if line = p.opt.Sources.Redact(line); !slices.Contains(distinct, line) {
			distinct = append(distinct, line)
		}
	}
	return distinct, err
}

// trySource lists until it meets a wanted document, and reads the start of it.
func (p *pipeline) trySource(ctx context.Context) (advice []string, err error) {
	var request source.ListRequest
	for range maxCheckedPages {
		page, err := ask(ctx, p, func(s source.Source) (source.Page, error) { return s.ListKeys(ctx, request) })
		if err != nil {
			return advice, err
		}
		advice = append(advice, page.Warnings...)
		if i := slices.IndexFunc(page.Gaps, p.policy.misses); i >= 0 {
			return advice, p.blame(page.Gaps[i].Err)
		}
		for i := range page.Records {
			if record := &page.Records[i]; !record.Deleted && p.policy.objection(record) == "" {
				if err := p.tryDocument(ctx, record); !errors.Is(err, errclass.ErrUnavailable) && !errors.Is(err, errclass.ErrNotFound) {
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

func (p *pipeline) tryDocument(ctx context.Context, record *source.Record) error {
	value, err := ask(ctx, p, func(s source.Source) (source.Value, error) { return s.GetValue(ctx, record.Key) })
	if err == nil {
		if _, err = io.Copy(io.Discard, io.LimitReader(value.Body, 1024)); err != nil {
			err = p.blame(err)
		}
		value.Body.Close()
	}
	if err != nil {
		return fmt.Errorf("it can be listed, but %q cannot be read: %w", record.Path, err)
	}
	if err := p.sight(ctx, &value.Record, &resolver{}).accessErr; err != nil {
		return fmt.Errorf("it can be read, but the permissions of %q cannot: %s", record.Path, err.Error())
	}
	return nil
}
