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

	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/index"
	"github.com/efr-dev/efr/internal/snapshot/journal"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// collectionClock says when the collector runs. It has no timer: the end of a call asks it.
type collectionClock struct {
	last    time.Time
	running bool
}

// collectSoon starts a collection in the background if enough time has passed or enough was written.
func (s *Store) collectSoon() {
	opts := s.Opts.Load()
	grown := s.Objects.Growth() > opts.MaxSize/8

	// The version file's time is that of the last collection, so that a new daemon need not start with one.
	stamp := filepath.Join(s.Dir, versionFile)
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
	s.Spawn(func(ctx context.Context) {
		err := s.collect(ctx, objects.MuchWaste)
		s.mu.Lock()
		defer s.mu.Unlock()
		clock.running = false
		if ctx.Err() != nil {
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
func (s *Store) collect(ctx context.Context, waste objects.Waste) error {
	s.collecting.Lock()
	defer s.collecting.Unlock()
	if err := s.Objects.StartCollection(ctx); err != nil {
		return err
	}
	m := &marking{Reader: objects.Reader{Objects: s.Objects}, needed: map[objects.Key]struct{}{}}
	// A state moves from an index's log or a marker into a journal, so journals are read last.
	// Old turns go even when the disk is too full to write the new ones.
	written := s.Journals.AllWritten()
	err := cmp.Or(s.markIndexes(ctx, m), s.markRunning(m), s.markTurns(ctx, m), m.err)
	if err == nil && !written {
		err = errors.New("some snapshots could not be written yet")
	}
	live := s.Objects.FinishCollection(m.needed, err == nil)
	if err != nil {
		return err
	}
	return s.Objects.Repack(ctx, live, waste)
}

// marking gathers the objects that are needed, and their size on disk.
type marking struct {
	objects.Reader
	needed map[objects.Key]struct{}
	bytes  int64
	// fresh lists what was added since it was last emptied.
	fresh []objects.Key
	err   error
}

func (m *marking) mark(s objects.State) {
	if s.IsTree() {
		m.markTree(s)
	} else if _, known := m.needed[s.ID.Key()]; s.Stored() && (!known || s.Size > objects.ChunkSize) {
		m.markContents(s)
	}
}

func (m *marking) markTree(tree objects.State) {
	// A file may hold the same bytes as a listing, so a key of its own says that the entries are marked.
	entered := tree.ID.Key()
	entered[0] ^= 0xff
	if _, known := m.needed[entered]; known {
		return
	}
	m.needed[entered], m.fresh = struct{}{}, append(m.fresh, entered)
	m.markContents(tree)
	listing, err := m.List(tree)
	m.fail(err)
	for _, entry := range listing {
		m.mark(entry)
	}
}

// fail notes an error that is not about an object which is lost anyway.
func (m *marking) fail(err error) {
	if err != nil && !errors.Is(err, objects.ErrMissing) && !errors.Is(err, objects.ErrDamaged) {
		m.err = err
	}
}

func (m *marking) markContents(s objects.State) {
	ids, err := m.Chunks(s)
	m.fail(err)
	for _, i := range append(ids, s.ID) {
		if _, known := m.needed[i.Key()]; known {
			continue
		}
		m.needed[i.Key()] = struct{}{}
		m.fresh = append(m.fresh, i.Key())
		m.bytes += m.Objects.SizeOf(i)
	}
}

// markIndexes marks the projects' present files, and forgets the projects that were long unused.
func (s *Store) markIndexes(ctx context.Context, m *marking) error {
	dir := filepath.Join(s.Dir, index.LogsDir)
	files, err := os.ReadDir(dir)
	for _, file := range files {
		path := filepath.Join(dir, file.Name())
		if strings.HasSuffix(path, ".new") || s.expireIndex(path) {
			continue
		}
		mark := func(st objects.State) {
			m.mark(st)
			m.fresh = m.fresh[:0]
		}
		ix := s.acquireIfLive(s.rootOfLog(path))
		if ix == nil || !ix.EachSaved(ctx, mark) {
			err = cmp.Or(err, s.EachLogged(path, mark))
		}
		if ix != nil {
			s.release(ix)
		}
	}
	return err
}

// rootOfLog returns the watched tree that has a log, or "".
func (s *Store) rootOfLog(path string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for root := range s.indexes {
		if s.IndexPath(root) == path {
			return root
		}
	}
	return ""
}

func (s *Store) expireIndex(path string) bool {
	info, err := os.Stat(path)
	if err != nil || time.Since(info.ModTime()) <= s.Opts.Load().MaxAge {
		return false
	}
	return s.rootOfLog(path) == "" && os.Remove(path) == nil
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
	limits := s.Opts.Load()
	turns, err := s.Journals.List()
	if err != nil {
		return err
	}
	const bySize = "to keep within snapshot.max_size"
	m.bytes = 0
	newest := true
	for _, turn := range slices.Backward(turns) {
		info, err := os.Stat(s.Journals.Path(turn))
		err = cmp.Or(ctx.Err(), err)
		if err != nil {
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
	return disk.SyncPath(s.Journals.Dir)
}

// markTurn also reports whether the turn has changes of its own calls.
func (s *Store) markTurn(turn uint64, m *marking) (ordinary bool, err error) {
	isRecord := false
	err = s.Journals.Read(turn, func(e journal.Entry) error {
		changes := e.Changes
		if e.Intent != nil {
			changes = e.Intent.Steps
		}
		for _, c := range changes {
			m.mark(c.Before)
			m.mark(c.After)
		}
		for _, move := range e.Moves {
			m.mark(move.Tree)
		}
		for _, w := range e.Wholes {
			m.mark(w.Before)
			m.mark(w.After)
		}
		isRecord = isRecord || (e.Header != nil && e.Header.Record != nil)
		ordinary = ordinary || (len(e.Changes)+len(e.Moves) > 0 && !e.Unclaimed)
		return nil
	})
	if errors.Is(err, objects.ErrDamaged) {
		err = nil // such a turn cannot be undone, and goes with age
	}
	return ordinary && !isRecord, err
}

func (s *Store) isDropped(turn uint64) (dropped bool) {
	_ = s.Journals.Read(turn, func(e journal.Entry) error { // a damaged one is not
		dropped = e.Dropped != ""
		return objects.ErrEnough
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
	if t, _ := s.Journals.Brief(number); t != nil && t.Changed && t.Record == nil && t.Status != journal.Undone {
		return s.Journals.Drop(number, t.Header, reason) == nil
	}
	return s.Journals.Remove(number) == nil
}
