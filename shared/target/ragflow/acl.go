package ragflow

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/corpus"
)

const (
	// aclFormat changes whenever documents have to be labelled again.
	aclFormat = "acl 2"
	// denyFields is how many principals a document can deny.
	denyFields = 8
	// everyone stands among the readers of a public document. Like corpus.Nobody, it is no principal.
	everyone = "public"
)

// aclFields returns an ACL in the form that RAGFlow's filters can enforce.
//
// A condition passes a list if it passes any item, so "not in" is exact only for
// a single value: each denial has a field of its own. A filter has one flat
// logic, so acl_readers holds all grants. The grants in acl_public and acl_allow
// are those that hold without exception, for a filter that reads no denial.
func aclFields(acl *access.ACL) metadata {
	if len(acl.Deny) > denyFields {
		acl = &access.ACL{}
	}
	readers, outright := acl.Allow, acl
	if acl.Public {
		readers = append(slices.Clip(readers), everyone)
	}
	if len(acl.Deny) > 0 {
		outright = &access.ACL{}
	}
	fields := metadata{
		"acl_readers": encodeAll(readers),
		"acl_public":  fmt.Sprint(outright.Public),
		"acl_allow":   encodeAll(outright.Allow),
		"acl_deny":    encodeAll(acl.Deny),
	}
	for i := range denyFields {
		denied := corpus.Nobody
		if i < len(acl.Deny) {
			denied = encode(acl.Deny[i])
		}
		fields[fmt.Sprint("acl_deny_", i+1)] = denied
	}
	return fields
}

func encodeAll(principals []string) []string {
	if len(principals) == 0 {
		return []string{corpus.Nobody}
	}
	encoded := make([]string, len(principals))
	for i, principal := range principals {
		encoded[i] = encode(principal)
	}
	return encoded
}

// encode percent-encodes all that RAGFlow might alter. It splits items at commas,
// so the group "x,user:eve" would let Eve in; and it compares in lower case, so
// group:HR would let in group:hr.
func encode(principal string) string {
	const plain = "abcdefghijklmnopqrstuvwxyz0123456789:@._+/-"
	var text strings.Builder
	for _, b := range []byte(principal) {
		if strings.IndexByte(plain, b) >= 0 {
			text.WriteByte(b)
		} else {
			fmt.Fprintf(&text, "%%%02x", b)
		}
	}
	return text.String()
}
