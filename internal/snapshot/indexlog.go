package snapshot

import (
	"cmp"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/zeebo/blake3"
)

// record is the saved state of a path, relative to its tree's root.
type record struct {
	Path  string
	State state
}

// indexFrame is a frame of an index's log. Later records replace earlier ones.
type indexFrame struct {
	// Serial grows with each frame, so that a call's marker can say which snapshot it began with.
	Serial  uint64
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

// indexPath is the file of a tree's log.
func (s *shared) indexPath(root string) string {
	sum := blake3.Sum256([]byte(root))
	return filepath.Join(s.dir, indexesDir, hex.EncodeToString(sum[:16]))
}

// readSaved fills an empty index from its log. What follows damage is dropped, and read from the project again.
func (ix *index) readSaved() error {
	path := ix.store.indexPath(ix.path)
	whole, err := readLog(path, func(f indexFrame) error {
		ix.log.serial = f.Serial
		ix.log.records += len(f.Records)
		ix.restore(f.Records)
		return nil
	})
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err != nil && !errors.Is(err, errDamaged) {
		return err
	}
	return cutLog(path, whole)
}

// restore takes records as the last snapshot, and as the best guess at what is on disk.
func (ix *index) restore(records []record) {
	for _, r := range records {
		n := ix.reach(r.Path)
		n.saved = r.State
		ix.setSeen(n, r.State.stat)
		ix.prune(n)
	}
}

// savedRecords returns the last snapshot. The caller holds saving, so the nodes that matter stay as they are.
func (ix *index) savedRecords(yield func([]record) bool) {
	ix.mu.Lock()
	nodes := slices.DeleteFunc(slices.Collect(ix.root.all()), func(n *node) bool { return n.saved.absent() })
	ix.mu.Unlock()
	for batch := range slices.Chunk(nodes, batchSize) {
		records := make([]record, len(batch))
		for i, n := range batch {
			records[i] = record{Path: ix.relOf(n), State: n.saved}
		}
		if !yield(records) {
			return
		}
	}
}

func (ix *index) logRecords(records []record) {
	if ix.live && len(records) > 0 {
		ix.log.serial++
		ix.log.records += len(records)
		ix.log.unwritten = appendFrame(ix.log.unwritten, indexFrame{Serial: ix.log.serial, Records: records})
	}
}

// flushLog writes the new records, but not before the journals: until a change is in its turn's journal,
// this log is the only place that has the state before it.
func (ix *index) flushLog() error {
	if err := ix.store.journals.flush(); err != nil || len(ix.log.unwritten) == 0 {
		return err
	}
	err := appendLog(ix.store.indexPath(ix.path), ix.log.unwritten)
	if ix.store.journals.noteUnwritten(ix.path, err != nil); err == nil {
		ix.log.unwritten = nil
	}
	return err
}

// compactLog writes the log anew once most of its records have been replaced.
func (ix *index) compactLog() error {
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
	path := ix.store.indexPath(ix.path)
	fresh := path + ".new"
	defer os.Remove(fresh)
	err := os.WriteFile(fresh, appendFrame(nil, indexFrame{Serial: ix.log.serial}), 0o600)
	for records := range ix.savedRecords {
		err = cmp.Or(err, appendLog(fresh, appendFrame(nil, indexFrame{Serial: ix.log.serial, Records: records})))
	}
	if err != nil || syncPath(fresh) != nil {
		return nil //nolint:nilerr // the old log still serves
	}
	ix.log.records = ix.log.size
	return os.Rename(fresh, path)
}
