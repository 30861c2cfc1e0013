package sharepoint

import (
	"strconv"
	"strings"

	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
)

// publication describes the newest version of a file or page, which is the one
// that Graph serves. It comes only if it is selected, and only from libraries that have it.
type publication struct{ Level, VersionID string }

// isDraft covers a minor version, a check-out, and whatever awaits approval or was refused it.
func (p *publication) isDraft() bool { return p != nil && p.Level != "" && p.Level != "published" }

func (p *publication) version() (major, minor int) {
	if p != nil {
		before, after, _ := strings.Cut(p.VersionID, ".")
		major, _ = strconv.Atoi(before)
		minor, _ = strconv.Atoi(after)
	}
	return major, minor
}

// edition is the latest major version of a file that was seen published. It
// tells a draft that follows that version from one that has taken its place.
type edition int

const (
	editionUnknown edition = 0
	// noEdition says that nothing which may have been synced is published any more.
	noEdition edition = -1
)

// following returns the edition once Graph has described the newest version.
func (e edition) following(p *publication, isPage bool) edition {
	major, minor := p.version()
	newest := edition(major)
	switch {
	case !p.isDraft():
		return max(newest, 1)
	case e == editionUnknown && isPage && newest > 0:
		return newest // No release has synced the draft of a page.
	case e > 0 && (newest > e || newest == e && (minor > 0 || p.Level == "checkout")):
		return e
	}
	return noEdition
}

// A draft has one of these markers in place of its content's, so that
// publishing it is a change even though its bytes stay the same.
var (
	draftMarker     = identity.OfFields("draft")
	withdrawnMarker = identity.OfFields("unpublished")
)

func (e edition) markerOfDraft() identity.Hash {
	if e > 0 {
		return draftMarker
	}
	return withdrawnMarker
}

func marksDraft(marker identity.Hash) bool { return marker == draftMarker || marker == withdrawnMarker }

// draftError says why a draft is not read, and whether the version synced before it stands.
func draftError(marker identity.Hash) error {
	if marker == draftMarker {
		return errclass.Errorf(errclass.ErrUnpublished, "its newest version is a draft, is checked out or awaits approval; it is read once published")
	}
	return errclass.Errorf(errclass.ErrUnavailable, "it is unpublished, is checked out or awaits approval; it is read once published")
}
