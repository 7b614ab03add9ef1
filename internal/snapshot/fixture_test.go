package snapshot

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/snapshot/index"
	"github.com/efr-dev/efr/internal/snapshot/journal"
	"github.com/efr-dev/efr/internal/snapshot/undo"
)

var writeFixture = flag.String("fixture", "", "write a store of this release's format into this `directory`")

// fixtureRoot is the project in each fixture. Journals hold absolute paths, and this one is gone.
const fixtureRoot = "/tmp/efr-fixture/app"

// TestWriteFixture makes testdata/formatN for a new format. The old ones stay as they are.
func TestWriteFixture(t *testing.T) {
	if *writeFixture == "" {
		t.Skip("needs -fixture")
	}
	w := newWorld(t, "")
	w.root = fixtureRoot
	rig.Must(t, os.MkdirAll(w.root, 0o755))
	defer os.RemoveAll(filepath.Dir(w.root))
	w.sh("echo one > a; ln -s a link; yes | head -c 600000 > chunks")
	req := w.request()
	req.Label, req.Beyond = "first", []string{"upload (git push)"}
	w.call(req, "echo two > a; rm link; echo n >> chunks")
	w.run("echo three > a")
	w.undo()
	w.begin(w.request()).heartbeat.stop()
	rig.Must(t, os.CopyFS(*writeFixture, os.DirFS(w.Dir)))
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
