package index

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/zeebo/blake3"

	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// record is the saved state of a path, relative to its tree's root.
type record struct {
	Path  string
	State objects.State
}

// Frame is a frame of an index's log. Later records replace earlier ones.
type Frame struct {
	// Serial grows with each frame, so that a call's marker can say which snapshot it began with.
	Serial uint64
	// Moves come before the records.
	Moves   []objects.Move
	Records []record
}

// indexLog is the last snapshot of a live index on disk. It spares a new daemon from reading every
// file, and holds what a call that a crash cut short began with.
type indexLog struct {
	serial uint64
	// records counts those in the log, and size those that a fresh log would have at the last count.
	records, size int
	unwritten     []byte
	// checked says that the saved objects were looked for in the packs.
	checked bool
}

// IndexPath is the file of a tree's log.
func (s *Shared) IndexPath(root string) string {
	sum := blake3.Sum256([]byte(root))
	return filepath.Join(s.Dir, LogsDir, hex.EncodeToString(sum[:16]))
}

// readSaved fills an empty index from its log. What follows damage is dropped, and read from the project again.
func (ix *Index) readSaved() error {
	path := ix.store.IndexPath(ix.Path)
	whole, err := ix.readLog(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err != nil && !errors.Is(err, objects.ErrDamaged) {
		return err
	}
	return objects.CutLog(path, whole)
}

func (ix *Index) readLog(path string) (whole int64, err error) {
	return objects.ReadLog(path, func(f Frame) error {
		ix.log.serial = f.Serial
		ix.log.records += len(f.Records)
		ix.restoreMoves(withRoot(f.Moves, func(rel string) string { return disk.Join(ix.Path, rel) }))
		ix.restore(f.Records)
		return nil
	})
}

// withRoot returns moves with other paths. In a log they are relative, like those of the records.
func withRoot(moves []objects.Move, change func(path string) string) []objects.Move {
	moves = slices.Clone(moves)
	for i, move := range moves {
		moves[i].From, moves[i].To = change(move.From), change(move.To)
	}
	return moves
}

// EachLogged calls f with each state of the snapshot in a log.
func (s *Shared) EachLogged(log string, f func(objects.State)) error {
	ix := s.NewIndex("/")
	_, err := ix.readLog(log)
	for n := range ix.root.all() {
		f(n.saved)
	}
	if errors.Is(err, objects.ErrDamaged) {
		return nil // the index drops what follows too
	}
	return err
}

// EachSaved calls f with each state of the last snapshot, and reports whether that is in memory.
func (ix *Index) EachSaved(ctx context.Context, f func(objects.State)) bool {
	unlock, err := ix.lockSaving(ctx)
	if err != nil {
		return false
	}
	defer unlock()
	ix.mu.Lock()
	loaded := ix.loaded
	ix.mu.Unlock()
	for _, n := range ix.savedNodes() {
		f(n.saved)
	}
	return loaded
}

func (ix *Index) savedNodes() []*node {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(ix.root.all()), func(n *node) bool { return n.saved.Absent() })
}

// restore takes records as the last snapshot, and as the best guess at what is on disk.
func (ix *Index) restore(records []record) {
	for _, r := range records {
		n := ix.reach(r.Path)
		n.saved = r.State
		ix.setSeen(n, r.State.Stat)
		ix.prune(n)
	}
}

// SavedRecords returns the last snapshot. The caller holds saving, so the nodes that matter stay as they are.
func (ix *Index) SavedRecords(yield func([]record) bool) {
	for batch := range slices.Chunk(ix.savedNodes(), objects.BatchSize) {
		records := make([]record, len(batch))
		for i, n := range batch {
			records[i] = record{Path: ix.relOf(n), State: n.saved}
		}
		if !yield(records) {
			return
		}
	}
}

func (ix *Index) logFrame(f Frame) {
	if ix.live && len(f.Records)+len(f.Moves) > 0 {
		ix.log.serial++
		ix.log.records += len(f.Records)
		f.Serial, f.Moves = ix.log.serial, withRoot(f.Moves, func(path string) string { return disk.Relative(ix.Path, path) })
		ix.log.unwritten = objects.AppendFrame(ix.log.unwritten, f)
	}
}

// flushLog writes the new records, but not before the journals: until a change is in its turn's journal,
// this log is the only place that has the state before it.
func (ix *Index) flushLog() error {
	if err := ix.store.Journals.Flush(); err != nil || len(ix.log.unwritten) == 0 {
		return err
	}
	err := objects.AppendLog(ix.store.IndexPath(ix.Path), ix.log.unwritten)
	ix.store.Journals.NoteUnwritten(ix.Path, err != nil)
	if err == nil {
		ix.log.unwritten = nil
	}
	return err
}

// compactLog writes the log anew once most of its records have been replaced.
func (ix *Index) compactLog() error {
	const slack = 1000
	if !ix.live || ix.log.records <= 2*ix.log.size+slack || len(ix.log.unwritten) > 0 {
		return nil
	}
	ix.mu.Lock()
	ix.log.size = 0
	for range ix.root.all() {
		ix.log.size++
	}
	ix.mu.Unlock()
	if ix.log.records <= 2*ix.log.size+slack {
		return nil
	}
	path := ix.store.IndexPath(ix.Path)
	fresh := path + ".new"
	defer os.Remove(fresh)
	err := os.WriteFile(fresh, objects.AppendFrame(nil, Frame{Serial: ix.log.serial}), 0o600)
	for records := range ix.SavedRecords {
		err = cmp.Or(err, objects.AppendLog(fresh, objects.AppendFrame(nil, Frame{Serial: ix.log.serial, Records: records})))
	}
	if err != nil || disk.SyncPath(fresh) != nil {
		return nil //nolint:nilerr // the old log still serves
	}
	ix.log.records = ix.log.size
	return os.Rename(fresh, path)
}
