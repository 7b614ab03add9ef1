package snapshot

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// collectionClock says when the collector runs. It has no timer: the end of a call asks it.
type collectionClock struct {
	last    time.Time
	running bool
}

// collectSoon starts a collection in the background if enough time has passed or enough was written.
func (s *Store) collectSoon() {
	opts := s.opts.Load()
	grown := s.objects.growth() > opts.MaxSize/8

	// The version file's time is that of the last collection, so that a new daemon need not start with one.
	stamp := filepath.Join(s.dir, versionFile)
	s.mu.Lock()
	clock := &s.collection
	if clock.last.IsZero() {
		if info, err := os.Stat(stamp); err == nil {
			clock.last = info.ModTime()
		}
	}
	due := !clock.running && (grown || time.Since(clock.last) > min(time.Hour, opts.MaxAge/2))
	clock.running = clock.running || due
	s.mu.Unlock()
	if !due {
		return
	}
	s.spawn(func(ctx context.Context) {
		err := s.collect(ctx)
		s.mu.Lock()
		defer s.mu.Unlock()
		if clock.running = false; ctx.Err() != nil {
			return
		}
		clock.last = time.Now()
		if err := cmp.Or(err, os.Chtimes(stamp, time.Time{}, clock.last)); err != nil {
			slog.Warn("cannot collect old snapshots", "error", err)
		}
	})
}

// collect drops the turns that are too old or too many, and the objects that nothing needs any more.
// Calls go on meanwhile: an object that one of them asks for is kept.
func (s *Store) collect(ctx context.Context) error {
	s.collecting.Lock()
	defer s.collecting.Unlock()
	if err := s.objects.startCollection(ctx); err != nil {
		return err
	}
	m := &marking{reader: reader{objects: s.objects}, needed: map[key]struct{}{}}
	// A state moves from an index's log or a marker into a journal, so journals are read last.
	// Old turns go even when the disk is too full to write the new ones.
	written := s.journals.allWritten()
	err := cmp.Or(s.markIndexes(m), s.markRunning(m), s.markTurns(ctx, m), m.err)
	if err == nil && !written {
		err = errors.New("some snapshots could not be written yet")
	}
	live := s.objects.finishCollection(m.needed, err == nil)
	if err != nil {
		return err
	}
	return s.objects.repack(ctx, live)
}

// marking gathers the objects that are needed, and their size on disk.
type marking struct {
	reader
	needed map[key]struct{}
	bytes  int64
	// fresh lists what was added since it was last emptied.
	fresh []key
	err   error
}

func (m *marking) mark(s state) {
	if _, known := m.needed[s.id.key()]; !s.stored() || (known && s.size <= chunkSize) {
		return
	}
	ids, err := m.chunks(s)
	if err != nil && !errors.Is(err, errMissing) && !errors.Is(err, errDamaged) {
		m.err = err
	}
	for _, i := range append(ids, s.id) {
		if _, known := m.needed[i.key()]; known {
			continue
		}
		m.needed[i.key()] = struct{}{}
		m.fresh = append(m.fresh, i.key())
		m.bytes += m.objects.sizeOf(i)
	}
}

// markIndexes marks the projects' present files, and forgets the projects that were long unused.
func (s *Store) markIndexes(m *marking) error {
	dir := filepath.Join(s.dir, indexesDir)
	files, err := os.ReadDir(dir)
	for _, file := range files {
		path := filepath.Join(dir, file.Name())
		if strings.HasSuffix(path, ".new") || s.expireIndex(path) {
			continue
		}
		latest := map[string]state{}
		_, readErr := readLog(path, func(f indexFrame) error {
			for _, r := range f.Records {
				latest[r.Path] = r.State
			}
			return nil
		})
		if !errors.Is(readErr, errDamaged) {
			err = cmp.Or(err, readErr)
		}
		for _, st := range latest {
			m.mark(st)
		}
	}
	return err
}

func (s *Store) expireIndex(path string) bool {
	info, err := os.Stat(path)
	if err != nil || time.Since(info.ModTime()) <= s.opts.Load().MaxAge {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for root := range s.indexes {
		if s.indexPath(root) == path {
			return false
		}
	}
	return os.Remove(path) == nil
}

func (s *Store) markRunning(m *marking) error {
	return s.readMarkers(func(_ string, found *marker) {
		if found != nil {
			for _, t := range found.Trees {
				for _, r := range t.Records {
					m.mark(r.State)
				}
			}
		}
	})
}

// markTurns marks the turns that stay, the newest first, and drops the others. Size never takes the
// newest, since the user may be about to undo it, nor the undos and redos after it.
func (s *Store) markTurns(ctx context.Context, m *marking) error {
	limits := s.opts.Load()
	turns, err := s.journals.list()
	if err != nil {
		return err
	}
	const bySize = "to keep within snapshot.max_size"
	m.bytes = 0
	newest := true
	for _, turn := range slices.Backward(turns) {
		info, err := os.Stat(s.journals.path(turn))
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
		if time.Since(info.ModTime()) > limits.MaxAge && s.dropTurn(turn, "after snapshot.max_age") {
			continue
		}
		m.fresh, m.bytes = m.fresh[:0], m.bytes+info.Size()
		ordinary, err := s.markTurn(turn, m)
		if err != nil {
			return err
		}
		if ordinary && newest {
			newest = false
		} else if !newest && m.bytes > limits.MaxSize && !s.isDropped(turn) && s.dropTurn(turn, bySize) {
			for _, k := range m.fresh {
				delete(m.needed, k)
			}
		}
	}
	return syncPath(s.journals.dir)
}

// markTurn also reports whether the turn has changes of its own calls.
func (s *Store) markTurn(turn uint64, m *marking) (ordinary bool, err error) {
	var changes []change
	isRecord := false
	err = s.journals.read(turn, func(e entry) error {
		if changes = append(changes, e.Changes...); e.Intent != nil {
			changes = append(changes, e.Intent.Steps...)
		}
		isRecord = isRecord || (e.Header != nil && e.Header.Record != nil)
		ordinary = ordinary || (len(e.Changes) > 0 && !e.Unclaimed)
		return nil
	})
	for _, c := range changes {
		m.mark(c.Before)
		m.mark(c.After)
	}
	if errors.Is(err, errDamaged) {
		err = nil // such a turn cannot be undone, and goes with age
	}
	return ordinary && !isRecord, err
}

func (s *Store) isDropped(turn uint64) (dropped bool) {
	_ = s.journals.read(turn, func(e entry) error { // a damaged one is not
		dropped = e.Dropped != ""
		return errEnough
	})
	return dropped
}

// dropTurn reports whether the turn's snapshot has gone. A turn that could have been undone leaves a note
// of why it no longer can, which goes when it is dropped a second time.
func (s *Store) dropTurn(number uint64, reason string) bool {
	s.undoing.Lock()
	defer s.undoing.Unlock()
	if running, _ := s.runs(number); running {
		return false
	}
	if t, _ := s.journals.load(number); t != nil && len(t.changes) > 0 && t.Record == nil && t.status != Undone {
		return s.journals.drop(number, t.header, reason) == nil
	}
	return s.journals.remove(number) == nil
}
