package journal

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/snapshot/disk"
)

// Summary is what a turn changed.
type Summary struct {
	Standing
	// Files are the absolute paths that changed, sorted, less git's own files, what a build makes again, and the
	// directories that only came or went with what is in them. Deleted are those of them that are gone, and
	// Moved those to which something was moved; the places that it left are not listed. Of a large
	// turn's plain changes they hold only the first few, and the files that run code later.
	Files, Deleted, Moved []string
	// LeftOut are the build folders and the compiled programs that came, went or changed.
	LeftOut []string
	// Git says that the state of a repository changed.
	Git bool
	// Lost names the files whose old contents no snapshot holds, and the new ones that undo does not delete.
	Lost []string

	movedFolders int
	tally        tally
}

// Summary sums the turn up.
func (t *Turn) Summary() Summary { return Summarize(t.Standing, t.Delta) }

// Summarize sums up a delta.
func Summarize(standing Standing, d *Delta) Summary {
	s := Summary{Standing: standing, LeftOut: slices.Clone(standing.Built), tally: d.tally}
	parents := maps.Clone(d.tally.folders)
	for _, c := range d.Changes {
		dir, _ := disk.Split(c.Path())
		parents[dir] = true
	}
	for _, c := range d.Changes {
		path, cameOrWent := c.Path(), c.Before.Absent() || c.After.Absent()
		inGit := d.GitDirOf(path) != ""
		switch {
		case inGit:
			s.Git = true
		case c.MovedFrom != nil && (c.After.IsDir() || c.After.SameContent(c.MovedFrom.Before)):
			s.Files, s.Moved = append(s.Files, path), append(s.Moved, path)
			if c.After.IsDir() {
				s.movedFolders++
			}
		case c.MovedTo != nil && c.After.Absent(), c.Before.Same(c.After), parents[path] && cameOrWent:
		case c.Before.IsBuilt(), c.After.IsBuilt():
			s.LeftOut = appendNew(s.LeftOut, []string{path})
		case c.After.Absent():
			s.Files, s.Deleted = append(s.Files, path), append(s.Deleted, path)
		default:
			s.Files = append(s.Files, path)
		}
		moved := c.MovedTo != nil && c.MovedTo.After.SameContent(c.Before)
		if c.Before.Omit != disk.Covered && !c.Before.IsBuilt() && !c.Before.SameContent(c.After) && !moved && !inGit {
			s.Lost = append(s.Lost, "the old "+ShortPath(path, s.Project))
		}
		if c.WrittenElsewhere {
			s.Lost = append(s.Lost, "the write to the other hard links of "+ShortPath(path, s.Project))
		}
		if (c.Arrived || (c.Before.Absent() && c.After.Omit == disk.TooLarge)) && c.MovedFrom == nil && !inGit {
			s.Lost = append(s.Lost, "the new "+ShortPath(path, s.Project))
		}
	}
	return s
}

// shownNames is how many items of a list a summary names.
const shownNames = 3

// few joins the first items of a list.
func few(items []string) string {
	if len(items) > shownNames {
		items = append(slices.Clip(items[:shownNames]), "…")
	}
	return strings.Join(items, ", ")
}

func (h Header) shortPaths(paths []string) []string {
	var names []string
	for _, path := range paths[:min(len(paths), shownNames+1)] {
		names = append(names, ShortPath(path, h.Project))
	}
	return names
}

func (s Summary) name(paths []string, unlisted int, noun string) string {
	return fmt.Sprintf("%s (%s)", Count(len(paths)+unlisted, noun), few(s.shortPaths(paths)))
}

// noun is the word for the paths of a list that holds all that were moved.
func (s Summary) noun(paths []string) string {
	switch s.movedFolders {
	case 0:
		return "file"
	case len(paths):
		return "folder"
	}
	return "path"
}

// Describe names the first few files, relative to the project. It is empty if nothing changed.
func (s Summary) Describe() string {
	return strings.Join(s.parts(s.Files, s.tally.edited+s.tally.deleted, s.noun(s.Files)), " and ")
}

func (s Summary) parts(files []string, unlisted int, noun string) (parts []string) {
	if len(files) > 0 {
		parts = append(parts, s.name(files, unlisted, noun))
	}
	if s.Git {
		parts = append(parts, "git's state")
	}
	if len(s.Files) == 0 && !s.Git && len(s.LeftOut) > 0 {
		parts = append(parts, "build output ("+few(s.shortPaths(s.LeftOut))+")")
	}
	return parts
}

// String is the line that closes a turn. It is empty if nothing changed.
func (s Summary) String() string {
	var did []string
	edited := slices.DeleteFunc(slices.Clone(s.Files), func(path string) bool {
		_, deleted := slices.BinarySearch(s.Deleted, path)
		_, moved := slices.BinarySearch(s.Moved, path)
		return deleted || moved
	})
	if parts := s.parts(edited, s.tally.edited, "file"); len(parts) > 0 {
		did = append(did, "changed "+strings.Join(parts, " and "))
	}
	if len(s.Moved) > 0 {
		did = append(did, "moved "+s.name(s.Moved, 0, s.noun(s.Moved)))
	}
	if len(s.Deleted) > 0 {
		did = append(did, "deleted "+s.name(s.Deleted, s.tally.deleted, "file"))
	}
	line := fmt.Sprintf("turn %d %s", s.Number, strings.Join(did, ", and "))
	switch beyond := slices.Concat(s.Lost, s.NotTakenBack()); {
	case len(did) == 0:
		return ""
	case len(beyond) > 0:
		return line + "; efr undo cannot take back " + few(beyond)
	case len(s.Files) == 0 && !s.Git:
		return line + ", which efr undo leaves alone"
	case len(s.LeftOut) > 0:
		return line + "; efr undo reverts all but the build output (" + few(s.shortPaths(s.LeftOut)) + ")"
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
