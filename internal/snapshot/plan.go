package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"golang.org/x/sys/unix"
)

// step takes one path from what is on disk to what is wanted.
type step struct {
	path     string
	from, to state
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
	return s.source == "" && !s.to.absent() && !s.to.isDir() && (s.vacated || !s.keepsFile())
}

// keepsFile reports whether a change of mode is all that is needed. On another inode it would reach
// through a hard link that a call may have planted.
func (s *step) keepsFile() bool {
	return s.from.sameContent(s.to) && s.from.inode == s.to.inode && !s.from.isLink()
}

// planner works out the steps that take a set of changes back. It changes nothing.
type planner struct {
	turn   *turn
	action Action
	// changes are what is to be taken back: the turn's, or for a redo those of its undos.
	changes map[string]change
	// resumed are the steps of the same action that a crash cut short.
	resumed map[string]change

	onDisk  map[string]state
	steps   map[string]*step
	skipped map[string]Skip
	objects *reader
	// recordedAs is set once the steps are in the journal of that turn.
	recordedAs uint64
}

// A workshop is the parts of a store that an undo works with.
type workshop struct {
	dir      string
	objects  *objects
	journals *journals
	// life ends when the store is closed.
	life context.Context
	// announce is told of the paths that are about to change, and done is called once they have.
	announce func(paths map[string]bool) (done func())
}

