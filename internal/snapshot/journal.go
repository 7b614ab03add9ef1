package snapshot

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"
)

// entry is a frame of a turn's journal. The first has the Header.
type entry struct {
	Header *header

	// Call numbers the call that made Changes.
	Call    uint64
	Changes []change
	// GitDirs are git directories whose names do not tell.
	GitDirs []string
	// Beyond names what undo cannot take back.
	Beyond []string
	// Doubtful are paths that someone else may have changed, for the reason Doubt.
	Doubtful []string
	Doubt    string

	// Unclaimed says that Changes came about while the call ran, at paths that it cannot have written.
	Unclaimed bool
	// Arrived are the paths of Changes whose files are older than the call, and so were moved there.
	Arrived []string
	// Uncovered is the directory of a call that could write anywhere, and had no project to be saved.
	Uncovered string
	// Dropped says why nothing but the header is left of the journal.
	Dropped string
	// Intent comes before the steps of an undo or redo, and Outcome after them.
	Intent  *intent
	Outcome *outcome
}

type header struct {
	Conversation, Label, Project string
	Started                      time.Time
	// Record is set for a turn that is an undo or a redo of another.
	Record *undoRecord
}

type undoRecord struct {
	// Of is a turn that is no record itself, and Redo says whether its changes came back or went.
	Of   uint64
	Redo bool
	// Forced says that something was replaced that is not that turn's own.
	Forced bool
}

type intent struct {
	Redo bool
	// Steps go from what is on disk to what will be.
	Steps []change
	// Forced lists the paths at which a redo replaces what is not the undo's.
	Forced []string
}

type outcome struct {
	Redo bool
	Time time.Time
	// Forceable counts the paths that were skipped and that --force would have taken.
	Forceable int
	// Left lists the paths that a redo did not bring back.
	Left []string
}

// journals is the directory of the turns' journals. What a full disk refuses stays in memory, where
// undo finds it, until it can be written.
type journals struct {
	dir string

	mu        sync.Mutex
	unwritten map[uint64][]entry
	// behind holds the indexes whose logs lack records for the same reason.
	behind map[string]bool
}

func newJournals(dir string) *journals {
	return &journals{dir: dir, unwritten: map[uint64][]entry{}, behind: map[string]bool{}}
}

func (j *journals) path(turn uint64) string {
	return filepath.Join(j.dir, strconv.FormatUint(turn, 10))
}

// add queues entries for the next flush, after the header if the journal is new.
func (j *journals) add(turn uint64, h *header, entries ...entry) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if h != nil && len(j.unwritten[turn]) == 0 {
		if info, err := os.Stat(j.path(turn)); err != nil || info.Size() == 0 {
			j.unwritten[turn] = []entry{{Header: h}}
		}
	}
	j.unwritten[turn] = append(j.unwritten[turn], entries...)
}

func (j *journals) flush() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	var failure error
	for turn, entries := range j.unwritten {
		var frames []byte
		for _, e := range entries {
			frames = appendFrame(frames, e)
		}
		err := appendLog(j.path(turn), frames)
		if failure = cmp.Or(failure, err); err == nil {
			delete(j.unwritten, turn)
		}
	}
	return failure
}

// commit writes a turn's journal and makes it survive a power cut.
func (j *journals) commit(turn uint64) error {
	if err := j.flush(); err != nil {
		return err
	}
	return cmp.Or(syncPath(j.path(turn)), syncPath(j.dir))
}

// write commits entries of a journal that exists, or else drops them.
func (j *journals) write(turn uint64, entries ...entry) error {
	var frames []byte
	for _, e := range entries {
		frames = appendFrame(frames, e)
	}
	if err := j.flush(); err != nil {
		return err
	}
	j.mu.Lock()
	err := appendLog(j.path(turn), frames)
	j.mu.Unlock()
	if err != nil {
		return err
	}
	return syncPath(j.path(turn))
}

// noteUnwritten says whether the log of the index of a tree lacks records.
func (j *journals) noteUnwritten(tree string, unwritten bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if unwritten {
		j.behind[tree] = true
	} else {
		delete(j.behind, tree)
	}
}

// allWritten reports whether every id that is in use is in some file.
func (j *journals) allWritten() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return len(j.unwritten) == 0 && len(j.behind) == 0
}

// read calls f with each entry of a turn, of which there may be none. f may return errEnough.
func (j *journals) read(turn uint64, f func(entry) error) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	enough := false
	visit := func(e entry) error {
		err := f(e)
		enough = errors.Is(err, errEnough)
		return err
	}
	whole, err := readLog(j.path(turn), visit)
	if err == nil && !enough {
		// Whoever appends after a crash reads first, so this is the place to drop a frame that it cut short.
		err = cutLog(j.path(turn), whole)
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

// header returns the first entry's header, or nil if the turn has no journal.
func (j *journals) header(turn uint64) (h *header, err error) {
	err = j.read(turn, func(e entry) error {
		h = e.Header
		return errEnough
	})
	return h, err
}

// list returns the numbers of the turns that have journals, the oldest first.
func (j *journals) list() ([]uint64, error) { return numberedFiles(j.dir) }

// drop leaves of a journal only its header and the reason, so that an undo can say what became of the turn.
func (j *journals) drop(turn uint64, h header, reason string) error {
	if err := j.remove(turn); err != nil {
		return err
	}
	_ = appendLog(j.path(turn), appendFrame(nil, entry{Header: &h, Dropped: reason})) // a full disk needs the room more
	return nil
}

func (j *journals) remove(turn uint64) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	delete(j.unwritten, turn)
	return os.Remove(j.path(turn))
}
