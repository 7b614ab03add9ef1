package sandbox

import (
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/efr-dev/efr/internal/sandbox/cache"
	"github.com/efr-dev/efr/internal/sandbox/hostfs"
)

// keepBoxes is how long a conversation's /tmp lasts with no call, like a host's /tmp under systemd.
const keepBoxes = 14 * 24 * time.Hour

// touch notes that the box is in use. At most once a day it also clears away those that are not, in
// the background, so that an idle daemon needs no timer.
func (b *Box) touch(now time.Time) {
	_ = os.Chtimes(b.dir, now, now) // a box with no directory has nothing to lose
	m := b.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	if now.Sub(m.expiredAt) < 24*time.Hour || m.closed {
		return
	}
	m.expiredAt = now
	open := map[string]bool{}
	for _, box := range m.boxes {
		open[box.dir] = true
	}
	m.tidying.Go(func() {
		for _, dir := range hostfs.EntriesOf(filepath.Dir(b.dir), fs.ModeDir) {
			if info, err := os.Lstat(dir); err == nil && !open[dir] && now.Sub(info.ModTime()) > keepBoxes {
				hostfs.RemoveAll(dir)
			}
		}
	})
}

// Holdings is what the sandbox keeps on the disk, in bytes.
type Holdings struct{ Caches, Temporary, Quarantine int64 }

// Holdings measures what the sandbox keeps on the disk.
func (m *Manager) Holdings() Holdings {
	in := func(name string) int64 { return hostfs.Size(filepath.Join(m.options.Dir, name)) }
	return Holdings{Caches: m.caches.Size(), Temporary: in("boxes"), Quarantine: in("quarantine")}
}

// Free removes the caches that no call is using, and the /tmp of each conversation that has no open box.
// The quarantine stays: it may hold the only copy of a file.
func (m *Manager) Free() {
	m.caches.Empty(m.mounter())
	m.mu.Lock()
	defer m.mu.Unlock()
	dirs := hostfs.EntriesOf(filepath.Join(m.options.Dir, "boxes"), fs.ModeDir)
	for _, box := range m.boxes {
		dirs = slices.DeleteFunc(dirs, func(dir string) bool { return dir == box.dir })
	}
	for _, dir := range dirs {
		hostfs.RemoveAll(dir)
	}
}

// mounter returns what can release the layers that are mounted. It starts nothing.
func (m *Manager) mounter() cache.Mounter {
	m.starting.Lock()
	defer m.starting.Unlock()
	if m.launcher == nil {
		return &freshBwrap{} // it keeps none mounted
	}
	return m.launcher
}

// Discard closes a box, and removes its files and the caches of a project that was made up for it.
func (b *Box) Discard(project string) {
	_ = b.Close() // it cannot fail
	if project != "" {
		b.manager.caches.Drop(b.manager.mounter(), project)
	}
	hostfs.RemoveAll(b.dir)
}

// TrialBox returns a box of no conversation, with a quarantine of its own, and an empty directory in it.
func (m *Manager) TrialBox() (box *Box, dir string) {
	box = m.newBox("check-" + rand.Text())
	box.quarantine = box.private("quarantine")
	return box, box.private("home")
}
