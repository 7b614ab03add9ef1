package undo

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/journal"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// transactionFile is in the store's directory while an undo changes files.
const transactionFile = "undoing"

// TempPrefix starts the names under which an undo keeps files for a moment.
const TempPrefix = ".efr-undo-"

// transaction is all that an undo does to the disk. It is written before each half: first what is to be
// removed if the undo does not get further, and then, Committed, the renames that cannot be left half done.
type transaction struct {
	// Record is the turn that the undo is recorded as.
	Record uint64
	// Staged are the paths at which it writes what it restores, and Opened the modes that it has changed for that.
	Staged []entry
	Opened []entry

	Committed bool
	Renames   []rename
	// Trash is what the renames put aside, children first, and Modes are the last to be set.
	Trash, Modes []entry
}

// entry is a path with what is to be there.
type entry struct {
	Path string
	disk.Stat

	step *step
}

// rename gives what is at From the path To. What is at To, if anything, gets the path From.
type rename struct {
	From, To        string
	Moved, Replaced disk.Stat

	step *step
}

func (r rename) do() error { return disk.Rename(r.From, r.Moved, r.To, r.Replaced) }

func (r rename) undo() error { return disk.Rename(r.To, r.Moved, r.From, r.Replaced) }

func (t *transaction) write(storeDir string) error {
	path := filepath.Join(storeDir, transactionFile)
	return cmp.Or(objects.AppendLog(path, objects.AppendFrame(nil, t)), disk.SyncPath(path), disk.SyncPath(storeDir))
}

// end notes that nothing of the transaction is left to do.
func end(storeDir string) error {
	if err := os.Remove(filepath.Join(storeDir, transactionFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return disk.SyncPath(storeDir)
}

// rename does all renames. If one fails, it takes the others back and returns that one. stuck says that
// taking them back has failed too.
func (t *transaction) rename() (failed *rename, stuck bool, err error) {
	for i, r := range t.Renames {
		if err := r.do(); err != nil {
			for _, done := range slices.Backward(t.Renames[:i]) {
				stuck = done.undo() != nil || stuck
			}
			return &r, stuck, err
		}
	}
	return nil, false, nil
}

// abandon removes what the undo has written, as long as none of it has taken its place.
func (t *transaction) abandon(journals *journal.Journals) {
	for _, staged := range t.Staged {
		_ = disk.RemoveAll(staged.Path) // it may never have been made
	}
	setModes(t.Opened, func(entry, error) {})
	_ = journals.Remove(t.Record) // it may never have been written
}

// emptyTrash follows the renames. It tells of each entry that fails.
func (t *transaction) emptyTrash(fail func(entry, error)) {
	for _, e := range t.Trash {
		if err := disk.Remove(e.Path, e.Stat); err != nil {
			fail(e, err)
		}
	}
}

// tidy comes last. It tells of each entry that fails.
func (t *transaction) tidy(fail func(entry, error)) error {
	var changed []string
	for _, r := range t.Renames {
		changed = append(changed, filepath.Dir(r.From), filepath.Dir(r.To))
	}
	for _, e := range t.Modes {
		changed = append(changed, e.Path)
	}
	slices.Sort(changed)
	setModes(t.Modes, fail)
	return disk.Sync(slices.Compact(changed))
}

// setModes goes from the bottom up, since a directory's mode may shut it.
func setModes(modes []entry, fail func(entry, error)) {
	for _, e := range slices.SortedFunc(slices.Values(modes), func(a, b entry) int { return cmp.Compare(b.Path, a.Path) }) {
		if err := disk.Chmod(e.Path, e.Inode, e.Perm()); err != nil {
			fail(e, err)
		}
	}
}

// Recover finishes the undo that a crash cut short, or removes what it had written if it had changed nothing
// yet. Its turn does not count as undone, so the same command looks at it again and says what is left.
func Recover(storeDir string, journals *journal.Journals) error {
	var t *transaction
	_, err := objects.ReadLog(filepath.Join(storeDir, transactionFile), func(last transaction) error {
		t = &last
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if t != nil && t.Committed {
		t.finish()
	} else if t != nil {
		t.abandon(journals)
	}
	return end(storeDir)
}

// finish does what is left of a committed transaction. A rename that is done, or whose files have changed
// since, does not find what it expects and is passed over.
func (t *transaction) finish() {
	for _, r := range t.Renames {
		_ = r.do()
	}
	for _, staged := range t.Staged {
		if st, err := disk.StatPath(staged.Path); err == nil && st.SameFile(staged.Stat) {
			_ = disk.RemoveAll(staged.Path) // the store has all that is in it
		}
	}
	ignore := func(entry, error) {} // the next undo looks at the disk, and names what is not as it should be
	t.emptyTrash(ignore)
	_ = t.tidy(ignore)
}
