package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/journal"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// step takes one path from what is on disk to what is wanted.
type step struct {
	path     string
	from, to objects.State
	// source is the path to which the turn moved a file that snapshots leave out. It is moved back.
	source string
	// vacated marks the step of such a source.
	vacated bool
	// blind marks a path that cannot be read before the undo has opened it, or the way to it.
	blind bool
	// forced marks a step that overwrites a change that is not the turn's.
	forced bool
}

// writes reports whether the step needs the stored contents of to.
func (s *step) writes() bool {
	return s.source == "" && !s.to.Absent() && !s.to.IsDir() && (s.vacated || !s.keepsFile())
}

// keepsFile reports whether a change of mode is all that is needed. On another inode it would reach
// through a hard link that a call may have planted.
func (s *step) keepsFile() bool {
	return s.from.SameContent(s.to) && s.from.Inode == s.to.Inode && !s.from.IsLink()
}

// planner works out the steps that take a set of changes back. It changes nothing.
type planner struct {
	turn   *journal.Turn
	action Action
	// changes are what is to be taken back: the turn's, or for a redo those of its undos.
	changes map[string]objects.Change
	// resumed are the steps of the same action that a crash cut short.
	resumed map[string]objects.Change

	onDisk  map[string]objects.State
	steps   map[string]*step
	skipped map[string]Skip
	objects *objects.Reader
	// recordedAs is set once the steps are in the journal of that turn.
	recordedAs uint64
}

// A Workshop is the parts of a store that an undo works with.
type Workshop struct {
	Dir      string
	Objects  *objects.Objects
	Journals *journal.Journals
	// Life ends when the store is closed.
	Life context.Context
	// Announce is told of the paths that are about to change, and done is called once they have.
	Announce func(paths map[string]bool) (done func())
}

// workOut finds the steps of an action.
func (s Workshop) workOut(ctx context.Context, action Action) (*planner, error) {
	t, err := s.Journals.Load(action.Turn)
	if t != nil && len(t.Changes) == 0 && (action.Force || action.Redo) {
		t.Changes = t.Unclaimed
	}
	switch {
	case err != nil:
		return nil, err
	case t == nil || len(t.Changes) == 0:
		return nil, t.NothingToUndo(action.Turn)
	case action.Redo && t.Status == journal.InEffect && len(t.Undos) == 0:
		return nil, fmt.Errorf("nothing to redo: turn %d is not undone", action.Turn)
	}
	p := &planner{
		turn: t, action: action, changes: t.Changes, objects: &objects.Reader{Objects: s.Objects},
		onDisk: map[string]objects.State{}, steps: map[string]*step{}, skipped: map[string]Skip{},
	}
	if action.Redo {
		p.changes = t.Undos
	}
	if (t.Status == journal.Undoing && !action.Redo) || (t.Status == journal.Redoing && action.Redo) {
		p.resumed = t.Pending
	}
	paths := slices.Sorted(maps.Keys(p.changes))
	if err := p.lookAt(ctx, paths); err != nil {
		return nil, err
	}
	for _, path := range paths {
		p.consider(p.changes[path])
	}
	p.findMoves(paths)
	if err := p.checkObjects(ctx); err != nil {
		return nil, err
	}
	p.checkRoom(s.Dir)
	p.spareOnlyCopies()
	p.keepDatabasesWhole(ctx)
	p.spareGit()
	p.keepFullDirs()
	p.checkParents()
	return p, nil
}

func (p *planner) lookAt(ctx context.Context, paths []string) error {
	w := objects.NewWriter(nil, 0)
	defer w.Close() // it only hashes
	var dirs disk.DirCache
	defer dirs.Close()
	for _, path := range paths {
		c := p.changes[path]
		c.Path = path
		st, err := look(ctx, w, &dirs, c, p.turn.GitDirOf(path) != "")
		if errors.Is(err, unix.EACCES) {
			st = c.After
			st.Omit = disk.Unreadable
		} else if err != nil {
			return fmt.Errorf("cannot read %s: %w", path, err)
		}
		p.onDisk[path] = st
	}
	return nil
}

