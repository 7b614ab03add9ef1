package undo

import (
	"fmt"
	"slices"

	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/journal"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// subject is what an action takes back.
type subject struct {
	// Brief is the action's turn. For a rewind it stands for all of its turns.
	journal.Brief
	delta *journal.Delta
	// effect says which turns are undone, or in effect again, once the action is done.
	effect journal.UndoRecord
	later  *laterTurns
}

func (src Source) subjectOf(action Action) (s subject, err error) {
	if action.Rewind != "" {
		s, err = src.rewindSubject(action)
	} else {
		s, err = src.turnSubject(action)
	}
	if err != nil {
		return s, err
	}
	repeated := s.Status != journal.InEffect || s.Last.Part
	if action.Redo {
		repeated = s.Status != journal.Undone
	}
	// An earlier try, or the user, may have given a folder its old name again.
	s.delta.NoteMovedBack(func(move objects.Move) bool {
		from, _ := disk.StatPath(move.From) // what cannot be looked at counts as not moved
		to, _ := disk.StatPath(move.To)
		isSame := to.Inode == move.Folder.Inode
		if from.IsDir() {
			return repeated && isSame
		}
		return isSame || (repeated && to.IsDir())
	})
	src.recallGoneFolders(s)
	return s, nil
}

func (src Source) turnSubject(action Action) (s subject, err error) {
	t, err := src.Journals.Load(action.Turn)
	if err != nil {
		return s, err
	}
	if t == nil {
		return s, journal.Standing{Number: action.Turn}.NothingToUndo()
	}
	s.Brief, s.delta = t.Summary().Brief(t.Delta), t.Delta
	s.later = &laterTurns{journals: src.Journals, after: t.Number, own: t.Undos}
	if len(t.Changes) == 0 && (action.Force || action.Redo) {
		s.delta = t.Unclaimed
	}
	switch {
	case len(s.delta.Changes) == 0:
		return s, t.NothingToUndo()
	case action.Redo && t.Status == journal.InEffect && len(t.Undos) == 0:
		return s, fmt.Errorf("nothing to redo: turn %d is not undone", action.Turn)
	case action.Redo:
		s.delta, err = src.Journals.SumOfUndos(t)
		s.later.after = slices.Max(append([]uint64{t.Number}, t.Undos...))
	}
	// To undo a turn that is itself an undo is to redo the turn that that was about.
	s.effect = journal.UndoRecord{Of: t.Number, Redo: true}
	if t.Record != nil {
		s.effect = *t.Record
	}
	if !action.Redo {
		s.effect.Redo, s.effect.Took, s.effect.Brought = !s.effect.Redo, s.effect.Brought, s.effect.Took
	}
	return s, err
}

// rewindSubject adds up a conversation's turns from one on, with the undos and redos of those and with its
// rewinds. An undo of an earlier turn stays.
func (src Source) rewindSubject(action Action) (s subject, err error) {
	numbers, err := src.Journals.List()
	if err != nil {
		return s, err
	}
	s.Number, s.Conversation = action.Turn, action.Rewind
	s.effect = journal.UndoRecord{Of: action.Turn, Rewind: true}
	var turns []uint64
	for _, number := range numbers {
		if number < action.Turn {
			continue
		}
		if h, err := src.Journals.Header(number); err == nil && (h == nil || h.Conversation != action.Rewind) {
			continue
		}
		t, err := src.Journals.Brief(number)
		if err != nil {
			return s, err
		}
		if t != nil && (t.Record == nil || t.Record.Rewind || t.Record.Of >= action.Turn) {
			s.addToRewind(t)
			turns = append(turns, number)
		}
	}
	isUndone := func(turn uint64) bool {
		t, _ := src.Journals.Brief(turn) // one that is damaged or gone has no status
		return t != nil && t.Status == journal.Undone
	}
	s.effect.Took = slices.DeleteFunc(s.effect.Took, isUndone)
	s.effect.Brought = slices.DeleteFunc(s.effect.Brought, func(turn uint64) bool { return !isUndone(turn) })
	s.later = &laterTurns{journals: src.Journals, after: slices.Max(append([]uint64{action.Turn}, turns...))}
	s.delta, err = src.Journals.Sum(turns)
	s.Brief = journal.Summarize(s.Standing, s.delta).Brief(s.delta)
	return s, err
}

func (s *subject) addToRewind(t *journal.Brief) {
	if s.Started.IsZero() {
		s.Started = t.Started
	}
	if t.Project != "" {
		s.Project = t.Project
	}
	s.Built = append(s.Built, t.Built...)
	for _, what := range t.NotTakenBack() {
		s.Beyond = append(s.Beyond, fmt.Sprintf("%s, in turn %d", what, t.Number))
	}
	switch e := &s.effect; {
	case t.Dropped != "":
		s.Dropped = t.Dropped
		s.Beyond = append(s.Beyond, fmt.Sprintf("the changes of turn %d, whose snapshot was dropped %s", t.Number, t.Dropped))
	case t.Record == nil && t.Changed:
		e.Took = append(e.Took, t.Number)
	case t.Record != nil:
		// An earlier turn goes back to how the first rewind since found it.
		settled := func(turn uint64) bool {
			return turn >= s.Number || slices.Contains(e.Took, turn) || slices.Contains(e.Brought, turn)
		}
		e.Brought = append(e.Brought, slices.DeleteFunc(slices.Clone(t.Record.Took), settled)...)
		e.Took = append(e.Took, slices.DeleteFunc(slices.Clone(t.Record.Brought), settled)...)
	}
}
