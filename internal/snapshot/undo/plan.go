package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/journal"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// step takes one place from what is on disk to what is wanted.
type step struct {
	*journal.Change
	from, to objects.State
	// linked says that the file on disk has other names.
	linked bool
	// source is the step whose file or folder is renamed to here, and target the one to which this one's goes.
	source, target *step
	// data, if set, is the contents of to, which are not in the store yet.
	data []byte
	// refs are those of a git directory that get their old values. The first of its files that hold refs names them all.
	refs []string
	// forced marks a step that overwrites a change that is not the turn's.
	forced bool
	// optional marks a step that is left out in silence if anything speaks against it.
	optional bool
	// idle marks a step that has nothing to do, or that is left out in silence.
	idle bool
	// skip says why the step is not taken.
	skip *Skip

	unitLinks
}

// isTaken reports whether the step is still to be taken.
func (s *step) isTaken() bool { return s != nil && !s.idle && s.skip == nil }

// callsOf returns the calls that changed the places of some steps.
func callsOf(steps []*step) map[uint64]bool {
	calls := map[uint64]bool{}
	for _, s := range steps {
		for _, call := range s.Calls {
			calls[call] = true
		}
	}
	return calls
}

// isOfAny reports whether one of some calls changed the step's place.
func (s *step) isOfAny(calls map[uint64]bool) bool {
	return slices.ContainsFunc(s.Calls, func(call uint64) bool { return calls[call] })
}

// isUnreadable reports whether the place cannot be read before the undo has opened it, or the way to it.
func (s *step) isUnreadable() bool {
	return s.from.Omit == disk.Unreadable && s.to.Omit == disk.Covered
}

// keeps reports whether what is on disk stays, and only gets its mode or its contents back. On another
// inode than the old one, either would reach through a hard link that a call may have planted.
func (s *step) keeps() bool {
	switch {
	case s.source != nil || s.target != nil || s.from.Kind() != s.to.Kind():
		return false
	case s.from.IsDir():
		return true
	}
	return s.from.IsFile() && s.from.Inode == s.to.Inode && (s.linked || s.from.SameContent(s.to))
}

// overwrites reports whether the step writes into a file, so that its other names get the old contents too.
func (s *step) overwrites() bool { return s.keeps() && !s.from.SameContent(s.to) }

// creates reports whether the step makes something anew.
func (s *step) creates() bool { return !s.to.Absent() && s.source == nil && !s.keeps() }

// discards reports whether what is on disk is removed.
func (s *step) discards() bool { return !s.from.Absent() && s.target == nil && !s.keeps() }

// destroys reports whether contents that are on disk will no longer be.
func (s *step) destroys() bool { return s.from.HoldsData() && (s.discards() || s.overwrites()) }

// planner works out the steps that take a subject back.
type planner struct {
	Source
	subject
	action Action
	reader *objects.Reader
	// gitTexts holds the files of git directories that have been read.
	gitTexts map[objects.ID][]byte
	// failures holds, by path, why an earlier try could not take a step.
	failures map[string]error
	// opened is set once the undo may open up what it cannot read. It holds what those paths were.
	opened map[string]disk.Stat

	steps         []*step
	byNow, byThen map[string]*step
	// parents are the steps that make the missing directories above others, by path.
	parents map[string]*step
	wholes  []*whole
	// notes are skips that belong to no step.
	notes []Skip
	// partial says that the turn has changes beyond the action's paths.
	partial bool
}

func newPlanner(src Source, action Action, s subject) *planner {
	return &planner{
		Source: src, subject: s, action: action, reader: &objects.Reader{Objects: src.Objects},
		gitTexts: map[objects.ID][]byte{}, failures: map[string]error{},
	}
}

// workOut returns a new planner with the steps for the disk as it is now.
func (p planner) workOut(ctx context.Context) (*planner, error) {
	p.steps, p.byNow, p.byThen, p.parents = nil, map[string]*step{}, map[string]*step{}, nil
	p.wholes, p.notes, p.partial = nil, nil, false
	if err := p.lookAtChanges(ctx); err != nil {
		return nil, err
	}
	for _, s := range p.steps {
		p.judge(s)
	}
	if err := cmp.Or(p.planRepositories(ctx), p.planStores(ctx), p.planCompanions(ctx)); err != nil {
		return nil, err
	}
	p.joinMovesAndLinks()
	slices.SortStableFunc(p.steps, func(a, b *step) int { return cmp.Compare(a.Path(), b.Path()) })
	p.keepToPaths()
	p.settleUnits()
	if err := p.checkObjects(ctx); err != nil {
		return nil, err
	}
	p.checkInUse(ctx)
	p.checkWritable()
	p.checkRoom()
	p.settleUnits()
	p.spareOnlyCopies()
	p.settleUnits()
	return &p, nil
}