// workOut finds the steps of an action.
func (s workshop) workOut(ctx context.Context, action Action) (*planner, error) {
	t, err := s.journals.load(action.Turn)
	if t != nil && len(t.changes) == 0 && (action.Force || action.Redo) {
		t.changes = t.unclaimed
	}
	switch {
	case err != nil:
		return nil, err
	case t == nil || len(t.changes) == 0:
		return nil, t.nothingToUndo(action.Turn)
	case action.Redo && t.status == InEffect && len(t.undos) == 0:
		return nil, fmt.Errorf("nothing to redo: turn %d is not undone", action.Turn)
	}
	p := &planner{
		turn: t, action: action, changes: t.changes, objects: &reader{objects: s.objects},
		onDisk: map[string]state{}, steps: map[string]*step{}, skipped: map[string]Skip{},
	}
	if action.Redo {
		p.changes = t.undos
	}
	if (t.status == Undoing && !action.Redo) || (t.status == Redoing && action.Redo) {
		p.resumed = t.pending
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
	p.checkRoom(s.dir)
	p.spareOnlyCopies()
	p.keepDatabasesWhole(ctx)
	p.spareGit()
	p.keepFullDirs()
	p.checkParents()
	return p, nil
}

func (p *planner) lookAt(ctx context.Context, paths []string) error {
	w := newWriter(nil, 0)
	defer w.close() // it only hashes
	var dirs dirCache
	defer dirs.close()
	for _, path := range paths {
		c := p.changes[path]
		c.Path = path
		st, err := look(ctx, w, &dirs, c, p.turn.gitDirOf(path) != "")
		if errors.Is(err, unix.EACCES) {
			st = c.After
			st.omit = unreadable
		} else if err != nil {
			return fmt.Errorf("cannot read %s: %w", path, err)
		}
		p.onDisk[path] = st
	}
	return nil
}

// look returns the state of a changed path on disk. It reads no file that is known by its stat.
func look(ctx context.Context, w *writer, dirs *dirCache, c change, inGit bool) (state, error) {
	parent, name := split(c.Path)
	var now state
	dir, err := dirs.open(parent)
	if err == nil {
		now.stat, _, err = statAt(dir, name)
	}
	switch {
	case err != nil || !now.stored():
	case now.stat == c.After.stat:
		now = c.After
	case c.After.omit == tooLarge && now.sameFile(c.After.stat), c.Before.omit == tooLarge && now.sameFile(c.Before.stat):
		now.omit = tooLarge
	default:
		now, err = w.read(ctx, dir, name, now.stat, inGit)
	}
	if gone(err) {
		return state{}, nil
	}
	return now, err
}

// consider makes a step for one change, or says why there is none.
func (p *planner) consider(c change) {
	now, want := p.onDisk[c.Path], c.Before
	s := &step{path: c.Path, from: now, to: want, blind: now.omit == unreadable && want.omit == covered}
	switch {
	case now.same(want) && !s.blind, now.same(want) && now.isDir() && !c.matters():
		return
	case want.omit != covered && !now.sameContent(want):
		p.skip(c.Path, Lost, "it "+want.why())
		return
	case want.absent() && c.After.omit != covered && c.After.omit != unreadable:
		p.skip(c.Path, Kept, "it "+c.After.why())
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
func (p *planner) conflict(c change, now state) string {
	if earlier, pending := p.turn.pending[c.Path]; pending && leftHalfway(earlier, now) {
		return ""
	}
	switch {
	case now.same(c.After) && p.action.Redo:
		return ""
	case now.same(c.After):
		return p.turn.doubts[c.Path]
	case p.action.Redo:
		return "changed since the undo"
	case now.absent():
		return "deleted since the turn"
	}
	return "changed since the turn"
}

// leftHalfway reports whether a step that was cut short, in either direction, can have left a state.
func leftHalfway(step change, now state) bool {
	switch {
	case now.same(step.Before), now.same(step.After):
		return true
	case now.absent(): // between two types
		return step.Before.isDir() != step.After.isDir()
	case now.isDir(): // open for its owner
		return step.Before.isDir() || step.After.isDir()
	}
	return now.isFile() && now.size == 0 // a power cut took its contents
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
			lost[p.changes[path].Before.inode] = path
		}
	}
	for _, source := range paths {
		now, c := p.onDisk[source], p.changes[source]
		target, moved := lost[now.inode]
		want := p.changes[target].Before
		if !moved || source == target || now.kind() != want.kind() {
			continue
		}
		delete(lost, now.inode)
		if now.isDir() {
			inside := func(path string) bool { return hasAncestor(path, func(dir string) bool { return dir == source }) }
			maps.DeleteFunc(p.steps, func(path string, _ *step) bool { return inside(path) })
			maps.DeleteFunc(p.skipped, func(path string, _ Skip) bool { return inside(path) })
		}
		// Something else in the old place is in the way, unless it is the turn's own file.
		there := p.onDisk[target]
		free := there.absent() || (!there.isDir() && p.conflict(p.changes[target], there) == "")
		if !free || !now.sameContent(want) || c.Before.omit != covered {
			p.skip(source, Kept, "it is the only copy of "+shortPath(target, p.turn.Project))
			continue
		}
		delete(p.skipped, source)
		delete(p.skipped, target)
		now.omit = want.omit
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
		if !s.writes() || !s.to.holdsData() {
			continue
		}
		switch err := cmp.Or(ctx.Err(), p.objects.copyTo(io.Discard, s.to)); {
		case errors.Is(err, errDamaged) || errors.Is(err, errMissing):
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
		if !s.from.isDir() || s.to.isDir() || s.vacated || s.blind {
			continue
		}
		full := false
		err := inDir(s.path, func(_ int, names []string) {
			full = slices.ContainsFunc(names, func(name string) bool {
				inner := p.steps[join(s.path, name)]
				return (inner == nil || !inner.to.absent()) && name != tempName(p.turn.number)
			})
		})
		if full || err != nil {
			cause := Kept
			if !s.to.absent() {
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
		parent, _ := split(dir)
		ok := check(parent)
		if s := p.steps[dir]; s != nil {
			ok = ok && s.to.isDir()
		} else if st, err := statPath(dir); ok && err == nil && st.absent() {
			p.steps[dir] = &step{path: dir, to: state{stat: stat{mode: unix.S_IFDIR | 0o755}}}
		} else {
			ok = ok && (st.isDir() || errors.Is(err, unix.EACCES))
		}
		usable[dir] = ok
		return ok
	}
	for _, s := range p.sortedSteps() {
		if parent, _ := split(s.path); !s.to.absent() && !check(parent) {
			p.skip(s.path, Kept, "a file or a link is in the place of a directory above it")
			if s.source != "" {
				p.skip(s.source, Kept, "it is the only copy of "+shortPath(s.path, p.turn.Project))
			}
		}
	}
}
