package snapshot

import (
	"context"
	"log/slog"
	"runtime/debug"
	"time"
)

// maxLive is how many trees stay watched and in memory. One that was dropped costs a walk at its next use.
const maxLive = 8

// acquire returns the live index of a real path. It stays in memory until it is released.
func (s *Store) acquire(path string, gitDir bool) *index {
	s.mu.Lock()
	defer s.mu.Unlock()
	ix := s.indexes[path]
	if ix == nil {
		ix = s.newIndex(path)
		ix.live, ix.gitDir = true, gitDir
		s.indexes[path] = ix
	}
	ix.users++
	return ix
}

func (s *Store) release(indexes ...*index) {
	s.mu.Lock()
	for _, ix := range indexes {
		ix.users--
		ix.lastUse = time.Now()
	}
	var oldest *index
	if len(s.indexes) > maxLive {
		for _, ix := range s.indexes {
			if ix.users == 0 && (oldest == nil || ix.lastUse.Before(oldest.lastUse)) {
				oldest = ix
			}
		}
	}
	if oldest != nil {
		delete(s.indexes, oldest.path)
	}
	s.mu.Unlock()
	if oldest != nil {
		s.journals.noteUnwritten(oldest, false)
		oldest.close()
	}
}

// acquireProject returns the indexes that cover a project: its own, and that of a git directory outside it.
func (s *Store) acquireProject(root string) []*index {
	if root == "" {
		return nil
	}
	indexes := []*index{s.acquire(root, false)}
	if shared := newGitView(root).sharedGitDir(); shared != "" && !s.isExcluded(shared) {
		indexes = append(indexes, s.acquire(shared, true))
	}
	return indexes
}

// realRoot resolves the links in a project's root, which may be empty.
func realRoot(root string) string {
	if root == "" {
		return ""
	}
	return realPath(root)
}

// Warm starts the first snapshot of a project in the background.
func (s *Store) Warm(root string) {
	if s.opts.Load().Disabled {
		return
	}
	s.spawn(func(ctx context.Context) {
		if s.ready(ctx) != nil {
			return
		}
		indexes := s.acquireProject(realRoot(root))
		defer s.release(indexes...)
		for _, ix := range indexes {
			// The first call meets the same failure, and the user hears of it then.
			if err := ix.snapshot(ctx, stopWhenFull, nil); err != nil && ctx.Err() == nil {
				slog.Warn("first snapshot failed", "project", root, "error", err)
			}
		}
		debug.FreeOSMemory() // the daemon may now be idle for long, and only an active one collects
	})
}

// snapshot takes its turn to capture, and calls then, if set, before the next capture can start.
func (ix *index) snapshot(ctx context.Context, how effort, then func(error)) error {
	unlock, err := ix.lockSaving(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if err = ix.capture(ctx, how); then != nil {
		then(err)
	}
	return err
}
