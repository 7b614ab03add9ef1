package snapshot

import (
	"context"
	"fmt"
	"slices"
)

// Plan works out what an action would do, and changes nothing.
func (s *Store) Plan(ctx context.Context, action Action) (*Plan, error) {
	return s.inWorkshop(ctx, action, func(w workshop) (*Plan, error) { return w.preview(ctx, action) })
}

// Apply carries an action out, unless token is set and is no longer that of its plan. A path that fails
// is among the result's Skipped, and the others go on. The action is recorded as a turn, whose number must be new.
func (s *Store) Apply(ctx context.Context, action Action, token []byte, recordAs uint64) (*Plan, error) {
	return s.inWorkshop(ctx, action, func(w workshop) (*Plan, error) { return w.carryOut(ctx, action, token, recordAs) })
}

func (s *Store) inWorkshop(ctx context.Context, action Action, work func(workshop) (*Plan, error)) (*Plan, error) {
	if err := s.ready(ctx); err != nil {
		return nil, err
	}
	s.undoing.Lock()
	defer s.undoing.Unlock()
	if _, running := s.runs(action.Turn); running {
		return nil, fmt.Errorf("turn %d is still running a call; wait for it, or interrupt it with Ctrl+C in its terminal", action.Turn)
	}
	plan, err := work(workshop{dir: s.dir, objects: s.objects, journals: s.journals, life: s.life, announce: s.warnRunningCalls})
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
