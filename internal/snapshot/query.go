package snapshot

import (
	"context"
	"errors"
	"fmt"
	"maps"
)

// Outside a project each call reads the trees that it names anew, and one word can name a whole disk.
const (
	maxOutsideEntries = 200_000
	maxOutsideBytes   = 8 << 30
)

// survey walks a tree outside the project, and refuses one that is too large to store for one call.
func (ix *index) survey(ctx context.Context) error {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	ix.limit = maxOutsideEntries
	err := ix.refresh(ctx)
	ix.limit = 0
	var size int64
	for n := range ix.root.all() {
		if n.seen.omit == covered {
			size += n.seen.size
		}
	}
	if errors.Is(err, errTooMany) || size > max(maxOutsideBytes, ix.opts.MaxUntrackedFile) {
		return fmt.Errorf("%s is too large for a snapshot outside a project", ix.path)
	}
	return err
}

// revertible looks for something at or below path that a snapshot would lack.
func (ix *index) revertible(ctx context.Context, path string) error {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	if err := ix.refreshLive(ctx); err != nil {
		return err
	}
	top, exact := ix.nearest(relative(ix.path, path))
	if !exact && top.seen.omit == covered {
		return nil
	}
	lacking := nodeSet{}
	for n := range ix.omitted {
		lacking.put(n, n.seen.omit != rebuildable && n.seen.omit != special && n.under(top))
	}
	for _, l := range ix.sorted(maps.Keys(lacking)) {
		st := l.node.seen
		if st.omit == covered {
			st.omit = unreadable // it looked readable, but reading it failed
		}
		if st.omit != tooLarge || !ix.git.isOutput(l.path) {
			return fmt.Errorf("%s %s", l.path, st.why())
		}
	}
	return nil
}

// refreshLive leaves a tree that has just been surveyed as it is. The caller holds mu.
func (ix *index) refreshLive(ctx context.Context) error {
	if !ix.live {
		return nil
	}
	return ix.refresh(ctx)
}

// matching returns the paths that pass a test, which it remembers under key.
func (ix *index) matching(ctx context.Context, key string, match func(rel string) bool) (found []Found, err error) {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	if err := ix.refresh(ctx); err != nil {
		return nil, err
	}
	for _, l := range ix.sorted(maps.Keys(ix.notable.view(ix, key, match).matches)) {
		st := l.node.seen
		found = append(found, Found{Rel: relative(ix.path, l.path), Dir: st.isDir(), Link: st.isLink(), Tracked: ix.tracked(l)})
	}
	return found, nil
}

// tracks reports whether git tracks a path of the tree.
func (ix *index) tracks(ctx context.Context, path string) (bool, error) {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	if err := ix.refresh(ctx); err != nil {
		return false, err
	}
	n, exact := ix.nearest(relative(ix.path, path))
	if !exact {
		n = &node{}
	}
	return ix.tracked(located{path, n}), nil
}

// inBuildFolder reports whether a path lies within a folder that the snapshot leaves out.
func (ix *index) inBuildFolder(path string) bool {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	n, exact := ix.nearest(relative(ix.path, path))
	return !exact && n.seen.omit == rebuildable
}

// unreadablePaths lists the topmost paths that the last snapshot had to go without.
func (ix *index) unreadablePaths() (paths []string) {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	nodes := nodeSet{}
	for n := range ix.omitted {
		nodes.put(n, n.saved.omit == unreadable && (n.parent == nil || n.parent.saved.omit == covered))
	}
	for _, l := range ix.sorted(maps.Keys(nodes)) {
		paths = append(paths, l.path)
	}
	return paths
}

// largeFiles lists the files that the last snapshot left out for their size, and that are worth saving when
// they are deleted: those that no build makes, up to the limit for an untracked file.
func (ix *index) largeFiles() (paths []string) {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	for n := range ix.omitted {
		if n.saved.omit == tooLarge && n.saved.size <= ix.opts.MaxUntrackedFile && !ix.git.isOutput(ix.pathOf(n)) {
			paths = append(paths, ix.pathOf(n))
		}
	}
	return paths
}

// progress counts the files of the running capture. The total is 0 while they are being counted.
func (ix *index) progress() (done, total int) { return int(ix.done.Load()), int(ix.total.Load()) }
