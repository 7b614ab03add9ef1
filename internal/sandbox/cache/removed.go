package cache

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/sandbox/hostfs"
)

// Removed lists the user's own directories from which the call removed something. The removal stayed in
// the layer, so a clean-up has freed nothing.
func (lease *Lease) Removed() (dirs []string) {
	for _, layer := range lease.layers {
		if below, found := newWhiteout(layer.Upper(), lease.began); found {
			dirs = append(dirs, filepath.Join(layer.Lower, below))
		} else if lease.lostFolder(layer) {
			dirs = append(dirs, layer.Lower)
		}
	}
	return dirs
}

// topOf returns the type of each entry at the top of an upper layer.
func topOf(upper string) map[string]fs.FileMode {
	entries, _ := os.ReadDir(upper) // it then has none
	types := make(map[string]fs.FileMode, len(entries))
	for _, entry := range entries {
		types[entry.Name()] = entry.Type()
	}
	return types
}

// lostFolder reports whether the call has removed a folder at the top of a layer that the user still has, and left no mark:
// it has made the folder again, or the user's is newer than the layer's, which never showed it.
func (lease *Lease) lostFolder(layer *Layer) bool {
	if !hostfs.ChangedSince(layer.Upper(), lease.began) {
		return false
	}
	before, after := lease.tops[layer], topOf(layer.Upper())
	usersHas := func(name string) bool { return hostfs.IsDir(filepath.Join(layer.Lower, name)) }
	for name, kind := range before {
		if kind.IsDir() && !after[name].IsDir() && usersHas(name) {
			return true
		}
	}
	for name, kind := range after {
		path, wasRemoved := filepath.Join(layer.Upper(), name), before[name]&fs.ModeCharDevice != 0
		if kind.IsDir() && !wasRemoved && hostfs.MadeSince(path, lease.began) && isOpaque(path) && usersHas(name) {
			return true
		}
	}
	return false
}

// isOpaque reports whether a directory of an upper layer hides the one below it.
func isOpaque(dir string) bool {
	var mark [1]byte
	_, err := unix.Lgetxattr(dir, "user.overlay.opaque", mark[:])
	return err == nil && mark[0] == 'y'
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
