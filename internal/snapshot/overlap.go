package snapshot

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/snapshot/index"
	"github.com/efr-dev/efr/internal/snapshot/journal"
)

// enter adds c to the running calls, and notes that it overlaps with those of other conversations.
func (s *Store) enter(c *Recording) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for other := range s.running {
		if other.conversation() != c.conversation() && !other.inBackground() && !c.inBackground() {
			other.addOverlapping(c)
			c.addOverlapping(other)
		}
	}
	s.running[c] = struct{}{}
}

func (c *Recording) conversation() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.header.Conversation
}

func (c *Recording) addOverlapping(other *Recording) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.overlapping = append(c.overlapping, other)
}

// leave takes the call off the list of those that run, and reports whether it changed anything.
func (c *Recording) leave() (changed bool) {
	c.store.mu.Lock()
	delete(c.store.running, c)
	c.store.mu.Unlock()
	c.doubtOverlaps()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.named, c.ended = nil, min(c.ended, time.Now().UnixNano())
	return !c.changed.isEmpty()
}

// doubtOverlaps records which of the call's changes may be the work of an overlapping call.
func (c *Recording) doubtOverlaps() {
	c.mu.Lock()
	overlapping, sources, turn, h := c.overlapping, c.sources(), c.turn, c.header
	c.overlapping = nil
	c.mu.Unlock()
	if len(overlapping) == 0 {
		return
	}
	doubtful := slices.DeleteFunc(c.changedPaths(turn), func(path string) bool {
		return !slices.ContainsFunc(overlapping, func(r *Recording) bool {
			return r.mayHaveChanged(path, sources) && !r.onlySharesGitDir(path, h.Project)
		})
	})
	if len(doubtful) > 0 {
		c.store.Journals.Add(turn, &h, journal.Entry{Call: c.number, Doubtful: doubtful, Doubt: "another conversation may have changed it meanwhile"})
	}
}

// changedPaths reads them from the journal, sorted.
func (c *Recording) changedPaths(turn uint64) (paths []string) {
	_ = c.store.Journals.Read(turn, func(e journal.Entry) error { // a damaged journal cannot be undone
		if e.Call != c.number || e.Unclaimed {
			return nil
		}
		for _, move := range e.Moves {
			paths = append(paths, move.From, move.To)
		}
		for _, ch := range e.Changes {
			if ch.Matters() {
				paths = append(paths, ch.Path)
			}
		}
		return nil
	})
	slices.Sort(paths)
	return slices.Compact(paths)
}

// mayHaveChanged reports whether path changed during c. That is known for the indexes that were just
// captured, and for a call that has ended; otherwise all that c covers may have.
func (c *Recording) mayHaveChanged(path string, captured []*index.Index) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if changed := c.changed.has(path); changed || c.ended != math.MaxInt64 || !c.claim.includes(path) {
		return changed
	}
	return slices.ContainsFunc(c.sources(), func(ix *index.Index) bool {
		return !slices.Contains(captured, ix) && rules.Within(path, ix.Path) && (!ix.Shallow || path == ix.Path)
	})
}

// onlySharesGitDir reports whether c runs in another checkout of the repository that path lies in. Undo tells
// the checkouts of one git directory apart by itself.
func (c *Recording) onlySharesGitDir(path, project string) bool {
	c.mu.Lock()
	other := c.header.Project
	c.mu.Unlock()
	if other == "" || project == "" || other == project || !strings.Contains(path, ".git/") {
		return false
	}
	ours, _ := gitrepo.Holding(project)
	theirs, _ := gitrepo.Holding(other)
	return ours.GitDir != theirs.GitDir && ours.CommonDir == theirs.CommonDir && rules.Within(path, ours.CommonDir)
}
