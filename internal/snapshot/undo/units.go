package undo

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/journal"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// unitLinks are how a step is tied to others.
type unitLinks struct {
	// joined leads towards the step that stands for its unit.
	joined *step
	// movedTo is the other end of the turn's move from here.
	movedTo *step
	// leads, if set, picks the steps that are left when this one is. They do not hold it back in turn.
	leads func(*step) bool
	// whole is the store or the repository that the step is a part of.
	whole *whole
	// followed says that it is held back only for another step's sake.
	followed bool
}

// whole is a folder whose steps are a unit, and that is named in their place when they are left.
type whole struct {
	// head is an idle step at its path, which is in its unit.
	head *step
	git  bool
	// index is the watched tree that it lies in, and now its tree on disk.
	index string
	now   objects.State
	// top says that it lies in no other whole, and so has trees of its own in a journal.
	top   bool
	steps []*step
	// commits, if set, names those that reverting it takes away.
	commits func() []string
}

func (p *planner) newWhole(path, index string, git bool, now objects.State) *whole {
	w := &whole{head: &step{Change: &journal.Change{Now: path}, idle: true}, git: git, index: index, now: now}
	w.head.whole = w
	p.steps, p.wholes = append(p.steps, w.head), append(p.wholes, w)
	return w
}

func (w *whole) add(s *step) {
	s.whole, w.steps = w, append(w.steps, s)
	join(w.head, s)
}

// hasWork reports whether any of its steps has something to do, even if it is held back.
func (w *whole) hasWork() bool {
	return slices.ContainsFunc(w.steps, func(s *step) bool { return !s.idle })
}

func (s *step) unit() *step {
	for s.joined != nil {
		if s.joined.joined != nil {
			s.joined = s.joined.joined
		}
		s = s.joined
	}
	return s
}

func join(a, b *step) {
	a, b = a.unit(), b.unit()
	if a != b {
		b.joined = a
	}
}

// skipFor gives the reason why a step is not taken. The first one stays.
func (s *step) skipFor(cause Cause, reason string) {
	switch {
	case s.optional:
		s.idle = true
	case s.skip == nil:
		s.skip = &Skip{Path: s.Path(), Cause: cause, Reason: reason}
	}
}

// obstruct keeps a step for a reason that the user can put right, after which the same action takes it.
func (s *step) obstruct(reason string) {
	isFirst := s.skip == nil
	s.skipFor(Kept, reason)
	if isFirst && s.skip != nil {
		s.skip.obstructed = true
	}
}

// leaveOut drops a step in silence.
func (s *step) leaveOut() {
	s.idle, s.skip = true, nil
	if s.target != nil && s.target.source == s {
		s.target.source = nil
	}
	if s.source != nil && s.source.target == s {
		s.source.target = nil
	}
}

// blocksUnit reports whether the step is left in a way that the rest of its unit cannot do without.
func (s *step) blocksUnit() bool { return s.skip != nil && !s.skip.isMinor() }

// joinMovesAndLinks makes units of the ends of each move, and of the names of each file.
func (p *planner) joinMovesAndLinks() {
	byInode := map[uint64]*step{}
	for _, s := range p.steps {
		if far := s.movedTo; far != nil && (s.source != nil || !p.isNamedAndGone(s)) {
			join(s, far)
			if s.Before.IsDir() {
				s.leads = func(inner *step) bool {
					return rules.Within(inner.Then, s.Then) || rules.Within(inner.Now, far.Now) ||
						rules.Within(inner.Now, s.Now) || rules.Within(inner.Then, far.Then)
				}
			}
		}
		if s.overwrites() {
			if first := byInode[s.from.Inode]; first != nil {
				join(first, s)
			}
			byInode[s.from.Inode] = s
		}
	}
}

func (p *planner) isNamed(s *step) bool {
	return rules.WithinAny(s.Now, p.action.Paths) || rules.WithinAny(s.Then, p.action.Paths)
}

// isNamedAndGone reports whether a step brings back something deleted that the user has asked for by name.
// That costs nothing that is on the disk, and so it stands alone.
func (p *planner) isNamedAndGone(s *step) bool {
	return s.from.Absent() && !s.to.Absent() && slices.ContainsFunc(p.action.Paths, func(path string) bool {
		named := p.byNow[path]
		return named == s || path == s.Then || (named != nil && named.from.Absent() && rules.Within(s.Now, path))
	})
}

// keepToPaths drops the units that have no step at or below the action's paths.
func (p *planner) keepToPaths() {
	if len(p.action.Paths) == 0 {
		return
	}
	wanted := map[*step]bool{}
	for _, s := range p.steps {
		if p.isNamed(s) {
			wanted[s.unit()] = true
		}
	}
	for _, leader := range p.steps {
		if leader.movedTo == nil || leader.leads == nil || !wanted[leader.unit()] {
			continue
		}
		for _, s := range p.steps {
			if leader.leads(s) {
				wanted[s.unit()] = true
			}
		}
	}
	for _, s := range p.steps {
		if !wanted[s.unit()] {
			p.partial = p.partial || (!s.idle && !s.optional)
			s.idle, s.skip = true, nil
		}
	}
	p.notes = slices.DeleteFunc(p.notes, func(note Skip) bool { return !rules.WithinAny(note.Path, p.action.Paths) })
}

