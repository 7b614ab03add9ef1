package snapshot

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/index"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// A file that is too large for snapshots is kept open while a call runs. If the call deletes it, as gzip
// and a move to another disk do, its contents are still there, and only then are they stored.

// maxHeld bounds the descriptors of one call.
const maxHeld = 128

func (c *Call) holdLeftOut(forgone []string) map[string]*os.File {
	held := map[string]*os.File{}
	for _, ix := range c.live {
		for _, path := range ix.LargeFiles() {
			if len(held) == maxHeld || !c.claim.holds(path) || rules.WithinAny(path, forgone) {
				continue
			}
			_ = disk.InParent(path, func(dir int, name string) error { // undo then says that it cannot restore the file
				fd, err := disk.OpenAt(dir, name, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY)
				if err == nil {
					held[path] = os.NewFile(uintptr(fd), path)
				}
				return err
			})
		}
	}
	return held
}

// rescued returns a change with the old contents stored, if they are held and have left the snapshot's sight.
func (c *Call) rescued(ch objects.Change) objects.Change {
	if ch.Before.Omit != disk.TooLarge || ch.After.Inode == ch.Before.Inode {
		return ch
	}
	c.mu.Lock()
	file, sources := c.held[ch.Path], c.sources()
	delete(c.held, ch.Path)
	c.mu.Unlock()
	if file == nil {
		return ch
	}
	defer file.Close()
	now, _ := os.Readlink(disk.PathOfFD(int(file.Fd()))) // with no name, it is stored
	inSight := slices.ContainsFunc(sources, func(ix *index.Index) bool { return rules.Within(now, ix.Path) && !ix.InBuildFolder(now) })
	if inSight && !strings.HasSuffix(now, " (deleted)") {
		return ch // undo moves it back
	}
	w := objects.NewWriter(c.store.Objects, c.store.Opts.Load().MinFree)
	old, err := w.ReadFile(c.store.Life, int(file.Fd()), false)
	if cmp.Or(err, w.Close()) == nil && old.SameFile(ch.Before.Stat) {
		old.Mode, ch.Before = ch.Before.Mode, old
	}
	return ch
}

func (c *Call) letGo() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, file := range c.held {
		_ = file.Close() // it was only read
	}
	c.held = nil
}
