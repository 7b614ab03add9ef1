package undo

import (
	"fmt"
	"maps"
	"slices"

	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/journal"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// checkMovedOn holds a step back if a later turn has taken its file elsewhere. An undo at the old path would leave it there.
func (p *planner) checkMovedOn(s *step) {
	if s.Now == "" || !s.from.Absent() || s.After.Absent() || p.isNamedAndGone(s) || p.delta.GitDirOf(s.Now) != "" {
		return
	}
	now, turn := p.later.movedOn(s.Now)
	if turn == 0 {
		return
	}
	switch reason := fmt.Sprintf("turn %d has moved it to %s; undo that turn first", turn, p.short(now)); {
	case p.action.Force: // the old contents come back all the same
		p.notes = append(p.notes, Skip{Path: s.Now, Cause: Kept, Reason: reason})
	case s.to.Absent():
		s.skipFor(Kept, reason)
	default:
		s.skipFor(Conflict, reason)
	}
}

// checkFolderAt holds the rename of a folder back if that is no longer at its far end.
func (p *planner) checkFolderAt(far, s *step) {
	tree, isOneEntry := p.delta.TreeOf(s.Then)
	switch move := (objects.Move{From: s.Then, To: far.Now, Folder: far.After, Tree: tree}); {
	case far.skip != nil:
	case !far.from.IsDir():
		s.obstruct("it was moved to " + p.short(far.Path()) + ", which is gone")
	case isOneEntry && !p.isStillThere(p.reader, move):
		p.objectTo(s, "it was moved to "+p.short(far.Path())+", which is another folder now")
	}
}

// recallGoneFolders has each folder that was renamed, and has been deleted since, count as deleted from its old
// place. It then comes back from the snapshots, as a file does.
func (src Source) recallGoneFolders(s subject) {
	reader := &objects.Reader{Objects: src.Objects}
	for _, move := range s.delta.RenamesWithTrees() {
		if s.isStillThere(reader, move) {
			continue
		}
		if _, turn := s.later.movedOn(move.To); turn != 0 {
			continue
		}
		var contents []objects.Change
		everywhere := func(string, objects.Listing, objects.Listing) bool { return true }
		err := reader.Compare(move.From, move.Tree, objects.State{}, everywhere, func(c objects.Change) { contents = append(contents, c) })
		if err == nil { // otherwise the plan says that the folder is gone
			s.delta.NoteDeleted(move, contents)
		}
	}
}

// isStillThere reports whether a renamed folder is in its new place. Its inode is not enough to tell: it gets a new
// one when an undo brings it back after a delete, and when git checks another branch out and then this one again.
func (s subject) isStillThere(reader *objects.Reader, move objects.Move) bool {
	st, err := disk.StatPath(move.To)
	switch {
	case err != nil, st.Inode == move.Folder.Inode:
		return true
	case !st.IsDir():
		return false
	case move.Tree.IsTree():
		return sharesAName(reader, s.delta, move)
	}
	return s.later.hasRestored(st.Inode)
}

// sharesAName reports whether the folder in a move's new place has an entry in common with the one that was moved.
func sharesAName(reader *objects.Reader, d *journal.Delta, move objects.Move) bool {
	listing, err := reader.List(move.Tree)
	if err != nil {
		return true
	}
	isChanged := func(name string) bool {
		_, changed := d.Left(disk.Join(move.To, name))
		return changed
	}
	// A turn that has changed every entry may have made the folder anew itself, and its steps restore them all.
	if !slices.ContainsFunc(slices.Collect(maps.Keys(listing)), func(name string) bool { return !isChanged(name) }) {
		return true
	}
	isRelated := false
	err = disk.InDir(move.To, func(_ int, names []string) {
		isRelated = slices.ContainsFunc(names, func(name string) bool { return isChanged(name) || !listing[name].Absent() })
	})
	return err != nil || isRelated
}
