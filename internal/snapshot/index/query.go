package index

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/efr-dev/efr/internal/snapshot/disk"
)

// Outside a project each call reads the trees that it names anew, and one word can name a whole disk.
const (
	maxOutsideEntries = 200_000
	maxOutsideBytes   = 8 << 30
)

// Survey walks a tree outside the project, and refuses one that is too large to store for one call.
func (ix *Index) Survey(ctx context.Context) error {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	ix.limit = maxOutsideEntries
	err := ix.refresh(ctx)
	ix.limit = 0
	var size int64
	for n := range ix.root.all() {
		if n.seen.Omit == disk.Covered {
			size += n.seen.Size
		}
	}
	if errors.Is(err, errTooMany) || size > max(maxOutsideBytes, ix.opts.MaxUntrackedFile) {
		return fmt.Errorf("%s is too large for a snapshot outside a project", ix.Path)
	}
	return err
}

// Revertible looks for something at or below path that a snapshot would lack.
func (ix *Index) Revertible(ctx context.Context, path string) error {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	if err := ix.refreshLive(ctx); err != nil {
		return err
	}
	top, exact := ix.nearest(disk.Relative(ix.Path, path))
	if !exact && top.seen.Omit == disk.Covered {
		return nil
	}
	ix.followBuildFolders()
	if top.seen.Omit == disk.Rebuildable {
		return ix.checkRebuildable(top, path)
	}
	lacking := nodeSet{}
	for n := range ix.omitted {
		lacking.put(n, n.seen.Omit != disk.Compiled && n.seen.Omit != disk.Special && n.under(top))
	}
	for _, l := range ix.sorted(maps.Keys(lacking)) {
		st := l.node.seen
		if st.Omit == disk.Covered {
			st.Omit = disk.Unreadable // it looked readable, but reading it failed
		}
		if st.Omit != disk.Rebuildable {
			return fmt.Errorf("%s %s", l.path, st.Why())
		}
		if err := ix.checkRebuildable(l.node, l.path); err != nil {
			return err
		}
	}
	return nil
}

// refreshLive leaves a tree that has just been surveyed as it is. The caller holds mu.
func (ix *Index) refreshLive(ctx context.Context) error {
	if !ix.live {
		return nil
	}
	return ix.refresh(ctx)
}

// Matching returns the paths that pass a test, which it remembers under key.
func (ix *Index) Matching(ctx context.Context, key string, match func(rel string) bool) (found []Found, err error) {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	if err := ix.refresh(ctx); err != nil {
		return nil, err
	}
	nodes := maps.Clone(ix.notable.view(ix, key, match).matches)
	shut := func(n *node) bool { return n.seen.IsDir() && n.seen.Omit == disk.Unreadable }
	for n := range ix.omitted {
		if shut(n) && (n.parent == nil || !shut(n.parent)) {
			nodes.put(n, true)
		}
	}
	for _, l := range ix.sorted(maps.Keys(nodes)) {
		st := l.node.seen
		found = append(found, Found{Rel: disk.Relative(ix.Path, l.path), Dir: st.IsDir(), Link: st.IsLink(), Tracked: ix.tracked(l), Unreadable: shut(l.node)})
	}
	return found, nil
}

// Matched lists the paths that have passed any test of [Index.Matching] that is still remembered.
func (ix *Index) Matched() (paths []string) {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	for _, v := range ix.notable.views {
		for n := range v.matches {
			paths = append(paths, ix.pathOf(n))
		}
	}
	return paths
}

// InBuildFolder reports whether a path lies within a folder that the snapshot leaves out.
func (ix *Index) InBuildFolder(path string) bool {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	n, exact := ix.nearest(disk.Relative(ix.Path, path))
	return !exact && n.seen.Omit == disk.Rebuildable
}

// UnreadablePaths lists the topmost paths that the last snapshot had to go without.
func (ix *Index) UnreadablePaths() (paths []string) {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	nodes := nodeSet{}
	for n := range ix.omitted {
		nodes.put(n, n.saved.Omit == disk.Unreadable && (n.parent == nil || n.parent.saved.Omit == disk.Covered))
	}
	for _, l := range ix.sorted(maps.Keys(nodes)) {
		paths = append(paths, l.path)
	}
	return paths
}

// LargeFiles lists the files that the last snapshot left out for their size, and that are worth saving when
// they are deleted: those that no build makes, up to the limit for an untracked file.
func (ix *Index) LargeFiles() (paths []string) {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	for n := range ix.omitted {
		if n.saved.Omit == disk.TooLarge && n.saved.Size <= ix.opts.MaxUntrackedFile {
			paths = append(paths, ix.pathOf(n))
		}
	}
	return paths
}

// LinkedFile is a name of a file that has several.
type LinkedFile struct {
	Path  string
	Inode uint64
}

// LinkedFiles lists those of the last snapshot.
func (ix *Index) LinkedFiles() (files []LinkedFile) {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	for n := range ix.linked {
		files = append(files, LinkedFile{ix.pathOf(n), n.saved.Inode})
	}
	return files
}

// Coverage is what the snapshots of a tree lack.
type Coverage struct {
	// LeftOut are the topmost paths that are left out, sorted. Sockets and devices do not count.
	LeftOut []LeftOut
	// Unwatched counts the folders that each snapshot has to list, since no more can be watched.
	Unwatched int
}

// LeftOut is a path that snapshots leave out.
type LeftOut struct {
	Path string
	disk.Stat
}

// Coverage looks at the tree as it is now, and reads no file.
func (ix *Index) Coverage(ctx context.Context) (coverage Coverage, err error) {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	if err := ix.refresh(ctx); err != nil {
		return coverage, err
	}
	for _, l := range ix.sorted(maps.Keys(ix.omitted)) {
		n := l.node
		if n.seen.Omit != disk.Covered && n.seen.Omit != disk.Special && (n.parent == nil || n.parent.seen.Omit == disk.Covered) {
			coverage.LeftOut = append(coverage.LeftOut, LeftOut{l.path, n.seen})
		}
	}
	if ix.Watcher == nil {
		for n := range ix.root.all() {
			if n.seen.IsDir() {
				coverage.Unwatched++
			}
		}
	} else if ix.outOfWatches {
		coverage.Unwatched = len(ix.polled)
	}
	return coverage, nil
}

// Progress counts the files of the running capture. The total is 0 while they are being counted.
func (ix *Index) Progress() (done, total int) { return int(ix.done.Load()), int(ix.total.Load()) }

// OpenFiles lists the files that a program may have open for writing: those that had a writer at the last
// capture, and those that are too large for one.
func (ix *Index) OpenFiles() (paths []string) {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	for _, n := range slices.Concat(slices.Collect(maps.Keys(ix.stale)), slices.Collect(maps.Keys(ix.mapped)), slices.Collect(maps.Keys(ix.omitted))) {
		if n.seen.IsFile() {
			paths = append(paths, ix.pathOf(n))
		}
	}
	slices.Sort(paths)
	return paths
}

// HasSnapshot reports whether there is one to bring up to date, rather than a first one to take.
func (ix *Index) HasSnapshot() bool {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	return !ix.root.saved.Absent()
}
