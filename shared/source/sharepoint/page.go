package sharepoint

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidemark-sync/tidemark/shared/source/internal/tree"
)

// These keep a call to about half a minute of the default budget. Files that
// need more wait for a later call.
const (
	maxACLReads = 2 * batchSize
	maxTagReads = 5 * batchSize
)

// addFiles adds files that lie in the source to the page. It schedules the visits in
// later, and one to each file that must wait. It stores each batch that it reads,
// so throttling undoes no progress.
func (l *listing) addFiles(ctx context.Context, t *libraryTree, files []located, later []tree.Visit) (err error) {
	var known map[string]*storedACL
	if t.library.SeesAllGrants {
		if known, err = t.loadACLs(ctx, holdersOf(files)); err != nil {
			return err
		}
	}
	var ready []located
	var stale, untagged []string
	for _, file := range files {
		needsTag := t.nodes.Node(file.id).Marker.IsZero()
		// A file whose permissions are read on itself may still inherit, and then only
		// the permissions above it show a change.
		needsACLs := slices.DeleteFunc(holdersOf([]located{file}), func(holder string) bool {
			return !t.library.SeesAllGrants || known[holder] != nil && known[holder].Run == l.cursor.Run || slices.Contains(stale, holder)
		})
		if needsTag && len(untagged) == maxTagReads || len(stale)+len(needsACLs) > maxACLReads {
			later = append(later, tree.Visit{ID: file.id})
			continue
		}
		ready, stale = append(ready, file), append(stale, needsACLs...)
		if needsTag {
			untagged = append(untagged, file.id)
		}
	}
	for ids := range slices.Chunk(untagged, batchSize) {
		if err := l.readMarkers(ctx, t, ids); err != nil {
			return fmt.Errorf("read the versions of files: %w", err)
		}
	}
	for ids := range slices.Chunk(stale, batchSize) {
		// Where a read fails, the record gets an AccessRef, and the engine tries again.
		if _, err := l.refreshACLs(ctx, t, ids, known); err != nil {
			return err
		}
	}
	for _, file := range ready {
		l.page.Records = append(l.page.Records, l.src.record(t, file, known[file.ref.item]))
	}
	l.schedule(t, later)
	return t.batch.Commit(ctx)
}

// holdersOf returns the items whose permissions decide the files' readers.
func holdersOf(files []located) (holders []string) {
	for _, file := range files {
		if above := file.ref.container; above != "" && above != file.ref.item {
			holders = append(holders, above)
		}
		holders = append(holders, file.ref.item)
	}
	return holders
}

// readMarkers gives a marker to files of which delta did not tell the content, or whether it is a draft.
func (l *listing) readMarkers(ctx context.Context, t *libraryTree, ids []string) error {
	answers, err := l.src.items(ctx, t.library, ids, costItem)
	if err != nil {
		return err
	}
	marked := changes{}
	for i, id := range ids {
		n := *t.nodes.Node(id)
		if it := &answers[i].value; answers[i].err == nil && it.File != nil {
			read := nodeOf(t.library, it, &n)
			n.Marker, n.ETag, n.Edition = read.Marker, read.ETag, read.Edition
		} else {
			// The eTag stands in, at the cost of a needless download at worst.
			n.Marker, n.ETag = tagMarker(n.ETag), ""
		}
		marked[id] = &n
	}
	return t.batch.Commit(ctx, t.save(marked))
}
