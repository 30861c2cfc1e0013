package engine_test

import (
	"testing"
	"time"

	"github.com/tidemark-sync/tidemark/shared/engine/enginetest"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/policy"
	"github.com/tidemark-sync/tidemark/shared/engine/internal/state"
	"github.com/tidemark-sync/tidemark/shared/source"
)

func TestAnUpgradeThatChangesNothingCostsNoFullPass(t *testing.T) {
	for name, pass := range passes {
		for settings, listed := range map[string]int64{"overlap: 0": 0, "overlap: 0, max_size: 1MiB": 4} {
			t.Run(name, func(t *testing.T) {
				w := newWorld(t, enginetest.NewDrive(), "overlap: 0")
				w.fill("hr", 3)
				w.Advance(time.Hour)
				w.Put("later.txt", "text")
				w.synced()
				_, err := state.NewStore(w.Ledger, w.Rig.Now).Update(t.Context(), "docs", func(s *state.State) error {
					s.PathHash, s.ScopeHash, _ = policy.New(w.Config.Sources[0]).EarlierHashes(source.Traits{NativeAccess: true})
					return nil
				})
				must(t, err)

				w.Configure(enginetest.ScriptConfig(settings))
				run := pass(w)
				run.Want(t, counts{})
				equal(t, "listed with "+settings, run.Listed, listed)
			})
		}
	}
}
