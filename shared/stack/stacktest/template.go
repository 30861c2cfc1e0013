package stacktest

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// template is a CloudFormation template, with its intrinsic functions still to be evaluated.
type template struct {
	Parameters map[string]struct {
		Type    string
		Default any
	}
	Rules map[string]struct {
		Assertions []struct {
			Assert            any
			AssertDescription string
		}
	}
	Conditions map[string]any
	Globals    struct{ Function map[string]any }
	Resources  map[string]struct {
		Type, Condition string
		Properties      map[string]any
	}
	Outputs map[string]struct {
		Condition string
		Value     any
	}
}

func readTemplate(path string) (t template, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return t, err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return t, err
	}
	untag(&document)
	var plain any
	if err := document.Decode(&plain); err != nil {
		return t, err
	}
	return t, convert(plain, &t)
}

// untag rewrites a tagged value such as !Ref X as {"!Ref": X}.
func untag(node *yaml.Node) {
	for _, child := range node.Content {
		untag(child)
	}
	if strings.HasPrefix(node.Tag, "!") && !strings.HasPrefix(node.Tag, "!!") {
		name, argument := yaml.Node{Kind: yaml.ScalarNode, Value: node.Tag}, *node
		argument.Tag = ""
		*node = yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{&name, &argument}}
	}
}

func convert(from, to any) error {
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, to)
}

// scope evaluates a template. AWS::NoValue is nil.
type scope struct {
	template
	// lookUp gives a parameter, a resource, or a resource's attribute after a dot.
	lookUp func(name string) any
}

// read evaluates a part of the template into a struct. The template has been
// linted, so a part that makes no sense shows something that this package lacks.
func (s scope) read(part, into any) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("cannot evaluate the template: %v", cause)
		}
	}()
	return convert(s.evaluate(part), into)
}

// checkRules refuses the parameters that CloudFormation would.
func (s scope) checkRules() error {
	for _, rule := range s.Rules {
		for _, assertion := range rule.Assertions {
			if s.evaluate(assertion.Assert) != true {
				return errors.New(assertion.AssertDescription)
			}
		}
	}
	return nil
}

func (s scope) holds(condition string) bool {
	return condition == "" || s.evaluate(s.Conditions[condition]) == true
}

func (s scope) evaluate(value any) any {
	switch value := value.(type) {
	case []any:
		items := []any{}
		for _, item := range value {
			if item := s.evaluate(item); item != nil {
				items = append(items, item)
			}
		}
		return items
	case map[string]any:
		fields := map[string]any{}
		for name, field := range value {
			if name = strings.Replace(name, "Fn::", "!", 1); strings.HasPrefix(name, "!") {
				return s.call(name, field)
			}
			if field := s.evaluate(field); field != nil {
				fields[name] = field
			}
		}
		return fields
	}
	return value
}

var placeholder = regexp.MustCompile(`\$\{([^}]+)\}`)

func (s scope) call(function string, argument any) any {
	arguments, isList := argument.([]any)
	if !isList {
		arguments = []any{argument, map[string]any{}}
	}
	at := func(i int) any { return s.evaluate(arguments[i]) }
	switch function {
	case "!Ref", "!GetAtt":
		return s.lookUp(argument.(string))
	case "!If":
		if s.holds(arguments[0].(string)) {
			return at(1)
		}
		return at(2)
	case "!Not":
		return at(0) != true
	case "!And":
		return !slices.Contains(s.evaluate(arguments).([]any), false)
	case "!Or":
		return slices.Contains(s.evaluate(arguments).([]any), true)
	case "!Condition":
		return s.holds(argument.(string))
	case "!EachMemberEquals":
		return !slices.ContainsFunc(at(0).([]any), func(member any) bool { return member != at(1) })
	case "!Equals":
		return at(0) == at(1)
	case "!Split":
		return split(at(1).(string), at(0).(string))
	case "!Join":
		var parts []string
		for _, part := range at(1).([]any) {
			parts = append(parts, part.(string))
		}
		return strings.Join(parts, at(0).(string))
	case "!Sub":
		return placeholder.ReplaceAllStringFunc(at(0).(string), func(match string) string {
			name := match[2 : len(match)-1]
			if own, ok := at(1).(map[string]any)[name]; ok {
				return own.(string)
			}
			return s.lookUp(name).(string)
		})
	}
	panic("unknown function " + function)
}

func split(text, separator string) (parts []any) {
	for part := range strings.SplitSeq(text, separator) {
		parts = append(parts, part)
	}
	return parts
}
