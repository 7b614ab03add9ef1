package snapshot

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/index"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// A file that is too large for snapshots is kept open while a call runs. If the call deletes it, as gzip
// and a move to another disk do, its contents are still there, and only then are they stored.

// maxLargeFiles bounds the descriptors of one call.
const maxLargeFiles = 128

func (c *Recording) openLargeFiles() map[string]*os.File {
	open := map[string]*os.File{}
	for _, ix := range c.live {
		for _, path := range ix.LargeFiles() {
			if len(open) == maxLargeFiles || !c.claim.includes(path) {
				continue
			}
			if file := openIfThere(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY); file != nil {
				open[path] = file // without it, undo says that it cannot restore the file
			}
		}
	}
	return open
}

// openIfThere follows no link, and returns nil for a file that cannot be opened.
func openIfThere(path string, flags int) (file *os.File) {
	_ = disk.InParent(path, func(dir int, name string) error {
		fd, err := safepath.OpenAt(dir, name, flags)
		if err == nil {
			file = os.NewFile(uintptr(fd), path)
		}
		return err
	})
	return file
}

// rescued returns a change with the old contents stored, if they are open and have left the snapshot's sight.
func (c *Recording) rescued(ch objects.Change) objects.Change {
	if ch.Before.Omit != disk.TooLarge || ch.After.Inode == ch.Before.Inode {
		return ch
	}
	c.mu.Lock()
	file, sources, project := c.largeFiles[ch.Path], c.sources(), c.header.Project
	delete(c.largeFiles, ch.Path)
	c.mu.Unlock()
	if file == nil {
		return ch
	}
	defer file.Close()
	now, _ := os.Readlink(safepath.OfFD(int(file.Fd()))) // with no name, it is stored
	inSight := slices.ContainsFunc(sources, func(ix *index.Index) bool { return rules.Within(now, ix.Path) && !ix.InBuildFolder(now) })
	isDeleted := strings.HasSuffix(now, " (deleted)")
	if inSight && !isDeleted {
		return ch // undo moves it back
	}
	// A yes to a move into a build folder is no yes to what the next build does there.
	if rules.WithinAny(ch.Path, c.forgone) && (isDeleted || !rules.Within(now, project)) {
		return ch
	}
	w := objects.NewWriter(c.store.Objects, c.store.Opts.Load().MinFree)
	old, err := w.ReadFile(c.store.Life, int(file.Fd()), false)
	if cmp.Or(err, w.Close()) == nil && old.SameFile(ch.Before.Stat) {
		old.Mode, ch.Before = ch.Before.Mode, old
	}
	return ch
}

func (c *Recording) closeFiles() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, file := range c.largeFiles {
		_ = file.Close() // it was only read
	}
	for _, file := range c.linkedFiles {
		_ = file.Close() // it was only looked at
	}
	c.largeFiles, c.linkedFiles = nil, nil
}
