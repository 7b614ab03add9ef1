package undo

import (
	"cmp"
	"io"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// spareOnlyCopies holds back the steps that could take away what exists nowhere else. A redo would bring it
// back, but only for as long as the snapshots last.
func (p *planner) spareOnlyCopies() {
	if p.action.Redo || p.Record != nil {
		return
	}
	lost, missing := p.firstLost(), p.stillMissing()
	for _, s := range p.taken() {
		insisted := p.action.Force && p.isNamed(s)
		switch {
		case !s.from.IsFile() || !s.destroys() || insisted || p.delta.GitDirOf(s.Now) != "":
		case s.Arrived && !s.linked:
			s.skipFor(Kept, "it came from a file that was moved here, and may be the only copy")
		case lost != "" && s.to.Absent() && s.MovedFrom == nil:
			s.skipFor(Kept, "it may be the only copy of "+lost)
		case s.to.Absent() && s.MovedFrom == nil:
			for _, call := range s.Calls {
				if deleted := missing[call]; deleted != nil {
					s.skipFor(deleted.skip.Cause, "it may be the only copy of the old "+p.short(deleted.Path()))
				}
			}
		}
	}
}

// stillMissing returns, for each call that has deleted a file which does not come back now, the step of one such file.
// The call may have made another file of it, as gzip does.
func (p *planner) stillMissing() map[uint64]*step {
	missing := map[uint64]*step{}
	for _, s := range p.steps {
		deleted := s.Before.IsFile() && s.After.Absent() && s.MovedTo == nil
		if deleted && s.blocksUnit() && s.whole == nil && disk.MainFile(s.Now) == s.Now {
			for _, call := range s.Calls {
				missing[call] = cmp.Or(missing[call], s)
			}
		}
	}
	return missing
}

// firstLost names a file that the turn has destroyed for good and that no build makes again, or is "".
func (p *planner) firstLost() string {
	for _, s := range p.steps {
		if s.skip != nil && s.skip.Cause == Lost && !s.skip.Rebuildable && !s.followed && !s.Before.Absent() {
			return p.short(s.Path())
		}
	}
	return ""
}

// checkRoom holds back the steps whose files the store lacks and has no room for, so that the rest can be undone.
func (p *planner) checkRoom() {
	var space unix.Statfs_t
	if unix.Statfs(p.Dir, &space) != nil {
		return // storing then fails by itself, before anything has changed
	}
	room := int64(space.Bavail) * space.Bsize / 2 // the other half is for what is restored
	for _, s := range p.taken() {
		switch {
		case !s.destroys() || s.from.Size <= objects.ChunkSize || p.isStored(s.from):
		case s.from.Size <= room:
			room -= s.from.Size
		default:
			s.skipFor(Failed, "the disk has no room for a copy of it ("+disk.FormatSize(s.from.Size)+"); make room or remove it yourself")
		}
	}
}

// isStored reports whether the store has a sound copy of a file or a link.
func (p *planner) isStored(state objects.State) bool {
	return state.Stored() && p.reader.CopyTo(io.Discard, state) == nil
}
