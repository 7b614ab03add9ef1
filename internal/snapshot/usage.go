package snapshot

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// Usage is the disk that the store takes.
type Usage struct {
	// Baseline is the copy of the projects' present files, from which the next snapshot starts.
	Baseline int64
	// Turns is what only undo needs, by project.
	Turns map[string]int64
	// Total also counts what waits to be collected.
	Total int64
}

// Usage measures the store.
func (s *Store) Usage(ctx context.Context) (Usage, error) {
	usage := Usage{Turns: map[string]int64{}}
	if err := s.settleAll(ctx); err != nil {
		return usage, err
	}
	s.collecting.Lock()
	defer s.collecting.Unlock()
	release, err := s.Objects.Hold()
	if err != nil {
		return usage, err
	}
	defer release()
	m := &marking{Reader: objects.Reader{Objects: s.Objects}, needed: map[objects.Key]struct{}{}}
	turns, err := s.Journals.List()
	err = cmp.Or(err, s.markIndexes(m))
	usage.Baseline = m.bytes
	for _, turn := range turns {
		before := m.bytes
		_, markErr := s.markTurn(turn, m)
		if h, _ := s.Journals.Header(turn); h != nil && m.bytes > before {
			usage.Turns[h.Project] += m.bytes - before
		}
		err = cmp.Or(err, markErr)
	}
	return usage, cmp.Or(err, filepath.WalkDir(s.Dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil {
				usage.Total += info.Size()
			}
		}
		return ctx.Err()
	}))
}

// Free drops the snapshots of all turns that do not run. None of them can be undone afterwards.
func (s *Store) Free(ctx context.Context) error {
	if err := s.settleAll(ctx); err != nil {
		return err
	}
	turns, err := s.Journals.List()
	for _, turn := range turns {
		if !s.isDropped(turn) {
			s.dropTurn(turn, "by efr gc")
		}
	}
	return cmp.Or(err, s.collect(ctx))
}

// settleAll has the baselines forget the files that are gone.
func (s *Store) settleAll(ctx context.Context) error {
	s.mu.Lock()
	roots := slices.Collect(maps.Keys(s.indexes))
	s.mu.Unlock()
	err := s.settle(ctx, "")
	for _, root := range roots {
		err = cmp.Or(err, s.settle(ctx, root))
	}
	return err
}