// addStep puts a step in the place of any other for the same paths.
func (p *planner) addStep(s *step) *step {
	if old := p.byNow[s.Now]; old != nil {
		old.leaveOut()
	}
	p.steps = append(p.steps, s)
	if s.Now != "" {
		p.byNow[s.Now] = s
	}
	if s.Then != "" {
		p.byThen[s.Then] = s
	}
	return s
}

// addRestore adds a step that gives a path a state which the turn did not change, or not as a file. after is
// what the path has to be for the step to be no conflict.
func (p *planner) addRestore(path string, now, want, after objects.State) *step {
	change := &journal.Change{Now: path, Then: p.delta.Then(path), Before: want, After: after}
	s := p.addStep(&step{Change: change, from: now, to: want})
	p.judge(s)
	return s
}

// taken lists the steps that are to be taken, parents first.
func (p *planner) taken() []*step {
	steps := slices.DeleteFunc(slices.Clone(p.steps), func(s *step) bool { return !s.isTaken() })
	if len(p.parents) > 0 {
		for _, s := range p.parents {
			steps = append(steps, s)
		}
		slices.SortStableFunc(steps, func(a, b *step) int { return cmp.Compare(a.Path(), b.Path()) })
	}
	return steps
}

func (p *planner) short(path string) string { return journal.ShortPath(path, p.Project) }

func (p *planner) lookAtChanges(ctx context.Context) error {
	l := p.newDiskReader()
	defer l.close()
	byChange := map[*journal.Change]*step{}
	for _, c := range p.delta.Changes {
		s := p.addStep(&step{Change: c, to: c.Before})
		if c.WrittenElsewhere {
			p.notes = append(p.notes, Skip{Path: c.Path(), Cause: Lost, Reason: "its other hard links keep what the turn wrote; find them and copy it over them"})
		}
		if c.MovedTo != nil || c.MovedFrom != nil {
			byChange[c] = s
		}
		if err := l.look(ctx, s); err != nil {
			return err
		}
		p.checkMovedOn(s)
	}
	for c, s := range byChange {
		if far := byChange[c.MovedTo]; far != nil {
			p.pairMove(s, far)
		}
	}
	return nil
}

// pairMove has what the turn moved from one place to a far one come back by a rename, if it is still the same.
func (p *planner) pairMove(s, far *step) {
	s.movedTo = far
	if s.to.IsDir() {
		p.checkFolderAt(far, s)
	}
	switch {
	case s.to.IsDir() && !far.from.IsDir():
	case !s.to.IsDir() && (!far.from.SameContent(s.to) || s.from.Same(s.to) || far.from.Same(far.to)):
	case s.to.IsDir() || far.After.Inode == s.Before.Inode || !s.to.Stored():
		// A file that only has the same contents may lie on another disk, and so is written anew.
		if p.isNamedAndGone(s) && !far.from.Same(far.After) {
			return
		}
		s.source, far.target = far, s
	}
}

// diskReader finds out what places hold now.
type diskReader struct {
	*planner
	hasher *objects.Writer
	dirs   disk.DirCache
}

func (p *planner) newDiskReader() *diskReader {
	return &diskReader{planner: p, hasher: objects.NewWriter(nil, 0)}
}

func (l *diskReader) close() {
	_ = l.hasher.Close() // it only hashes
	l.dirs.Close()
}

// look fills in what is on disk at a step's place.
func (l *diskReader) look(ctx context.Context, s *step) error {
	if s.Now == "" {
		return nil
	}
	err := l.read(ctx, s)
	if l.opened != nil && (errors.Is(err, unix.EACCES) || s.from.Omit == disk.Unreadable) {
		l.openUp(s.Now)
		err = l.read(ctx, s)
	}
	if shut, wasOpened := l.opened[s.Now]; wasOpened {
		s.from.Mode = shut.Mode
	}
	switch {
	case disk.Gone(err):
		s.from = objects.State{}
	case errors.Is(err, unix.EACCES):
		s.from = s.After
		s.from.Omit = disk.Unreadable
	case err != nil:
		return fmt.Errorf("cannot read %s: %w", s.Now, err)
	}
	return nil
}

// read reads no file that is known by its stat.
func (l *diskReader) read(ctx context.Context, s *step) error {
	parent, name := disk.Split(s.Now)
	dir, err := l.dirs.Open(parent)
	if err != nil {
		return err
	}
	s.from = objects.State{}
	if s.from.Stat, s.linked, err = disk.StatAt(dir, name); err != nil || !s.from.Stored() {
		return err
	}
	if s.from.Stat == s.After.Stat {
		s.from = s.After
		return nil
	}
	for _, known := range []objects.State{s.After, s.Before} {
		if (known.Omit == disk.TooLarge || known.Omit == disk.Compiled) && s.from.SameFile(known.Stat) {
			s.from.Omit = known.Omit
			return nil
		}
	}
	s.from, err = l.hasher.Read(ctx, dir, name, s.from.Stat, l.delta.GitDirOf(s.Now) != "")
	return err
}

