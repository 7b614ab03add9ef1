package daemon

import (
	"log/slog"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// watchConfig reads the config whenever it is saved. Every request and every call looks at the files
// anyway; this is for what follows the config by itself, such as the phone's listener.
func (d *Daemon) watchConfig() {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		slog.Warn("the config is not watched, so a change takes effect at the next request", "error", err)
		return
	}
	events := os.NewFile(uintptr(fd), "inotify")
	defer events.Close()
	for buffer := make([]byte, 4096); err == nil && d.ctx.Err() == nil; _, err = events.Read(buffer) {
		dirs := []string{d.paths.Config}
		if target, err := filepath.EvalSymlinks(d.paths.ConfigFile()); err == nil {
			dirs = append(dirs, filepath.Dir(target))
		}
		for _, dir := range dirs {
			// Not on a removal: an editor that moves the old file away first would leave a moment with no rules.
			_, _ = unix.InotifyAddWatch(fd, dir, unix.IN_CLOSE_WRITE|unix.IN_MOVED_TO)
		}
		_, _ = d.settings.State() // efr status shows a problem
	}
}