// settleUnits holds back each step that cannot do without one that is held back.
func (p *planner) settleUnits() {
	for count := -1; count != len(p.taken()); {
		count = len(p.taken())
		p.skipBlockedUnits()
		p.findParents()
		p.keepFullDirs()
	}
}

func (p *planner) skipBlockedUnits() {
	blocked := map[*step]*step{}
	for _, s := range p.steps {
		if first := blocked[s.unit()]; s.blocksUnit() && (first == nil || (first.followed && !s.followed)) {
			blocked[s.unit()] = s
		}
	}
	if len(blocked) == 0 {
		return
	}
	for _, s := range p.steps {
		cause := blocked[s.unit()]
		if cause == nil {
			continue
		}
		if s.whole != nil && s == s.whole.head && s.skip == nil {
			s.skipFor(cause.skip.Cause, p.blame(s.whole, cause))
		}
		p.follow(s, cause)
		if s.leads == nil {
			continue
		}
		for _, inner := range p.steps {
			if inner.isTaken() && !p.isNamedAndGone(inner) && s.leads(inner) {
				p.follow(inner, s)
			}
		}
		s.leads = nil
	}
}

// blame says why a whole stays, when that is for the sake of one step of its unit.
func (p *planner) blame(w *whole, cause *step) string {
	if other := cause.whole; other != nil && other.head.Now != w.head.Now && !other.git {
		return "it belongs together with " + p.short(other.head.Now) + ", which stays"
	}
	if cause.Path() == w.head.Now {
		return cause.skip.Reason
	}
	return p.short(cause.Path()) + ": " + cause.skip.Reason
}

func (p *planner) follow(s, cause *step) {
	if !s.isTaken() || cause.skip == nil {
		return
	}
	name := p.short(cause.Path())
	if w := cause.whole; w != nil && w.git {
		name = "git's state"
	} else if w != nil {
		name = p.short(w.head.Now)
	}
	s.skipFor(cause.skip.Cause, "it belongs together with "+name+", which stays")
	s.followed = true
}

// parentOf returns the step that makes the directory of a step's place, or nil if that is on the disk.
func (p *planner) parentOf(s *step) *step {
	if s.Now == "" {
		dir, _ := disk.Split(s.Then)
		return p.byThen[dir]
	}
	dir, _ := disk.Split(s.Now)
	if parent := p.byNow[dir]; parent.isTaken() && parent.creates() && parent.to.IsDir() && !parent.from.IsDir() {
		return parent
	}
	return p.parents[dir]
}

// findParents holds back the steps whose places lie behind a link or a file, and finds the directories that
// have to be made for the others.
func (p *planner) findParents() {
	p.parents = map[string]*step{}
	usable := map[string]bool{"/": true}
	var check func(dir string) bool
	check = func(dir string) bool {
		ok, known := usable[dir]
		if !known {
			parent, _ := disk.Split(dir)
			moves := p.byNow[dir].isTaken() && p.byNow[dir].target != nil && p.byNow[dir].from.IsDir() // and takes its entries along
			ok = moves || (check(parent) && p.provideDir(dir))
			usable[dir] = ok
		}
		return ok
	}
	for _, s := range p.steps {
		if !s.isTaken() || s.to.Absent() {
			continue
		}
		if s.Now == "" {
			if !p.parentOf(s).isTaken() {
				s.obstruct("another folder is in the place of the one that it was in")
			}
		} else if dir, _ := disk.Split(s.Now); !check(dir) {
			s.obstruct("a file or a link is in the place of a directory above it")
		}
	}
}

// provideDir reports whether a directory will be there, and sees to it if nothing is in its place.
func (p *planner) provideDir(path string) bool {
	made := objects.State{Stat: disk.Stat{Mode: unix.S_IFDIR | 0o755}}
	s := p.byNow[path]
	switch {
	case !s.isTaken():
	case s.to.IsDir():
		return true
	case !s.to.Absent():
		return false
	case s.from.IsDir():
		s.idle = true
		return true
	default:
		s.to = made
		return true
	}
	st, err := disk.StatPath(path)
	if err != nil || !st.Absent() {
		return st.IsDir() || errors.Is(err, unix.EACCES)
	}
	if s != nil && s.Before.IsDir() {
		made.Mode = s.Before.Mode
	}
	p.parents[path] = &step{Change: &journal.Change{Now: path}, to: made}
	return true
}

// keepFullDirs holds back the removal of each directory that would not be empty by then.
func (p *planner) keepFullDirs() {
	for _, s := range slices.Backward(p.steps) {
		if !s.isTaken() || !s.from.IsDir() || !s.discards() || s.isUnreadable() {
			continue
		}
		full := false
		err := disk.InDir(s.Now, func(_ int, names []string) {
			full = slices.ContainsFunc(names, func(name string) bool {
				inner := p.byNow[disk.Join(s.Now, name)]
				return !inner.isTaken() || !inner.to.Absent()
			})
		})
		if !full && err == nil {
			continue
		}
		if !s.to.Absent() {
			s.obstruct("it is a folder with files that stay; move it away and run the command again")
			continue
		}
		s.skipFor(Kept, "it is a folder with files that stay")
		if s.skip != nil {
			s.skip.harmless = true
		}
	}
}
