package undo

import (
	"io"
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/index"
	"github.com/efr-dev/efr/internal/snapshot/journal"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// spareOnlyCopies drops the steps that could take away what exists nowhere else. A redo would bring it back,
// but only for as long as the snapshots last.
func (p *planner) spareOnlyCopies() {
	if p.action.Redo || p.turn.Record != nil {
		return
	}
	lost := p.firstLost()
	for path, s := range p.steps {
		inGit := p.turn.GitDirOf(path) != ""
		switch {
		case s.vacated, !s.from.IsFile(), s.from.SameContent(s.to):
		case !inGit && p.wasMovedIn(s):
			p.skip(path, Kept, "it was moved here, and may be the only copy")
		case lost != "" && s.to.Absent() && !inGit && !p.turn.Known[s.from.Inode]:
			p.skip(path, Kept, "it may be the only copy of "+lost)
		case lost != "" && inGit && gitStash.MatchString(path):
			p.skip(path, Kept, "the stash may hold the only copy of "+lost)
		}
	}
}

// firstLost names a file that the turn has destroyed for good and that no build makes again, or is "".
func (p *planner) firstLost() string {
	git := index.NewGitView(p.turn.Project)
	for _, path := range slices.Sorted(maps.Keys(p.skipped)) {
		before := p.changes[path].Before
		if cause := p.skipped[path].Cause; (cause == Lost || cause == Failed) && before.Omit != disk.Rebuildable && !git.IsOutput(path) {
			return journal.ShortPath(path, p.turn.Project)
		}
	}
	return ""
}

// wasMovedIn reports whether a step's file came from where no snapshot has seen it, and has no other name.
func (p *planner) wasMovedIn(s *step) bool {
	if !p.turn.Arrived[s.path] || p.turn.Known[p.changes[s.path].After.Inode] {
		return false
	}
	linked := false
	_ = disk.InParent(s.path, func(dir int, name string) (err error) { // in doubt it has one name
		_, linked, err = disk.StatAt(dir, name)
		return err
	})
	return !linked
}

// checkRoom drops the steps whose files the store lacks and has no room for, so that the rest can be undone.
func (p *planner) checkRoom(store string) {
	var space unix.Statfs_t
	if unix.Statfs(store, &space) != nil {
		return // storing then fails by itself, before anything has changed
	}
	room := int64(space.Bavail) * space.Bsize / 2 // the other half is for what is restored
	for _, s := range p.sortedSteps() {
		if s.vacated || !s.from.IsFile() || s.from.Size <= objects.ChunkSize || s.keepsFile() {
			continue
		}
		if s.from.Stored() && p.objects.CopyTo(io.Discard, s.from) == nil {
			continue
		}
		if s.from.Size <= room {
			room -= s.from.Size
		} else if reason := "the disk has no room for a copy of it (" + disk.FormatSize(s.from.Size) + "); remove it yourself"; s.to.Absent() {
			p.skip(s.path, Kept, reason)
		} else {
			p.skip(s.path, Failed, reason+", and undo again")
		}
	}
}
