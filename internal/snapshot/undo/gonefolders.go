package undo

import (
	"slices"

	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/journal"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// recallGoneFolders has each folder that was renamed, and has been deleted since, count as deleted from its old
// place. It then comes back from the snapshots, as a file does.
func (src Source) recallGoneFolders(d *journal.Delta) {
	reader := &objects.Reader{Objects: src.Objects}
	for _, move := range d.RenamesWithTrees() {
		if !isGone(reader, d, move) {
			continue
		}
		var contents []objects.Change
		everywhere := func(string, objects.Listing, objects.Listing) bool { return true }
		err := reader.Compare(move.From, move.Tree, objects.State{}, everywhere, func(c objects.Change) { contents = append(contents, c) })
		if err == nil { // otherwise the plan says that the folder is gone
			d.NoteDeleted(move, contents)
		}
	}
}

// isGone reports whether a renamed folder's new place holds no folder, or one that has nothing in common with it.
// Its inode is not enough to tell, since the undo of a later delete gives it a new one.
func isGone(reader *objects.Reader, d *journal.Delta, move objects.Move) bool {
	st, err := disk.StatPath(move.To)
	switch {
	case err != nil, st.Inode == move.Folder.Inode:
		return false
	case !st.IsDir():
		return true
	}
	listing, err := reader.List(move.Tree)
	if err != nil || len(listing) == 0 {
		return false
	}
	isRelated := false
	err = disk.InDir(move.To, func(_ int, names []string) {
		isRelated = slices.ContainsFunc(names, func(name string) bool {
			_, changed := d.Left(disk.Join(move.To, name))
			return changed || !listing[name].Absent()
		})
	})
	return err == nil && !isRelated
}
