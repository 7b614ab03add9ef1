package snapshot

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/snapshot/disk"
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

// scope picks turns by their headers, which are cheap to read, and then by their briefs.
type scope struct {
	header func(*journal.Header) bool
	turn   func(*journal.Brief) bool
}

func (here Here) scopes() []scope {
	project := realRoot(here.Project)
	own := func(h *journal.Header) bool { return here.Conversation != "" && h.Conversation == here.Conversation }
	return []scope{
		{func(h *journal.Header) bool { return project != "" && own(h) }, func(t *journal.Brief) bool { return t.Touches(project) }},
		{func(h *journal.Header) bool { return project != "" && h.Project == project }, (*journal.Brief).ChangedSomething},
		{own, func(t *journal.Brief) bool { return t.ChangedSomething() || t.Uncovered != "" }},
	}
}

// turnsIn yields the turns after one that some scope picks, the newest first. A journal that cannot be read is
// yielded as an error.
func (s *Store) turnsIn(after uint64, scopes ...scope) iter.Seq2[*journal.Brief, error] {
	return func(yield func(*journal.Brief, error) bool) {
		numbers, err := s.Journals.List()
		if err != nil {
			yield(nil, err)
			return
		}
		for _, number := range slices.Backward(numbers) {
			if number <= after {
				return
			}
			if h, err := s.Journals.Header(number); err == nil && (h == nil || !slices.ContainsFunc(scopes, func(sc scope) bool { return sc.header(h) })) {
				continue
			}
			t, err := s.Journals.Brief(number)
			picked := t != nil && slices.ContainsFunc(scopes, func(sc scope) bool { return sc.header(&t.Header) && sc.turn(t) })
			if (picked || err != nil) && !yield(t, err) {
				return
			}
		}
	}
}

// turnsHere yields those of the first scope that has any.
func (s *Store) turnsHere(here Here) iter.Seq2[*journal.Brief, error] {
	return func(yield func(*journal.Brief, error) bool) {
		for _, sc := range here.scopes() {
			found := false
			for t, err := range s.turnsIn(0, sc) {
				found = found || err == nil
				if !yield(t, err) {
					return
				}
			}
			if found {
				return
			}
		}
	}
}

// List returns up to limit turns that changed the project, of any conversation, the newest first. If there is
// none, it returns the conversation's. It passes over those whose journals are damaged, and without all over
// the undos and redos that replaced nothing but their turn's own changes.
func (s *Store) List(ctx context.Context, here Here, limit int, all bool) (list []journal.Brief, err error) {
	if err := s.settle(ctx, here.Project); err != nil {
		return nil, err
	}
	scopes := here.scopes()
	for _, picked := range [][]scope{scopes[:2], scopes[2:]} {
		for t, err := range s.turnsIn(0, picked...) {
			switch {
			case errors.Is(err, objects.ErrDamaged):
			case err != nil:
				return nil, err
			case !t.Changed, t.Record != nil && !t.Record.Forced && !all:
			case len(list) == limit:
				return list, nil
			default:
				list = append(list, *t)
			}
		}
		if len(list) > 0 {
			break
		}
	}
	return list, nil
}

// Choose fills in the turn of an action that names none. A redo of a turn that a rewind took becomes an undo
// of that rewind, since all of its turns went in one step.
func (s *Store) Choose(ctx context.Context, here Here, action undo.Action) (_ undo.Action, err error) {
	if err := s.settle(ctx, here.Project); err != nil {
		return action, err
	}
	action.Paths = slices.Clone(action.Paths)
	for i, path := range action.Paths {
		action.Paths[i] = disk.RealName(path)
	}
	switch {
	case action.Turn != 0:
	case len(action.Paths) > 0 && !action.Redo:
		action, err = s.chooseByPaths(ctx, here, action)
	default:
		action, err = s.chooseNext(here, action)
	}
	if err != nil || !action.Redo {
		return action, err
	}
	if t, _ := s.Journals.Brief(action.Turn); t != nil && len(t.Undos) > 0 { // the plan reports a journal that cannot be read
		last := t.Undos[len(t.Undos)-1]
		if h, _ := s.Journals.Header(last); h != nil && h.Record != nil && h.Record.Rewind {
			action.Turn, action.Redo = last, false
		}
	}
	return action, nil
}

// chooseByPaths takes the last turn that changed the paths. They must all have the same one.
func (s *Store) chooseByPaths(ctx context.Context, here Here, action undo.Action) (undo.Action, error) {
	short := func(path string) string { return journal.ShortPath(path, realRoot(here.Project)) }
	plan, err := s.lastChangeOf(ctx, here, action)
	if err != nil {
		return action, err
	}
	if plan == nil {
		return action, fmt.Errorf("nothing to undo: no turn here has changed %s, or that is undone already", short(action.Paths[0]))
	}
	rest := action
	rest.Paths = slices.DeleteFunc(slices.Clone(action.Paths), plan.Concerns)
	earlier, err := s.lastChangeOf(ctx, here, rest)
	if err != nil || earlier == nil || earlier.Turn == plan.Turn {
		return plan.Action, err
	}
	first, second := max(slices.IndexFunc(action.Paths, plan.Concerns), 0), max(slices.IndexFunc(rest.Paths, earlier.Concerns), 0)
	return action, fmt.Errorf("nothing was undone, since turn %d last changed %s and turn %d last changed %s; name the paths of one turn at a time",
		plan.Turn, short(action.Paths[first]), earlier.Turn, short(rest.Paths[second]))
}

