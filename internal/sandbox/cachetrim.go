package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// measureEvery bounds how long growth can hide behind space that something else has freed.
const measureEvery = 5 * time.Minute

// sizeWatch says when the caches are worth measuring, which takes a walk through all their files.
type sizeWatch struct {
	measured   int64
	measuredAt time.Time
	// grown is how much the disk has filled during calls since then.
	grown   int64
	running bool
}

func (w *sizeWatch) due(grown, limit int64, now time.Time) bool {
	w.grown += max(grown, 0)
	if w.running || w.measured+w.grown <= limit && now.Sub(w.measuredAt) < measureEvery {
		return false
	}
	w.running, w.grown, w.measuredAt = true, 0, now
	return true
}

func freeSpace(dir string) int64 {
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) != nil {
		return 0
	}
	return int64(stat.Bavail) * stat.Bsize
}

type measuredSet struct {
	dir  string
	size int64
	used time.Time
}

// trim drops whole sets, the longest unused first, until the rest fit. A tool may rely on one file
// of its cache when it finds another, so a part of one is never dropped.
func (store *cacheStore) trim(with launcher, limit int64) {
	for again := true; again; {
		sets, total := measure(filepath.Join(store.dir, cacheFormat))
		for _, set := range sets {
			if total > limit && store.discard(with, set.dir) {
				total -= set.size
			}
		}
		removeAll(store.trash())
		store.mu.Lock()
		store.size.measured, store.size.running = total, false
		// Calls that ended meanwhile could not start a measurement of their own.
		again = total <= limit && store.size.due(0, limit, time.Now())
		store.mu.Unlock()
	}
}

func measure(dir string) (sets []measuredSet, total int64) {
	entries, _ := os.ReadDir(dir) // nothing to trim
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			continue
		}
		set := measuredSet{dir: filepath.Join(dir, entry.Name()), used: info.ModTime()}
		_ = filepath.WalkDir(set.dir, func(path string, _ fs.DirEntry, _ error) error {
			var stat syscall.Stat_t
			if syscall.Lstat(path, &stat) == nil {
				set.size += stat.Blocks * 512
			}
			return nil
		})
		sets, total = append(sets, set), total+set.size
	}
	slices.SortFunc(sets, func(a, b measuredSet) int { return a.used.Compare(b.used) })
	return sets, total
}

// discard moves a set to the trash, unless a call is using it.
func (store *cacheStore) discard(with launcher, dir string) bool {
	store.mu.Lock()
	defer store.mu.Unlock()
	set := store.set(dir)
	if set.users > 0 {
		return false
	}
	for _, l := range set.layers {
		if with.release(l) != nil {
			return false
		}
	}
	delete(store.sets, dir)
	trash := store.trash()
	return os.MkdirAll(trash, 0o700) == nil && os.Rename(dir, filepath.Join(trash, filepath.Base(dir))) == nil
}

// removeAll also removes read-only directories, such as those of Go's module cache. What it cannot
// remove, the next trim tries again.
func removeAll(dir string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(dir)
}
