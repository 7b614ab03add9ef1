package snapshot

import (
	"cmp"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/index"
	"github.com/efr-dev/efr/internal/snapshot/journal"
	"github.com/efr-dev/efr/internal/snapshot/objects"
	"github.com/efr-dev/efr/internal/snapshot/undo"
)

// A claim is the paths whose changes can be a call's work. The zero value is every path.
type claim struct {
	Narrow bool
	Trees  []string
}

func claimOf(req Request) claim {
	if !req.Narrow {
		return claim{}
	}
	c := claim{Narrow: true}
	for _, path := range slices.Concat(req.Paths, req.Trees) {
		c.Trees = append(c.Trees, disk.RealName(path))
	}
	return c
}

// includes also counts the directories that are made or removed on the way to a path.
func (c claim) includes(path string) bool {
	return !c.Narrow || slices.ContainsFunc(c.Trees, func(tree string) bool { return rules.Within(path, tree) || rules.Within(tree, path) })
}

func (c *Recording) inBackground() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.background
}

func (c *Recording) isJob() bool { return c.nextTurn == nil && c.inBackground() }

// othersClaims returns the claims that go before that of a call in the background: of the calls that run in
// the foreground of an index, and of an undo.
func (s *Store) othersClaims(ix *index.Index) func(path string) bool {
	s.mu.Lock()
	running, undone := slices.Collect(maps.Keys(s.running)), s.beingUndone
	s.mu.Unlock()
	running = slices.DeleteFunc(running, func(c *Recording) bool { return c.inBackground() || !slices.Contains(c.live, ix) })
	return func(path string) bool {
		return isUndone(undone, path) || slices.ContainsFunc(running, func(c *Recording) bool { return c.claim.includes(path) })
	}
}

// isUndone reports whether the running undo changes a path, or keeps a file there for a moment.
func isUndone(paths map[string]bool, path string) bool {
	if len(paths) == 0 {
		return false
	}
	return paths[path] || strings.Contains(path, "/"+undo.TempPrefix) || disk.HasAncestor(path, func(dir string) bool { return paths[dir] })
}

// Deliver records what a capture of an index found.
func (c *Recording) Deliver(ix *index.Index, found index.Findings) {
	c.mu.Lock()
	turn, h, started, ended, background := c.turn, c.header, c.started, c.ended, c.background
	c.mu.Unlock()
	var during []objects.Change
	if ended == math.MaxInt64 {
		during = slices.Clone(found.Changes)
	}
	// A change that no event told of may have been found late, so its time says whose it is.
	for _, ch := range found.Unreported {
		if started <= ch.After.Ctime && ch.After.Ctime <= ended {
			during = append(during, ch)
		}
	}
	theirs := func(string) bool { return false }
	if background {
		theirs = c.store.othersClaims(ix)
	}
	own, seen := journal.Entry{Call: c.number}, journal.Entry{Call: c.number, Unclaimed: true}
	for _, move := range found.Moves {
		switch {
		case theirs(move.From), theirs(move.To):
		case c.claim.includes(move.From), c.claim.includes(move.To):
			own.Moves = append(own.Moves, move)
		default:
			seen.Moves = append(seen.Moves, move)
		}
	}
	// A call that can write a file can write it under all of its names.
	inodes, mainFiles := map[uint64]bool{}, map[string]bool{}
	for _, ch := range during {
		if ch.Before.IsFile() && c.claim.includes(ch.Path) {
			inodes[ch.Before.Inode] = true
		}
	}
	for _, ch := range during {
		switch {
		case theirs(ch.Path):
		case c.claim.includes(ch.Path), inodes[ch.Before.Inode] && ch.After.Inode == ch.Before.Inode:
			mainFiles[disk.MainFile(ch.Path)] = true
			own.Changes = append(own.Changes, c.rescued(ch))
		default:
			seen.Changes = append(seen.Changes, ch)
		}
	}
	own.Built = slices.DeleteFunc(slices.Clone(found.Built), func(folder string) bool { return theirs(folder) || !c.leavesUnsaved(folder) })
	// If efr has misread a line, its changes are not lost: a forced undo of the turn by its number takes them.
	if len(seen.Changes)+len(seen.Moves) > 0 && !background {
		c.store.Journals.Add(turn, &h, seen)
	}
	own.Wholes = slices.Concat(c.openWholes(found.Opened, own.Changes), c.closeWholes(found.Closed))
	if len(own.Changes)+len(own.Moves)+len(own.Built)+len(own.Wholes) == 0 {
		return
	}
	if len(own.Changes) > 0 {
		own.Links, own.Survivors, own.Forerunners = found.Links, c.survivors(own.Changes), found.Forerunners
	}
	c.annotate(&own, found.Origins, cmp.Or(started, h.Started.UnixNano()))
	c.note(own)
	for _, unchanged := range found.Companions {
		if mainFiles[disk.MainFile(unchanged.Path)] {
			own.Changes = append(own.Changes, unchanged) // so that a forced undo has its old contents
		}
	}
	c.store.Journals.Add(turn, &h, own)
}