// look returns the state of a changed path on disk. It reads no file that is known by its stat.
func look(ctx context.Context, w *objects.Writer, dirs *disk.DirCache, c objects.Change, inGit bool) (objects.State, error) {
	parent, name := disk.Split(c.Path)
	var now objects.State
	dir, err := dirs.Open(parent)
	if err == nil {
		now.Stat, _, err = disk.StatAt(dir, name)
	}
	switch {
	case err != nil || !now.Stored():
	case now.Stat == c.After.Stat:
		now = c.After
	case c.After.Omit == disk.TooLarge && now.SameFile(c.After.Stat), c.Before.Omit == disk.TooLarge && now.SameFile(c.Before.Stat):
		now.Omit = disk.TooLarge
	default:
		now, err = w.Read(ctx, dir, name, now.Stat, inGit)
	}
	if disk.Gone(err) {
		return objects.State{}, nil
	}
	return now, err
}

// consider makes a step for one change, or says why there is none.
func (p *planner) consider(c objects.Change) {
	now, want := p.onDisk[c.Path], c.Before
	s := &step{path: c.Path, from: now, to: want, blind: now.Omit == disk.Unreadable && want.Omit == disk.Covered}
	switch {
	case now.Same(want) && !s.blind, now.Same(want) && now.IsDir() && !c.Matters():
		return
	case want.Omit != disk.Covered && !now.SameContent(want):
		p.skip(c.Path, Lost, "it "+want.Why())
		return
	case want.Absent() && c.After.Omit != disk.Covered && c.After.Omit != disk.Unreadable:
		p.skip(c.Path, Kept, "it "+c.After.Why())
		return
	}
	if reason := p.conflict(c, now); reason != "" {
		if !p.action.Force {
			p.skip(c.Path, Conflict, reason)
			return
		}
		s.forced = true
	}
	p.steps[c.Path] = s
}

// conflict says why what is on disk may not be the work of the turn, or of its undo, alone.
func (p *planner) conflict(c objects.Change, now objects.State) string {
	if earlier, pending := p.turn.Pending[c.Path]; pending && leftHalfway(earlier, now) {
		return ""
	}
	switch {
	case now.Same(c.After) && p.action.Redo:
		return ""
	case now.Same(c.After):
		return p.turn.Doubts[c.Path]
	case p.action.Redo:
		return "changed since the undo"
	case now.Absent():
		return "deleted since the turn"
	}
	return "changed since the turn"
}

// leftHalfway reports whether a step that was cut short, in either direction, can have left a state.
func leftHalfway(step objects.Change, now objects.State) bool {
	switch {
	case now.Same(step.Before), now.Same(step.After):
		return true
	case now.Absent(): // between two types
		return step.Before.IsDir() != step.After.IsDir()
	case now.IsDir(): // open for its owner
		return step.Before.IsDir() || step.After.IsDir()
	}
	return now.IsFile() && now.Size == 0 // a power cut took its contents
}

func (p *planner) skip(path string, cause Cause, reason string) {
	delete(p.steps, path)
	p.skipped[path] = Skip{Path: path, Cause: cause, Reason: reason}
}

