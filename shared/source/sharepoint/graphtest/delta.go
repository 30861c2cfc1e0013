package graphtest

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// change says that an item changed. Delta shows its latest state, not that one.
type change struct {
	item     *item
	at       time.Time
	reshared bool
}

func (l *Library) report(it *item, reshared bool) {
	l.log = append(l.log, change{it, l.server.now(), reshared})
}

func (l *Library) reportSubtree(it *item) {
	l.report(it, false)
	if l.server.options.ReportDescendants {
		for _, name := range slices.Sorted(maps.Keys(it.children)) {
			l.reportSubtree(it.children[name])
		}
	}
}

// ExpireDeltaLinks makes every link given out so far answer 410.
func (l *Library) ExpireDeltaLinks() {
	defer l.server.lock()()
	l.generation++
}

// position is what a token holds. An enumeration goes through the items, and
// then through the changes made meanwhile, so those come twice.
type position struct {
	generation int
	// item is -1 once the enumeration is over.
	item, change int
	// paused says that an Untidy server has just given an empty page.
	paused bool
}

func (p position) token() string {
	return base64.RawURLEncoding.EncodeToString(fmt.Appendln(nil, p.generation, p.item, p.change, p.paused))
}

func (s *Server) delta(c *call) reply {
	return s.inLibrary(c, func(l *Library) reply {
		at := position{generation: l.generation, change: len(l.log)}
		if token := c.query.Get("token"); token == "latest" {
			at.item = -1
		} else if token != "" {
			text, _ := base64.RawURLEncoding.DecodeString(token)
			if _, err := fmt.Sscan(string(text), &at.generation, &at.item, &at.change, &at.paused); err != nil {
				return refuse(http.StatusBadRequest, "invalidRequest")
			}
		}
		if at.generation != l.generation {
			return refuse(http.StatusGone, "resyncChangesApplyDifferences").with("Location", s.URL+c.url.Path)
		}
		prefers := func(name string) bool { return strings.Contains(c.header.Get("Prefer"), name) }
		view := deltaView{hierarchical: prefers("hierarchicalsharing"), sharing: prefers("deltashowsharingchanges")}
		view.selecting = c.query.Has("$select")
		if view.sharing && (!prefers("deltashowremovedasdeleted") || !prefers("deltatraversepermissiongaps")) {
			return refuse(http.StatusBadRequest, "invalidRequest")
		} else if view.sharing && !l.site.ownedByApp() {
			return refuse(http.StatusForbidden, "accessDenied")
		}

		size := s.options.PageSize
		if top, err := strconv.Atoi(c.query.Get("$top")); err == nil {
			size = min(size, top)
		}
		values := []object{}
		if at.paused = s.options.Untidy && !at.paused && l.hasMore(at); !at.paused {
			for _, next := range l.nextPage(&at, size, view) {
				values = append(values, c.selected(l.deltaResource(next, view)))
			}
		}
		if s.options.Untidy {
			slices.Reverse(values)
		}
		link := "@odata.deltaLink"
		if l.hasMore(at) {
			link = "@odata.nextLink"
		}
		return ok(object{"value": values, link: s.link(c, "token", at.token())})
	})
}

// deltaView is what the Prefer header asked for, and whether there is a $select.
type deltaView struct{ hierarchical, sharing, selecting bool }

func (l *Library) hasMore(at position) bool {
	return at.item >= 0 || at.change < len(l.log) && !l.log[at.change].at.Add(l.server.options.Lag).After(l.server.now())
}

// nextPage gives a changed item after its ancestors, which have not changed.
func (l *Library) nextPage(at *position, size int, view deltaView) []change {
	var page []change
	for len(page) < size && at.item >= 0 {
		if it := l.items[at.item]; it.live() {
			page = append(page, change{item: it})
		}
		if at.item++; at.item == len(l.items) {
			at.item = -1
		}
	}
	shown := map[*item]bool{}
	for ; len(page) < size && l.hasMore(*at); at.change++ {
		next := l.log[at.change]
		next.reshared = next.reshared && view.sharing
		var ancestors []change
		for above := next.item.parent; above != nil && !shown[above]; above = above.parent {
			if shown[above] = true; above.live() {
				ancestors = append(ancestors, change{item: above})
			}
		}
		slices.Reverse(ancestors)
		page = append(append(page, ancestors...), next)
	}
	return page
}

// deltaResource has no path, and a tombstone no name.
func (l *Library) deltaResource(c change, view deltaView) object {
	it := c.item
	if !it.live() {
		tombstone := object{"id": it.id(), "deleted": object{"state": "deleted"}, "parentReference": object{"driveId": l.ID}, "size": 0}
		if it.children == nil {
			tombstone["file"] = object{}
		}
		return tombstone
	}
	resource := l.itemResource(it)
	if !l.server.options.DeltaCTags {
		delete(resource, "cTag")
	}
	if view.hierarchical && it.grants == nil {
		delete(resource, "shared")
	} else if view.hierarchical && !slices.ContainsFunc(it.grants, func(g Grant) bool { return g.SiteGroup == 0 }) {
		resource["shared"] = object{}
	}
	if view.selecting && it.children == nil && !l.server.options.NoDeltaPublication {
		resource["publication"] = it.publication()
	}
	switch {
	case !c.reshared || view.selecting: // Any $select suppresses the flag.
	case l.server.options.TextFlags:
		resource["@microsoft.graph.sharedChanged"] = "True"
	default:
		resource["@microsoft.graph.sharedChanged"] = true
	}
	return resource
}
