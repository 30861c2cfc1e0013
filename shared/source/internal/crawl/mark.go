package crawl

import (
	"strconv"
	"strings"

	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
)

// Marks is the format of a mark that is only the number of its listing. The source
// keeps its real positions in the Store, each with the number of the listing that
// wrote it, and learns from the next mark which of them are safe.
//
// A new listing needs a number above the mark's and above that of every listing
// that was ever started. Zero comes before all listings.
type Marks struct {
	// Service names the source in errors.
	Service string
	// Prefix holds the format's version.
	Prefix string
}

// Encode returns the mark of a listing.
func (f Marks) Encode(listing int64) string { return f.Prefix + strconv.FormatInt(listing, 10) }

// Decode returns the number in a mark, or zero for no mark. Any other text has expired.
func (f Marks) Decode(mark string) (int64, error) {
	if mark == "" {
		return 0, nil
	}
	digits, current := strings.CutPrefix(mark, f.Prefix)
	listing, err := strconv.ParseInt(digits, 10, 64)
	if !current || err != nil || listing < 0 {
		return 0, errclass.Errorf(errclass.ErrCursorExpired, "the stored mark is not one of this %s source", f.Service)
	}
	return listing, nil
}

// Bookmark is a stored place in one change feed, such as a drive's. A listing
// writes it before the engine has that listing's mark, which may yet be lost. So
// it also keeps the place from which that listing began.
type Bookmark struct {
	// Link is the service's link or token for the changes after the listing numbered Run.
	Run  int64  `json:"run,omitempty"`
	Link string `json:"link,omitempty"`
	// Before is where that listing began, from the mark numbered Since.
	Since  int64  `json:"since,omitempty"`
	Before string `json:"before,omitempty"`
}

// LinkAfter returns the link that yields every change after a mark. If it is
// empty, everything that the feed covers must be listed again.
func (b Bookmark) LinkAfter(mark int64) string {
	switch {
	case mark == 0:
		return ""
	case mark >= b.Run:
		return b.Link
	case mark >= b.Since:
		return b.Before
	}
	return ""
}