// findMoves finds what snapshots leave out and the turn only moved. To delete it in its new place would
// destroy the only copy.
func (p *planner) findMoves(paths []string) {
	lost := map[uint64]string{}
	for path, skip := range p.skipped {
		if skip.Cause == Lost {
			lost[p.changes[path].Before.Inode] = path
		}
	}
	for _, source := range paths {
		now, c := p.onDisk[source], p.changes[source]
		target, moved := lost[now.Inode]
		want := p.changes[target].Before
		if !moved || source == target || now.Kind() != want.Kind() {
			continue
		}
		delete(lost, now.Inode)
		if now.IsDir() {
			inside := func(path string) bool { return disk.HasAncestor(path, func(dir string) bool { return dir == source }) }
			maps.DeleteFunc(p.steps, func(path string, _ *step) bool { return inside(path) })
			maps.DeleteFunc(p.skipped, func(path string, _ Skip) bool { return inside(path) })
		}
		// Something else in the old place is in the way, unless it is the turn's own file.
		there := p.onDisk[target]
		free := there.Absent() || (!there.IsDir() && p.conflict(p.changes[target], there) == "")
		if !free || !now.SameContent(want) || c.Before.Omit != disk.Covered {
			p.skip(source, Kept, "it is the only copy of "+journal.ShortPath(target, p.turn.Project))
			continue
		}
		delete(p.skipped, source)
		delete(p.skipped, target)
		now.Omit = want.Omit
		p.steps[source] = &step{path: source, from: now, to: c.Before, vacated: true}
		p.steps[target] = &step{path: target, from: there, to: want, source: source}
	}
}

func (p *planner) sortedSteps() []*step {
	return slices.SortedFunc(maps.Values(p.steps), func(a, b *step) int { return cmp.Compare(a.path, b.path) })
}

// checkObjects reads all that would be restored, so that nothing is removed to make room for what is damaged.
func (p *planner) checkObjects(ctx context.Context) error {
	for _, s := range p.sortedSteps() {
		if !s.writes() || !s.to.HoldsData() {
			continue
		}
		switch err := cmp.Or(ctx.Err(), p.objects.CopyTo(io.Discard, s.to)); {
		case errors.Is(err, objects.ErrDamaged) || errors.Is(err, objects.ErrMissing):
			p.skip(s.path, Failed, "its copy in the snapshots is damaged or missing")
		case err != nil:
			return err
		}
	}
	return nil
}

// keepFullDirs drops the removal of each directory that would not be empty by then.
func (p *planner) keepFullDirs() {
	for _, s := range slices.Backward(p.sortedSteps()) {
		if !s.from.IsDir() || s.to.IsDir() || s.vacated || s.blind {
			continue
		}
		full := false
		err := disk.InDir(s.path, func(_ int, names []string) {
			full = slices.ContainsFunc(names, func(name string) bool {
				inner := p.steps[disk.Join(s.path, name)]
				return (inner == nil || !inner.to.Absent()) && name != disk.TempName(p.turn.Number)
			})
		})
		if full || err != nil {
			cause := Kept
			if !s.to.Absent() {
				cause = Failed
			}
			p.skip(s.path, cause, "it is a directory with files that stay")
		}
	}
}

// checkParents drops the steps whose paths lie behind a link or a file, and adds those for missing directories.
func (p *planner) checkParents() {
	usable := map[string]bool{"/": true}
	var check func(dir string) bool
	check = func(dir string) bool {
		if ok, known := usable[dir]; known {
			return ok
		}
		parent, _ := disk.Split(dir)
		ok := check(parent)
		if s := p.steps[dir]; s != nil {
			ok = ok && s.to.IsDir()
		} else if st, err := disk.StatPath(dir); ok && err == nil && st.Absent() {
			p.steps[dir] = &step{path: dir, to: objects.State{Stat: disk.Stat{Mode: unix.S_IFDIR | 0o755}}}
		} else {
			ok = ok && (st.IsDir() || errors.Is(err, unix.EACCES))
		}
		usable[dir] = ok
		return ok
	}
	for _, s := range p.sortedSteps() {
		if parent, _ := disk.Split(s.path); !s.to.Absent() && !check(parent) {
			p.skip(s.path, Kept, "a file or a link is in the place of a directory above it")
			if s.source != "" {
				p.skip(s.source, Kept, "it is the only copy of "+journal.ShortPath(s.path, p.turn.Project))
			}
		}
	}
}
