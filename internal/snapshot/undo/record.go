package undo

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/snapshot/journal"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// recordSteps writes the steps to a journal of their own, as the changes of a turn. So whatever they replace
// can be had back, whatever is undone or redone later. The turns that they are about then point there.
func (a *applier) recordSteps() error {
	h, effect := a.Header, a.effect
	effect.Forced = slices.ContainsFunc(a.steps, func(s *step) bool { return s.forced })
	h.Label, h.Started, h.Record = a.label(), time.Now(), &effect
	for _, e := range a.entries() {
		a.Journals.Add(a.txn.Record, &h, e)
	}
	if err := a.Journals.Commit(a.txn.Record); err != nil {
		return err
	}
	var forced journal.Intent
	for _, s := range a.steps {
		if s.forced && a.action.Redo && s.Now == s.Then {
			forced.Steps = append(forced.Steps, objects.Change{Path: s.Now, Before: s.from, After: s.to})
			forced.Forced = append(forced.Forced, s.Now)
		}
	}
	return a.eachTurn(func(turn uint64, redo bool) error {
		intent := journal.Intent{Redo: redo, Record: a.txn.Record}
		if turn == a.Number {
			intent.Steps, intent.Forced = forced.Steps, forced.Forced
		}
		return a.Journals.Write(turn, journal.Entry{Intent: &intent})
	})
}

func (a *applier) label() string {
	switch {
	case a.action.Rewind != "":
		return fmt.Sprintf("rewind to before turn %d", a.Number)
	case a.action.Redo:
		return fmt.Sprintf("redo of turn %d", a.Number)
	}
	return fmt.Sprintf("undo of turn %d", a.Number)
}

// entries are the steps as a call would have left them: what goes to make room, under its present path, then
// the renames of folders, and then the rest under the paths that follow from those.
func (a *applier) entries() []journal.Entry {
	first := journal.Entry{GitDirs: a.delta.GitDirs()}
	for _, w := range a.changedWholes() {
		first.Wholes = append(first.Wholes, objects.TreeChange{Path: w.head.Now, Index: w.index, Git: w.git, Before: w.now})
	}
	var early, late []objects.Change
	var moves []objects.Move
	for _, s := range a.steps {
		c := objects.Change{Path: a.final(s), Before: s.from, After: s.to}
		switch {
		case s.source != nil:
			c.After = s.source.from
			c.After.Mode = s.to.Mode
		case s.creates():
			c.After.Inode, c.After.Mtime = a.made[s].Inode, a.made[s].Mtime
		case s.keeps():
			c.After.Inode = s.from.Inode
		}
		if s.from.IsDir() && s.target != nil {
			c.Before = objects.State{}
		}
		getsFolder := s.source != nil && s.to.IsDir()
		if (getsFolder || s.Then == "") && !c.Before.Absent() && s.Now != "" {
			early = append(early, objects.Change{Path: s.Now, Before: c.Before})
			c.Before = objects.State{}
		}
		if getsFolder {
			moves, c.Before = append(moves, objects.Move{From: s.source.Now, To: c.Path, Folder: s.source.from}), s.source.from
		}
		if c.Visible() || c.Before.Inode != c.After.Inode {
			late = append(late, c)
		}
	}
	entries := []journal.Entry{first}
	for batch := range slices.Chunk(early, objects.BatchSize) {
		entries = append(entries, journal.Entry{Changes: batch})
	}
	entries = append(entries, journal.Entry{Moves: moves})
	for batch := range slices.Chunk(late, objects.BatchSize) {
		entries = append(entries, journal.Entry{Changes: batch})
	}
	return entries
}

// changedWholes lists the stores and the git directories in which there is a step.
func (a *applier) changedWholes() []*whole {
	return slices.DeleteFunc(slices.Clone(a.wholes), func(w *whole) bool {
		return !w.top || !slices.ContainsFunc(a.steps, func(s *step) bool { return rules.Within(s.Now, w.head.Now) })
	})
}

// recordTrees adds what the git directories have become. Without that, a redo goes by the steps alone.
func (a *applier) recordTrees(ctx context.Context) error {
	var trees []objects.TreeChange
	for _, w := range a.changedWholes() {
		if !w.git {
			continue
		}
		path := a.finalDir(w.head.Now)
		if after, err := a.Tree(ctx, w.index, path); err == nil {
			trees = append(trees, objects.TreeChange{Path: path, Git: true, After: after, Closed: true})
		}
	}
	if len(trees) == 0 {
		return nil
	}
	return cmp.Or(a.Objects.Sync(), a.Journals.Write(a.txn.Record, journal.Entry{Wholes: trees}))
}

// recordOutcome has the turns count as undone or as in effect, if the action has settled that.
func (a *applier) recordOutcome() error {
	if !a.plan.Settles {
		return nil
	}
	outcome := journal.Outcome{Time: time.Now(), Part: a.partial, Incomplete: !a.plan.Complete}
	for _, skip := range a.plan.Skipped {
		if skip.Cause == Conflict {
			outcome.Forceable++
		}
		if skip.Cause == Conflict || (skip.Cause == Kept && !skip.isMinor() && !a.action.Redo) {
			outcome.Left = append(outcome.Left, skip.Path)
		}
	}
	if a.partial {
		outcome.Left = append(outcome.Left, a.Project)
	}
	return a.eachTurn(func(turn uint64, redo bool) error {
		outcome.Redo = redo
		return a.Journals.Write(turn, journal.Entry{Outcome: &outcome})
	})
}

// eachTurn calls f with each turn that has a journal and whose changes the action takes away or, with redo,
// brings back.
func (a *applier) eachTurn(f func(turn uint64, redo bool) error) (failure error) {
	turns := map[uint64]bool{}
	if !a.effect.Rewind {
		turns[a.effect.Of] = a.effect.Redo
	}
	for _, turn := range a.effect.Took {
		turns[turn] = false
	}
	for _, turn := range a.effect.Brought {
		turns[turn] = true
	}
	if a.action.Rewind == "" {
		turns[a.Number] = a.action.Redo
	}
	for turn, redo := range turns {
		if h, _ := a.Journals.Header(turn); h != nil { // one that is damaged or gone has no status
			failure = cmp.Or(failure, f(turn, redo))
		}
	}
	return failure
}