// leavesUnsaved reports whether the call can have written in a build folder at a path that has no index of its own.
func (c *Recording) leavesUnsaved(folder string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.claim.Narrow || slices.ContainsFunc(c.claim.Trees, func(tree string) bool {
		saved := slices.ContainsFunc(c.sources(), func(ix *index.Index) bool { return rules.Within(tree, ix.Path) && rules.Within(ix.Path, folder) })
		return !saved && (rules.Within(tree, folder) || rules.Within(folder, tree))
	})
}

// openWholes picks those in which the call has its first change of this capture.
func (c *Recording) openWholes(wholes []objects.TreeChange, changes []objects.Change) (opened []objects.TreeChange) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, w := range wholes {
		if !slices.Contains(c.wholes, w.Path) && slices.ContainsFunc(changes, func(ch objects.Change) bool { return rules.Within(ch.Path, w.Path) }) {
			c.wholes, opened = append(c.wholes, w.Path), append(opened, w)
		}
	}
	return opened
}

// closeWholes picks the git directories that the call has opened.
func (c *Recording) closeWholes(wholes []objects.TreeChange) (closed []objects.TreeChange) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, w := range wholes {
		if at := slices.Index(c.wholes, w.Path); at >= 0 {
			c.wholes = slices.Delete(c.wholes, at, at+1)
			if w.Git && w.Closed {
				closed = append(closed, w)
			}
		}
	}
	return closed
}

// annotate says which changes of an entry may not be the call's, and which files are older than it. A narrow
// call has named whatever it moved in, so a snapshot holds the source of each file that it has made.
func (c *Recording) annotate(e *journal.Entry, origins map[string]index.Origin, started int64) {
	for _, w := range e.Wholes {
		if w.Git && !w.Closed && filepath.Base(w.Path) != ".git" {
			e.GitDirs = append(e.GitDirs, w.Path)
		}
	}
	isBroadJob := c.isJob() && !c.claim.Narrow
	if isBroadJob {
		e.Doubt = "changed while a job of the turn ran, perhaps by you"
	}
	var dirs disk.DirCache
	defer dirs.Close()
	for _, ch := range e.Changes {
		switch {
		case c.lastAlive != 0 && ch.After.Ctime > c.lastAlive:
			e.Doubtful, e.Doubt = append(e.Doubtful, ch.Path), "changed after efrd had stopped"
		case isBroadJob && !ch.After.Absent(): // to bring back a deleted file can cost nobody's work
			e.Doubtful = append(e.Doubtful, ch.Path)
		}
		isNewHere := (ch.After.IsFile() || ch.After.IsDir()) && ch.After.Inode != ch.Before.Inode
		switch {
		case c.claim.Narrow && !ch.After.IsFile(), origins[ch.Path] == index.Renamed:
		case !c.claim.Narrow && origins[ch.Path] == index.Remade, isNewHere && dirs.Birth(ch.Path) < started:
			e.Arrived = append(e.Arrived, ch.Path)
		}
	}
}

// note remembers changed paths for the calls that overlap with it.
func (c *Recording) note(e journal.Entry) {
	changes := e.Changes
	if len(changes)+len(e.Moves) == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deliveries++
	for _, move := range e.Moves {
		c.changed.add(move.From)
		c.changed.add(move.To)
	}
	movedTo := map[uint64]bool{}
	for _, ch := range changes {
		c.changed.add(ch.Path)
		movedTo[ch.After.Inode] = true
	}
	for _, ch := range changes {
		if ch.Before.Stored() && ch.After.Absent() && !movedTo[ch.Before.Inode] {
			c.kept += ch.Before.Size
		}
	}
}