// lastChangeOf plans an action for the last turn that changed one of its paths, and whose change of it is still
// there. It returns nil if there is none.
func (s *Store) lastChangeOf(ctx context.Context, here Here, action undo.Action) (*undo.Plan, error) {
	if len(action.Paths) == 0 {
		return nil, nil
	}
	for t, err := range s.turnsIn(0, here.scopes()...) {
		if err != nil {
			return nil, err
		}
		if t.Record != nil || !t.Changed || !slices.ContainsFunc(action.Paths, t.MayHold) {
			continue
		}
		action.Turn = t.Number
		plan, err := s.Plan(ctx, action)
		if errors.Is(err, undo.ErrNothingLeft) {
			continue
		}
		// What an undone turn has changed is another turn's work by now, unless it is missing.
		isTheirs := err == nil && t.Status == journal.Undone && len(plan.Steps) == 0 && !slices.ContainsFunc(t.Last.Left, func(left string) bool {
			return slices.ContainsFunc(action.Paths, func(path string) bool { return rules.Within(path, left) || rules.Within(left, path) })
		})
		if !isTheirs {
			return plan, err
		}
	}
	return nil, nil
}

// chooseNext takes the turn whose undo or redo has failed, or else the last that is in effect, or for a redo
// the one undone last. With Force it goes back to the turn of the last undo if that skipped files.
func (s *Store) chooseNext(here Here, action undo.Action) (undo.Action, error) {
	var latest, inEffect *journal.Brief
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
			inEffect = t
			if !action.Redo {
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
	case inEffect != nil && !inEffect.Changed:
		return action, fmt.Errorf("nothing was undone: %w; efr undo --list shows the other turns, and --turn takes one", inEffect.NothingToUndo())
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
func mayFollow(t *journal.Brief, action undo.Action) bool {
	switch {
	case t.Last.Time.IsZero():
		return false
	case !action.Redo, t.Status == journal.Undone, t.Last.Part && len(t.Undos) > 0:
		return true
	}
	return action.Force && len(t.Undos) > 0 // its redo has skipped files
}

// beyondSince names what a conversation's later turns did that changed no file, such as an upload. Undo
// passes over those turns, and must not seem to have taken them back.
func (s *Store) beyondSince(turn uint64, conversation string) (beyond []string) {
	unchanged := scope{func(h *journal.Header) bool { return h.Conversation == conversation }, func(t *journal.Brief) bool { return !t.Changed }}
	for t, err := range s.turnsIn(turn, unchanged) {
		if err != nil {
			continue // this only adds to a message
		}
		var lines []string
		for _, what := range t.NotTakenBack() {
			lines = append(lines, fmt.Sprintf("%s, in turn %d", what, t.Number))
		}
		for _, folder := range t.Built {
			lines = append(lines, fmt.Sprintf("changes in the build folder %s, in turn %d", journal.ShortPath(folder, t.Project), t.Number))
		}
		beyond = append(lines, beyond...)
	}
	return beyond
}

// inEffectSince lists the later turns of a project whose changes are there, the newest first.
func (s *Store) inEffectSince(turn uint64, project string) (later []uint64) {
	inProject := scope{
		func(h *journal.Header) bool { return project != "" && h.Project == project && h.Record == nil },
		func(t *journal.Brief) bool { return t.Changed && t.Status != journal.Undone },
	}
	for t, err := range s.turnsIn(turn, inProject) {
		if err == nil { // this only adds to a message
			later = append(later, t.Number)
		}
	}
	return later
}

// settle waits for recovery, and gives the project's calls the changes that its watch could not see.
func (s *Store) settle(ctx context.Context, project string) error {
	if err := s.ready(ctx); err != nil {
		return err
	}
	_ = s.Journals.Flush() // if the disk is still full, the undo says so
	s.stepBackground()
	ix := s.acquireIfLive(realRoot(project))
	if ix == nil {
		return nil
	}
	defer s.release(ix)
	if s.Opts.Load().Disabled || !ix.HasSnapshot() {
		return nil
	}
	ix.AuditIfSmall(ctx)
	_ = ix.Snapshot(ctx, index.HashWhenFull, nil) // a full disk must not stand in the way of an undo
	return ctx.Err()
}

// Changed sums up a turn.
func (s *Store) Changed(turn uint64) (journal.Summary, error) { return s.Journals.Summary(turn) }

// Brief returns what a list shows of a turn, or nil if it has no journal.
func (s *Store) Brief(turn uint64) (*journal.Brief, error) { return s.Journals.Brief(turn) }
