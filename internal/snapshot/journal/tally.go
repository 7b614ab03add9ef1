package journal

import (
	"hash/maphash"
	"slices"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// A delta takes about a kilobyte for each change, which is too much only to say how many files a turn changed.
// Most changes of a large turn are plain: one file is made, edited or deleted once, and no other change has to do
// with it. A first pass over the journal finds out which those are, and the second counts them and keeps the rest.

// tally counts the plain changes that a delta was not given.
type tally struct {
	edited, deleted int
	// folders are those that the changes lie in.
	folders map[string]bool
}

// hashes is a sorted list, once it is complete. Two keys with one hash only make a change count as not plain.
type hashes []uint32

func hash[K comparable](seed maphash.Seed, key K) uint32 {
	return uint32(maphash.Comparable(seed, key))
}

func (h hashes) has(key uint32) bool {
	_, found := slices.BinarySearch(h, key)
	return found
}

func (h hashes) repeats(key uint32) bool {
	i, _ := slices.BinarySearch(h, key)
	return i+1 < len(h) && h[i+1] == key
}

// plainFinder knows enough of a journal to tell its plain changes.
type plainFinder struct {
	seed maphash.Seed
	// paths has an item for each mention of a path. gone and come have the inodes and the contents that
	// a change took from a path or put there.
	paths, gone, come hashes
	// moved are the paths that something was moved to or from, and folders the first path of each folder by inode.
	moved   map[string]bool
	folders map[uint64]string
	// kept counts the plain changes that stay in the delta, so that the summary has names to show.
	kept map[plainKind]int
}

type plainKind uint8

const (
	plainEdit plainKind = iota
	plainDelete
	plainInGit
)

// findPlain makes the first pass.
func (j *Journals) findPlain(turn uint64) (*plainFinder, error) {
	f := &plainFinder{seed: maphash.MakeSeed(), moved: map[string]bool{}, folders: map[uint64]string{}, kept: map[plainKind]int{}}
	err := j.Read(turn, func(e Entry) error {
		if !e.Unclaimed {
			f.note(e)
		}
		return nil
	})
	for _, list := range []hashes{f.paths, f.gone, f.come} {
		slices.Sort(list)
	}
	return f, explainDamage(turn, err)
}

func (f *plainFinder) note(e Entry) {
	for _, move := range e.Moves {
		f.moved[move.From], f.moved[move.To] = true, true
	}
	for _, path := range e.Arrived {
		f.moved[path] = true
	}
	for inode, old := range e.Forerunners {
		f.gone, f.come = append(f.gone, hash(f.seed, inode)), append(f.come, hash(f.seed, old))
	}
	mentioned := slices.Concat(e.Changes, e.Survivors)
	if e.Intent != nil {
		mentioned = e.Intent.Steps
	}
	for _, c := range mentioned {
		f.paths = append(f.paths, hash(f.seed, c.Path))
	}
	for _, c := range e.Changes {
		f.noteFolder(c.Path, c.Before)
		f.noteFolder(c.Path, c.After)
		if c.Before.HoldsData() {
			f.gone = append(f.gone, hash(f.seed, c.Before.Inode), hash(f.seed, c.Before.ID))
		}
		if c.After.HoldsData() {
			f.come = append(f.come, hash(f.seed, c.After.ID))
		}
		if c.After.HoldsData() && c.After.Inode != c.Before.Inode {
			f.come = append(f.come, hash(f.seed, c.After.Inode))
		}
	}
}

// noteFolder finds the renames of folders that were recorded path by path.
func (f *plainFinder) noteFolder(path string, s objects.State) {
	if !s.IsDir() {
		return
	}
	if first, known := f.folders[s.Inode]; !known {
		f.folders[s.Inode] = path
	} else if first != path {
		f.moved[first], f.moved[path] = true, true
	}
}

func (f *plainFinder) isPlain(c objects.Change) bool {
	storedOrAbsent := func(s objects.State) bool { return s.Stored() || s.Absent() }
	oldInode := hash(f.seed, c.Before.Inode)
	switch {
	case !storedOrAbsent(c.Before), !storedOrAbsent(c.After), !c.Matters():
		return false
	case f.paths.repeats(hash(f.seed, c.Path)):
		return false
	case f.moved[c.Path], disk.HasAncestor(c.Path, func(dir string) bool { return f.moved[dir] }):
		return false
	case !c.Before.Absent() && (f.come.has(oldInode) || f.gone.repeats(oldInode)):
		return false
	case c.After.Absent():
		return c.Before.Size == 0 || !f.come.has(hash(f.seed, c.Before.ID))
	case c.After.Inode == c.Before.Inode:
		return true
	case c.Before.Absent() && c.After.Size > 0 && f.gone.has(hash(f.seed, c.After.ID)):
		return false
	}
	newInode := hash(f.seed, c.After.Inode)
	return !f.gone.has(newInode) && !f.come.repeats(newInode)
}

// count adds a change to the turn's tally if it is plain, and reports whether it has.
func (f *plainFinder) count(t *Turn, c objects.Change) bool {
	if !f.isPlain(c) {
		return false
	}
	kind := plainEdit
	switch {
	case t.GitDirOf(c.Path) != "":
		kind = plainInGit
	case rules.RunsCodeLater(ShortPath(c.Path, t.Project)):
		return false // a turn's closing lines name these
	case c.After.Absent():
		kind = plainDelete
	}
	if f.kept[kind] <= shownNames {
		f.kept[kind]++
		return false
	}
	switch kind {
	case plainEdit:
		t.tally.edited++
	case plainDelete:
		t.tally.deleted++
	case plainInGit:
	}
	dir, _ := disk.Split(c.Path)
	t.tally.folders[dir] = true
	return true
}

// loadCounted is [Journals.Load] for a turn that is only to be summed up. Its delta lacks most plain changes.
func (j *Journals) loadCounted(number uint64) (*Turn, error) {
	f, err := j.findPlain(number)
	if err != nil {
		return nil, err
	}
	return j.load(number, func(t *Turn, e Entry) {
		if e.Unclaimed {
			return
		}
		t.gitDirs = appendNew(t.gitDirs, e.GitDirs)
		if len(e.Changes) > 0 {
			t.noteMoreChanges()
		}
		e.Changes = slices.DeleteFunc(slices.Clone(e.Changes), func(c objects.Change) bool { return f.count(t, c) })
		t.addEntry(e)
	})
}
