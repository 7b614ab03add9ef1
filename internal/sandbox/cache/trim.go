package cache

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/efr-dev/efr/internal/sandbox/hostfs"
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
	surelyFits := w.measured+w.grown <= limit && now.Sub(w.measuredAt) < measureEvery
	if w.running || surelyFits {
		return false
	}
	w.running, w.grown, w.measuredAt = true, 0, now
	return true
}

type measuredSet struct {
	dir  string
	size int64
	used time.Time
}

// trim drops whole sets, the longest unused first, until the rest fit. A tool may rely on one file
// of its cache when it finds another, so a part of one is never dropped.
func (store *Store) trim(with Mounter, limit int64) {
	for again := true; again; {
		sets, total := measure(filepath.Join(store.dir, cacheFormat))
		for _, set := range sets {
			if total > limit && store.discard(with, set.dir) {
				total -= set.size
			}
		}
		hostfs.RemoveAll(store.trash())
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
		set.size = hostfs.Size(set.dir)
		sets, total = append(sets, set), total+set.size
	}
	slices.SortFunc(sets, func(a, b measuredSet) int { return a.used.Compare(b.used) })
	return sets, total
}

// discard moves a set to the trash, unless a call is using it.
func (store *Store) discard(with Mounter, dir string) bool {
	store.mu.Lock()
	defer store.mu.Unlock()
	set := store.set(dir)
	if set.users > 0 {
		return false
	}
	for _, l := range set.layers {
		if with.Release(l) != nil {
			return false
		}
	}
	delete(store.sets, dir)
	trash := store.trash()
	return os.MkdirAll(trash, 0o700) == nil && os.Rename(dir, filepath.Join(trash, filepath.Base(dir))) == nil
}

func (store *Store) drop(with Mounter, dir string) {
	store.discard(with, dir)
	hostfs.RemoveAll(store.trash())
}

// Drop removes a project's layers, unless a call is using them.
func (store *Store) Drop(with Mounter, project string) { store.drop(with, store.setDir(project)) }

// Size is what all layers take on the disk.
func (store *Store) Size() int64 { return hostfs.Size(store.dir) }

// Empty removes every layer that no call is using.
func (store *Store) Empty(with Mounter) {
	for _, dir := range hostfs.EntriesOf(filepath.Join(store.dir, cacheFormat), fs.ModeDir) {
		store.drop(with, dir)
	}
}

// Wait returns once no trimming is under way.
func (store *Store) Wait() { store.trimming.Wait() }
