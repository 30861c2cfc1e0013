package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/internal/membership"
	"github.com/tidemark-sync/tidemark/shared/secret"
)

// InlineGroups is the Name of the GroupSource that holds the groups that are written out.
const InlineGroups = "@inline"

// groupEntry is an entry under groups as it is written: a name and members, or a url.
type groupEntry struct {
	Name    groupName     `yaml:"name"`
	Members []groupMember `yaml:"members"`
	URL     string        `yaml:"url" secret:"true"`
	Query   string        `yaml:"query"`
}

// readGroups returns the groups that are written out, if there are any, and then each file and query.
func (o origin) readGroups(entries []node) ([]GroupSource, error) {
	o.entry = "groups"
	var sources []GroupSource
	inline := membership.Groups{}
	for _, from := range entries {
		if from.shape != mapping {
			return nil, o.errorf(from.line, "an entry is a set of fields: name and members, or the url of a file or database")
		}
		var entry groupEntry
		options, err := o.readFields(from, &entry)
		if err != nil {
			return nil, err
		}
		if entry.URL == "" {
			if err := entry.addTo(inline, options); err != nil {
				return nil, err
			}
			continue
		}
		source, err := entry.source(options)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(sources, func(other GroupSource) bool { return other.Name == source.Name }); i >= 0 {
			return nil, options.Errorf("line %d already has this url and query; keep one", sources[i].Options.fields.line)
		}
		if len(sources) == MaxGroupSources {
			return nil, options.Errorf("there may be at most %d files and queries; join some", MaxGroupSources)
		}
		sources = append(sources, source)
	}
	if written := inline.Memberships(); len(written) > 0 {
		sources = slices.Insert(sources, 0, GroupSource{Name: InlineGroups, Label: "the configuration", Inline: written})
	}
	return sources, nil
}

func (e groupEntry) addTo(groups membership.Groups, options Options) error {
	if e.Name == "" && slices.ContainsFunc(options.fields.children, func(n node) bool { return n.shape == list }) {
		return options.Errorf("write each group as - {name: hr, members: [ann@example.com]}")
	}
	if err := options.Check(); err != nil {
		return err
	}
	switch {
	case e.Query != "":
		return options.Errorf("url is missing; a query needs the url of its database")
	case e.Name == "":
		return options.Errorf("name is missing; give name and members, or the url of a file or database")
	case e.Members == nil:
		return options.Errorf("members is missing; list them, or write members: [] for none")
	}
	members := groups[string(e.Name)]
	for _, member := range e.Members {
		members = append(members, string(member))
	}
	groups[string(e.Name)] = members
	return nil
}

func (e groupEntry) source(options Options) (GroupSource, error) {
	if e.Name != "" || e.Members != nil {
		return GroupSource{}, options.Errorf("a file or query names its own groups; remove name and members, or begin them with a dash as an entry of their own")
	}
	if _, err := secret.References(e.URL); err != nil {
		return GroupSource{}, options.Errorf("url: %w", err)
	}
	// The name is published, so no password goes into its hash.
	masked := secret.NewResolver(secret.Options{}).Redact(e.URL)
	source := GroupSource{
		Name:  "@" + identity.OfFields(masked, e.Query).String()[:12],
		Label: e.URL, URL: e.URL, Query: e.Query, Options: options,
	}
	if e.Query != "" {
		source.Label = fmt.Sprintf("the query on line %d", options.fields.line)
	} else if masked != e.URL || strings.ContainsAny(e.URL, "@?=") {
		source.Label = fmt.Sprintf("the file on line %d", options.fields.line)
	}
	return source, nil
}

// groupName and groupMember are canonical principals.
type (
	groupName   string
	groupMember string
)

func (n *groupName) UnmarshalText(text []byte) error {
	group, err := membership.ParseGroup(string(text))
	*n = groupName(group)
	return err
}

func (m *groupMember) UnmarshalText(text []byte) error {
	member, err := membership.ParseMember(string(text))
	*m = groupMember(member)
	return err
}
