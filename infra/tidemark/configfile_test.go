package main

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
)

func TestFileThatIsSavedInStepsIsReadOnlyWhenWhole(t *testing.T) {
	const half = "sources:\n  - name: docs\n    url: ./docs\n    access:\n      - {path: '**', public: true}\n"
	file := &configFile{path: filepath.Join(t.TempDir(), "tidemark.yaml"), log: slog.New(slog.DiscardHandler)}
	synctest.Test(t, func(t *testing.T) {
		go func() {
			// It starts out missing, and is closed after each step.
			for _, text := range []string{"", half, half + "      - {path: '**', deny: ['group:temps']}\n"} {
				time.Sleep(settleTime * 9 / 10)
				if err := os.WriteFile(file.path, []byte(text), 0o600); err != nil {
					t.Error(err)
				}
			}
		}()
		loaded, err := file.readSettled(t.Context())
		must(t, err)
		if len(loaded.Sources) != 1 || len(loaded.Sources[0].Access) != 2 {
			t.Errorf("it was read as %+v", loaded)
		}
	})
}
