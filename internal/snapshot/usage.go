package snapshot

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/efr-dev/efr/internal/snapshot/index"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// Usage is the disk that the store takes.
type Usage struct {
	// Baseline is the copy of the projects' present files, from which the next snapshot starts.
	Baseline int64
	// Turns is what only undo needs, by project.
	Turns map[string]int64
	// Unused is what nothing needs any more, and waits to be collected.
	Unused int64
	Total  int64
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
	err = cmp.Or(err, s.markIndexes(ctx, m))
	usage.Baseline = m.bytes
	for _, turn := range turns {
		before := m.bytes
		_, markErr := s.markTurn(turn, m)
		if h, _ := s.Journals.Header(turn); h != nil && !s.isDropped(turn) {
			usage.Turns[h.Project] += m.bytes - before + sizeOf(s.Journals.Path(turn))
		}
		err = cmp.Or(err, markErr)
	}
	usage.Baseline += sizeOf(filepath.Join(s.Dir, index.LogsDir))
	usage.Unused = max(sizeOf(filepath.Join(s.Dir, packsDir))-m.bytes, 0)
	usage.Total = sizeOf(s.Dir)
	return usage, err
}

// sizeOf adds up the files at and below a path.
func sizeOf(path string) (size int64) {
	_ = filepath.WalkDir(path, func(_ string, entry fs.DirEntry, err error) error { // what has just gone takes no room
		if err != nil || entry.IsDir() {
			return nil //nolint:nilerr // likewise
		}
		if info, err := entry.Info(); err == nil {
			size += info.Size()
		}
		return nil
	})
	return size
}

// Unlabel takes the prompts of deleted conversations out of the snapshots. Their turns can still be undone.
func (s *Store) Unlabel(conversations []string) error {
	s.undoing.Lock()
	defer s.undoing.Unlock()
	s.sparing.Lock()
	_ = os.Remove(s.sparePath()) // it holds the last call's marker, if there was a call
	s.sparing.Unlock()
	turns, err := s.Journals.List()
	for _, turn := range turns {
		if h, _ := s.Journals.Header(turn); h != nil && h.Record == nil && slices.Contains(conversations, h.Conversation) {
			err = cmp.Or(err, s.Journals.Unlabel(turn, "(of a deleted conversation)"))
		}
	}
	return err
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
	return cmp.Or(err, s.collect(ctx, objects.AnyWaste))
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
