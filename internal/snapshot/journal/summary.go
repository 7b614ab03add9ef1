package journal

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/snapshot/disk"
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

// Summary sums the turn up.
func (t *Turn) Summary() Summary {
	s := Summary{Turn: t.Number, Conversation: t.Conversation, Label: t.Label, Project: t.Project, Started: t.Started, Status: t.Status}
	parents, movedTo := map[string]bool{}, map[uint64]bool{}
	for path, c := range t.Changes {
		dir, _ := disk.Split(path)
		if parents[dir] = true; c.After.Inode != c.Before.Inode {
			movedTo[c.After.Inode] = true
		}
	}
	for _, path := range slices.Sorted(maps.Keys(t.Changes)) {
		c := t.Changes[path]
		cameOrWent := c.Before.Absent() || c.After.Absent()
		switch {
		case t.GitDirOf(path) != "":
			s.Git = true
		case !c.Visible(), parents[path] && cameOrWent:
		case c.Before.Omit == disk.Rebuildable, c.After.Omit == disk.Rebuildable:
			s.Built = append(s.Built, path)
		default:
			if s.Files = append(s.Files, path); c.After.Absent() {
				s.Deleted = append(s.Deleted, path)
			}
			if c.Before.Omit != disk.Covered && !c.Before.SameContent(c.After) && !movedTo[c.Before.Inode] {
				s.Beyond = append(s.Beyond, "the old "+ShortPath(path, t.Project))
			}
		}
	}
	s.Beyond = append(s.Beyond, t.NotTakenBack()...)
	return s
}

// NotTakenBack names what the turn did out of the snapshots' sight.
func (t *Turn) NotTakenBack() []string {
	if t.Uncovered == "" {
		return t.beyond
	}
	return append(slices.Clip(t.beyond), "what its commands changed unnamed in "+t.Uncovered+", which is no project")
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
		names[i] = ShortPath(path, s.Project)
	}
	return fmt.Sprintf("%s (%s)", Count(len(paths), noun), few(names))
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

// ShortPath makes a path in the project relative to it, and valid UTF-8 like any text for the user.
func ShortPath(path, project string) string {
	if path != project && rules.Within(path, project) {
		path = disk.Relative(project, path)
	}
	return strings.ToValidUTF8(path, "\uFFFD")
}

// Count words a number of things.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
