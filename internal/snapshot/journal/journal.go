// Package journal keeps what each turn changed, and each undo and redo of it.
package journal

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// Entry is a frame of a turn's journal. The first has the Header.
type Entry struct {
	Header *Header

	// Call numbers the call that made Changes.
	Call uint64
	// Moves are renames of folders, which come before Changes.
	Moves   []objects.Move
	Changes []objects.Change
	// Links are other names of changed files, which did not change themselves.
	Links []objects.Change
	// Forerunners leads from the inode of a new file to that of the one which the call renamed, and then replaced with it.
	Forerunners map[uint64]uint64
	// Survivors are the files that Changes took a name from and that still have another. After is what each is now.
	Survivors []objects.Change
	// Wholes are the git directories and the stores that Changes lie in.
	Wholes []objects.TreeChange
	// Built are the build folders in which something changed.
	Built []string
	// GitDirs are git directories whose names do not tell.
	GitDirs []string
	// Beyond names what undo cannot take back.
	Beyond []string
	// Doubtful are paths that someone else may have changed, for the reason Doubt. That also holds for Moves and Wholes.
	Doubtful []string
	Doubt    string

	// Unclaimed says that Changes came about while the call ran, at paths that it cannot have written.
	Unclaimed bool
	// Arrived are the paths of Changes whose files or folders are older than the call, and so were moved there,
	// and those whose files may have been made of such a one.
	Arrived []string
	// Uncovered is the directory of a call that could write anywhere, and had no project to be saved.
	Uncovered string
	// Dropped says why nothing but the header is left of the journal.
	Dropped string
	// Intent comes before the steps of an undo or redo, and Outcome after them.
	Intent  *Intent
	Outcome *Outcome
}

// Header says whose a turn is.
type Header struct {
	Conversation, Label, Project string
	// Started is comparable with the times of files.
	Started time.Time
	// Record is set for a turn that is an undo or a redo of another.
	Record *UndoRecord
}

// UndoRecord says what an undo or a redo did.
type UndoRecord struct {
	// Of is a turn that is no record itself, and Redo says whether its changes came back or went.
	Of   uint64
	Redo bool
	// Rewind says that it is a rewind to before Of. Took and Brought then list the turns whose changes went
	// and came back.
	Rewind        bool
	Took, Brought []uint64
	// Forced says that something was replaced that is not that turn's own.
	Forced bool
}

// Intent comes before the steps of an undo or a redo.
type Intent struct {
	Redo bool
	// Record is the turn whose changes the steps are, or 0 if there are none.
	Record uint64
	// Steps go from what is on disk to what will be. Format 1 lists them all, and later ones those of Forced.
	Steps []objects.Change
	// Forced lists the paths at which a redo replaces what is not the undo's.
	Forced []string
}

// Outcome marks the end of an undo or a redo that has not failed.
type Outcome struct {
	Redo bool
	Time time.Time
	// Part says that only named paths were undone, and the rest of the turn is in effect.
	Part bool
	// Forceable counts the paths that were skipped and that --force would have taken.
	Forceable int
	// Incomplete says that some change did not come back, for whatever reason.
	Incomplete bool
	// Left lists the paths that it left as they were, and that a later try may take.
	Left []string
}

// Journals is the directory of the turns' journals. What a full disk refuses stays in memory, where
// undo finds it, until it can be written.
type Journals struct {
	Dir string

	mu        sync.Mutex
	unwritten map[uint64][]Entry
	// behind holds the indexes whose logs lack records for the same reason.
	behind map[string]bool
	briefs map[uint64]*keptBrief
}

// NewJournals returns the journals in a directory.
func NewJournals(dir string) *Journals {
	return &Journals{Dir: dir, unwritten: map[uint64][]Entry{}, behind: map[string]bool{}, briefs: map[uint64]*keptBrief{}}
}

// Path is the file of a turn's journal.
func (j *Journals) Path(turn uint64) string {
	return filepath.Join(j.Dir, strconv.FormatUint(turn, 10))
}

// Add queues entries for the next flush, after the header if the journal is new.
func (j *Journals) Add(turn uint64, h *Header, entries ...Entry) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if h != nil && len(j.unwritten[turn]) == 0 {
		if info, err := os.Stat(j.Path(turn)); err != nil || info.Size() == 0 {
			j.unwritten[turn] = []Entry{{Header: h}}
		}
	}
	j.unwritten[turn] = append(j.unwritten[turn], entries...)
}

