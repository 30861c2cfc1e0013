package engine

import (
	"slices"

	"github.com/tidemark-sync/tidemark/shared/access"
	"github.com/tidemark-sync/tidemark/shared/errclass"
	"github.com/tidemark-sync/tidemark/shared/identity"
)

// grant is a canonical ACL and its fingerprint.
type grant struct {
	acl         *access.ACL
	fingerprint identity.Hash
}

var unknownAccess = fingerprinted(nil)

func fingerprinted(canonical *access.ACL) grant { return grant{canonical, canonical.Fingerprint()} }

// maxACLBytes bounds the principals of one document, so that its row and its
// event fit in every store. It is room for about 4,000.
const maxACLBytes = 128 << 10

var errACLTooLarge error = &SourceError{
	text:  "its access list is larger than 128 KiB: share it with groups rather than with each user",
	cause: errclass.ErrPermanent,
}

// grantOf makes an ACL canonical. One that is too large becomes unknown, since
// cutting it could drop a denial.
func grantOf(acl *access.ACL) (grant, error) {
	if acl == nil {
		return unknownAccess, nil
	}
	acl = acl.Canonical()
	size := 0
	for _, principal := range slices.Concat(acl.Allow, acl.Deny, acl.Inherits) {
		size += len(principal) + len(`"",`)
	}
	if size > maxACLBytes {
		return unknownAccess, errACLTooLarge
	}
	return fingerprinted(acl), nil
}

func groupsAmong(principals []string) []string {
	return slices.DeleteFunc(slices.Clone(principals), access.IsUser)
}

func sortedSet(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
