package catalog_test

import (
	"testing"

	"github.com/tidemark-sync/tidemark/shared/identity"
	"github.com/tidemark-sync/tidemark/shared/internal/catalog"
)

func TestAFingerprintOutranksAStamp(t *testing.T) {
	fingerprint, stamp := identity.Of("body"), identity.Of("edit time")
	for want, record := range map[identity.Hash]catalog.Record{
		fingerprint: {Fingerprint: fingerprint, Stamp: stamp},
		stamp:       {Stamp: stamp},
		{}:          {},
	} {
		if got := record.ChangeMarker(); got != want {
			t.Errorf("%+v has marker %s", record, got)
		}
	}
}
