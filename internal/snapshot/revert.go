package snapshot

import (
	"context"
	"fmt"
	"slices"

	"github.com/efr-dev/efr/internal/snapshot/undo"
)

// Plan works out what an action would do, and changes nothing.
func (s *Store) Plan(ctx context.Context, action undo.Action) (*undo.Plan, error) {
	return s.inWorkshop(ctx, action, func(w undo.Workshop) (*undo.Plan, error) { return w.Preview(ctx, action) })
}

// Apply carries an action out, unless token is set and is no longer that of its plan. A path that fails
// is among the result's Skipped, and the others go on. The action is recorded as a turn, whose number must be new.
func (s *Store) Apply(ctx context.Context, action undo.Action, token []byte, recordAs uint64) (*undo.Plan, error) {
	return s.inWorkshop(ctx, action, func(w undo.Workshop) (*undo.Plan, error) { return w.CarryOut(ctx, action, token, recordAs) })
}

func (s *Store) inWorkshop(ctx context.Context, action undo.Action, work func(undo.Workshop) (*undo.Plan, error)) (*undo.Plan, error) {
	if err := s.ready(ctx); err != nil {
		return nil, err
	}
	s.undoing.Lock()
	defer s.undoing.Unlock()
	if _, running := s.runs(action.Turn); running {
		return nil, fmt.Errorf("turn %d is still running a call; wait for it, or interrupt it with Ctrl+C in its terminal", action.Turn)
	}
	plan, err := work(undo.Workshop{Dir: s.Dir, Objects: s.Objects, Journals: s.Journals, Life: s.Life, Announce: s.warnRunningCalls})
	if err == nil && !action.Redo {
		plan.Beyond = slices.Concat(plan.Beyond, s.beyondSince(action.Turn, plan.Of.Conversation))
	}
	return plan, err
}

// warnRunningCalls makes an undo a rival of the calls that run meanwhile, which will take its changes for
// theirs. Those in the background leave them alone, up to the call of done.
func (s *Store) warnRunningCalls(paths map[string]bool) (done func()) {
	rival := &Call{changed: map[string]struct{}{}}
	for path := range paths {
		rival.changed[path] = struct{}{}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.running {
		if !c.inBackground() {
			c.addRival(rival)
		}
	}
	s.beingUndone = paths
	return func() {
		s.stepBackground()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.beingUndone = nil
	}
}
