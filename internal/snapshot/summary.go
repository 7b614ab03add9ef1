package snapshot

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/efr-dev/efr/internal/rules"
)

// Summary is what a turn changed.
type Summary struct {
	Turn                         uint64
	Conversation, Label, Project string
	Started                      time.Time
	Status                       Status
	// Files are the absolute paths that changed, sorted, less git's own files, build folders, and the
	// directories that only came or went with what is in them. Deleted are those of them that are gone.
	Files, Deleted []string
	// Built are the build folders that came or went.
	Built []string
	// Git says that the state of a repository changed.
	Git bool
	// Beyond names what no undo takes back.
	Beyond []string
}

func (t *turn) summary() Summary {
	s := Summary{Turn: t.number, Conversation: t.Conversation, Label: t.Label, Project: t.Project, Started: t.Started, Status: t.status}
	parents, movedTo := map[string]bool{}, map[uint64]bool{}
	for path, c := range t.changes {
		dir, _ := split(path)
		if parents[dir] = true; c.After.inode != c.Before.inode {
			movedTo[c.After.inode] = true
		}
	}
	for _, path := range slices.Sorted(maps.Keys(t.changes)) {
		c := t.changes[path]
		cameOrWent := c.Before.absent() || c.After.absent()
		switch {
		case t.gitDirOf(path) != "":
			s.Git = true
		case !c.visible(), parents[path] && cameOrWent:
		case c.Before.omit == rebuildable, c.After.omit == rebuildable:
			s.Built = append(s.Built, path)
		default:
			if s.Files = append(s.Files, path); c.After.absent() {
				s.Deleted = append(s.Deleted, path)
			}
			if c.Before.omit != covered && !c.Before.sameContent(c.After) && !movedTo[c.Before.inode] {
				s.Beyond = append(s.Beyond, "the old "+shortPath(path, t.Project))
			}
		}
	}
	s.Beyond = append(s.Beyond, t.notTakenBack()...)
	return s
}

// notTakenBack names what the turn did out of the snapshots' sight.
func (t *turn) notTakenBack() []string {
	if t.uncovered == "" {
		return t.beyond
	}
	return append(slices.Clip(t.beyond), "what its commands changed unnamed in "+t.uncovered+", which is no project")
}

// few joins the first items of a list.
func few(items []string) string {
	const shown = 3
	if len(items) > shown {
		items = append(slices.Clip(items[:shown]), "…")
	}
	return strings.Join(items, ", ")
}

func (s Summary) name(paths []string, noun string) string {
	names := make([]string, len(paths))
	for i, path := range paths {
		names[i] = shortPath(path, s.Project)
	}
	return fmt.Sprintf("%s (%s)", count(len(paths), noun), few(names))
}

// Describe names the first few files, relative to the project. It is empty if nothing changed.
func (s Summary) Describe() string { return strings.Join(s.parts(s.Files), " and ") }

func (s Summary) parts(files []string) (parts []string) {
	if len(files) > 0 {
		parts = append(parts, s.name(files, "file"))
	}
	if s.Git {
		parts = append(parts, "git's state")
	}
	if len(s.Files) == 0 && !s.Git && len(s.Built) > 0 {
		parts = append(parts, s.name(s.Built, "build folder"))
	}
	return parts
}

// String is the line that closes a turn. It is empty if nothing changed.
func (s Summary) String() string {
	var did []string
	kept := slices.DeleteFunc(slices.Clone(s.Files), func(path string) bool {
		_, deleted := slices.BinarySearch(s.Deleted, path)
		return deleted
	})
	if parts := s.parts(kept); len(parts) > 0 {
		did = append(did, "changed "+strings.Join(parts, " and "))
	}
	if len(s.Deleted) > 0 {
		did = append(did, "deleted "+s.name(s.Deleted, "file"))
	}
	line := fmt.Sprintf("turn %d %s", s.Turn, strings.Join(did, ", and "))
	switch {
	case len(did) == 0:
		return ""
	case len(s.Beyond) > 0:
		return line + "; efr undo cannot take back " + few(s.Beyond)
	case len(s.Files) == 0 && !s.Git:
		return line + ", which efr undo leaves alone"
	}
	return line + "; efr undo reverts this turn"
}

// shortPath makes a path in the project relative to it, and valid UTF-8 like any text for the user.
func shortPath(path, project string) string {
	if path != project && rules.Within(path, project) {
		path = relative(project, path)
	}
	return strings.ToValidUTF8(path, "\uFFFD")
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
