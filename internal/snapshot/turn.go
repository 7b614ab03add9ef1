package snapshot

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/efr-dev/efr/internal/rules"
)

// Status is what has become of a turn's changes.
type Status uint8

// The statuses. A turn is Undoing or Redoing when that was cut short.
const (
	InEffect Status = iota
	Undoing
	Undone
	Redoing
)

// turn is a journal, summed up.
type turn struct {
	number uint64
	header
	// changes go from the state before the turn's first change of a path to that after its last.
	changes map[string]change
	// doubts holds the reason why a path's change may not be the turn's alone.
	doubts          map[string]string
	gitDirs, beyond []string

	status Status
	// last is the outcome of the last undo or redo that came to its end.
	last outcome
	// undos are the steps of the undos since the last redo, and pending those of one that was cut short.
	undos, pending map[string]change
}

// loadTurn reads a turn's journal. It returns nil if there is none.
func (s *Store) loadTurn(number uint64) (*turn, error) {
	t := &turn{
		number: number, changes: map[string]change{}, doubts: map[string]string{},
		undos: map[string]change{}, pending: map[string]change{},
	}
	found, lastCall := false, map[string]uint64{}
	err := s.journals.read(number, func(e entry) error {
		if e.Header != nil {
			t.header, found = *e.Header, true
		}
		t.addChanges(e, lastCall)
		t.addUndo(e)
		return nil
	})
	if errors.Is(err, errDamaged) {
		err = fmt.Errorf("turn %d cannot be undone: %w; --turn names another", number, err)
	}
	if err != nil || !found {
		return nil, err
	}
	maps.DeleteFunc(t.changes, func(_ string, c change) bool { return !c.matters() })
	return t, nil
}

func (t *turn) addChanges(e entry, lastCall map[string]uint64) {
	for _, c := range e.Changes {
		if earlier, again := t.changes[c.Path]; again {
			// Two calls that overlap both record a change, and a crash can make one call record it twice.
			if lastCall[c.Path] != e.Call && !earlier.After.same(c.Before) && !earlier.After.same(c.After) {
				t.doubts[c.Path] = "changed between the turn's calls"
			}
			c.Before = earlier.Before
		}
		t.changes[c.Path], lastCall[c.Path] = c, e.Call
	}
	for _, path := range e.Doubtful {
		t.doubts[path] = e.Doubt
	}
	t.gitDirs, t.beyond = appendNew(t.gitDirs, e.GitDirs), appendNew(t.beyond, e.Beyond)
	if len(e.Changes) > 0 && t.status == Undone {
		t.status = InEffect // the turn went on after an undo
	}
}

func (t *turn) addUndo(e entry) {
	if e.Intent != nil {
		status := Undoing
		if e.Intent.Redo {
			status = Redoing
		}
		if status != t.status {
			clear(t.pending)
		}
		t.status = status
		for _, step := range e.Intent.Steps {
			// A directory that is only opened up for the time being is nothing to redo.
			if t.pending[step.Path] = step; !e.Intent.Redo && step.visible() {
				t.undos[step.Path] = step
			}
		}
	}
	if e.Outcome != nil {
		clear(t.pending)
		if t.status, t.last = Undone, *e.Outcome; e.Outcome.Redo {
			t.status = InEffect
			clear(t.undos)
		}
	}
}

func appendNew(list, more []string) []string {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// gitDirOf returns the git directory that path is or lies in, or "".
func (t *turn) gitDirOf(path string) string {
	for _, dir := range t.gitDirs {
		if rules.Within(path, dir) {
			return dir
		}
	}
	if i := strings.Index(path+"/", "/.git/"); i >= 0 {
		return path[:i+len("/.git")]
	}
	return ""
}

// touches reports whether the turn ran in the project, or changed something in it from outside.
func (t *turn) touches(project string) bool {
	for path := range t.changes {
		if t.Project == project || rules.Within(path, project) {
			return true
		}
	}
	return false
}

// Summary is what a turn changed.
type Summary struct {
	Turn                         uint64
	Conversation, Label, Project string
	Started                      time.Time
	Status                       Status
	// Files are the absolute paths that changed, sorted, less git's own files and the directories that
	// only came or went with what is in them.
	Files []string
	// Git says that the state of a repository changed.
	Git bool
}

func (t *turn) summary() Summary {
	s := Summary{Turn: t.number, Conversation: t.Conversation, Label: t.Label, Project: t.Project, Started: t.Started, Status: t.status}
	parents := map[string]bool{}
	for path := range t.changes {
		dir, _ := split(path)
		parents[dir] = true
	}
	for path, c := range t.changes {
		switch {
		case t.gitDirOf(path) != "":
			s.Git = true
		case c.visible() && (!parents[path] || !c.Before.absent() && !c.After.absent()):
			s.Files = append(s.Files, path)
		}
	}
	slices.Sort(s.Files)
	return s
}

// Describe names the first few files, relative to the project. It is empty if nothing changed.
func (s Summary) Describe() string {
	const shown = 3
	var parts []string
	if len(s.Files) > 0 {
		var names []string
		for _, path := range s.Files[:min(len(s.Files), shown)] {
			names = append(names, shortPath(path, s.Project))
		}
		if len(s.Files) > shown {
			names = append(names, "…")
		}
		parts = append(parts, fmt.Sprintf("%s (%s)", count(len(s.Files), "file"), strings.Join(names, ", ")))
	}
	if s.Git {
		parts = append(parts, "git's state")
	}
	return strings.Join(parts, " and ")
}

// String is the line that closes a turn. It is empty if nothing changed.
func (s Summary) String() string {
	if what := s.Describe(); what != "" {
		return "changed " + what + "; efr undo reverts this turn"
	}
	return ""
}

// Changed sums up a turn.
func (s *Store) Changed(turn uint64) (Summary, error) {
	t, err := s.loadTurn(turn)
	if t == nil {
		return Summary{Turn: turn}, err
	}
	return t.summary(), nil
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
