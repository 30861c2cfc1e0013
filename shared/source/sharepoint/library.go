package sharepoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/tidemark-sync/tidemark/shared/errclass"
	"github.com/tidemark-sync/tidemark/shared/keyrange"
	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// library is a drive in the catalogue.
type library struct {
	ID string `json:"id"`
	description
	progress
	// Epoch counts the enumerations of the library.
	Epoch int `json:"epoch"`
	// Seen is the latest listing in which its site named it.
	Seen int `json:"seen"`
	// Removed is the listing that found it gone.
	Removed int `json:"removed,omitempty"`
	// Failing is when listings began to fail in it.
	Failing time.Time `json:"failing,omitzero"`
	// Method is that of its latest enumeration.
	Method int `json:"method,omitempty"`
}

// method rises when trees and links that were made before no longer say enough.
// Each library is then enumerated once more, which downloads nothing.
const method = 1

// description is what every record of a library depends on.
type description struct {
	Name          string `json:"name"`
	Path          path   `json:"path"`
	Site          site   `json:"site"`
	Pages         bool   `json:"pages,omitempty"`
	SeesAllGrants bool   `json:"sees_all_grants,omitempty"`
}

// progress says where delta goes on. It is written before the engine has the
// listing's mark, so it also keeps the way back.
type progress struct {
	// Link follows the listing numbered Run.
	Run  int    `json:"run,omitempty"`
	Link string `json:"link,omitempty"`
	// Before is the link from which that listing began, at the mark Since.
	Since  int    `json:"since,omitempty"`
	Before string `json:"before,omitempty"`
}

// linkAt returns the link that yields every change after a mark, or nothing if
// only an enumeration will do.
func (p progress) linkAt(mark int) string {
	switch {
	case mark == 0:
		return ""
	case mark >= p.Run:
		return p.Link
	case mark >= p.Since:
		return p.Before
	}
	return ""
}

func describe(d drive, owner site) description {
	_, at := locationOf(d.WebURL)
	owner = site{ID: owner.ID, Path: owner.Path, Restricted: owner.Restricted}
	return description{Name: d.Name, Path: at, Site: owner, Pages: holdsPages(at)}
}

func holdsPages(at path) bool { return len(at) > 0 && strings.EqualFold(at[len(at)-1], pagesLibrary) }

func (l *library) String() string { return "library /" + strings.Join(l.Path, "/") }

func (l *library) isPage(name string) bool { return l.Pages && isPage(name) }

// reset makes the tree count as empty and the next delta an enumeration.
func (l *library) reset() {
	l.Epoch++
	l.progress = progress{}
}

func (s *Source) libraries() kv.Table[library] { return shelfOf[library](s.store, "libraries") }

// covers reports whether the address takes in any of a drive.
func (s *Source) covers(d drive) bool {
	host, at := locationOf(d.WebURL)
	switch {
	case host != s.address.host || len(at) == 0 || isContainer(at) || !at.startsWith(s.address.root) && !s.address.root.startsWith(at):
		return false
	case holdsPages(at):
		return s.withPages
	}
	// The hold library keeps what people have deleted, and is not always marked as the system's.
	return d.System == nil && !strings.EqualFold(at[len(at)-1], "PreservationHoldLibrary")
}

// catalogue records the libraries that a site has now.
func (l *listing) catalogue(ctx context.Context, owner site, drives []drive, seesAllGrants bool) error {
	if len(drives) == 0 {
		return nil
	}
	ids := make([]string, len(drives))
	for i, d := range drives {
		ids[i] = d.ID
	}
	known, err := l.libraries().Get(ctx, ids...)
	if err != nil {
		return err
	}
	updated := map[string]*library{}
	for i, d := range drives {
		lib, now := known[i], describe(d, owner)
		if now.SeesAllGrants = seesAllGrants; lib == nil {
			lib = &library{ID: d.ID, description: now}
		} else if !reflect.DeepEqual(lib.description, now) {
			lib.description = now
			lib.reset()
		}
		lib.Seen, lib.Removed = l.Run, 0
		updated[d.ID] = lib
	}
	return l.libraries().Put(ctx, updated)
}

// libraryOf finds the library of a key or an access reference.
func (s *Source) libraryOf(ctx context.Context, id string) (*library, error) {
	lib, err := s.libraries().One(ctx, id)
	if err != nil || lib != nil && lib.Removed == 0 {
		return lib, err
	}
	if gone, err := s.isGone(ctx, id, "a library"); gone || malformed(err) {
		return nil, errclass.Errorf(errclass.ErrNotFound, "the library is no longer part of %s", s.address)
	} else if err != nil {
		return nil, err
	}
	return nil, errclass.Errorf(errclass.ErrPermanent, "the library has not been listed yet: the next sync takes it in")
}

