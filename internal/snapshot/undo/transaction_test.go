package undo

import (
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/journal"
)

// scene is a folder in which a transaction replaces the file f, deletes gone, and has a and b change places.
type scene struct {
	t           *testing.T
	dir, store  string
	transaction transaction
}

var (
	sceneBefore = map[string]string{"f": "new", "gone": "made", "a": "b", "b": "a"}
	sceneAfter  = map[string]string{"f": "old", "a": "a", "b": "b"}
)

func newScene(t *testing.T) *scene {
	s := &scene{t: t, dir: safepath.Resolve(t.TempDir()), store: t.TempDir()}
	stats := map[string]disk.Stat{"staged": s.write("staged", "old")}
	for name, text := range sceneBefore {
		stats[name] = s.write(name, text)
	}
	move := func(from, to, file string) rename {
		return rename{From: s.path(from), To: s.path(to), Moved: stats[file]}
	}
	swap := move("staged", "f", "staged")
	swap.Replaced = stats["f"]
	s.transaction = transaction{
		Staged:  []entry{{Path: s.path("staged"), Stat: stats["staged"]}},
		Renames: []rename{move("a", "aside", "a"), move("b", "a", "b"), move("aside", "b", "a"), swap, move("gone", "trash", "gone")},
		Trash:   []entry{{Path: s.path("staged"), Stat: stats["f"]}, {Path: s.path("trash"), Stat: stats["gone"]}},
	}
	return s
}

func (s *scene) path(name string) string { return filepath.Join(s.dir, name) }

func (s *scene) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *scene) write(name, text string) disk.Stat {
	s.must(os.WriteFile(s.path(name), []byte(text), 0o644))
	st, err := disk.StatPath(s.path(name))
	s.must(err)
	return st
}

func (s *scene) recoverTo(want map[string]string) {
	s.t.Helper()
	s.must(Recover(s.store, journal.NewJournals(s.store)))
	entries, err := os.ReadDir(s.dir)
	s.must(err)
	got := map[string]string{}
	for _, e := range entries {
		text, err := os.ReadFile(s.path(e.Name()))
		s.must(err)
		got[e.Name()] = string(text)
	}
	if !maps.Equal(got, want) {
		s.t.Errorf("the folder holds %v, want %v", got, want)
	}
}

func (s *scene) commitAndDo(renames int) {
	s.transaction.Committed = true
	s.must(s.transaction.write(s.store))
	for _, r := range s.transaction.Renames[:renames] {
		s.must(r.do())
	}
}

func TestACrashAfterAnyRenameIsFinished(t *testing.T) {
	for done := range 6 {
		s := newScene(t)
		s.commitAndDo(done)
		s.recoverTo(sceneAfter)
	}
}

func TestACrashBeforeTheCommitLeavesNoTrace(t *testing.T) {
	s := newScene(t)
	s.must(s.transaction.write(s.store))
	s.recoverTo(sceneBefore)
}

func TestWhatTheUserWroteAfterACrashStays(t *testing.T) {
	s := newScene(t)
	s.commitAndDo(3)
	s.write("f", "the user's")
	s.write("gone", "theirs too")
	s.recoverTo(map[string]string{"f": "the user's", "gone": "theirs too", "a": "a", "b": "b"})
}

func TestARenameThatFailsTakesTheOthersBack(t *testing.T) {
	s := newScene(t)
	writer, err := os.OpenFile(s.path("gone"), os.O_WRONLY, 0)
	s.must(err)
	defer writer.Close()
	s.must(s.transaction.write(s.store))
	if failed, stuck, err := s.transaction.rename(); err == nil || stuck || failed.From != s.path("gone") {
		t.Fatalf("rename = %v, %v, %v", failed, stuck, err)
	}
	s.recoverTo(sceneBefore)
}
