package snapshot

import (
	"io"
	"maps"
	"slices"

	"golang.org/x/sys/unix"
)

// spareOnlyCopies drops the steps that could take away what exists nowhere else. A redo would bring it back,
// but only for as long as the snapshots last.
func (p *planner) spareOnlyCopies() {
	if p.action.Redo || p.turn.Record != nil {
		return
	}
	lost := p.firstLost()
	for path, s := range p.steps {
		inGit := p.turn.gitDirOf(path) != ""
		switch {
		case s.vacated, !s.from.isFile(), s.from.sameContent(s.to):
		case !inGit && p.wasMovedIn(s):
			p.skip(path, Kept, "it was moved here, and may be the only copy")
		case lost != "" && s.to.absent() && !inGit && !p.turn.known[s.from.inode]:
			p.skip(path, Kept, "it may be the only copy of "+lost)
		case lost != "" && inGit && gitStash.MatchString(path):
			p.skip(path, Kept, "the stash may hold the only copy of "+lost)
		}
	}
}

// firstLost names a file that the turn has destroyed for good and that no build makes again, or is "".
func (p *planner) firstLost() string {
	git := newGitView(p.turn.Project)
	for _, path := range slices.Sorted(maps.Keys(p.skipped)) {
		before := p.changes[path].Before
		if cause := p.skipped[path].Cause; (cause == Lost || cause == Failed) && before.omit != rebuildable && !git.isOutput(path) {
			return shortPath(path, p.turn.Project)
		}
	}
	return ""
}

// wasMovedIn reports whether a step's file came from where no snapshot has seen it, and has no other name.
func (p *planner) wasMovedIn(s *step) bool {
	if !p.turn.arrived[s.path] || p.turn.known[p.changes[s.path].After.inode] {
		return false
	}
	linked := false
	_ = inParent(s.path, func(dir int, name string) (err error) { // in doubt it has one name
		_, linked, err = statAt(dir, name)
		return err
	})
	return !linked
}

// checkRoom drops the steps whose files the store lacks and has no room for, so that the rest can be undone.
func (p *planner) checkRoom(store string) {
	var disk unix.Statfs_t
	if unix.Statfs(store, &disk) != nil {
		return // storing then fails by itself, before anything has changed
	}
	room := int64(disk.Bavail) * disk.Bsize / 2 // the other half is for what is restored
	for _, s := range p.sortedSteps() {
		if s.vacated || !s.from.isFile() || s.from.size <= chunkSize || s.keepsFile() {
			continue
		}
		if s.from.stored() && p.objects.copyTo(io.Discard, s.from) == nil {
			continue
		}
		if s.from.size <= room {
			room -= s.from.size
		} else if reason := "the disk has no room for a copy of it (" + formatSize(s.from.size) + "); remove it yourself"; s.to.absent() {
			p.skip(s.path, Kept, reason)
		} else {
			p.skip(s.path, Failed, reason+", and undo again")
		}
	}
}