// checkFolder fails if the address names a folder that the library lacks, which
// would otherwise look like an empty source.
func (s *Source) checkFolder(ctx context.Context, lib *library) error {
	if len(s.address.root) <= len(lib.Path) {
		return nil
	}
	var found item
	err := s.graph.do(ctx, call{
		what: "find " + s.address.String(), cost: costItem,
		link: drivePath(lib.ID) + "/root:" + s.address.root[len(lib.Path):].escaped() + itemFields,
	}, &found)
	if notFound(err) {
		return fmt.Errorf("%w; %s has no such folder: if it was renamed or moved, add its new address as a new source", err, lib)
	} else if found.File != nil {
		return errclass.Errorf(errclass.ErrPermanent, "%s is a file: give the address of its folder, and narrow it with include", s.address)
	}
	return err
}

// stepLibrary takes one step in a library, and turns its failure into a gap.
func (l *listing) stepLibrary(ctx context.Context) error {
	lib, err := l.currentLibrary(ctx)
	if err != nil || lib == nil {
		return err
	}
	switch l.Stage {
	case stageLibrary:
		err = l.enter(ctx, lib)
	case stageDelta:
		err = l.delta(ctx, lib)
	case stageRecheck:
		err = l.recheck(ctx, lib)
	case stageRevisit:
		err = l.revisit(ctx, lib)
	default:
		err = l.prune(ctx, lib)
	}
	if confined(err) {
		return l.abandon(ctx, lib, err)
	}
	if finished := err == nil && l.Stage == stageLibrary; finished && lib.Removed == 0 && !lib.Failing.IsZero() {
		lib.Failing = time.Time{}
		return l.libraries().Set(ctx, lib.ID, lib)
	}
	return err
}

// abandon leaves a library as a gap.
func (l *listing) abandon(ctx context.Context, lib *library, cause error) error {
	lib.Failing = cmp.Or(lib.Failing, l.now())
	gap := source.Gap{Prefix: keyOf(lib.ID, ""), Err: cause, AccessLost: l.hopeless(cause, lib.Failing)}
	if len(lib.Path) > len(l.address.root) {
		gap.Path = strings.Join(lib.Path[len(l.address.root):], "/") + "/"
	}
	l.page = source.Page{Gaps: []source.Gap{gap}}
	// The next listing starts where this one did. Only an enumeration lists
	// again the documents whose access was lost, or mends a link or tree gone bad.
	link := lib.linkAt(l.since)
	if gap.AccessLost || l.Enumerating {
		link = ""
	}
	l.leave()
	return l.advance(ctx, lib, link, link)
}

func (l *listing) currentLibrary(ctx context.Context) (*library, error) {
	if l.Stage != stageLibrary {
		lib, err := l.libraries().One(ctx, l.At)
		if err == nil && lib == nil {
			err = errUnreadable
		}
		return lib, err
	}
	next, err := l.libraries().First(ctx, keyrange.Span{After: l.At}, 1)
	if err != nil {
		return nil, err
	}
	if len(next) == 0 {
		if l.Stage = stageEnd; l.since == 0 && !l.Patchy {
			err = l.dropUnusedGroups(ctx)
		}
		return nil, err
	}
	l.At = next[0].Name
	return &next[0].Value, nil
}

func (l *listing) advance(ctx context.Context, lib *library, from, to string) error {
	lib.progress = progress{Run: l.Run, Link: to, Since: l.since, Before: from}
	return l.libraries().Set(ctx, lib.ID, lib)
}

// enter begins a library: with its first page, or with its removal.
func (l *listing) enter(ctx context.Context, lib *library) error {
	if lib.Removed != 0 && lib.Removed <= l.since {
		return l.libraries().Set(ctx, lib.ID, nil)
	}
	if lib.Seen != l.Run {
		if gone, err := l.hasVanished(ctx, lib); err != nil {
			return err
		} else if gone {
			lib.Removed, l.Stage = l.Run, stagePrune
			return l.enumerate(ctx, lib)
		}
		lib.Removed = 0
	}
	if l.Link = lib.linkAt(l.since); l.Link != "" && lib.Method == method {
		if err := l.delta(ctx, lib); !errors.Is(err, errclass.ErrCursorExpired) {
			return err
		}
	}
	if err := l.enumerate(ctx, lib); err != nil {
		return err
	}
	return l.takeChangesLink(ctx, lib)
}

// enumerate starts a library from nothing. What the enumeration leaves out is
// missing rather than reported deleted, so the engine's holds apply to it.
func (l *listing) enumerate(ctx context.Context, lib *library) error {
	lib.reset()
	lib.Method, l.Link, l.Enumerating = method, "", true
	l.page.Whole = []string{keyOf(lib.ID, "")}
	return l.libraries().Set(ctx, lib.ID, lib)
}

// prune drops the nodes that an enumeration did not renew.
func (l *listing) prune(ctx context.Context, lib *library) (err error) {
	for t := l.treeOf(lib); l.Part < spread; l.Part++ {
		if l.After, err = t.prune(ctx, l.Part, l.After, 5*l.pageSize); err != nil || l.After != "" {
			return err
		}
	}
	l.leave()
	return nil
}
