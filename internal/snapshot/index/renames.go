package index

import (
	"slices"

	"golang.org/x/sys/unix"
)

// A renamed file is known by its inode. If the same call also replaces it, as in `mv a z; sed -i … z`, only the
// watch can tell that the two names are the ends of a move.

// renameLog follows files from name to name through a watcher's events.
type renameLog struct {
	// earlierNames holds the names that a file has had, and those of the files that it has replaced.
	earlierNames map[event][]event
	// moving holds those of a file that has left a watched name, by the cookie of its rename.
	moving map[uint32][]event
}

func (l renameLog) note(e event, mask, cookie uint32) {
	const maxNames = 8 // the first ones count, and a file may be saved without end
	names := l.earlierNames[e]
	delete(l.earlierNames, e)
	switch {
	case mask&unix.IN_MOVED_FROM != 0:
		if len(l.moving) >= maxEvents {
			clear(l.moving) // those files have left for good
		}
		l.moving[cookie] = append(names, e)
	case mask&unix.IN_MOVED_TO != 0:
		names = slices.Concat(names, l.moving[cookie])
		delete(l.moving, cookie)
		if len(l.earlierNames) < maxEvents {
			l.earlierNames[e] = names[:min(len(names), maxNames)]
		}
	}
}

// findForerunners returns, for each file that is new and goes back to one which has left its place, the inode of that.
// The caller holds mu.
func (ix *Index) findForerunners(earlierNames map[event][]event) map[*node]uint64 {
	forerunners := map[*node]uint64{}
	for e, names := range earlierNames {
		n := ix.workFileAt(e)
		if n == nil || !n.seen.IsFile() {
			continue
		}
		for _, name := range names {
			if old := ix.workFileAt(name); old != nil && old.saved.IsFile() && old.seen.Absent() && old.saved.Inode != n.seen.Inode {
				forerunners[n] = old.saved.Inode
				break
			}
		}
	}
	return forerunners
}

// workFileAt returns the node of a watched name outside git's directories, or nil.
func (ix *Index) workFileAt(e event) *node {
	for _, dir := range ix.watches[e.watch] {
		if n := dir.dir.children[e.name]; n != nil && !dir.dir.inGit {
			return n
		}
	}
	return nil
}
