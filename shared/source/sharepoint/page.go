package sharepoint

import (
	"context"
	"fmt"
	"slices"
)

// These keep a call to about half a minute of the default budget. Files that
// need more wait for a later call.
const (
	maxRuleReads = 2 * batchSize
	maxTagReads  = 5 * batchSize
)

// emit adds files that lie in the source to the page, and returns those that
// must wait. It stores each batch that it reads, so throttling undoes no progress.
func (l *listing) emit(ctx context.Context, t *tree, files []located) (later []visit, err error) {
	var known map[string]*rules
	if t.library.SeesAllGrants {
		if known, err = t.loadRules(ctx, holdersOf(files)); err != nil {
			return nil, err
		}
	}
	var ready []located
	var stale, untagged []string
	for _, file := range files {
		needsTag := t.current(file.id).Marker.IsZero()
		// A file whose rules are read on itself may still inherit, and then only
		// the rules above it show a change.
		needsRules := slices.DeleteFunc(holdersOf([]located{file}), func(holder string) bool {
			return !t.library.SeesAllGrants || known[holder] != nil && known[holder].Run == l.Run || slices.Contains(stale, holder)
		})
		if needsTag && len(untagged) == maxTagReads || len(stale)+len(needsRules) > maxRuleReads {
			later = append(later, visit{ID: file.id})
			continue
		}
		ready, stale = append(ready, file), append(stale, needsRules...)
		if needsTag {
			untagged = append(untagged, file.id)
		}
	}
	for ids := range slices.Chunk(untagged, batchSize) {
		if err := l.readMarkers(ctx, t, ids); err != nil {
			return nil, fmt.Errorf("read the versions of files: %w", err)
		}
	}
	for ids := range slices.Chunk(stale, batchSize) {
		// The engine meets a failure for itself, by the record's AccessRef.
		if _, err := l.readRules(ctx, t, ids, known); err != nil {
			return nil, err
		}
	}
	for _, file := range ready {
		l.page.Records = append(l.page.Records, l.record(t, file, known[file.rules.item]))
	}
	return later, nil
}

// holdersOf returns the items whose rules decide the files' readers.
func holdersOf(files []located) (holders []string) {
	for _, file := range files {
		if above := file.rules.container; above != "" && above != file.rules.item {
			holders = append(holders, above)
		}
		holders = append(holders, file.rules.item)
	}
	return holders
}

// readMarkers gives a marker to files of which delta did not tell the content, or whether it is a draft.
func (l *listing) readMarkers(ctx context.Context, t *tree, ids []string) error {
	answers, err := l.items(ctx, t.library, ids, costItem)
	if err != nil {
		return err
	}
	marked := changes{}
	for i, id := range ids {
		n := *t.current(id)
		if it := &answers[i].value; answers[i].err == nil && it.File != nil {
			read := nodeOf(t.library, it, &n)
			n.Marker, n.ETag, n.Edition = read.Marker, read.ETag, read.Edition
		} else {
			// The eTag stands in, at the cost of a needless download at worst.
			n.Marker, n.ETag = tagMarker(n.ETag), ""
		}
		marked[id] = &n
	}
	return t.save(ctx, marked)
}
