package snapshot

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/efr-dev/efr/internal/snapshot/index"
	"github.com/efr-dev/efr/internal/snapshot/journal"
	"github.com/efr-dev/efr/internal/snapshot/objects"
	"github.com/efr-dev/efr/internal/snapshot/undo"
)

// Here is who asks: the conversation of a terminal, and the project that the terminal is in. Either may be empty.
//
// The turns "here" are the conversation's turns that changed the project. If it has none, they are the
// project's turns of any conversation, so that one from the phone or from a closed terminal can be undone.
// If there are none of those either, they are the conversation's turns anywhere.
type Here struct{ Conversation, Project string }

// turnsHere yields the turns here that changed something, the newest first. A journal that cannot be read
// is yielded as an error.
func (s *Store) turnsHere(here Here) iter.Seq2[*journal.Turn, error] {
	project := realRoot(here.Project)
	own := func(h *journal.Header) bool { return here.Conversation != "" && h.Conversation == here.Conversation }
	scopes := []struct {
		header func(*journal.Header) bool
		turn   func(*journal.Turn) bool
	}{
		{func(h *journal.Header) bool { return project != "" && own(h) }, func(t *journal.Turn) bool { return t.Touches(project) }},
		{func(h *journal.Header) bool { return project != "" && h.Project == project }, (*journal.Turn).ChangedSomething},
		{own, func(t *journal.Turn) bool { return t.ChangedSomething() || t.Uncovered != "" }},
	}
	return func(yield func(*journal.Turn, error) bool) {
		numbers, err := s.Journals.List()
		if err != nil {
			yield(nil, err)
			return
		}
		for _, scope := range scopes {
			found := false
			for _, number := range slices.Backward(numbers) {
				if h, err := s.Journals.Header(number); err == nil && (h == nil || !scope.header(h)) {
					continue
				}
				t, err := s.Journals.Load(number)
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
func (s *Store) List(ctx context.Context, here Here, limit int, all bool) (list []journal.Summary, err error) {
	if err := s.settle(ctx, here.Project); err != nil {
		return nil, err
	}
	for t, err := range s.turnsHere(here) {
		switch {
		case errors.Is(err, objects.ErrDamaged):
		case err != nil:
			return nil, err
		case len(t.Changes) == 0, t.Record != nil && !t.Record.Forced && !all:
		case len(list) == limit:
			return list, nil
		default:
			list = append(list, t.Summary())
		}
	}
	return list, nil
}

// Choose fills in the turn of an action that names none: the one whose undo or redo was cut short, or
// else the last that is in effect, or for a redo the one undone last. With Force it goes back to the turn
// of the last undo if that skipped files.
func (s *Store) Choose(ctx context.Context, here Here, action undo.Action) (undo.Action, error) {
	if err := s.settle(ctx, here.Project); err != nil || action.Turn != 0 {
		return action, err
	}
	var latest, inEffect *journal.Turn
	for t, err := range s.turnsHere(here) {
		switch {
		case err != nil && inEffect == nil:
			return action, err
		case err != nil:
			continue
		case t.Status == journal.Undoing, t.Status == journal.Redoing:
			action.Turn = t.Number
			return action, nil
		case t.Record != nil:
			continue
		}
		if mayFollow(t, action) && (latest == nil || t.Last.Time.After(latest.Last.Time)) {
			latest = t
		}
		// Older turns matter only to a redo, which may follow an undo of any of them.
		if t.Status == journal.InEffect && inEffect == nil {
			if inEffect = t; !action.Redo {
				break
			}
		}
	}
	skippedLast := latest != nil && latest.Status == journal.Undone && latest.Last.Forceable > 0
	switch {
	case action.Redo && latest == nil:
		return action, errors.New("nothing to redo: no turn here is undone")
	case action.Redo, action.Force && skippedLast:
		action.Turn = latest.Number
	case inEffect != nil && len(inEffect.Changes) == 0:
		return action, fmt.Errorf("nothing was undone: %w; efr undo --list shows the other turns, and --turn takes one", inEffect.NothingToUndo(inEffect.Number))
	case inEffect != nil:
		action.Turn = inEffect.Number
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
func mayFollow(t *journal.Turn, action undo.Action) bool {
	switch {
	case t.Last.Time.IsZero():
		return false
	case !action.Redo, t.Status == journal.Undone:
		return true
	}
	return action.Force && len(t.Undos) > 0 // its redo has skipped files
}

// beyondSince names what a conversation's later turns did that changed no file, such as an upload. Undo
// passes over those turns, and must not seem to have taken them back.
func (s *Store) beyondSince(turn uint64, conversation string) (beyond []string) {
	numbers, _ := s.Journals.List() // this only adds to a message
	for _, number := range numbers {
		if number <= turn {
			continue
		}
		if h, _ := s.Journals.Header(number); h == nil || h.Conversation != conversation {
			continue
		}
		if t, _ := s.Journals.Load(number); t != nil && len(t.Changes) == 0 {
			for _, what := range t.NotTakenBack() {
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
	_ = s.Journals.Flush() // if the disk is still full, the undo says so
	s.stepBackground()
	project = realRoot(project)
	s.mu.Lock()
	_, live := s.indexes[project]
	s.mu.Unlock()
	if !live || s.Opts.Load().Disabled {
		return nil
	}
	ix := s.acquire(project, false)
	defer s.release(ix)
	ix.Audit(ctx)
	_ = ix.Snapshot(ctx, index.HashWhenFull, nil) // a full disk must not stand in the way of an undo
	return ctx.Err()
}

// Changed sums up a turn.
func (s *Store) Changed(turn uint64) (journal.Summary, error) {
	t, err := s.Journals.Load(turn)
	if t == nil {
		return journal.Summary{Turn: turn}, err
	}
	return t.Summary(), nil
}
