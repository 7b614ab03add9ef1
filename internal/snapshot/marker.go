package snapshot

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/index"
	"github.com/efr-dev/efr/internal/snapshot/journal"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// marker is all that a new daemon needs to end a call that this one could not.
type marker struct {
	Turn, Call uint64
	Header     journal.Header
	Claim      claim
	Trees      []index.MarkedTree
}

func (s *Store) markerPath(call uint64) string {
	return filepath.Join(s.Dir, runningDir, strconv.FormatUint(call, 10))
}

func (s *Store) sparePath() string { return filepath.Join(s.Dir, runningDir, "spare") }

func (c *Recording) markerPath() string { return c.store.markerPath(c.number) }

func (c *Recording) writeMarker(m marker) error {
	if len(m.Trees) == 0 {
		return nil
	}
	s := c.store
	s.sparing.Lock()
	defer s.sparing.Unlock()
	// Only a marker's first frame is read, so the end of a longer one may stay behind it.
	file, err := os.OpenFile(s.sparePath(), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(objects.AppendFrame(nil, m))
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	return syscall.Rename(s.sparePath(), c.markerPath())
}

// dropMarker keeps the marker's file, if there is one, for the next call: where many files were just
// deleted, making one takes ext4 longer than all the rest of a snapshot.
func (c *Recording) dropMarker() {
	c.store.sparing.Lock()
	defer c.store.sparing.Unlock()
	if syscall.Rename(c.markerPath(), c.store.sparePath()) != nil {
		_ = syscall.Unlink(c.markerPath()) // a full disk may have no room for the other name
	}
}

// newHeartbeat returns what a call does each second. It makes a long call's snapshot survive a power cut, and
// keeps the marker's time near the present.
func (c *Recording) newHeartbeat() func(tick int) {
	step, synced := c.stepper(), false
	return func(int) {
		var err error
		if !synced {
			err = c.syncSnapshot()
			synced = true
		}
		if c.nextTurn != nil {
			err = cmp.Or(err, step())
		}
		_ = os.Chtimes(c.markerPath(), time.Time{}, time.Now()) // an older time only casts more doubt
		c.mu.Lock()
		defer c.mu.Unlock()
		c.heartbeatErr = cmp.Or(c.heartbeatErr, err)
	}
}

func (c *Recording) syncSnapshot() error {
	s := c.store
	paths := []string{filepath.Join(s.Dir, index.LogsDir), c.markerPath(), filepath.Join(s.Dir, runningDir)}
	for _, ix := range c.live {
		paths = slices.Insert(paths, 0, s.IndexPath(ix.Path))
	}
	err := s.Objects.Sync()
	for _, path := range paths {
		if syncErr := disk.SyncPath(path); !errors.Is(syncErr, fs.ErrNotExist) { // a call may have nothing to save
			err = cmp.Or(err, syncErr)
		}
	}
	return err
}

// readMarkers calls f with each marker, and with a nil one for a file that holds none.
func (s *Store) readMarkers(f func(path string, m *marker)) error {
	calls, err := disk.NumberedFiles(filepath.Join(s.Dir, runningDir))
	for _, call := range calls {
		var found *marker
		_, _ = objects.ReadLog(s.markerPath(call), func(m marker) error { // a call may have ended since the listing
			if m.Call == call { // after a power cut the file may still hold an earlier call's
				found = &m
			}
			return objects.ErrEnough
		})
		f(s.markerPath(call), found)
	}
	return err
}

// recoverCalls ends, in the background, the calls that the last daemon left running.
func (s *Store) recoverCalls() error {
	type pending struct {
		call  *Recording
		trees []index.MarkedTree
		moves [][]objects.Move
	}
	var calls []pending
	err := s.readMarkers(func(path string, m *marker) {
		info, err := os.Stat(path)
		if m == nil || err != nil {
			_ = os.Remove(path) // the crash came before the call began
			return
		}
		// A call's last heartbeat may be a second old, and a busy machine delays it further.
		const slack = 3 * time.Second
		c := s.newCall(m.Turn, m.Header)
		c.number, c.claim, c.started, c.lastAlive = m.Call, m.Claim, 0, info.ModTime().Add(slack).UnixNano()
		p := pending{call: c, trees: m.Trees}
		// Reading also drops a frame that the crash cut short, which would hide those that follow it.
		_ = s.Journals.Read(m.Turn, func(e journal.Entry) error { // undo reports the damage
			if e.Call == m.Call && len(e.Moves) > 0 {
				p.moves = append(p.moves, e.Moves)
			}
			return nil
		})
		calls = append(calls, p)
	})
	if err != nil {
		return err
	}
	s.Spawn(func(context.Context) {
		defer close(s.recovered)
		for _, p := range calls {
			p.call.resume(p.trees, p.moves)
		}
		for _, p := range calls {
			if err := p.call.End(); err != nil {
				slog.Warn("cannot record an interrupted call", "turn", p.call.turn, "error", err)
			}
		}
	})
	return nil
}

// resume puts a call back where the crash left it. Nothing captures before all calls are back.
func (c *Recording) resume(trees []index.MarkedTree, moves [][]objects.Move) {
	for _, t := range trees {
		if !t.Live {
			ix := c.store.NewIndex(t.Path)
			ix.FollowAgain(t, c, nil)
			c.named = append(c.named, ix)
			continue
		}
		ix := c.store.acquire(t.Path, t.GitDir)
		if !ix.FollowAgain(t, c, moves) {
			c.store.Journals.Add(c.turn, &c.header, journal.Entry{Beyond: []string{"a call in " + t.Path + " whose snapshot a crash destroyed"}})
		}
		c.live = append(c.live, ix)
	}
	c.store.enter(c)
}

// runs reports whether a call of the turn is between its Begin and its End, and whether one that is no job is.
func (s *Store) runs(turn uint64) (atAll, inForeground bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.running {
		c.mu.Lock()
		if c.turn == turn {
			atAll, inForeground = true, inForeground || !c.background
		}
		c.mu.Unlock()
	}
	return atAll, inForeground
}

// LastTurn returns the highest number of a turn that the store knows, or 0.
func (s *Store) LastTurn() uint64 {
	// A directory that cannot be read fails the next snapshot, with a message.
	turns, _ := s.Journals.List()
	_ = s.readMarkers(func(_ string, m *marker) {
		if m != nil {
			turns = append(turns, m.Turn)
		}
	})
	later, _ := s.Journals.List() // a marker may have turned into a journal meanwhile
	return slices.Max(slices.Concat(turns, later, []uint64{0}))
}
