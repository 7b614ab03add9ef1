package journal

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/snapshot/objects"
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

// Turn is a journal, summed up.
type Turn struct {
	Number uint64
	Header
	// Changes go from the state before the turn's first change of a path to that after its last.
	Changes map[string]objects.Change
	// Doubts holds the reason why a path's change may not be the turn's alone.
	Doubts          map[string]string
	GitDirs, beyond []string
	// Unclaimed are the changes that the turn's calls only saw.
	Unclaimed map[string]objects.Change
	// Arrived holds the paths to which files were moved, and known the inodes that the turn's snapshots had.
	Arrived map[string]bool
	Known   map[uint64]bool
	// ByCall lists the paths that each call changed.
	ByCall map[uint64][]string
	// Uncovered and dropped are those of its entries.
	Uncovered, Dropped string

	Status Status
	// Last is the outcome of the last undo or redo that came to its end.
	Last Outcome
	// Undos are the steps of the undos since the last redo, and pending those of one that was cut short.
	Undos, Pending map[string]objects.Change
}

// Load reads a turn's journal. It returns nil if there is none.
func (j *Journals) Load(number uint64) (*Turn, error) {
	t := &Turn{
		Number: number, Changes: map[string]objects.Change{}, Doubts: map[string]string{},
		Undos: map[string]objects.Change{}, Pending: map[string]objects.Change{},
		Unclaimed: map[string]objects.Change{}, Arrived: map[string]bool{}, Known: map[uint64]bool{}, ByCall: map[uint64][]string{},
	}
	found, lastCall := false, map[string]uint64{}
	err := j.Read(number, func(e Entry) error {
		if e.Header != nil {
			t.Header, found = *e.Header, true
		}
		t.Uncovered, t.Dropped = cmp.Or(e.Uncovered, t.Uncovered), cmp.Or(e.Dropped, t.Dropped)
		if e.Unclaimed {
			t.addUnclaimed(e)
			return nil
		}
		t.addChanges(e, lastCall)
		t.addUndo(e)
		return nil
	})
	if errors.Is(err, objects.ErrDamaged) {
		err = fmt.Errorf("turn %d cannot be undone: %w; --turn names another", number, err)
	}
	if err != nil || !found {
		return nil, err
	}
	maps.DeleteFunc(t.Changes, func(_ string, c objects.Change) bool { return !c.Matters() })
	return t, nil
}

func (t *Turn) addChanges(e Entry, lastCall map[string]uint64) {
	for _, path := range e.Arrived {
		t.Arrived[path] = true
	}
	for _, c := range e.Changes {
		t.Known[c.Before.Inode], t.ByCall[e.Call] = true, append(t.ByCall[e.Call], c.Path)
		if earlier, again := t.Changes[c.Path]; again {
			// Two calls that overlap both record a change, and a crash can make one call record it twice.
			if lastCall[c.Path] != e.Call && !earlier.After.Same(c.Before) && !earlier.After.Same(c.After) {
				t.Doubts[c.Path] = "changed between the turn's calls"
			}
			c.Before = earlier.Before
		}
		t.Changes[c.Path], lastCall[c.Path] = c, e.Call
	}
	for _, path := range e.Doubtful {
		t.Doubts[path] = e.Doubt
	}
	t.GitDirs, t.beyond = appendNew(t.GitDirs, e.GitDirs), appendNew(t.beyond, e.Beyond)
	if len(e.Changes) > 0 && t.Status == Undone {
		t.Status = InEffect // the turn went on after an undo
	}
}

func (t *Turn) addUnclaimed(e Entry) {
	for _, c := range e.Changes {
		if earlier, again := t.Unclaimed[c.Path]; again {
			c.Before = earlier.Before
		}
		t.Unclaimed[c.Path] = c
	}
}

func (t *Turn) addUndo(e Entry) {
	if e.Intent != nil {
		status := Undoing
		if e.Intent.Redo {
			status = Redoing
		}
		if status != t.Status {
			clear(t.Pending)
		}
		t.Status = status
		for _, step := range e.Intent.Steps {
			// A directory that is only opened up for the time being is nothing to redo.
			if t.Pending[step.Path] = step; !e.Intent.Redo && step.Visible() {
				t.Undos[step.Path] = step
			}
			// The next undo takes such a redo back, and so returns what the user had put there.
			if c, changed := t.Changes[step.Path]; changed && slices.Contains(e.Intent.Forced, step.Path) {
				t.Changes[c.Path] = step
				delete(t.Doubts, c.Path)
			}
		}
	}
	if e.Outcome != nil {
		clear(t.Pending)
		if t.Status, t.Last = Undone, *e.Outcome; e.Outcome.Redo {
			t.Status = InEffect
			maps.DeleteFunc(t.Undos, func(path string, _ objects.Change) bool { return !slices.Contains(e.Outcome.Left, path) })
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

// GitDirOf returns the git directory that path is or lies in, or "".
func (t *Turn) GitDirOf(path string) string {
	for _, dir := range t.GitDirs {
		if rules.Within(path, dir) {
			return dir
		}
	}
	if i := strings.Index(path+"/", "/.git/"); i >= 0 {
		return path[:i+len("/.git")]
	}
	return ""
}

// Touches reports whether the turn ran in the project, or changed something in it from outside.
func (t *Turn) Touches(project string) bool {
	if t.Dropped != "" {
		return t.Project == project
	}
	for path := range t.Changes {
		if t.Project == project || rules.Within(path, project) {
			return true
		}
	}
	return false
}

// ChangedSomething reports whether the turn has changes, or had before its snapshot was dropped.
func (t *Turn) ChangedSomething() bool { return len(t.Changes) > 0 || t.Dropped != "" }

// NothingToUndo explains a turn that has no changes. It may be nil.
func (t *Turn) NothingToUndo(number uint64) error {
	switch {
	case t == nil:
	case t.Dropped != "":
		return fmt.Errorf("turn %d can no longer be undone: its snapshot was dropped %s", number, t.Dropped)
	case t.Uncovered != "":
		return fmt.Errorf("turn %d was not covered by a snapshot: it ran in %s, which is neither a project nor a git work tree", number, t.Uncovered)
	}
	return fmt.Errorf("turn %d changed nothing, or its snapshot is gone; efr undo --list shows the turns that can be undone", number)
}
