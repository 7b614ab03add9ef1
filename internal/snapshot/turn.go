package snapshot

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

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
	// unclaimed are the changes that the turn's calls only saw.
	unclaimed map[string]change
	// arrived holds the paths to which files were moved, and known the inodes that the turn's snapshots had.
	arrived map[string]bool
	known   map[uint64]bool
	// byCall lists the paths that each call changed.
	byCall map[uint64][]string
	// uncovered and dropped are those of its entries.
	uncovered, dropped string

	status Status
	// last is the outcome of the last undo or redo that came to its end.
	last outcome
	// undos are the steps of the undos since the last redo, and pending those of one that was cut short.
	undos, pending map[string]change
}

// load reads a turn's journal. It returns nil if there is none.
func (j *journals) load(number uint64) (*turn, error) {
	t := &turn{
		number: number, changes: map[string]change{}, doubts: map[string]string{},
		undos: map[string]change{}, pending: map[string]change{},
		unclaimed: map[string]change{}, arrived: map[string]bool{}, known: map[uint64]bool{}, byCall: map[uint64][]string{},
	}
	found, lastCall := false, map[string]uint64{}
	err := j.read(number, func(e entry) error {
		if e.Header != nil {
			t.header, found = *e.Header, true
		}
		t.uncovered, t.dropped = cmp.Or(e.Uncovered, t.uncovered), cmp.Or(e.Dropped, t.dropped)
		if e.Unclaimed {
			t.addUnclaimed(e)
			return nil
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
	for _, path := range e.Arrived {
		t.arrived[path] = true
	}
	for _, c := range e.Changes {
		t.known[c.Before.inode], t.byCall[e.Call] = true, append(t.byCall[e.Call], c.Path)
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

func (t *turn) addUnclaimed(e entry) {
	for _, c := range e.Changes {
		if earlier, again := t.unclaimed[c.Path]; again {
			c.Before = earlier.Before
		}
		t.unclaimed[c.Path] = c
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
			// The next undo takes such a redo back, and so returns what the user had put there.
			if c, changed := t.changes[step.Path]; changed && slices.Contains(e.Intent.Forced, step.Path) {
				t.changes[c.Path] = step
				delete(t.doubts, c.Path)
			}
		}
	}
	if e.Outcome != nil {
		clear(t.pending)
		if t.status, t.last = Undone, *e.Outcome; e.Outcome.Redo {
			t.status = InEffect
			maps.DeleteFunc(t.undos, func(path string, _ change) bool { return !slices.Contains(e.Outcome.Left, path) })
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
	if t.dropped != "" {
		return t.Project == project
	}
	for path := range t.changes {
		if t.Project == project || rules.Within(path, project) {
			return true
		}
	}
	return false
}

func (t *turn) changedSomething() bool { return len(t.changes) > 0 || t.dropped != "" }

// nothingToUndo explains a turn that has no changes. It may be nil.
func (t *turn) nothingToUndo(number uint64) error {
	switch {
	case t == nil:
	case t.dropped != "":
		return fmt.Errorf("turn %d can no longer be undone: its snapshot was dropped %s", number, t.dropped)
	case t.uncovered != "":
		return fmt.Errorf("turn %d was not covered by a snapshot: it ran in %s, which is neither a project nor a git work tree", number, t.uncovered)
	}
	return fmt.Errorf("turn %d changed nothing, or its snapshot is gone; efr undo --list shows the turns that can be undone", number)
}
