package index

import (
	"context"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// Undo treats a git directory and a program's store as wholes, so it needs to know all that was in one,
// and not only what a call changed there. A capture therefore stores such a folder as a tree.

// storeMarkers are files by which the data folders of database servers are known wherever they lie.
var storeMarkers = []string{"PG_VERSION", "ibdata1", "WiredTiger", "data.mdb", "appendonlydir"}

// storedTree is a folder's last snapshot in the store. It holds for as long as the epoch does.
type storedTree struct {
	tree  objects.State
	epoch int64
}

// whole is the git directory or the store that a folder is or lies in. The zero value is neither.
type whole struct {
	top *node
	git bool
}

// wholes are those in which the running capture has found a change.
type wholes struct {
	of      map[*node]whole
	opened  map[*node]bool
	changes []objects.TreeChange
}

func (n *node) has(name string) bool { return n.dir != nil && n.dir.children[name] != nil }

// wholeOf returns the whole that n is or lies in. A store is the outermost folder that could be one, within
// the nearest work tree.
func (ix *Index) wholeOf(n *node) whole {
	switch {
	case n == nil:
		return whole{}
	case !n.seen.IsDir() && !n.saved.IsDir():
		return ix.wholeOf(n.parent)
	}
	w, known := ix.wholes.of[n]
	if known {
		return w
	}
	switch w = ix.wholeOf(n.parent); {
	case w.git:
	case n.name == ".git", n == ix.root && ix.GitDir:
		w = whole{n, true}
	case n.has(".git"):
		w = whole{}
	case w.top != nil:
	case n.has("HEAD") && n.has("objects") && n.has("refs"):
		w = whole{n, true}
	case ix.isStore(n):
		w = whole{top: n}
	}
	ix.wholes.of[n] = w
	return w
}

func (ix *Index) isStore(n *node) bool {
	if (n == ix.root && ix.live) || (n.seen.Omit != disk.Covered || n.saved.Omit != disk.Covered) {
		return false
	}
	path := ix.pathOf(n)
	mayBe := strings.HasPrefix(n.name, ".") || slices.ContainsFunc(storeMarkers, n.has) || ix.git.Ignored(path, true)
	return mayBe && !ix.git.mayTrack(path)
}

// openWholes stores the wholes in which the tasks have found the first change, as they were before it.
// The caller holds saving and mu.
func (ix *Index) openWholes(tasks []fileTask) {
	for _, task := range tasks {
		if c := (objects.Change{Before: task.node.saved, After: task.result}); !c.Matters() {
			continue
		}
		w := ix.wholeOf(task.node)
		if w.top == nil || ix.wholes.opened[w.top] {
			continue
		}
		ix.wholes.opened[w.top] = true
		// On a full disk undo goes by the changed files alone.
		if before, err := ix.storeTree(w.top); err == nil {
			change := objects.TreeChange{Path: ix.pathOf(w.top), Git: w.git, Before: before}
			if ix.live {
				change.Index = ix.Path
			}
			ix.wholes.changes = append(ix.wholes.changes, change)
		}
	}
}

// closeWholes tells the followers what the capture's git directories have become. The caller holds saving.
func (ix *Index) closeWholes() {
	var closed []objects.TreeChange
	ix.mu.Lock()
	for _, change := range ix.wholes.changes {
		var err error
		if change.Git {
			change.After, err = ix.treeAt(change.Path)
		}
		change.Closed = err == nil
		closed = append(closed, change)
	}
	ix.mu.Unlock()
	if len(closed) > 0 {
		for _, f := range slices.Concat(ix.followers, ix.Retired) {
			f.Deliver(ix, Findings{Closed: closed})
		}
	}
}

// Tree stores a path as it is now, and returns it as a tree if it is a folder. The caller holds the objects.
func (ix *Index) Tree(ctx context.Context, path string) (tree objects.State, err error) {
	unlock, err := ix.lockSaving(ctx)
	if err != nil {
		return tree, err
	}
	defer unlock()
	if err := ix.capture(ctx, HashWhenFull); !ix.complete {
		return tree, err
	}
	ix.mu.Lock()
	defer ix.mu.Unlock()
	return ix.treeAt(path)
}

func (ix *Index) treeAt(path string) (objects.State, error) {
	n, exact := ix.nearest(disk.Relative(ix.Path, path))
	if !exact {
		return objects.State{}, nil
	}
	return ix.storeTree(n)
}

// storeTree stores the last snapshot of n. Listings are small and undo needs them, so they may use the
// floor of free disk.
func (ix *Index) storeTree(n *node) (objects.State, error) {
	w := objects.NewWriter(ix.store.Objects, 0)
	tree := n.putTree(w, ix.store.Objects.Epoch()+ix.treeFailures)
	err := w.Close()
	if err != nil {
		ix.treeFailures++
	}
	return tree, err
}

func (n *node) putTree(w *objects.Writer, epoch int64) objects.State {
	switch {
	case !n.saved.IsDir() || n.saved.Omit != disk.Covered:
		return n.saved
	case n.dir == nil:
		return w.PutTree(n.saved.Stat, nil)
	case n.dir.stored != nil && n.dir.stored.epoch == epoch:
		return n.dir.stored.tree
	}
	listing := objects.Listing{}
	for name, c := range n.dir.children {
		if !c.saved.Absent() {
			listing[name] = c.putTree(w, epoch)
		}
	}
	n.dir.stored = &storedTree{w.PutTree(n.saved.Stat, listing), epoch}
	return n.dir.stored.tree
}

// forgetTrees notes that the snapshot of n has changed, and so that of each folder above it.
func (n *node) forgetTrees() {
	for ; n != nil; n = n.parent {
		if n.dir != nil {
			n.dir.stored = nil
		}
	}
}
