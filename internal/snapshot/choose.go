package snapshot

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
)

// Here is who asks: the conversation of a terminal, and the project that the terminal is in. Either may be empty.
//
// The turns "here" are the conversation's turns that changed the project. If it has none, they are the
// project's turns of any conversation, so that one from the phone or from a closed terminal can be undone.
// If there are none of those either, they are the conversation's turns anywhere.
type Here struct{ Conversation, Project string }

// turnsHere yields the turns here that changed something, the newest first. A journal that cannot be read
// is yielded as an error.
func (s *Store) turnsHere(here Here) iter.Seq2[*turn, error] {
	project := realRoot(here.Project)
	own := func(h *header) bool { return here.Conversation != "" && h.Conversation == here.Conversation }
	scopes := []struct {
		header func(*header) bool
		turn   func(*turn) bool
	}{
		{func(h *header) bool { return project != "" && own(h) }, func(t *turn) bool { return t.touches(project) }},
		{func(h *header) bool { return project != "" && h.Project == project }, (*turn).changedSomething},
		{own, func(t *turn) bool { return t.changedSomething() || t.uncovered != "" }},
	}
	return func(yield func(*turn, error) bool) {
		numbers, err := s.journals.list()
		if err != nil {
			yield(nil, err)
			return
		}
		for _, scope := range scopes {
			found := false
			for _, number := range slices.Backward(numbers) {
				if h, err := s.journals.header(number); err == nil && (h == nil || !scope.header(h)) {
					continue
				}
				t, err := s.journals.load(number)
				if err == nil && (t == nil || !scope.turn(t)) {
					continue
				}
				if found = found || err == nil; !yield(t, err) {
					return
				}
			}
			if found {
				return
			}
		}
	}
}

// List returns up to limit turns here, the newest first. It passes over those whose journals are damaged, and
// without all over the undos and redos that replaced nothing but their turn's own changes.
func (s *Store) List(ctx context.Context, here Here, limit int, all bool) (list []Summary, err error) {
	if err := s.settle(ctx, here.Project); err != nil {
		return nil, err
	}
	for t, err := range s.turnsHere(here) {
		switch {
		case errors.Is(err, errDamaged):
		case err != nil:
			return nil, err
		case len(t.changes) == 0, t.Record != nil && !t.Record.Forced && !all:
		case len(list) == limit:
			return list, nil
		default:
			list = append(list, t.summary())
		}
	}
	return list, nil
}

// Choose fills in the turn of an action that names none: the one whose undo or redo was cut short, or
// else the last that is in effect, or for a redo the one undone last. With Force it goes back to the turn
// of the last undo if that skipped files.
func (s *Store) Choose(ctx context.Context, here Here, action Action) (Action, error) {
	if err := s.settle(ctx, here.Project); err != nil || action.Turn != 0 {
		return action, err
	}
	var latest, inEffect *turn
	for t, err := range s.turnsHere(here) {
		switch {
		case err != nil && inEffect == nil:
			return action, err
		case err != nil:
			continue
		case t.status == Undoing, t.status == Redoing:
			action.Turn = t.number
			return action, nil
		case t.Record != nil:
			continue
		}
		if mayFollow(t, action) && (latest == nil || t.last.Time.After(latest.last.Time)) {
			latest = t
		}
		// Older turns matter only to a redo, which may follow an undo of any of them.
		if t.status == InEffect && inEffect == nil {
			if inEffect = t; !action.Redo {
				break
			}
		}
	}
	skippedLast := latest != nil && latest.status == Undone && latest.last.Forceable > 0
	switch {
	case action.Redo && latest == nil:
		return action, errors.New("nothing to redo: no turn here is undone")
	case action.Redo, action.Force && skippedLast:
		action.Turn = latest.number
	case inEffect != nil && len(inEffect.changes) == 0:
		return action, fmt.Errorf("nothing was undone: %w; efr undo --list shows the other turns, and --turn takes one", inEffect.nothingToUndo(inEffect.number))
	case inEffect != nil:
		action.Turn = inEffect.number
	case latest != nil:
		return action, errors.New("nothing to undo: every turn here is undone already")
	default:
		text := "nothing to undo: no turn has changed anything here"
		if beyond := s.beyondSince(0, here.Conversation); len(beyond) > 0 {
			text += ", and undo cannot take back " + beyond[len(beyond)-1]
		}
		return action, errors.New(text)
	}
	return action, nil
}

// mayFollow reports whether an action may be meant to go on from the turn's last undo or redo.
func mayFollow(t *turn, action Action) bool {
	switch {
	case t.last.Time.IsZero():
		return false
	case !action.Redo, t.status == Undone:
		return true
	}
	return action.Force && len(t.undos) > 0 // its redo has skipped files
}

// beyondSince names what a conversation's later turns did that changed no file, such as an upload. Undo
// passes over those turns, and must not seem to have taken them back.
func (s *Store) beyondSince(turn uint64, conversation string) (beyond []string) {
	numbers, _ := s.journals.list() // this only adds to a message
	for _, number := range numbers {
		if number <= turn {
			continue
		}
		if h, _ := s.journals.header(number); h == nil || h.Conversation != conversation {
			continue
		}
		if t, _ := s.journals.load(number); t != nil && len(t.changes) == 0 {
			for _, what := range t.notTakenBack() {
				beyond = append(beyond, fmt.Sprintf("%s, in turn %d", what, number))
			}
		}
	}
	return beyond
}

// settle waits for recovery, and gives the project's calls the changes that its watch could not see.
func (s *Store) settle(ctx context.Context, project string) error {
	if err := s.ready(ctx); err != nil {
		return err
	}
	_ = s.journals.flush() // if the disk is still full, the undo says so
	s.stepBackground()
	project = realRoot(project)
	s.mu.Lock()
	_, live := s.indexes[project]
	s.mu.Unlock()
	if !live || s.opts.Load().Disabled {
		return nil
	}
	ix := s.acquire(project, false)
	defer s.release(ix)
	ix.audit(ctx)
	_ = ix.snapshot(ctx, hashWhenFull, nil) // a full disk must not stand in the way of an undo
	return ctx.Err()
}

// Changed sums up a turn.
func (s *Store) Changed(turn uint64) (Summary, error) {
	t, err := s.journals.load(turn)
	if t == nil {
		return Summary{Turn: turn}, err
	}
	return t.summary(), nil
}
