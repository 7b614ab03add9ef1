package cache

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/efr-dev/efr/internal/sandbox/hostfs"
)

// Removed lists the user's own directories from which the call removed something. The removal stayed in
// the layer, so a clean-up has freed nothing.
func (lease *Lease) Removed() (dirs []string) {
	for _, layer := range lease.layers {
		if below, found := newWhiteout(layer.Upper(), lease.began); found {
			dirs = append(dirs, filepath.Join(layer.Lower, below))
		}
	}
	return dirs
}

// Changed lists those of some directories in which the call has changed only the layer.
func (lease *Lease) Changed(dirs []string) (changed []string) {
	for _, layer := range lease.layers {
		for _, dir := range dirs {
			if below, inside := strings.CutPrefix(dir, layer.Lower+"/"); inside && hostfs.ChangedSince(filepath.Join(layer.Upper(), below), lease.began) {
				changed = append(changed, dir)
			}
		}
	}
	return changed
}

// newWhiteout finds a directory of an upper layer that has gained the mark of a removed file. It looks
// only where directories have changed, and not far: a clean-up shows near the top.
func newWhiteout(upper string, since time.Time) (below string, found bool) {
	const maxDirs = 64
	queue := []string{upper}
	for i := 0; i < len(queue) && i < maxDirs; i++ {
		entries, _ := os.ReadDir(queue[i]) // a parallel call has removed it
		for _, entry := range entries {
			isWhiteout := entry.Type()&fs.ModeCharDevice != 0
			path := filepath.Join(queue[i], entry.Name())
			switch {
			case !isWhiteout && !entry.IsDir(), !hostfs.ChangedSince(path, since):
			case entry.IsDir() && strings.HasSuffix(entry.Name(), "logs"): // a tool drops its old ones by itself
			case isWhiteout:
				return queue[i][len(upper):], true
			default:
				queue = append(queue, path)
			}
		}
	}
	return "", false
}
