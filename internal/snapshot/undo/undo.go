// Package undo works out how to take changes back, and does it.
//
// A plan has a step for each place that changed. Steps that make sense only together form a unit: the ends
// of a move, the names of one file, a program's store, a file with its companions, and a repository's state
// with the files that git wrote. When one step of a unit cannot be taken, none is.
//
// What an undo replaces is stored first, and what it restores is written beside its place. A list of renames
// then does the rest, and either all of them happen or none. The undo is recorded as a turn, so that undoing
// that turn takes it back.
package undo

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/snapshot/journal"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// Action is an undo of a turn, a redo of one that was undone, or a rewind.
type Action struct {
	Turn uint64
	Redo bool
	// Force also reverts the paths that someone else has or may have changed. A redo brings those back too.
	Force bool
	// Paths, if set, are all that is to be taken back, with what lies below them and what belongs with them.
	Paths []string
	// Rewind, if set, is a conversation. All of its turns from Turn on are then taken back in one step.
	Rewind string
}

// ErrNothingLeft is for paths that a turn has not changed, or that are as before it already.
var ErrNothingLeft = errors.New("there is nothing to take back")

// Source is the parts of a store that an undo works with.
type Source struct {
	Dir      string
	Objects  *objects.Objects
	Journals *journal.Journals
	// Git names commits and reads configs. It changes nothing.
	Git gitrepo.Git
	// Tree stores a path as it is now, as a tree if it is a folder. index is the watched tree that it lies in, or "".
	Tree func(ctx context.Context, index, path string) (objects.State, error)
	// OpenFiles lists the files of a watched tree that a program may have open for writing.
	OpenFiles func(ctx context.Context, index string) []string
	// Announce is told of what is about to change, and done is called once it has.
	Announce func(Announcement) (done func())
}

// Announcement is what an undo is about to change.
type Announcement struct {
	Project string
	Paths   map[string]bool
	// Moves are the folders that it renames. What is in them is not among Paths.
	Moves []objects.Move
}

// Preview works out what an action would do, and changes nothing.
func (src Source) Preview(ctx context.Context, action Action) (*Plan, error) {
	release, err := src.Objects.Hold()
	if err != nil {
		return nil, err
	}
	defer release()
	p, err := src.firstPlan(ctx, action)
	if err != nil {
		return nil, err
	}
	return p.result(), nil
}

// CarryOut does an action, unless token is set and is no longer that of its plan. It is recorded as the turn
// recordAs, whose number must be new.
func (src Source) CarryOut(ctx context.Context, action Action, token []byte, recordAs uint64) (*Plan, error) {
	release, err := src.Objects.Hold()
	if err != nil {
		return nil, err
	}
	defer release()
	p, err := src.firstPlan(ctx, action)
	if err != nil {
		return nil, err
	}
	if len(token) > 0 && !slices.Equal(token, p.token()) {
		return nil, errors.New("files have changed since the preview, so nothing was done; run the command again")
	}
	return p.carryOut(ctx, recordAs)
}

func (src Source) firstPlan(ctx context.Context, action Action) (*planner, error) {
	subject, err := src.subjectOf(action)
	if err != nil {
		return nil, err
	}
	p, err := newPlanner(src, action, subject).workOut(ctx)
	if err != nil {
		return nil, err
	}
	switch idle := len(p.taken()) == 0 && p.isComplete(); {
	case idle && len(action.Paths) > 0 && len(p.skips()) == 0:
		return nil, fmt.Errorf("%w of turn %d at %s", ErrNothingLeft, action.Turn, p.short(action.Paths[0]))
	case idle && subject.Status == journal.Undone && !action.Redo:
		return nil, fmt.Errorf("turn %d is undone already; efr undo --redo --turn %[1]d brings it back", action.Turn)
	}
	return p, nil
}