// Flush writes what has been added, and does not sync it.
func (j *Journals) Flush() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	var failure error
	for turn, entries := range j.unwritten {
		var frames []byte
		for _, e := range entries {
			frames = objects.AppendFrame(frames, e)
		}
		err := objects.AppendLog(j.Path(turn), frames)
		failure = cmp.Or(failure, err)
		if err == nil {
			delete(j.unwritten, turn)
		}
	}
	return failure
}

// Commit writes a turn's journal and makes it survive a power cut.
func (j *Journals) Commit(turn uint64) error {
	if err := j.Flush(); err != nil {
		return err
	}
	return cmp.Or(disk.SyncPath(j.Path(turn)), disk.SyncPath(j.Dir))
}

// Write commits entries of a journal that exists, or else drops them.
func (j *Journals) Write(turn uint64, entries ...Entry) error {
	var frames []byte
	for _, e := range entries {
		frames = objects.AppendFrame(frames, e)
	}
	if err := j.Flush(); err != nil {
		return err
	}
	j.mu.Lock()
	err := objects.AppendLog(j.Path(turn), frames)
	j.mu.Unlock()
	if err != nil {
		return err
	}
	return disk.SyncPath(j.Path(turn))
}

// NoteUnwritten says whether the log of the index of a tree lacks records.
func (j *Journals) NoteUnwritten(tree string, unwritten bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if unwritten {
		j.behind[tree] = true
	} else {
		delete(j.behind, tree)
	}
}

// AllWritten reports whether every id that is in use is in some file.
func (j *Journals) AllWritten() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return len(j.unwritten) == 0 && len(j.behind) == 0
}

// Read calls f with each entry of a turn, of which there may be none. f may return [objects.ErrEnough].
func (j *Journals) Read(turn uint64, f func(Entry) error) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	enough := false
	visit := func(e Entry) error {
		err := f(e)
		enough = errors.Is(err, objects.ErrEnough)
		return err
	}
	whole, err := objects.ReadLog(j.Path(turn), visit)
	if err == nil && !enough {
		// Whoever appends after a crash reads first, so this is the place to drop a frame that it cut short.
		err = objects.CutLog(j.Path(turn), whole)
	}
	if errors.Is(err, os.ErrNotExist) {
		err = nil
	}
	for _, e := range j.unwritten[turn] {
		if err == nil && !enough {
			err = visit(e)
		}
	}
	if enough {
		return nil
	}
	return err
}

// Header returns the first entry's header, or nil if the turn has no journal.
func (j *Journals) Header(turn uint64) (h *Header, err error) {
	j.mu.Lock()
	kept := j.briefs[turn]
	j.mu.Unlock()
	if kept != nil {
		return &kept.Header, nil
	}
	err = j.Read(turn, func(e Entry) error {
		h = e.Header
		return objects.ErrEnough
	})
	return h, err
}

// List returns the numbers of the turns that have journals, the oldest first.
func (j *Journals) List() ([]uint64, error) { return disk.NumberedFiles(j.Dir) }

// Drop leaves of a journal only its header and the reason, so that an undo can say what became of the turn.
func (j *Journals) Drop(turn uint64, h Header, reason string) error {
	if err := j.Remove(turn); err != nil {
		return err
	}
	_ = objects.AppendLog(j.Path(turn), objects.AppendFrame(nil, Entry{Header: &h, Dropped: reason})) // a full disk needs the room more
	return nil
}

// Remove deletes a journal.
func (j *Journals) Remove(turn uint64) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	delete(j.unwritten, turn)
	j.forgetBrief(turn)
	return os.Remove(j.Path(turn))
}

// Unlabel takes a turn's prompt and commands out of its journal, and keeps its changes.
func (j *Journals) Unlabel(turn uint64, label string) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	path := j.Path(turn)
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	fresh := path + ".new"
	defer os.Remove(fresh)
	err = os.WriteFile(fresh, nil, 0o600)
	_, readErr := objects.ReadLog(path, func(e Entry) error {
		if e.Header != nil {
			e.Header.Label = label
		}
		if len(e.Beyond) > 0 {
			e.Beyond = []string{"something that is no change of a file"}
		}
		return objects.AppendLog(fresh, objects.AppendFrame(nil, e))
	})
	if err := cmp.Or(err, readErr, os.Chtimes(fresh, time.Time{}, info.ModTime()), disk.SyncPath(fresh)); err != nil {
		return err
	}
	j.forgetBrief(turn)
	return os.Rename(fresh, path)
}
