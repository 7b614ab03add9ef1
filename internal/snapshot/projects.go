package snapshot

import (
	"context"
	"log/slog"
	"maps"
	"runtime/debug"
	"slices"
	"time"

	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/index"
)

// maxLive is how many trees stay watched and in memory. One that was dropped costs a walk at its next use.
const maxLive = 8

// watched is a live index, with those who use it.
type watched struct {
	*index.Index
	users   int
	lastUse time.Time
	// inner marks a repository in a build folder. Those do not push projects out.
	inner bool
}

// acquire returns the live index of a real path. It stays in memory until it is released.
func (s *Store) acquire(path string, gitDir bool) *index.Index {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.indexes[path] == nil {
		s.indexes[path] = &watched{Index: s.NewLiveIndex(path, gitDir)}
	}
	s.indexes[path].users++
	return s.indexes[path].Index
}

func (s *Store) acquireInner(path string) *index.Index {
	ix := s.acquire(path, false)
	s.mu.Lock()
	defer s.mu.Unlock()
	if w := s.indexes[path]; w != nil {
		w.inner = true
	}
	return ix
}

func (s *Store) release(indexes ...*index.Index) {
	s.mu.Lock()
	for _, ix := range indexes {
		if w := s.indexes[ix.Path]; w != nil { // none is, once the store is closed
			w.users, w.lastUse = w.users-1, time.Now()
		}
	}
	dropped := slices.Concat(s.dropUnused(false, maxLive), s.dropUnused(true, index.MaxRepositories))
	s.mu.Unlock()
	for _, w := range dropped {
		s.Journals.NoteUnwritten(w.Path, false)
		w.Close()
	}
}

// dropUnused forgets the indexes of one kind that are beyond a limit and were used longest ago. The caller holds mu.
func (s *Store) dropUnused(inner bool, limit int) []*watched {
	if len(s.indexes) <= limit {
		return nil
	}
	all := slices.DeleteFunc(slices.Collect(maps.Values(s.indexes)), func(w *watched) bool { return w.inner != inner })
	excess := max(len(all)-limit, 0)
	unused := slices.DeleteFunc(all, func(w *watched) bool { return w.users > 0 })
	slices.SortFunc(unused, func(a, b *watched) int { return a.lastUse.Compare(b.lastUse) })
	unused = unused[:min(excess, len(unused))]
	for _, w := range unused {
		delete(s.indexes, w.Path)
	}
	return unused
}

// acquireIfLive returns nil for a tree that is not watched.
func (s *Store) acquireIfLive(path string) *index.Index {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.indexes[path]
	if w == nil {
		return nil
	}
	w.users++
	return w.Index
}

// Notable returns the project's paths that match, sorted, as they are on disk now. It remembers the
// matches under key, so it takes time only for what changed; equal keys must mean equal functions.
// It looks into git directories, but neither into ignored build folders nor into excluded paths.
func (s *Store) Notable(ctx context.Context, root, key string, match func(rel string) bool) ([]index.Found, error) {
	ix := s.acquire(safepath.Resolve(root), false)
	defer s.release(ix)
	return ix.Matching(ctx, key, match)
}

// Coverage says what the snapshots of a project lack. Like [Store.Notable], it takes time only for what changed.
func (s *Store) Coverage(ctx context.Context, root string) (index.Coverage, error) {
	ix := s.acquire(safepath.Resolve(root), false)
	defer s.release(ix)
	return ix.Coverage(ctx)
}

// Unprotected lists the project's files that are too large for a snapshot, and that no build makes again.
func (s *Store) Unprotected(ctx context.Context, root string) (paths []string, err error) {
	ix := s.acquire(safepath.Resolve(root), false)
	defer s.release(ix)
	coverage, err := ix.Coverage(ctx)
	if err != nil {
		return nil, err
	}
	for _, left := range coverage.LeftOut {
		if left.Omit == disk.TooLarge {
			paths = append(paths, left.Path)
		}
	}
	return append(paths, ix.IrreplaceableInBuildFolders()...), nil
}

// acquireProject returns the indexes that cover a project: its own, and that of a git directory outside it.
func (s *Store) acquireProject(root string) []*index.Index {
	if root == "" {
		return nil
	}
	indexes := []*index.Index{s.acquire(root, false)}
	if shared := index.NewGitView(root).SharedGitDir(); shared != "" && !s.IsExcluded(shared) {
		indexes = append(indexes, s.acquire(shared, true))
	}
	return indexes
}

// realRoot resolves the links in a project's root, which may be empty.
func realRoot(root string) string {
	if root == "" {
		return ""
	}
	return safepath.Resolve(root)
}

// Warm starts the first snapshot of a project in the background.
func (s *Store) Warm(root string) {
	if s.Opts.Load().Disabled {
		return
	}
	s.Spawn(func(ctx context.Context) {
		if s.ready(ctx) != nil {
			return
		}
		indexes := s.acquireProject(realRoot(root))
		defer s.release(indexes...)
		for _, ix := range indexes {
			// The first call meets the same failure, and the user hears of it then.
			if err := ix.Snapshot(ctx, index.StopWhenFull, nil); err != nil && ctx.Err() == nil {
				slog.Warn("first snapshot failed", "project", root, "error", err)
			}
		}
		debug.FreeOSMemory() // the daemon may now be idle for long, and only an active one collects
	})
}
