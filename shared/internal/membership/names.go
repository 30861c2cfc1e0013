// Package membership reads who belongs to which group, as people write it.
//
// A member that is misread escapes a denial, so whatever is ambiguous is refused.
package membership

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/tidemark-sync/tidemark/shared/access"
)

// MaxNameBytes bounds the name of a group or a member.
const MaxNameBytes = 1024

var (
	prefixed = regexp.MustCompile(`(?i)^(user|group)\s*:`)
	// An apostrophe belongs in o'neil@, but at either end it is a quotation mark.
	address = regexp.MustCompile(`^[\pL\pN_][\pL\pN\pM_.'+=#$%&!~^-]*@[\pL\pN][\pL\pN\pM_-]*(\.[\pL\pN\pM_-]+)*$`)
	// Persian and emoji need the two joiners, which are the only invisible characters let through.
	invisible = regexp.MustCompile(`[^\PC\x{200C}\x{200D}]`)
)

// ParseGroup returns the principal for hr or group:hr. Its errors do not quote the text.
func ParseGroup(text string) (string, error) {
	text, err := clean(text)
	if err != nil {
		return "", err
	}
	if !prefixed.MatchString(text) {
		text = access.Group(text)
	}
	group, err := access.ParsePrincipal(text)
	if err != nil || access.IsUser(group) {
		return "", errors.New("write the name of one group, as hr or group:hr")
	}
	return group, nil
}

// ParseMember returns the principal for user:NAME, group:NAME or a bare e-mail
// address, which is a user's. Its errors do not quote the text.
func ParseMember(text string) (string, error) {
	text, err := clean(text)
	if err != nil {
		return "", err
	}
	if !prefixed.MatchString(text) {
		if !strings.Contains(text, "@") {
			return "", errors.New("it could be a user or a group; write an e-mail address, user:LOGIN or group:NAME")
		}
		text = access.User(text)
	}
	member, err := access.ParsePrincipal(text)
	name, isUser := strings.CutPrefix(member, access.User(""))
	if err != nil || isUser && strings.Contains(name, "@") && !address.MatchString(name) {
		return "", errors.New("write one member at a time, as ann@example.com, user:LOGIN or group:NAME, with nothing around it")
	}
	return member, nil
}

func clean(text string) (string, error) {
	switch text = strings.TrimSpace(text); {
	case len(text) > MaxNameBytes:
		return "", fmt.Errorf("a name has at most %d bytes", MaxNameBytes)
	case strings.ContainsRune(text, '\uFFFD'): // which also finds bytes that are not UTF-8
		return "", errors.New("the text is not UTF-8; save it as UTF-8")
	case invisible.MatchString(text):
		return "", fmt.Errorf("remove the invisible character %+q", invisible.FindString(text))
	}
	return text, nil
}