// openUp lets their owner read a path and the directories above it.
func (p *planner) openUp(path string) {
	if parent, _ := disk.Split(path); parent != path {
		p.openUp(parent)
	}
	if st, err := disk.StatPath(path); err == nil && st.Omit == disk.Unreadable {
		p.unlock(path, st)
	}
}

// unlock gives its owner all rights to a directory, or that to read a file, for as long as the undo runs.
// What is someone else's stays shut, and the steps that need it then fail by name.
func (p *planner) unlock(path string, st disk.Stat) {
	rights := uint32(0o400)
	if st.IsDir() {
		rights = 0o700
	}
	if st.Perm()&rights != rights && disk.Chmod(path, st.Inode, st.Perm()|rights) == nil {
		p.opened[path] = st
	}
}

// judge decides whether a step is needed and may be taken, by its own place alone.
func (p *planner) judge(s *step) {
	stays := s.source == nil && s.target == nil
	hasOld := s.source != nil || (stays && s.from.SameContent(s.to))
	lacksOld := s.to.Omit != disk.Covered && !hasOld
	switch {
	case s.skip != nil:
		return
	case stays && s.from.Same(s.to) && !s.isUnreadable():
		s.idle = true
		return
	case lacksOld && s.target == nil:
		s.skipFor(Lost, "it "+s.to.Why())
		s.skip.Rebuildable = s.to.IsBuilt()
		return
	case lacksOld: // what has taken its place can still go back
		p.notes = append(p.notes, Skip{Path: s.Path(), Cause: Lost, Reason: "it " + s.to.Why(), Rebuildable: s.to.IsBuilt()})
		s.to = objects.State{}
	case stays && s.to.Absent() && s.After.Omit != disk.Covered && s.After.Omit != disk.Unreadable:
		s.skipFor(Kept, "it "+s.After.Why())
		s.skip.Rebuildable = s.After.IsBuilt()
		return
	}
	if reason := p.conflict(s); reason != "" {
		p.objectTo(s, reason)
	}
}

// objectTo holds a step back for a conflict, unless the action is forced.
func (p *planner) objectTo(s *step, reason string) {
	if p.action.Force && !s.optional {
		s.forced = true
	} else {
		s.skipFor(Conflict, reason)
	}
}

// conflict says why what is on disk may not be the work of the turn, or of its undo, alone.
func (p *planner) conflict(s *step) string {
	since := "the turn"
	if p.action.Redo {
		since = "the undo"
	}
	switch unchanged := s.from.Same(s.After) || s.After.Omit == disk.Unreadable; {
	case unchanged && p.action.Redo, p.isNamedAndGone(s):
		return ""
	case unchanged:
		return p.wordDoubt(s.Doubt)
	case s.from.Absent() && s.After.IsDir() && s.to.HoldsData():
		return "" // the folder that was in the file's place has been moved away
	case s.from.Absent():
		return "deleted since " + since
	}
	return "changed since " + since
}

// wordDoubt fits the reason that a journal gives to the action.
func (p *planner) wordDoubt(doubt string) string {
	if doubt == journal.ChangedBetweenCalls && p.action.Rewind != "" {
		return "changed between the turns, or between their calls"
	}
	return doubt
}

// checkObjects reads all that would be restored, so that the preview names what is damaged.
func (p *planner) checkObjects(ctx context.Context) error {
	for _, s := range p.taken() {
		if !s.to.HoldsData() || s.data != nil || (!s.creates() && !s.overwrites()) {
			continue
		}
		switch err := cmp.Or(ctx.Err(), p.reader.CopyTo(io.Discard, s.to)); {
		case isLost(err):
			s.skipFor(Lost, "its copy in the snapshots is damaged or missing")
		case err != nil:
			return err
		}
	}
	return nil
}

func isLost(err error) bool {
	return errors.Is(err, objects.ErrDamaged) || errors.Is(err, objects.ErrMissing)
}

// checkWritable holds back the steps that the disk will refuse, or has refused.
func (p *planner) checkWritable() {
	refusals := map[string]error{}
	for _, s := range p.taken() {
		if err := p.failures[s.Path()]; err != nil {
			s.skipFor(Failed, err.Error())
		}
		if s.keeps() || s.Now == "" {
			continue
		}
		dir, _ := disk.Split(s.Now)
		if _, known := refusals[dir]; !known {
			refusals[dir] = disk.CheckWritable(dir)
		}
		if err := refusals[dir]; err != nil && !disk.Gone(err) && !s.isUnreadable() {
			s.skipFor(Failed, "its folder cannot be written: "+err.Error())
		}
	}
}
