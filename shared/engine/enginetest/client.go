package enginetest

import (
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// client reads a Script as a bucket.
type client struct {
	script *Script
	env    source.Env
	place  string
}

// drive adds what only a drive can do.
type drive struct{ client }

func (c client) Traits() source.Traits {
	bucket := !c.script.drive
	return source.Traits{Place: c.place, Ordered: bucket, Ranged: bucket, NativeAccess: !bucket}
}

// request makes one call: it passes the gate, and waits as long as a refusal asks.
func (c client) request(ctx context.Context, call Call, answer func() error) error {
	s := c.script
	for {
		if err := c.env.Gate.Wait(ctx, 1); err != nil {
			return err
		}
		s.mu.Lock()
		s.calls[call.Op]++
		s.mu.Unlock()
		var err error
		if s.Before != nil {
			err = s.Before(ctx, call)
		}
		if refusal, ok := err.(*errclass.ThrottledError); ok { //nolint:errorlint // A wrapped one is meant to get through.
			c.env.Gate.Pause(ctx, refusal.Wait)
			continue
		}
		if err == nil {
			s.mu.Lock()
			err = answer()
			s.mu.Unlock()
		}
		if s.After != nil {
			if after := s.After(ctx, call); after != nil {
				return after
			}
		}
		return err
	}
}

func (c client) record(key string) (source.Record, error) {
	s := c.script
	it := s.items[key]
	if it == nil || it.removed {
		return source.Record{Key: key, Deleted: true}, errclass.ErrNotFound
	}
	record := source.Record{
		Key: key, Fingerprint: identity.Of(it.etag), Birth: it.birth, KeyIsPath: !s.drive,
		Path: it.path, Size: int64(len(it.body)), Modified: it.changed,
	}
	if record.ACL = it.acl; s.drive && it.acl == nil {
		record.AccessRef = s.container(it.path)
	}
	return record, nil
}

// A cursor is the mark that the listing will end with, and the last key listed.
func (c client) ListKeys(ctx context.Context, request source.ListRequest) (page source.Page, err error) {
	s := c.script
	err = c.request(ctx, Call{List, request.Cursor}, func() error {
		mark, after, resumed := strings.Cut(request.Cursor, " ")
		now := s.Now()
		if !resumed && s.drive {
			mark = source.TimeMark(now, now)
		}
		var from time.Time
		if from, err = source.ListFrom(request.Since, now, c.env.Overlap); err != nil {
			return err
		}
		keys := s.keys()
		start, exact := slices.BinarySearch(keys, max(after, request.Span.After))
		if exact {
			start++
		}
		for _, key := range keys[start:] {
			record, _ := c.record(key)
			reported := s.drive && !s.NoTombstones && request.Since != ""
			if !request.Span.Contains(key) {
				break
			} else if s.items[key].changed.Before(from) || record.Deleted && !reported {
				continue
			}
			if len(page.Records) == s.PageSize {
				page.Cursor = mark + " " + page.Records[s.PageSize-1].Key
				return nil
			}
			page.Records = append(page.Records, record)
		}
		page.Mark = mark
		return nil
	})
	return page, err
}

func (c client) GetValue(ctx context.Context, key string) (value source.Value, err error) {
	err = c.request(ctx, Call{Get, key}, func() (err error) {
		if value.Record, err = c.record(key); err == nil {
			value.Body = io.NopCloser(strings.NewReader(c.script.items[key].body))
		}
		return err
	})
	return value, err
}

func (c client) Lookup(ctx context.Context, key string) (record source.Record, err error) {
	err = c.request(ctx, Call{Lookup, key}, func() (err error) {
		record, err = c.record(key)
		return err
	})
	return record, err
}

func (d drive) ReadAccess(ctx context.Context, ref string) (acl *access.ACL, err error) {
	err = d.request(ctx, Call{ReadAccess, ref}, func() error {
		acl = &access.ACL{Allow: d.script.folders[ref].Allow, Inherits: []string{ref}}
		return nil
	})
	return acl, err
}

// OwnsGroup leaves to others the groups whose names begin with "configured".
func (drive) OwnsGroup(principal string) bool {
	return !access.IsUser(principal) && !strings.HasPrefix(principal, "group:configured")
}

// ReadGroups has the last group of a page as its cursor.
func (d drive) ReadGroups(ctx context.Context, request source.GroupRequest) (page source.GroupPage, err error) {
	s := d.script
	err = d.request(ctx, Call{ListGroups, request.Cursor}, func() error {
		groups := slices.DeleteFunc(s.groupsToShow(request.Named), func(group string) bool { return group <= request.Cursor })
		if len(groups) > s.PageSize {
			groups, page.Cursor = groups[:s.PageSize], groups[s.PageSize-1]
		}
		for _, group := range groups {
			if err := s.groupErrors[group]; err != nil {
				page.Failed = append(page.Failed, source.GroupFailure{Group: group, Err: err})
			} else {
				page.Groups = append(page.Groups, access.Membership{Group: group, Members: s.groups[group]})
			}
		}
		return nil
	})
	return page, err
}
