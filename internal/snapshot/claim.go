package snapshot

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/index"
	"github.com/efr-dev/efr/internal/snapshot/journal"
	"github.com/efr-dev/efr/internal/snapshot/objects"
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

// holds also counts the directories that are made or removed on the way to a path.
func (c claim) holds(path string) bool {
	return !c.Narrow || slices.ContainsFunc(c.Trees, func(tree string) bool { return rules.Within(path, tree) || rules.Within(tree, path) })
}

func (c *Call) inBackground() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.background
}

func (c *Call) isJob() bool { return c.nextTurn == nil && c.inBackground() }

// othersClaims returns the claims that go before that of a call in the background: of the calls that run in
// the foreground of an index, and of an undo.
func (s *Store) othersClaims(ix *index.Index) func(path string) bool {
	s.mu.Lock()
	running, undone := slices.Collect(maps.Keys(s.running)), s.beingUndone
	s.mu.Unlock()
	running = slices.DeleteFunc(running, func(c *Call) bool { return c.inBackground() || !slices.Contains(c.live, ix) })
	return func(path string) bool {
		return undone[path] || slices.ContainsFunc(running, func(c *Call) bool { return c.claim.holds(path) })
	}
}

// Deliver records changes that a capture of an index found. Those that no event told of may have been
// found late, so their times say whose they are.
func (c *Call) Deliver(ix *index.Index, changes, surprises []objects.Change) {
	if len(changes)+len(surprises) == 0 {
		return
	}
	c.mu.Lock()
	turn, h, started, ended, background := c.turn, c.header, c.started, c.ended, c.background
	c.mu.Unlock()
	var during []objects.Change
	if ended == math.MaxInt64 {
		during = slices.Clone(changes)
	}
	for _, ch := range surprises {
		if started <= ch.After.Ctime && ch.After.Ctime <= ended {
			during = append(during, ch)
		}
	}
	if background {
		claimed := c.store.othersClaims(ix)
		during = slices.DeleteFunc(during, func(ch objects.Change) bool { return claimed(ch.Path) })
	}
	own, seen := journal.Entry{Call: c.number}, journal.Entry{Call: c.number, Unclaimed: true}
	for _, ch := range during {
		if c.claim.holds(ch.Path) {
			own.Changes = append(own.Changes, c.rescued(ch))
		} else if !background {
			seen.Changes = append(seen.Changes, ch)
		}
	}
	// If efr has misread a line, its changes are not lost: a forced undo of the turn by its number takes them.
	if len(seen.Changes) > 0 {
		c.store.Journals.Add(turn, &h, seen)
	}
	if len(own.Changes) > 0 {
		c.annotate(&own, cmp.Or(started, h.Started.UnixNano()))
		c.note(own.Changes)
		c.store.Journals.Add(turn, &h, own)
	}
}

// annotate says which changes of an entry may not be the call's, and which files are older than it.
func (c *Call) annotate(e *journal.Entry, started int64) {
	for _, ix := range c.live {
		if ix.GitDir {
			e.GitDirs = append(e.GitDirs, ix.Path)
		}
	}
	var dirs disk.DirCache
	defer dirs.Close()
	isBroadJob := c.isJob() && !c.claim.Narrow
	for _, ch := range e.Changes {
		switch {
		case c.lastAlive != 0 && ch.After.Ctime > c.lastAlive:
			e.Doubtful, e.Doubt = append(e.Doubtful, ch.Path), "changed after efrd had stopped"
		case isBroadJob && !ch.After.Absent(): // to bring back a deleted file can cost nobody's work
			e.Doubtful, e.Doubt = append(e.Doubtful, ch.Path), "changed while a job of the turn ran, perhaps by you"
		}
		if ch.After.IsFile() && ch.After.Inode != ch.Before.Inode && dirs.BornBefore(ch.Path, started) {
			e.Arrived = append(e.Arrived, ch.Path)
		}
	}
}

// note remembers changed paths for the call's rivals.
func (c *Call) note(changes []objects.Change) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.deliveries++; c.changed == nil {
		c.changed = map[string]struct{}{}
	}
	movedTo := map[uint64]bool{}
	for _, ch := range changes {
		c.changed[ch.Path], movedTo[ch.After.Inode] = struct{}{}, true
	}
	for _, ch := range changes {
		if ch.Before.Stored() && ch.After.Absent() && !movedTo[ch.Before.Inode] {
			c.kept += ch.Before.Size
		}
	}
}
