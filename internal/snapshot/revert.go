package snapshot

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/snapshot/index"
	"github.com/efr-dev/efr/internal/snapshot/objects"
	"github.com/efr-dev/efr/internal/snapshot/undo"
)

// Plan works out what an action would do, and changes nothing.
func (s *Store) Plan(ctx context.Context, action undo.Action) (*undo.Plan, error) {
	return s.withSource(ctx, action, func(src undo.Source) (*undo.Plan, error) { return src.Preview(ctx, action) })
}

// A Guard is told of the paths that an undo is about to write, and done is called once it has.
type Guard func(paths []string) (done func())

// Apply carries an action out, unless token is set and is no longer that of its plan. A unit that fails
// is among the result's Skipped, and the others go on. The action is recorded as a turn, whose number must be new.
func (s *Store) Apply(ctx context.Context, action undo.Action, token []byte, recordAs uint64, guard Guard) (*undo.Plan, error) {
	plan, err := s.withSource(ctx, action, func(src undo.Source) (*undo.Plan, error) {
		src.Announce = func(about undo.Announcement) func() {
			warned, guarded := s.warnRunningCalls(about.Paths), guard(s.pathsToGuard(about))
			return func() {
				guarded()
				warned()
			}
		}
		return src.CarryOut(ctx, action, token, recordAs)
	})
	// The briefs of large journals are made now, or the next list would have to wait for them.
	for _, turn := range []uint64{action.Turn, recordAs} {
		_, _ = s.Journals.Brief(turn) // whoever needs one meets the same error
	}
	return plan, err
}

func (s *Store) withSource(ctx context.Context, action undo.Action, work func(undo.Source) (*undo.Plan, error)) (*undo.Plan, error) {
	if err := s.ready(ctx); err != nil {
		return nil, err
	}
	s.undoing.Lock()
	defer s.undoing.Unlock()
	if _, running := s.runs(action.Turn); running {
		return nil, fmt.Errorf("turn %d is still running a call; wait for it, or interrupt it with Ctrl+C in its terminal", action.Turn)
	}
	plan, err := work(undo.Source{
		Dir: s.Dir, Objects: s.Objects, Journals: s.Journals, Git: s.git(), Tree: s.tree, OpenFiles: s.openFiles,
	})
	if err == nil && !action.Redo && action.Rewind == "" && len(action.Paths) == 0 {
		plan.Beyond = slices.Concat(plan.Beyond, s.beyondSince(action.Turn, plan.Of.Conversation))
		plan.Later = s.inEffectSince(action.Turn, plan.Of.Project)
	}
	return plan, err
}

func (s *Store) git() gitrepo.Git {
	git := gitrepo.Git{Env: os.Environ()}
	if s.Trust != nil {
		git.Trust = s.Trust()
	}
	return git
}

// pathsToGuard adds, for the folders that are renamed, the paths in them that [Store.Notable] has matched.
func (s *Store) pathsToGuard(about undo.Announcement) []string {
	paths := slices.Collect(maps.Keys(about.Paths))
	ix := s.acquireIfLive(about.Project)
	if ix == nil {
		return paths
	}
	defer s.release(ix)
	for _, path := range ix.Matched() {
		for _, move := range about.Moves {
			if rules.Within(path, move.From) {
				paths = append(paths, move.To+path[len(move.From):])
			}
		}
	}
	return paths
}

// tree stores a path as it is now. root is the watched tree that it lies in, or "".
func (s *Store) tree(ctx context.Context, root, path string) (objects.State, error) {
	if root == "" || !rules.Within(path, root) || s.Opts.Load().Disabled {
		ix := s.NewIndex(path)
		if err := ix.Survey(ctx); err != nil {
			return objects.State{}, err
		}
		return ix.Tree(ctx, path)
	}
	ix := s.acquire(root, root == path)
	defer s.release(ix)
	return ix.Tree(ctx, path)
}

func (s *Store) openFiles(ctx context.Context, root string) []string {
	if root == "" || s.Opts.Load().Disabled {
		return nil
	}
	ix := s.acquire(root, false)
	defer s.release(ix)
	_ = ix.Snapshot(ctx, index.HashWhenFull, nil) // a full disk must not stand in the way of an undo
	return ix.OpenFiles()
}

// warnRunningCalls has an undo overlap with the calls that run meanwhile, which will take its changes for
// theirs. Those in the background leave them alone, up to the call of done.
func (s *Store) warnRunningCalls(paths map[string]bool) (done func()) {
	undoCall := &Recording{}
	for path := range paths {
		undoCall.changed.add(path)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.running {
		if !c.inBackground() {
			c.addOverlapping(undoCall)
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
