package snapshot

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/index"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// A file with several names is kept open while a call runs. If the call takes away the name that snapshots
// know, the descriptor still shows whether the file was written, and whether it lives on under another name.

// maxLinkedFiles bounds the descriptors of one call.
const maxLinkedFiles = 512

func (c *Recording) openLinkedFiles(named []*index.Index) map[uint64]*os.File {
	open := map[uint64]*os.File{}
	for _, ix := range slices.Concat(c.live, named) {
		for _, linked := range ix.LinkedFiles() {
			if len(open) == maxLinkedFiles || open[linked.Inode] != nil || !c.claim.includes(linked.Path) {
				continue
			}
			if file := openIfThere(linked.Path, unix.O_PATH); file != nil {
				open[linked.Inode] = file
			}
		}
	}
	return open
}

// survivors returns, for the changes that took a name from a file which still has another, what that file is now.
func (c *Recording) survivors(changes []objects.Change) (found []objects.Change) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, ch := range changes {
		file := c.linkedFiles[ch.Before.Inode]
		if file == nil || ch.After.Inode == ch.Before.Inode {
			continue
		}
		var raw unix.Stat_t
		now, _, err := disk.StatAt(int(file.Fd()), "")
		if err == nil && unix.Fstat(int(file.Fd()), &raw) == nil && raw.Nlink > 0 {
			found = append(found, objects.Change{Path: ch.Path, After: objects.State{Stat: now}})
		}
	}
	return found
}
