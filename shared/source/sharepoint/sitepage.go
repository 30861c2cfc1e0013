package sharepoint

import (
	"context"
	"fmt"
	"html"
	"io"
	"net/url"
	"strings"

	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/internal/rest"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// renderPage returns a site page as HTML. A page is listed and shared like any
// file of its library, but the file holds none of its text.
func (s *Source) renderPage(ctx context.Context, found document) (source.Value, error) {
	var page sitePage
	err := s.graph.do(ctx, rest.Request{
		What: "read page " + found.record.URL, Cost: costList - costItem, // costFetch paid the rest.
		URL: sitePath(found.library.Site.ID) + "/pages/" + url.PathEscape(found.item.SharepointIDs.ListItemUniqueID) +
			"/microsoft.graph.sitePage?$expand=canvasLayout",
	}, &page)
	switch {
	case notFound(err):
		return source.Value{}, errclass.Errorf(errclass.ErrUnavailable, "Graph gives the text of modern pages only, not of classic pages or templates")
	case err != nil:
		return source.Value{}, err
	case page.PublishingState.isDraft():
		// Its file was published a moment ago. The next listing tells what stands.
		return source.Value{}, draftError(draftMarker)
	}
	return source.Value{Record: found.record, ContentType: "text/html", Body: io.NopCloser(strings.NewReader(page.html()))}, nil
}

func (p *sitePage) html() string {
	var text strings.Builder
	fmt.Fprintf(&text, "<!DOCTYPE html>\n<meta charset=\"utf-8\">\n<title>%[1]s</title>\n<h1>%[1]s</h1>\n", html.EscapeString(p.Title))
	var columns []webParts
	for _, section := range p.CanvasLayout.HorizontalSections {
		columns = append(columns, section.Columns...)
	}
	for _, column := range append(columns, p.CanvasLayout.VerticalSection) {
		for _, part := range column.WebParts {
			if part.InnerHTML != "" {
				text.WriteString(part.InnerHTML + "\n")
			}
			for _, plain := range part.Data.ServerProcessedContent.SearchablePlainTexts {
				text.WriteString("<p>" + html.EscapeString(plain.Value) + "</p>\n")
			}
		}
	}
	return text.String()
}
