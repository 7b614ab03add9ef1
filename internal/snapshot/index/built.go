package index

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/snapshot/disk"
)

// Snapshots leave out the files of a build folder, but its folders are watched. So undo can say that a
// turn changed something in one, and a repository that somebody keeps there gets an index of its own.

// MaxRepositories is how many repositories in the build folders of one project get snapshots.
const MaxRepositories = 8

// buildFolder is what is known of the inside of one.
type buildFolder struct {
	node  *node
	inode uint64
	// repositories are the work trees in it, relative to it.
	repositories map[string]bool
	// changed is set by an event, until a capture tells of it.
	changed bool
	// searched says that it held no file that was moved in, and has not changed since.
	searched bool
}

// buildDir is a watched folder in a build folder.
type buildDir struct {
	folder *buildFolder
	rel    string
}

// buildFolderSet follows the build folders of a live index. It has a watcher of its own, since a build
// may cause more events than the kernel queues.
type buildFolderSet struct {
	watcher *watcher
	folders map[*node]*buildFolder
	watches map[int32]buildDir
}

// followBuildFolders brings what is known of the build folders up to date. The caller holds mu.
func (ix *Index) followBuildFolders() {
	if !ix.live {
		return
	}
	b := &ix.built
	for n, folder := range b.folders {
		if n.seen.Omit != disk.Rebuildable || n.seen.Inode != folder.inode {
			b.forget(folder)
		}
	}
	ix.takeBuildEvents()
	for n := range ix.omitted {
		// Nobody edits a cache or keeps work in one, and a project may have thousands.
		if n.seen.Omit == disk.Rebuildable && b.folders[n] == nil && !strings.Contains(n.name, "cache") {
			b.folders[n] = &buildFolder{node: n, inode: n.seen.Inode, repositories: map[string]bool{}}
			ix.watchBuildDir(buildDir{b.folders[n], ""})
		}
	}
}

func (b *buildFolderSet) forget(folder *buildFolder) {
	delete(b.folders, folder.node)
	for watch, dir := range b.watches {
		if dir.folder == folder {
			delete(b.watches, watch)
			b.watcher.remove(watch)
		}
	}
}

func (ix *Index) takeBuildEvents() {
	b := &ix.built
	if b.watcher == nil {
		return
	}
	events, lost := b.watcher.take()
	for e, h := range events {
		dir, watched := b.watches[e.watch]
		if !watched {
			continue
		}
		if e.name == "" && h&replaced != 0 { // the kernel has dropped the watch with its folder
			delete(b.watches, e.watch)
		}
		dir.folder.changed, dir.folder.searched = true, false
		if e.name == ".git" {
			ix.watchBuildDir(dir)
		} else if h&folderEvent != 0 && e.name != "" {
			ix.watchBuildDir(buildDir{dir.folder, filepath.Join(dir.rel, e.name)})
		}
	}
	for _, folder := range b.folders {
		if lost {
			folder.changed, folder.searched = true, false
			ix.watchBuildDir(buildDir{folder, ""})
		}
	}
}

// watchBuildDir watches a folder and those below it, and notes the repositories among them.
func (ix *Index) watchBuildDir(dir buildDir) {
	b := &ix.built
	if b.watcher == nil && ix.Watcher != nil {
		b.watcher, _ = newWatcher() // with none to be had, changes in build folders go unnamed
	}
	var entries []fs.DirEntry
	disk.Test(filepath.Join(ix.pathOf(dir.folder.node), dir.rel), func(fd int) bool {
		// The project's own folders need their watches more.
		if b.watcher != nil && len(b.watches) < ix.store.MaxWatches/4 {
			if watch, err := b.watcher.add(fd, changeEvents); err == nil {
				b.watches[watch] = dir
			}
		}
		entries, _ = os.ReadDir(disk.PathOfFD(fd)) // what cannot be listed holds nothing that efr could save
		return true
	})
	if dir.rel != "" && slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == ".git" }) {
		dir.folder.repositories[dir.rel] = true
		return
	}
	for _, entry := range entries {
		if entry.IsDir() && entry.Name() != "__pycache__" {
			ix.watchBuildDir(buildDir{dir.folder, filepath.Join(dir.rel, entry.Name())})
		}
	}
}

// takeChangedBuildFolders returns those in which something changed since it was last called.
func (ix *Index) takeChangedBuildFolders() (paths []string) {
	for n, folder := range ix.built.folders {
		if folder.changed {
			paths = append(paths, ix.pathOf(n))
		}
		folder.changed = false
	}
	return paths
}

// Repositories lists the work trees in build folders that are to get snapshots of their own.
func (ix *Index) Repositories() []string {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	return ix.repositories()
}

func (ix *Index) repositories() []string {
	var paths []string
	for n, folder := range ix.built.folders {
		for _, rel := range slices.Collect(maps.Keys(folder.repositories)) {
			path := filepath.Join(ix.pathOf(n), rel)
			if st, err := disk.StatPath(disk.Join(path, ".git")); err == nil && st.Absent() {
				delete(folder.repositories, rel)
			} else {
				paths = append(paths, path)
			}
		}
	}
	slices.Sort(paths)
	return paths[:min(len(paths), MaxRepositories)]
}

// checkRebuildable looks at or below a path in the build folder n for what no build makes again and no
// snapshot holds: a repository with no index, or a large file that was moved there.
func (ix *Index) checkRebuildable(n *node, top string) error {
	folder, root, saved := ix.built.folders[n], ix.pathOf(n), ix.repositories()
	if folder != nil && folder.searched {
		return nil
	}
	var dirs disk.DirCache
	defer dirs.Close()
	made := dirs.Birth(root)
	err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return nil //nolint:nilerr // a command cannot delete what it cannot list either
		case slices.Contains(saved, path):
			return filepath.SkipDir
		case entry.Name() == ".git":
			return fmt.Errorf("%s is a repository, which no build makes again", filepath.Dir(path))
		}
		st, _, _ := disk.StatAt(unix.AT_FDCWD, path) // it may be gone
		if !st.IsFile() || st.Size <= ix.opts.MaxIgnoredFile || disk.Test(path, disk.IsCompiled) {
			return nil
		}
		if st.Omit = disk.TooLarge; st.Size > ix.opts.MaxUntrackedFile || dirs.Birth(path) < made {
			return fmt.Errorf("%s %s", path, st.Why())
		}
		return nil
	})
	if folder != nil && ix.built.watcher != nil {
		folder.searched = err == nil && top == root
	}
	return err
}
