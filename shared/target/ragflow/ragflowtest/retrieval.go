package ragflowtest

import (
	"encoding/csv"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Filter is the metadata_condition of a query.
type Filter struct {
	Logic      string      `json:"logic"`
	Conditions []Condition `json:"conditions"`
}

// Condition tests one field. Value is a string or a list of them.
type Condition struct {
	Name     string `json:"name"`
	Operator string `json:"comparison_operator"`
	Value    any    `json:"value"`
}

// Release is a version of RAGFlow whose filters differ.
type Release int

const (
	// Release25 does not fold the case of a list of values, and under "and" it
	// forgets the conditions before the first that some document passes.
	Release25 Release = iota
	// Release27 does neither.
	Release27
)

// Retrieve returns the names of the parsed documents that a query could find.
func (s *Server) Retrieve(release Release, filter Filter) (names []string) {
	parsed := slices.DeleteFunc(s.Documents(), func(doc Document) bool { return doc.Run != "DONE" })
	conditions := filter.Conditions
	for release == Release25 && len(conditions) > 1 {
		if slices.ContainsFunc(s.Documents(), func(doc Document) bool { return conditions[0].passes(release, doc) }) {
			break
		}
		conditions = conditions[1:]
	}
	for _, doc := range parsed {
		passed := 0
		for _, condition := range conditions {
			if condition.passes(release, doc) {
				passed++
			}
		}
		if passed == len(conditions) || filter.Logic == "or" && passed > 0 {
			names = append(names, doc.Name)
		}
	}
	return names
}

// passes judges each item of a list apart, and one is enough, also for a
// negative operator. A document without the field passes nothing.
func (c Condition) passes(release Release, doc Document) bool {
	value, found := doc.Metadata[c.Name]
	items, isList := value.([]string)
	if !isList {
		items = []string{fmt.Sprint(value)}
	}
	return found && slices.ContainsFunc(items, func(item string) bool {
		item, text := strings.ToLower(item), strings.ToLower(fmt.Sprint(c.Value))
		switch operator := strings.TrimPrefix(c.Operator, "not "); operator {
		case "is":
			return (item == text) == (operator == c.Operator)
		case "in":
			return c.holds(release, item) == (operator == c.Operator)
		case "contains":
			return strings.Contains(item, text) == (operator == c.Operator)
		case "empty":
			return (item == "") == (operator == c.Operator)
		}
		return false
	})
}

// holds is Python's "in", which finds any part of a string.
func (c Condition) holds(release Release, item string) bool {
	values, isList := c.Value.([]string)
	if !isList {
		return strings.Contains(strings.ToLower(fmt.Sprint(c.Value)), item)
	}
	return slices.ContainsFunc(values, func(value string) bool {
		return value == item || release != Release25 && strings.ToLower(value) == item
	})
}

// takeColumns is the table method's last step: each column replaces the field of its name.
func takeColumns(doc *Document) {
	rows, err := csv.NewReader(strings.NewReader(doc.Body)).ReadAll()
	if err != nil || len(rows) == 0 {
		return
	}
	metadata := map[string]any{}
	maps.Copy(metadata, doc.Metadata)
	for i, name := range rows[0] {
		var cells []string
		for _, row := range rows[1:] {
			cells = append(cells, row[i])
		}
		metadata[name] = cells
	}
	doc.Metadata = metadata
}
