package journal

import (
	"cmp"
	"maps"
	"slices"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// Change is what a delta did to one place.
type Change struct {
	// Then and Now are its paths before and after the delta. One of them may be empty.
	Then, Now     string
	Before, After objects.State
	// Doubt is the reason why the change may not be the turn's alone.
	Doubt string
	// Calls are those that changed it.
	Calls []uint64
	// Arrived says that its file was moved in from where no snapshot has seen it.
	Arrived bool
	// WrittenElsewhere says that its old file was written, and now has only names that undo does not restore.
	WrittenElsewhere bool
	// MovedTo is the place to which what was here has gone, and MovedFrom the other way round.
	MovedTo, MovedFrom *Change
}

// Path is the place's path now, if it has one.
func (c *Change) Path() string { return cmp.Or(c.Now, c.Then) }

// fileHistory follows files by their inodes, through renames and through editors that save by replacing.
type fileHistory struct {
	// origin leads from a file to the first of those that it has replaced.
	origin map[uint64]uint64
	// known are the files that a snapshot had or that a call made, and arrived those that are older than
	// the call that first showed them.
	known, arrived map[uint64]bool
	// deleted holds the last state of each file that arrived and then went, by the place that it left.
	deleted map[string]objects.State
	// arrivedFolders holds the call that first showed each folder that is older than it.
	arrivedFolders map[uint64]uint64
	// survivors holds the last state of each file that lost a name and kept another.
	survivors map[uint64]disk.Stat
}

func newFileHistory() fileHistory {
	return fileHistory{
		origin: map[uint64]uint64{}, known: map[uint64]bool{}, arrived: map[uint64]bool{}, deleted: map[string]objects.State{},
		arrivedFolders: map[uint64]uint64{}, survivors: map[uint64]disk.Stat{},
	}
}

func (h fileHistory) first(inode uint64) uint64 { return cmp.Or(h.origin[inode], inode) }

func (h fileHistory) wasMovedIn(s objects.State) bool {
	return s.IsFile() && h.arrived[h.first(s.Inode)] && !h.known[h.first(s.Inode)]
}

// note takes a change, with what the delta had at its place so far.
func (h fileHistory) note(c objects.Change, last *result, arrived bool, then string) {
	if c.Before.IsFile() && (last == nil || last.Inode != c.Before.Inode) {
		h.known[c.Before.Inode] = true
	}
	switch {
	case c.After.Absent() && h.wasMovedIn(c.Before):
		h.deleted[then] = c.Before
	case !c.After.IsFile() || c.After.Inode == c.Before.Inode:
	case arrived:
		h.arrived[c.After.Inode] = true
	case c.Before.IsFile():
		h.origin[c.After.Inode] = h.first(c.Before.Inode)
	default:
		h.known[c.After.Inode] = true
	}
}

// finish works out the changes.
func (d *Delta) finish() {
	for _, now := range sortedKeys(d.back) {
		if then := d.back[now]; !d.after[now].IsDir() || translate(then, d.forth) == now {
			delete(d.forth, then)
			delete(d.back, now)
		}
	}
	d.findRenamedFolders()
	d.recallDeletedArrivals()
	byThen, byNow := map[string]*Change{}, map[string]*Change{}
	d.Changes = nil
	for now, r := range d.after {
		then := d.Then(now)
		c := &Change{Then: then, Now: now, Before: d.before[then], After: r.State, Doubt: r.doubt, Calls: r.calls}
		c.Arrived = d.files.wasMovedIn(c.After)
		byThen[then], byNow[now], d.Changes = c, c, append(d.Changes, c)
	}
	for then, state := range d.before {
		if byThen[then] == nil {
			byThen[then] = &Change{Then: then, Now: d.Now(then), Before: state}
			d.Changes = append(d.Changes, byThen[then])
		}
	}
	for now, then := range d.back {
		link(byThen[then], byNow[now])
	}
	d.Changes = slices.DeleteFunc(d.Changes, func(c *Change) bool {
		if c.MovedTo != nil || c.MovedFrom != nil {
			return false
		}
		return !objects.Change{Before: c.Before, After: c.After}.Matters() || (len(d.back) > 0 && onlyChangedSight(c, byThen, byNow))
	})
	slices.SortFunc(d.Changes, func(a, b *Change) int { return cmp.Or(cmp.Compare(a.Path(), b.Path()), cmp.Compare(a.Then, b.Then)) })
	d.findMovedFiles()
	d.markFilesOfArrivedFolders()
	d.markWritesElsewhere()
}

// markFilesOfArrivedFolders has the files that came with a folder count as moved in, however young they are: the
// call may have replaced them.
func (d *Delta) markFilesOfArrivedFolders() {
	if len(d.files.arrivedFolders) == 0 {
		return
	}
	unseen := maps.Clone(d.files.arrivedFolders)
	for _, state := range d.before {
		delete(unseen, state.Inode)
	}
	for _, c := range d.Changes {
		if !c.Before.Absent() || !c.After.IsFile() || c.MovedFrom != nil || c.Arrived {
			continue
		}
		c.Arrived = disk.HasAncestor(c.Now, func(dir string) bool {
			folder := d.after[dir]
			return folder != nil && unseen[folder.Inode] != 0 && slices.Contains(c.Calls, unseen[folder.Inode])
		})
	}
}

// markWritesElsewhere finds the written files that undo cannot reach under any of their old names.
func (d *Delta) markWritesElsewhere() {
	unreached := maps.Clone(d.files.survivors)
	for _, c := range d.Changes {
		if c.Before.Inode == c.After.Inode {
			delete(unreached, c.Before.Inode)
		}
	}
	for _, c := range d.Changes {
		now, survives := unreached[c.Before.Inode]
		c.WrittenElsewhere = survives && !now.SameFile(c.Before.Stat)
	}
}

func link(from, to *Change) {
	if from != nil && to != nil {
		from.MovedTo, to.MovedFrom = to, from
	}
}

// onlyChangedSight reports whether a path seems to have come or gone only because snapshots leave out a
// renamed folder above it under one of its names.
func onlyChangedSight(c *Change, byThen, byNow map[string]*Change) bool {
	leftOut := func(s objects.State) bool { return s.IsDir() && s.Omit != disk.Covered }
	switch {
	case c.Now == "" || c.Then == "" || c.Now == c.Then:
		return false
	case c.Before.Absent():
		return disk.HasAncestor(c.Then, func(dir string) bool { return byThen[dir] != nil && leftOut(byThen[dir].Before) })
	case c.After.Absent():
		return disk.HasAncestor(c.Now, func(dir string) bool { return byNow[dir] != nil && leftOut(byNow[dir].After) })
	}
	return false
}

// findRenamedFolders finds the folders whose rename was recorded path by path: between two trees, or with
// no watch to tell of it.
func (d *Delta) findRenamedFolders() {
	made := map[uint64]string{}
	for now, r := range d.after {
		if _, renamed := d.back[now]; r.IsDir() && !renamed {
			made[r.Inode] = max(made[r.Inode], now) // the same each time, if an inode that is out of date is there twice
		}
	}
	var moved []string
	for then, state := range d.before {
		if _, renamed := d.forth[then]; state.IsDir() && made[state.Inode] != "" && !renamed {
			moved = append(moved, then)
		}
	}
	slices.Sort(moved)
	for _, then := range moved {
		now, place := made[d.before[then].Inode], d.Now(then)
		if left := d.after[place]; place == now || (left != nil && left.IsDir()) || d.before[d.Then(now)].IsDir() {
			continue
		}
		d.forth[then], d.back[now] = now, then
		for path := range d.Wholes {
			if rules.Within(path, now) || rules.Within(path, place) {
				delete(d.Wholes, path) // each of its trees has only one of the names
			}
		}
	}
}

// recallDeletedArrivals has a file that was moved in and then deleted count as deleted. The snapshot
// between the two holds its only copy.
func (d *Delta) recallDeletedArrivals() {
	if len(d.files.deleted) == 0 {
		return
	}
	present := map[uint64]bool{}
	for _, r := range d.after {
		present[d.files.first(r.Inode)] = true
	}
	for _, then := range sortedKeys(d.files.deleted) {
		state := d.files.deleted[then]
		if first := d.files.first(state.Inode); then != "" && !present[first] && d.files.wasMovedIn(state) && d.before[then].Absent() {
			d.before[then], present[first] = state, true
		}
	}
}

// findMovedFiles links the ends of each move: by the file itself, by one that has replaced it since, or,
// as after a move to another disk, by its contents.
func (d *Delta) findMovedFiles() {
	linkBy(d.Changes, func(s objects.State) uint64 { return s.Inode })
	linkBy(d.Changes, func(s objects.State) uint64 { return d.files.first(s.Inode) })
	whole := slices.DeleteFunc(slices.Clone(d.Changes), func(c *Change) bool { return !c.Before.Absent() && !c.After.Absent() })
	linkBy(whole, func(s objects.State) (id objects.ID) {
		if s.IsFile() && s.Size > 0 {
			id = s.ID
		}
		return id
	})
}

// linkBy links the changes at which a key has gone with those at which it has come. The zero key is none.
func linkBy[K comparable](changes []*Change, key func(objects.State) K) {
	var none K
	gone := map[K][]*Change{}
	for _, c := range changes {
		if k := key(c.Before); c.Before.HoldsData() && c.MovedTo == nil && k != none && k != key(c.After) {
			gone[k] = append(gone[k], c)
		}
	}
	for _, c := range changes {
		if k := key(c.After); c.After.HoldsData() && c.MovedFrom == nil && k != key(c.Before) && len(gone[k]) > 0 {
			link(gone[k][0], c)
			gone[k] = gone[k][1:]
		}
	}
}
