// Package snapshot records what calls change, and takes it back.
//
//	call, err := store.Begin(ctx, snapshot.Request{Turn: 7, Conversation: id, Project: root})
//	// run the call
//	err = call.End()
//
//	plan, err := store.Plan(ctx, undo.Action{Turn: 7})
//	plan, err = store.Apply(ctx, plan.Action, plan.Token, 8)
//
// Each project has a live index: its files' stats, kept current by inotify, and the ids of their
// contents in the store. Begin and End bring it up to date, and whatever End finds changed goes to the
// turn's journal with its state before and after. Both take time in proportion to the change.
//
// The package writes in a project only to undo, and runs git only to read. It cannot take back what a call
// does outside the project to paths that the call does not name, nor the owner, times or extended
// attributes of a file that was deleted.
//
// # On disk
//
//	version    the format's number
//	packs/N    compressed objects, named by their hashes and shared by all projects and turns
//	indexes/H  a project's last snapshot
//	turns/N    a turn's journal: its changes, and each undo and redo of it; those are turns themselves, too
//	briefs/N   what a list shows of a large journal; it is made again if it is missing
//	undoing    the renames of the undo that is running
//	running/N  a marker for each call between its Begin and its End; "spare" is the next one's file
//
// # What survives a crash
//
//  1. Files are appended to, or replaced by rename. Blocks and frames have checksums, and one that was
//     cut short counts as never written.
//  2. Objects are written before the log that names them, and a change is in its journal before the
//     index's log moves past it. So after kill -9 every state that undo needs is in one of the two, and
//     the next Open ends each call that left a marker.
//  3. End syncs the packs and then the journal if the call changed something, and nothing otherwise.
//     A call that runs for more than a second has its snapshot synced meanwhile. A power cut can thus
//     cost the undo of a call that had only just begun, and of no other.
//  4. An undo stores and syncs what it is about to replace, writes what it restores beside its place, and
//     then syncs its list of renames. The next Open finishes that list, or removes what was written if there
//     is none. All is synced before the undo counts as done.
//  5. The collector deletes a journal before its objects, and a pack only once the objects that are
//     still needed are synced in another.
//  6. Every object is checked against its hash when it is read.
package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/index"
	"github.com/efr-dev/efr/internal/snapshot/journal"
	"github.com/efr-dev/efr/internal/snapshot/objects"
	"github.com/efr-dev/efr/internal/snapshot/undo"
	"github.com/efr-dev/efr/internal/spawn"
)

const (
	formatVersion = 2

	versionFile = "version"
	packsDir    = "packs"
	turnsDir    = "turns"
	runningDir  = "running"
)

// Store holds the snapshots of all projects. It is safe for concurrent use, by one process.
type Store struct {
	index.Shared
	// Trust, if it is set before the first undo, says where git may be taken from besides the system's directories.
	Trust func() spawn.Trust

	// recovered is closed once the calls that a crash cut short have been ended.
	recovered chan struct{}
	// undoing lets one undo run at a time, and keeps the collector from its journal.
	undoing sync.Mutex
	// collecting lets one collection run at a time.
	collecting sync.Mutex
	// sparing guards the file that the next marker is written to.
	sparing sync.Mutex

	mu       sync.Mutex
	indexes  map[string]*watched
	running  map[*Recording]struct{}
	lastCall uint64
	// beingUndone holds the paths that the running undo changes. It is replaced, never changed.
	beingUndone map[string]bool
	// warned holds, for each conversation, the unreadable paths that it was told of.
	warned     map[string]map[string]bool
	collection collectionClock
}

// Open opens or creates the store in dir.
func Open(dir string, opts index.Options) (*Store, error) {
	if err := prepareDir(dir); err != nil {
		return nil, err
	}
	s := &Store{
		recovered: make(chan struct{}),
		indexes:   map[string]*watched{},
		running:   map[*Recording]struct{}{},
		warned:    map[string]map[string]bool{},
		// Calls of two daemons in one turn must not share a number.
		lastCall: uint64(time.Now().UnixNano()),
	}
	s.SetUp(safepath.Resolve(dir), objects.NewObjects(filepath.Join(dir, packsDir)), journal.NewJournals(filepath.Join(dir, turnsDir)))
	s.SetOptions(opts)
	if err := cmp.Or(undo.Recover(s.Dir, s.Journals), s.recoverCalls()); err != nil {
		s.StopAndWait()
		return nil, err
	}
	return s, nil
}

func prepareDir(dir string) error {
	file := filepath.Join(dir, versionFile)
	text, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	version := 0
	if len(text) > 0 {
		version, err = strconv.Atoi(strings.TrimSpace(string(text)))
		if err != nil {
			return fmt.Errorf("%s is damaged; move %s away to start with no snapshots", file, dir)
		}
		if version > formatVersion {
			return fmt.Errorf("the snapshots in %s have format %d, from a newer efr; this one reads format %d: upgrade efr, or move that directory away",
				dir, version, formatVersion)
		}
	}
	for _, sub := range []string{packsDir, index.LogsDir, turnsDir, journal.BriefsDir, runningDir} {
		if err := os.MkdirAll(filepath.Join(dir, sub), 0o700); err != nil {
			return err
		}
	}
	if version == formatVersion {
		return nil
	}
	// Each format only adds to the one before, so the number is all that an upgrade changes.
	if err := os.WriteFile(file+".new", fmt.Appendln(nil, formatVersion), 0o600); err != nil {
		return err
	}
	return cmp.Or(disk.SyncPath(file+".new"), os.Rename(file+".new", file), disk.SyncPath(dir))
}

// SetOptions takes effect with the next snapshot. It is cheap when nothing changed.
func (s *Store) SetOptions(opts index.Options) {
	opts.MaxIgnoredFile = cmp.Or(opts.MaxIgnoredFile, 256<<20)
	opts.MaxUntrackedFile = cmp.Or(opts.MaxUntrackedFile, 1<<30)
	opts.MaxAge = cmp.Or(opts.MaxAge, 30*24*time.Hour)
	opts.MaxSize = cmp.Or(opts.MaxSize, 10<<30)
	opts.Exclude = append([]string{s.Dir}, opts.Exclude...)
	if !reflect.DeepEqual(s.Opts.Load(), &opts) {
		s.Opts.Store(&opts)
	}
}

// Close stops all background work. A call that has not ended is ended by the next Open.
func (s *Store) Close() error {
	s.StopAndWait()
	s.mu.Lock()
	indexes := s.indexes
	s.indexes = map[string]*watched{}
	s.mu.Unlock()
	for _, ix := range indexes {
		ix.Close()
	}
	return errors.Join(s.Journals.Flush(), s.Objects.Close())
}

// checkPresent notices a store that was deleted under the daemon, which would go on naming lost objects.
func (s *Store) checkPresent() error {
	if _, err := os.Lstat(filepath.Join(s.Dir, versionFile)); err != nil {
		return fmt.Errorf("the snapshots are gone (%w); efr daemon restart starts them anew", err)
	}
	return nil
}

// ready waits until the calls that a crash cut short have been ended.
func (s *Store) ready(ctx context.Context) error {
	select {
	case <-s.recovered:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
