package notion

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark-sync/tidemark/shared/internal/rest"
	"github.com/tidemark-sync/tidemark/shared/source"
)

// property is one of Notion's tagged unions: its value lies in the field that
// its type names. Formulas, rollups and property items have the same form.
type property struct {
	ID, Type string
	Value    json.RawMessage
}

func (p *property) UnmarshalJSON(data []byte) error {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(data, &fields); err != nil {
		return err
	}
	p.ID, p.Type = decode[string](fields["id"]), decode[string](fields["type"])
	p.Value = fields[p.Type]
	return nil
}

// decode gives the zero value for null and for a shape that it does not expect,
// so that a new type of property cannot stop its page from syncing.
func decode[T any](raw json.RawMessage) (value T) {
	_ = json.Unmarshal(raw, &value)
	return value
}

// named is an option, a person, a file or a related page.
type named struct{ ID, Name string }

func (n named) text() string { return cmp.Or(n.Name, n.ID) }

func joined[T interface{ text() string }](raw json.RawMessage) string {
	var texts []string
	for _, item := range decode[[]T](raw) {
		if text := item.text(); text != "" {
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, ", ")
}

// text returns the value as a person would read it, or "" if there is none.
func (p property) text() string {
	switch p.Type {
	case "title", "rich_text":
		return decode[richText](p.Value).String()
	case "url", "email", "phone_number", "created_time", "string":
		return decode[string](p.Value)
	case "number":
		return decode[json.Number](p.Value).String()
	case "checkbox", "boolean":
		return strconv.FormatBool(decode[bool](p.Value))
	case "select", "status", "created_by":
		return decode[named](p.Value).text()
	case "multi_select", "people", "relation", "files":
		return joined[named](p.Value)
	case "formula", "rollup":
		return decode[property](p.Value).text()
	case "array":
		return joined[property](p.Value)
	case "date":
		date := decode[struct{ Start, End string }](p.Value)
		return strings.TrimSuffix(date.Start+" to "+date.End, " to ")
	case "unique_id":
		id := decode[struct {
			Prefix string
			Number json.Number
		}](p.Value)
		return strings.Trim(id.Prefix+"-"+id.Number.String(), "-")
	case "place":
		place := decode[struct{ Name, Address string }](p.Value)
		return strings.Trim(place.Name+", "+place.Address, ", ")
	case "verification":
		return decode[struct{ State string }](p.Value).State
	}
	// The last editor and time are left out, or every rename would change the body.
	return ""
}

// propertyList renders a page's properties, other than its title, as Markdown.
func propertyList(properties map[string]property) string {
	var list strings.Builder
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if p := properties[name]; p.Type != "title" {
			if text := p.text(); text != "" {
				fmt.Fprintf(&list, "- **%s:** %s\n", source.OneLine(name), strings.ReplaceAll(text, "\n", "\n  "))
			}
		}
	}
	return withoutSignatures(list.String())
}

// referenceLimit is where a page object cuts a property short.
const referenceLimit = 25

// wholeProperties returns a page's properties with those that may have been cut short read in full.
func (a *api) wholeProperties(ctx context.Context, page *object) (map[string]property, error) {
	whole := maps.Clone(page.Properties)
	for name, p := range page.Properties {
		if p.Type != "relation" && p.Type != "people" && p.Type != "rich_text" || len(decode[[]json.RawMessage](p.Value)) < referenceLimit {
			continue
		}
		// IDs of properties arrive escaped.
		id, _ := url.PathUnescape(p.ID)
		path := page.ref().path() + "/properties/" + url.PathEscape(cmp.Or(id, p.ID))
		items, err := rest.AllPages("", func(cursor string) ([]property, string, error) {
			found, err := readList[property](ctx, a, paged(path, cursor), nil)
			return found.Results, found.Next, err
		})
		if err != nil {
			return nil, err
		}
		var values []json.RawMessage
		for _, item := range items {
			values = append(values, item.Value)
		}
		if p.Value, err = json.Marshal(values); err != nil {
			return nil, err
		}
		whole[name] = p
	}
	return whole, nil
}
