package snapshot

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/snapshot/index"
	"github.com/efr-dev/efr/internal/snapshot/journal"
	"github.com/efr-dev/efr/internal/snapshot/undo"
)

// TestTheTurnsOfEachReleaseCanBeUndone opens what testdata/write-fixture.sh has left.
func TestTheTurnsOfEachReleaseCanBeUndone(t *testing.T) {
	t.Parallel()
	// Journals hold absolute paths, so all runs on this machine take turns at one folder.
	const place = "/tmp/efr-fixture"
	lock, err := os.Open(filepath.Dir(place))
	rig.Must(t, err)
	t.Cleanup(func() { rig.Must(t, cmp.Or(os.RemoveAll(place), lock.Close())) })
	rig.Must(t, unix.Flock(int(lock.Fd()), unix.LOCK_EX))
	for _, name := range []string{"format1-e65dac7", "format1-2a7ad7d", "format2"} {
		t.Run(name, func(t *testing.T) {
			archive, err := filepath.Abs("testdata/" + name + ".tar.gz")
			rig.Must(t, err)
			w := newWorld(t, "")
			w.root = place + "/app"
			w.sh(fmt.Sprintf("cd; rm -rf store %s; mkdir %[1]s; tar -xmf %s -C %[1]s; mv %[1]s/snapshots store; git -C %[1]s/app gc -q", place, archive))
			w.reopen()
			w.wantSkipped(w.redo(), 0)
			w.wantOutput("cat a", "three")
			for range 3 {
				w.wantSkipped(w.undo(), 0)
			}
			w.wantOutput("cat a src/x gone .state/s; ls; "+history, "one x gone 0 a gone src first")
		})
	}
}

func TestFormat1StillOpens(t *testing.T) {
	dir := t.TempDir()
	rig.Must(t, os.CopyFS(dir, os.DirFS("testdata/format1")))
	s, err := Open(dir, index.Options{})
	rig.Must(t, err)
	defer s.Close()
	here := Here{Conversation: "one"}

	// Turn 3 was running, and its project has been deleted since: that takes the marker and the index.
	list, err := s.List(t.Context(), here, 10, false)
	if err != nil || len(list) != 3 || list[0].Description != "2 files (a, chunks)" || list[1].Status != journal.Undone || list[2].Label != "first" {
		t.Fatalf("List = %+v, %v", list, err)
	}
	var diff strings.Builder
	_, err = s.Diff(t.Context(), here, 1, nil, func(part string) error { _, err := diff.WriteString(part); return err })
	for _, want := range []string{"-one\n+two\n", " y\n+n\n", "deleted file mode 120000"} {
		if err != nil || !strings.Contains(diff.String(), want) {
			t.Errorf("the diff lacks %q: %v\n%s", want, err, &diff)
		}
	}
	if plan, err := s.Plan(t.Context(), undo.Action{Turn: 1}); err != nil || len(plan.Beyond) != 1 {
		t.Errorf("Plan = %+v, %v", plan, err)
	}
}
