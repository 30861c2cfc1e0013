package sqlite_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/tidemark-sync/tidemark/shared/kv"
	"github.com/tidemark-sync/tidemark/shared/ledger"
	"github.com/tidemark-sync/tidemark/shared/ledger/sqlite"
)

const childLedger = "TIDEMARK_TEST_CHILD_LEDGER"

// TestChildWritesUntilKilled is the other process. It prints how many rows it
// has been told are stored.
func TestChildWritesUntilKilled(t *testing.T) {
	path := os.Getenv(childLedger)
	if path == "" {
		t.Skip("runs only as a child of another test")
	}
	l := open(t, path)
	for rows := scanned(t, l); ; rows += 20 {
		create(t, l, rows, rows+20)
		fmt.Println(rows + 20)
	}
}

func TestAnotherProcessReadsWritesAndOutlivesASync(t *testing.T) {
	path, namespace := newPath(t), ledger.Namespace{Name: "boosts"}
	for round := range 3 {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestChildWritesUntilKilled$")
		child.Env = append(os.Environ(), childLedger+"="+path)
		output, err := child.StdoutPipe()
		check(t, err)
		check(t, child.Start())
		progress := bufio.NewScanner(output)
		progress.Scan()
		stored, err := strconv.Atoi(progress.Text())
		check(t, err)

		status, err := sqlite.OpenReadOnly(path)
		check(t, err)
		if rows := scanned(t, status); rows < stored {
			t.Errorf("read %d rows after %d were stored", rows, stored)
		}
		check(t, status.Close())
		boost := open(t, path)
		check(t, boost.WriteEntries(t.Context(), namespace, kv.Entry{Name: "docs", Value: []byte{byte(round)}}))
		check(t, boost.Close())

		check(t, child.Process.Kill())
		for progress.Scan() {
			stored, err = strconv.Atoi(progress.Text())
			check(t, err)
		}
		_ = child.Wait() // It reports the kill.
		survivor := open(t, path)
		rows := scanned(t, survivor)
		entries, err := survivor.ReadEntries(t.Context(), namespace, "docs")
		if check(t, err); rows < stored || string(entries[0].Value) != string(rune(round)) {
			t.Errorf("%d rows of %d and the entry %v survived", rows, stored, entries)
		}
		wantDocuments(t, survivor, rows)
		check(t, survivor.Close())
	}
}
