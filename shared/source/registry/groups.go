package registry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/config"
	"github.com/tidemark-sync/tidemark/shared/internal/membership"
	"github.com/tidemark-sync/tidemark/shared/secret"
	"github.com/tidemark-sync/tidemark/shared/source/folder"
	"github.com/tidemark-sync/tidemark/shared/source/s3"
	"github.com/tidemark-sync/tidemark/shared/source/sqldb"
)

// groupsTimeout bounds the reading of one file or query.
const groupsTimeout = 2 * time.Minute

var errGroupsTimeout = errors.New("the members did not arrive within 2 minutes; check the server, and for a query its locks and indexes")

// ReadGroups returns all the groups of an entry under groups, sorted and with
// sorted members, or an error: never a part of them. It reads secrets afresh,
// and a relative path starts at dir. Its errors are redacted, and are
// *config.Error where the entry itself is at fault.
func (r *Registry) ReadGroups(ctx context.Context, entry config.GroupSource, dir string) ([]access.Membership, error) {
	if entry.URL == "" {
		return entry.Inline, nil
	}
	bounded, cancel := context.WithTimeout(ctx, groupsTimeout)
	defer cancel()
	var memberships []access.Membership
	read, err := r.openGroups(bounded, entry, dir)
	if err == nil {
		memberships, err = read(bounded)
	}
	switch {
	case err == nil:
		return memberships, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case bounded.Err() != nil:
		return nil, errGroupsTimeout
	case read == nil && !errors.Is(err, secret.ErrUnreachable):
		return nil, r.locate(entry.Options, "groups", err)
	}
	return nil, r.redacted(err)
}

// groupsReader reads a file or runs a query, once.
type groupsReader func(context.Context) ([]access.Membership, error)

func (r *Registry) openGroups(ctx context.Context, entry config.GroupSource, dir string) (groupsReader, error) {
	address, err := r.secrets.ExpandURL(ctx, entry.URL)
	if err != nil {
		return nil, fmt.Errorf("url: %w", err)
	}
	r.secrets.RememberPasswords(address)
	if err := checkGroups(entry, address); err != nil {
		return nil, err
	}
	switch {
	case entry.Query != "":
		query, err := sqldb.NewMemberQuery(address, entry.Query)
		if err != nil {
			return nil, err
		}
		return query.Read, nil
	case s3.Kind.Matches(address):
		return r.openGroupsObject(ctx, entry, address)
	}
	path, err := folder.Path(address, dir)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) ([]access.Membership, error) { return membership.ReadFile(ctx, path) }, nil
}

func (r *Registry) openGroupsObject(ctx context.Context, entry config.GroupSource, address string) (groupsReader, error) {
	var options s3.Options
	if err := entry.Options.Decode(ctx, &options, r.secrets); err != nil {
		return nil, err
	}
	object, err := options.OpenObject(ctx, address)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) ([]access.Membership, error) {
		defer object.Close()
		body, err := object.Read(ctx)
		if err != nil {
			return nil, err
		}
		defer body.Close()
		return membership.ReadCSV(body)
	}, nil
}

// validateGroups checks what it can without reading a secret.
func validateGroups(entry config.GroupSource) error {
	references, err := secret.References(entry.URL)
	switch {
	case err != nil:
		return fmt.Errorf("url: %w", err)
	case entry.URL == "":
		return nil
	case len(references) == 0:
		return checkGroups(entry, entry.URL)
	case entry.Query != "":
		return entry.Options.Check()
	}
	return entry.Options.Check(&s3.Options{})
}

// checkGroups refuses an address that holds no groups, and fields that do not go with it.
func checkGroups(entry config.GroupSource, address string) error {
	var fields []any
	if s3.Kind.Matches(address) {
		fields = append(fields, &s3.Options{})
	}
	if err := entry.Options.Check(fields...); err != nil {
		return err
	}
	switch isDatabase := sqldb.Kind.Matches(address); {
	case isDatabase && entry.Query == "":
		return errors.New("query is missing; a database needs one that selects a group and a member")
	case !isDatabase && entry.Query != "":
		return errors.New("url: a query needs a postgres://, mysql:// or sqlserver:// address; for a CSV file, remove query")
	case !isDatabase && !s3.Kind.Matches(address) && !folder.Kind.Matches(address):
		return errors.New("url: groups come from a CSV file, which is local or at s3://, or from a database and a query")
	}
	return nil
}
