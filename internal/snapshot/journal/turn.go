package journal

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// Status is what has become of a turn's changes.
type Status uint8

// The statuses. A turn is Undoing or Redoing when that has failed or was cut short.
const (
	InEffect Status = iota
	Undoing
	Undone
	Redoing
)

// Standing is all that a journal says but its changes.
type Standing struct {
	Number uint64
	Header
	// Beyond names what its calls did that no snapshot takes back, and Built the build folders that they wrote in.
	Beyond, Built []string
	// Uncovered and Dropped are those of its entries.
	Uncovered, Dropped string

	Status Status
	// Last is the outcome of the last undo or redo that came to its end.
	Last Outcome
	// Undos are the turns that its undos are recorded as, as far as a redo has yet to take them back.
	// In format 1 an undo's steps are in this journal, and count as turn 0.
	Undos []uint64
}

// Turn is a journal, summed up.
type Turn struct {
	Standing
	*Delta
	// Unclaimed are the changes that the turn's calls only saw.
	Unclaimed *Delta

	// ownSteps are the steps of the undos that count as turn 0.
	ownSteps []objects.Change
	// redone says that a redo has ended since the last undo.
	redone bool
}

// Load reads a turn's journal. It returns nil if there is none.
func (j *Journals) Load(number uint64) (*Turn, error) { return j.load(number, (*Turn).addEntry) }

func (j *Journals) load(number uint64, add func(*Turn, Entry)) (*Turn, error) {
	t := &Turn{Standing: Standing{Number: number}, Delta: NewDelta(), Unclaimed: NewDelta()}
	found := false
	err := j.Read(number, func(e Entry) error {
		if e.Header != nil {
			t.Header, found = *e.Header, true
		}
		add(t, e)
		return nil
	})
	if err != nil || !found {
		return nil, explainDamage(number, err)
	}
	t.finish()
	t.Unclaimed.finish()
	return t, nil
}

func explainDamage(turn uint64, err error) error {
	if errors.Is(err, objects.ErrDamaged) {
		return fmt.Errorf("turn %d cannot be undone: %w; --turn names another", turn, err)
	}
	return err
}

// Sum returns what some turns changed, one after the other.
func (j *Journals) Sum(turns []uint64) (*Delta, error) {
	d := NewDelta()
	return d, j.addUp(d, turns)
}

// SumOfUndos returns what a redo of a turn takes back.
func (j *Journals) SumOfUndos(t *Turn) (*Delta, error) {
	d := NewDelta()
	d.add(Entry{Changes: t.ownSteps, GitDirs: t.gitDirs})
	return d, j.addUp(d, t.Undos)
}

func (j *Journals) addUp(d *Delta, turns []uint64) error {
	defer d.finish()
	for _, turn := range turns {
		err := j.Read(turn, func(e Entry) error {
			if !e.Unclaimed {
				e.Call = cmp.Or(e.Call, turn)
				d.add(e)
			}
			return nil
		})
		if err != nil {
			return explainDamage(turn, err)
		}
	}
	return nil
}

func (t *Turn) addEntry(e Entry) {
	t.Uncovered, t.Dropped = cmp.Or(e.Uncovered, t.Uncovered), cmp.Or(e.Dropped, t.Dropped)
	t.Beyond, t.Built = appendNew(t.Beyond, e.Beyond), appendNew(t.Built, e.Built)
	switch {
	case e.Unclaimed:
		t.Unclaimed.add(e)
	case e.Intent != nil:
		t.addIntent(*e.Intent)
	case e.Outcome != nil:
		t.addOutcome(*e.Outcome)
	default:
		t.add(e)
		if len(e.Changes)+len(e.Moves) > 0 {
			t.noteMoreChanges()
		}
	}
}

// noteMoreChanges has a turn that went on after an undo be in effect again.
func (t *Turn) noteMoreChanges() {
	if t.Status == Undone {
		t.Status = InEffect
	}
}

func (t *Turn) addIntent(intent Intent) {
	if intent.Redo {
		t.Status = Redoing
		// The next undo takes a forced redo back, and so returns what the user had put there.
		for _, step := range intent.Steps {
			if r := t.after[step.Path]; r != nil && slices.Contains(intent.Forced, step.Path) {
				r.State, r.doubt = step.After, ""
				t.before[t.Then(step.Path)] = step.Before
			}
		}
		return
	}
	if t.redone {
		t.Undos, t.ownSteps, t.redone = nil, nil, false
	}
	t.Status, t.ownSteps = Undoing, append(t.ownSteps, intent.Steps...)
	if (intent.Record != 0 || len(intent.Steps) > 0) && !slices.Contains(t.Undos, intent.Record) {
		t.Undos = append(t.Undos, intent.Record)
	}
}

func (t *Turn) addOutcome(outcome Outcome) {
	t.Status, t.Last, t.redone = Undone, outcome, outcome.Redo
	if outcome.Redo || outcome.Part {
		t.Status = InEffect
	}
	if outcome.Redo && len(outcome.Left) == 0 {
		t.Undos, t.ownSteps = nil, nil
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

// IsPartlyUndone reports whether the last undo or redo has left some of the turn's changes there, and others not.
func (s Standing) IsPartlyUndone() bool {
	if s.Status == Undoing || s.Status == Redoing {
		return false
	}
	return s.Last.Incomplete || len(s.Last.Left) > 0
}

// NotTakenBack names what the turn did out of the snapshots' sight.
func (s Standing) NotTakenBack() []string {
	if s.Uncovered == "" {
		return s.Beyond
	}
	return append(slices.Clip(s.Beyond), "what its commands changed unnamed in "+s.Uncovered+", which is no project")
}

// NothingToUndo explains a turn that has no changes.
func (s Standing) NothingToUndo() error {
	switch {
	case s.Dropped != "":
		return fmt.Errorf("turn %d can no longer be undone: its snapshot was dropped %s", s.Number, s.Dropped)
	case s.Uncovered != "":
		return fmt.Errorf("turn %d was not covered by a snapshot: it ran in %s, which is neither a project nor a git work tree", s.Number, s.Uncovered)
	case len(s.Built) > 0:
		return fmt.Errorf("turn %d cannot be undone: it changed only %s, and snapshots leave build folders out", s.Number, few(s.shortPaths(s.Built)))
	}
	return fmt.Errorf("turn %d changed nothing, or its snapshot is gone; efr undo --list shows the turns that can be undone", s.Number)
}
