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

	"github.com/efr-dev/efr/internal/safepath"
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
	// irreplaceable are the files in it that no build makes again and no snapshot holds, relative to it.
	irreplaceable map[string]bool
	// made is its birth time.
	made int64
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
			b.folders[n] = &buildFolder{
				node: n, inode: n.seen.Inode, made: disk.Birth(ix.pathOf(n)), repositories: map[string]bool{}, irreplaceable: map[string]bool{},
			}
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
		rel := filepath.Join(dir.rel, e.name)
		dir.folder.changed, dir.folder.searched = dir.folder.changed || !isCache(rel), false
		switch {
		case e.name == ".git":
			ix.watchBuildDir(dir)
		case h&folderEvent != 0 && e.name != "":
			ix.watchBuildDir(buildDir{dir.folder, rel})
		case h&replaced != 0:
			ix.noteIfIrreplaceable(dir.folder, rel)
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
		entries, _ = os.ReadDir(safepath.OfFD(fd)) // what cannot be listed holds nothing that efr could save
		return true
	})
	if dir.rel != "" && slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == ".git" }) {
		dir.folder.repositories[dir.rel] = true
		return
	}
	for _, entry := range entries {
		if entry.IsDir() && entry.Name() != "__pycache__" {
			ix.watchBuildDir(buildDir{dir.folder, filepath.Join(dir.rel, entry.Name())})
		} else if entry.Type().IsRegular() {
			ix.noteIfIrreplaceable(dir.folder, filepath.Join(dir.rel, entry.Name()))
		}
	}
}

// isCache reports whether a path in a build folder lies in a cache, which running a package writes in passing.
func isCache(rel string) bool {
	return slices.ContainsFunc(strings.Split(rel, "/"), func(name string) bool {
		return name == ".cache" || name == "__pycache__" || name == ".tmp" || strings.HasPrefix(name, ".vite")
	})
}

// irreplaceable returns an error for a large file in a build folder that no build can have made: it is older
// than the folder, or larger than any file that a snapshot stores.
func (ix *Index) irreplaceable(path string, folderMade int64) error {
	st, _, _ := disk.StatAt(unix.AT_FDCWD, path) // it may be gone
	if !st.IsFile() || st.Size <= ix.opts.MaxIgnoredFile || disk.Test(path, disk.IsCompiled) {
		return nil
	}
	if st.Size <= ix.opts.MaxUntrackedFile && disk.Birth(path) >= folderMade {
		return nil
	}
	st.Omit = disk.TooLarge
	return fmt.Errorf("%s %s", path, st.Why())
}

func (ix *Index) noteIfIrreplaceable(folder *buildFolder, rel string) {
	if ix.irreplaceable(filepath.Join(ix.pathOf(folder.node), rel), folder.made) != nil {
		folder.irreplaceable[rel] = true
	}
}

// IrreplaceableInBuildFolders lists the large files that lie in build folders, and that no build makes again.
func (ix *Index) IrreplaceableInBuildFolders() (paths []string) {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	ix.followBuildFolders()
	for n, folder := range ix.built.folders {
		for rel := range folder.irreplaceable {
			if path := filepath.Join(ix.pathOf(n), rel); ix.irreplaceable(path, folder.made) != nil {
				paths = append(paths, path)
			} else {
				delete(folder.irreplaceable, rel)
			}
		}
	}
	slices.Sort(paths)
	return paths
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
	made := disk.Birth(root)
	err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return nil //nolint:nilerr // a command cannot delete what it cannot list either
		case slices.Contains(saved, path):
			return filepath.SkipDir
		case entry.Name() == ".git":
			return fmt.Errorf("%s is a repository, which no build makes again", filepath.Dir(path))
		}
		return ix.irreplaceable(path, made)
	})
	if folder != nil && ix.built.watcher != nil {
		folder.searched = err == nil && top == root
	}
	return err
}
