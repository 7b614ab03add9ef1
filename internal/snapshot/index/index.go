// Package index follows a tree on disk, stores what changes in it, and tells the running calls.
package index

import (
	"context"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// Index follows one tree on disk: a project, a shared git directory, or a path outside that a call names.
// A refresh brings each node's stat up to date and reads no file; a capture then stores what differs.
type Index struct {
	store *Shared
	// live is set for a tree that is watched and kept between calls.
	live bool
	// Shallow leaves the entries of the root, a directory, out.
	Shallow bool
	// limit, if set, is how many entries a refresh may meet.
	limit int64

	// saving is held through a capture, which takes mu only for moments, so that the rules need not
	// wait for a first snapshot. It guards the fields down to mu.
	saving chan struct{}
	// followers are the running calls, and Retired stand for the last few that ended.
	followers, Retired []Follower
	losses             int64
	// complete says that the last capture came to every path, though it may not have stored them all.
	complete bool
	log      indexLog
	// done and total count the files of the running capture.
	done, total atomic.Int64

	mu sync.Mutex
	tree
	loaded    bool
	capturing bool
	opts      *Options
	// excluded lists, for a directory's path, the names in it that are left out.
	excluded map[string][]string
	git      *GitView
	gitIndex disk.Stat

	Watcher *watcher
	watches map[int32][]*node
	// rewalk says that the hints cannot be trusted to be complete.
	rewalk bool

	// stale holds the nodes that the next capture must look at; true marks a change that no event told of.
	stale map[*node]bool
	// omitted are the nodes that are left out, linked the files that have other hard links, mapped those
	// that a program may write with no event, and polled the directories that have no watch.
	omitted, linked, mapped, polled nodeSet
	// outOfWatches says that a directory has gone without a watch because of the limit.
	outOfWatches bool

	// departed holds, by inode, the folders that the running refresh may find renamed.
	departed map[uint64]*moveEnds
	// moves are the renames since the last capture, in the sets in which they were found.
	moves [][]objects.Move

	arrivals arrivals

	wholes wholes
	// treeFailures counts the times that trees could not be stored.
	treeFailures int64
	built        buildFolderSet

	notable notable
	audits  auditClock
}

// NewIndex returns the index of a tree that is read for one call.
func (s *Shared) NewIndex(path string) *Index {
	return &Index{
		store: s, saving: make(chan struct{}, 1), git: NewGitView(path), rewalk: true,
		tree:    tree{Path: path, root: &node{name: filepath.Base(path)}},
		watches: map[int32][]*node{}, stale: map[*node]bool{}, omitted: nodeSet{}, linked: nodeSet{}, polled: nodeSet{},
		mapped: nodeSet{}, departed: map[uint64]*moveEnds{},
		built: buildFolderSet{folders: map[*node]*buildFolder{}, watches: map[int32]buildDir{}},
	}
}

// lockSaving waits for its turn to capture.
func (ix *Index) lockSaving(ctx context.Context) (unlock func(), err error) {
	select {
	case ix.saving <- struct{}{}:
		return func() { <-ix.saving }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Close stops watching. The index still works afterwards, by walking.
func (ix *Index) Close() {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	if ix.Watcher != nil {
		ix.Watcher.close()
		ix.Watcher = nil
	}
	if ix.built.watcher != nil {
		ix.built.watcher.close()
		ix.built.watcher = nil
		clear(ix.built.watches)
	}
}

// load reads the last snapshot and starts to watch. The caller holds mu.
func (ix *Index) load() error {
	if ix.loaded || !ix.live {
		return nil
	}
	if err := ix.readSaved(); err != nil {
		return err
	}
	ix.loaded = true
	if !ix.store.WalkOnly {
		ix.Watcher, _ = newWatcher() // with none to be had, each refresh walks
	}
	return nil
}

// refresh makes every node's seen true of the disk. The caller holds mu.
func (ix *Index) refresh(ctx context.Context) error {
	if err := ix.load(); err != nil {
		return err
	}
	ix.followOptions()
	ix.git.Reset(ix.opts.Home)
	ix.gatherHints()
	walked := ix.rewalk
	first, err := ix.scan(ctx)
	moved := ix.joinMoves()
	if err == nil && ix.rootHint != 0 {
		err = first.again(ctx)
	}
	if err != nil {
		return err
	}
	gitIndex := ix.git.indexStat()
	rulesChanged := first.rulesChanged || moved || gitIndex != ix.gitIndex
	ix.gitIndex = gitIndex
	if walked {
		return nil
	}
	// What the first pass found can bear on paths that had no event of their own.
	if rulesChanged {
		for n := range ix.omitted {
			ix.hint(n, touched)
		}
	}
	if len(first.newLinks) > 0 {
		for n := range ix.root.all() {
			if first.newLinks[n.seen.Inode] {
				ix.hint(n, suspect)
			}
		}
	}
	if ix.rootHint != 0 {
		_, err = ix.scan(ctx)
	}
	return err
}

func (ix *Index) gatherHints() {
	if ix.Watcher == nil {
		ix.rewalk = true
		return
	}
	events, lost := ix.Watcher.take()
	ix.rewalk = ix.rewalk || lost
	for e, h := range events {
		for _, n := range ix.watches[e.watch] {
			if e.name == "" {
				ix.hint(n, h)
			} else {
				ix.hintName(n, e.name, h&^(folderEvent|movedAway))
			}
			if h&movedAway != 0 {
				ix.noteDeparture(n.dir.children[e.name])
			}
		}
	}
	for n := range ix.polled {
		ix.hint(n, relist)
	}
	// A write through another link to the file causes no event here.
	for n := range ix.linked {
		ix.hint(n, suspect)
	}
	for n := range ix.mapped {
		ix.hint(n, suspect)
	}
}

// followOptions takes up new options, and walks only if they bear on this tree.
func (ix *Index) followOptions() {
	old, opts := ix.opts, ix.store.Opts.Load()
	if old == opts {
		return
	}
	inside := func(o *Options) []string {
		return slices.DeleteFunc(slices.Clone(o.Exclude), func(path string) bool {
			return path == ix.Path || !rules.Within(path, ix.Path)
		})
	}
	ix.opts, ix.excluded = opts, map[string][]string{}
	for _, path := range inside(opts) {
		dir, name := disk.Split(path)
		ix.excluded[dir] = append(ix.excluded[dir], name)
	}
	ix.rewalk = ix.rewalk || old == nil || !slices.Equal(inside(old), inside(opts)) ||
		old.MaxIgnoredFile != opts.MaxIgnoredFile || old.MaxUntrackedFile != opts.MaxUntrackedFile
}

// setSeen records what n is on disk now.
func (ix *Index) setSeen(n *node, st disk.Stat) {
	if n.seen.Absent() != st.Absent() {
		ix.notable.update(ix, n, !st.Absent())
	}
	n.seen = st
	ix.omitted.put(n, st.Omit != disk.Covered)
	if st.Absent() {
		delete(ix.mapped, n)
	}
}

// prune forgets n, and the directories above it, as far as nothing is left to know about them.
func (ix *Index) prune(n *node) {
	for ; n.parent != nil && n.unused(); n = n.parent {
		if n.parent.dir.children[n.name] == n {
			delete(n.parent.dir.children, n.name)
		}
		delete(ix.stale, n)
	}
}

// setWatch moves n to another watch, or to none. Two nodes share one while a directory is being moved,
// and for as long as it is mounted twice.
func (ix *Index) setWatch(n *node, watch int32) {
	old := n.dir.watch
	if old == watch {
		return
	}
	n.dir.watch = watch
	if watch != 0 {
		ix.watches[watch] = append(ix.watches[watch], n)
	}
	if old != 0 {
		ix.watches[old] = slices.DeleteFunc(ix.watches[old], func(other *node) bool { return other == n })
		if len(ix.watches[old]) == 0 {
			delete(ix.watches, old)
			if ix.Watcher != nil {
				ix.Watcher.remove(old)
			}
		}
	}
}
