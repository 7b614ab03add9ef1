package index

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/efr-dev/efr/internal/snapshot/disk"
)

// The watch is blind to a write through a hard link that was made outside the tree after we last looked,
// and to a mount. Looking at files that had no event finds those.

const (
	// smallTree is how many paths outside git's directories are cheap enough to stat at each capture.
	smallTree = 200
	// quickAudit is how many paths an audit looks at in about two milliseconds.
	quickAudit = 800
	// An audit waits for auditPause, and for auditShare times what the last one took, so that calls
	// that come back to back do not feel it.
	auditPause = 10 * time.Second
	auditShare = 200
)

// auditClock spaces out the audits of one index.
type auditClock struct {
	turn    uint64
	next    time.Time
	running bool
}

// suspectSmallTree has the next refresh look at every file, if there are few. The caller holds mu.
func (ix *Index) suspectSmallTree() {
	var files []*node
	left := ix.store.SmallTree
	small := ix.root.walk(func(n *node) bool { return !n.dir.inGit }, func(n *node) bool {
		if n.seen.IsFile() {
			files = append(files, n)
		}
		left--
		return left >= 0
	})
	if small {
		for _, n := range files {
			ix.hint(n, suspect)
		}
	}
}

// AuditSoon starts an audit in the background, at most once for a turn.
func (ix *Index) AuditSoon(turn uint64) {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	clock, start := &ix.audits, time.Now()
	if clock.next.IsZero() {
		clock.next = start.Add(auditPause) // the index has just been walked
	}
	if clock.running || clock.turn == turn || start.Before(clock.next) {
		return
	}
	clock.turn, clock.running = turn, true
	ix.store.Spawn(func(ctx context.Context) {
		ix.Audit(ctx)
		ix.mu.Lock()
		defer ix.mu.Unlock()
		clock.next, clock.running = time.Now().Add(max(auditPause, auditShare*time.Since(start))), false
	})
}

// AuditIfSmall audits a tree for which that takes no time that a user would feel.
func (ix *Index) AuditIfSmall(ctx context.Context) {
	ix.mu.Lock()
	small := ix.root.hasAtMost(quickAudit)
	ix.mu.Unlock()
	if small {
		ix.Audit(ctx)
	}
}

// Audit compares the watched directories with the disk and leaves a hint at each difference. It holds
// the lock for one directory at a time.
func (ix *Index) Audit(ctx context.Context) {
	ix.mu.Lock()
	dirs := slices.Concat(slices.Collect(maps.Values(ix.watches))...)
	ix.mu.Unlock()
	for _, n := range dirs {
		if ctx.Err() != nil {
			return
		}
		ix.mu.Lock()
		path := ix.pathOf(n)
		ix.mu.Unlock()
		onDisk := map[string]disk.Stat{}
		err := disk.InDir(path, func(dir int, names []string) {
			for _, name := range names {
				onDisk[name], _, _ = disk.StatAt(dir, name) // a name that fails is looked at again
			}
		})
		ix.mu.Lock()
		// A folder that is gone has an event on its way, which may be that of a move.
		if n.dir.watch != 0 && !disk.Gone(err) {
			ix.compare(n, onDisk, err)
		}
		ix.mu.Unlock()
	}
}

func (ix *Index) compare(n *node, onDisk map[string]disk.Stat, err error) {
	if err != nil {
		ix.hint(n, replaced)
		return
	}
	for name, st := range onDisk {
		if c := n.dir.children[name]; c == nil || (c.seen.Omit != disk.Excluded && c.seen.Bare() != st.Bare()) {
			ix.hintName(n, name, suspect)
		}
	}
	for name, c := range n.dir.children {
		if _, ok := onDisk[name]; !ok && !c.seen.Absent() {
			ix.hintName(n, name, suspect)
		}
	}
}
