package snapshot

import (
	"context"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/efr-dev/efr/internal/rules"
)

// maxLive is how many trees stay watched and in memory. One that was dropped costs a walk at its next use.
const maxLive = 8

// watched is a live index, with those who use it.
type watched struct {
	*index
	users   int
	lastUse time.Time
}

// acquire returns the live index of a real path. It stays in memory until it is released.
func (s *Store) acquire(path string, gitDir bool) *index {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.indexes[path] == nil {
		s.indexes[path] = &watched{index: s.newLiveIndex(path, gitDir)}
	}
	s.indexes[path].users++
	return s.indexes[path].index
}

func (s *Store) release(indexes ...*index) {
	s.mu.Lock()
	for _, ix := range indexes {
		if w := s.indexes[ix.path]; w != nil { // none is, once the store is closed
			w.users, w.lastUse = w.users-1, time.Now()
		}
	}
	var oldest *watched
	for _, w := range s.indexes {
		if len(s.indexes) > maxLive && w.users == 0 && (oldest == nil || w.lastUse.Before(oldest.lastUse)) {
			oldest = w
		}
	}
	if oldest != nil {
		delete(s.indexes, oldest.path)
	}
	s.mu.Unlock()
	if oldest != nil {
		s.journals.noteUnwritten(oldest.path, false)
		oldest.close()
	}
}

// Notable returns the project's paths that match, sorted, as they are on disk now. It remembers the
// matches under key, so it takes time only for what changed; equal keys must mean equal functions.
// It looks into git directories, but neither into ignored build folders nor into excluded paths.
func (s *Store) Notable(ctx context.Context, root, key string, match func(rel string) bool) ([]Found, error) {
	ix := s.acquire(realPath(root), false)
	defer s.release(ix)
	return ix.matching(ctx, key, match)
}

// Tracked reports whether git tracks the file at the absolute path, which lies in the project.
func (s *Store) Tracked(ctx context.Context, root, path string) (bool, error) {
	root, path = realPath(root), realName(path)
	if !rules.Within(path, root) {
		return false, nil
	}
	ix := s.acquire(root, false)
	defer s.release(ix)
	return ix.tracks(ctx, path)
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
