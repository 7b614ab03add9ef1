package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"time"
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
	m.caches.trimming.Go(func() {
		for _, dir := range entriesOf(filepath.Dir(b.dir), fs.ModeDir) {
			if info, err := os.Lstat(dir); err == nil && !open[dir] && now.Sub(info.ModTime()) > keepBoxes {
				removeAll(dir)
			}
		}
	})
}
