package snapshot

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/efr-dev/efr/internal/rules"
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
		c.Trees = append(c.Trees, realName(path))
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
func (s *Store) othersClaims(ix *index) func(path string) bool {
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
func (c *Call) Deliver(ix *index, changes, surprises []change) {
	if len(changes)+len(surprises) == 0 {
		return
	}
	c.mu.Lock()
	turn, h, started, ended, background := c.turn, c.header, c.started, c.ended, c.background
	c.mu.Unlock()
	var during []change
	if ended == math.MaxInt64 {
		during = slices.Clone(changes)
	}
	for _, ch := range surprises {
		if started <= ch.After.ctime && ch.After.ctime <= ended {
			during = append(during, ch)
		}
	}
	if background {
		claimed := c.store.othersClaims(ix)
		during = slices.DeleteFunc(during, func(ch change) bool { return claimed(ch.Path) })
	}
	own, seen := entry{Call: c.number}, entry{Call: c.number, Unclaimed: true}
	for _, ch := range during {
		if c.claim.holds(ch.Path) {
			own.Changes = append(own.Changes, c.rescued(ch))
		} else if !background {
			seen.Changes = append(seen.Changes, ch)
		}
	}
	// If efr has misread a line, its changes are not lost: a forced undo of the turn by its number takes them.
	if len(seen.Changes) > 0 {
		c.store.journals.add(turn, &h, seen)
	}
	if len(own.Changes) > 0 {
		c.annotate(&own, cmp.Or(started, h.Started.UnixNano()))
		c.note(own.Changes)
		c.store.journals.add(turn, &h, own)
	}
}

// annotate says which changes of an entry may not be the call's, and which files are older than it.
func (c *Call) annotate(e *entry, started int64) {
	for _, ix := range c.live {
		if ix.gitDir {
			e.GitDirs = append(e.GitDirs, ix.path)
		}
	}
	var dirs dirCache
	defer dirs.close()
	isBroadJob := c.isJob() && !c.claim.Narrow
	for _, ch := range e.Changes {
		switch {
		case c.lastAlive != 0 && ch.After.ctime > c.lastAlive:
			e.Doubtful, e.Doubt = append(e.Doubtful, ch.Path), "changed after efrd had stopped"
		case isBroadJob && !ch.After.absent(): // to bring back a deleted file can cost nobody's work
			e.Doubtful, e.Doubt = append(e.Doubtful, ch.Path), "changed while a job of the turn ran, perhaps by you"
		}
		if ch.After.isFile() && ch.After.inode != ch.Before.inode && dirs.bornBefore(ch.Path, started) {
			e.Arrived = append(e.Arrived, ch.Path)
		}
	}
}

// note remembers changed paths for the call's rivals.
func (c *Call) note(changes []change) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.deliveries++; c.changed == nil {
		c.changed = map[string]struct{}{}
	}
	movedTo := map[uint64]bool{}
	for _, ch := range changes {
		c.changed[ch.Path], movedTo[ch.After.inode] = struct{}{}, true
	}
	for _, ch := range changes {
		if ch.Before.stored() && ch.After.absent() && !movedTo[ch.Before.inode] {
			c.kept += ch.Before.size
		}
	}
}
