package sharepoint

import (
	"context"
	"strings"

	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/internal/rest"
	"github.com/tidemark-sync/tidemark/shared/source"
)

func keyOf(drive, item string) string { return drive + ":" + item }

// holds reports whether an item lies in the source.
func (s *Source) holds(at located) bool {
	return at.rooted && len(at.path) > len(s.address.root) && at.path.startsWith(s.address.root)
}

// record describes a file that the source holds. Where the known permissions do not
// cover it, the engine is left to read its access.
func (s *Source) record(t *libraryTree, at located, known *storedACL) source.Record {
	l, n := t.library, t.nodes.Node(at.id)
	record := source.Record{
		Key:         keyOf(l.ID, at.id),
		Fingerprint: n.Marker,
		Path:        strings.Join(at.path[len(s.address.root):], "/"),
		Size:        n.Size,
		Modified:    n.Modified,
		Name:        n.Name,
		URL:         "https://" + s.address.host + at.path.escaped(),
		Metadata:    map[string]string{"library": l.Name},
	}
	if n.Editor != "" {
		record.Metadata["modified_by"] = n.Editor
	}
	switch {
	case !l.SeesAllGrants:
	case known.covers(n, s.now()):
		record.ACL = at.ref.inherited(known.ACL)
	default:
		record.AccessRef = at.ref.String()
	}
	if l.isPage(n.Name) {
		// The body is rendered, so the file's size and extension are not its own.
		record.Fingerprint, record.Stamp, record.Size = identity.Hash{}, n.Marker, 0
		record.Name = n.Name[:len(n.Name)-len(".aspx")] + ".html"
	}
	return record
}

// fetchAncestors loads the ancestors of loaded nodes and asks Graph for those
// that the tree lacks. It hands each level of them to keep.
func (s *Source) fetchAncestors(ctx context.Context, t *libraryTree, ids []string, keep func(changes) error) error {
	for {
		missing, err := t.nodes.LoadAncestors(ctx, ids...)
		if err != nil || len(missing) == 0 {
			return err
		}
		answers, err := s.items(ctx, t.library, missing, costItem)
		if err != nil {
			return err
		}
		fetched := changes{}
		for i, answer := range answers {
			if notFound(answer.err) {
				fetched[missing[i]] = &node{Epoch: t.library.Epoch, Folder: true, Deleted: true}
			} else if answer.err != nil {
				return answer.err
			} else {
				fetched[missing[i]] = unconfirmedNode(t, &answer.value)
			}
		}
		if err := keep(fetched); err != nil {
			return err
		}
		ids = missing
	}
}

// items reads the present state of items, and draws the given cost for each.
func (s *Source) items(ctx context.Context, l *library, ids []string, cost int) ([]answer[item], error) {
	calls := make([]rest.Request, len(ids))
	for i, id := range ids {
		// Only by its old name does a $select keep the download link.
		link := itemPath(l.ID, id) + itemFields + ",sharepointIds,content.downloadUrl"
		calls[i] = rest.Request{What: "read an item of " + l.String(), URL: link, Cost: cost}
	}
	return batch[item](ctx, s.graph, calls)
}
