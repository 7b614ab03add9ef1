package snapshot

import (
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/snapshot/index"
	"github.com/efr-dev/efr/internal/snapshot/journal"
)

// enter makes c a rival of the other conversations' running calls, and those of c.
func (s *Store) enter(c *Call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for other := range s.running {
		if other.conversation() != c.conversation() && !other.inBackground() && !c.inBackground() {
			other.addRival(c)
			c.addRival(other)
		}
	}
	s.running[c] = struct{}{}
}

func (c *Call) conversation() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.header.Conversation
}

func (c *Call) addRival(other *Call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rivals = append(c.rivals, other)
}

// leave takes the call off the list of those that run, and reports whether it changed anything.
func (c *Call) leave() (changed bool) {
	c.store.mu.Lock()
	delete(c.store.running, c)
	c.store.mu.Unlock()
	c.doubtRivals()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.named, c.ended = nil, min(c.ended, time.Now().UnixNano())
	return len(c.changed) > 0
}

// doubtRivals records which of the call's changes may be a rival's.
func (c *Call) doubtRivals() {
	c.mu.Lock()
	paths, rivals, sources, turn, h := slices.Sorted(maps.Keys(c.changed)), c.rivals, c.sources(), c.turn, c.header
	c.rivals = nil
	c.mu.Unlock()
	doubtful := slices.DeleteFunc(paths, func(path string) bool {
		return !slices.ContainsFunc(rivals, func(r *Call) bool { return r.mayHaveChanged(path, sources) && !r.onlySharesGitDir(path, h.Project) })
	})
	if len(doubtful) > 0 {
		c.store.Journals.Add(turn, &h, journal.Entry{Call: c.number, Doubtful: doubtful, Doubt: "another conversation may have changed it meanwhile"})
	}
}

// mayHaveChanged reports whether path changed during c. That is known for the indexes that were just
// captured, and for a call that has ended; otherwise all that c covers may have.
func (c *Call) mayHaveChanged(path string, captured []*index.Index) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, changed := c.changed[path]; changed || c.ended != math.MaxInt64 || !c.claim.holds(path) {
		return changed
	}
	return slices.ContainsFunc(c.sources(), func(ix *index.Index) bool {
		return !slices.Contains(captured, ix) && rules.Within(path, ix.Path) && (!ix.Shallow || path == ix.Path)
	})
}

// onlySharesGitDir reports whether c runs in another checkout of the repository that path lies in. Undo tells
// the checkouts of one git directory apart by itself.
func (c *Call) onlySharesGitDir(path, project string) bool {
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
