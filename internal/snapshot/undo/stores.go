package undo

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/journal"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// planStores makes a unit of each program's store. Its files refer to each other, so it comes back exactly
// as it was or not at all.
func (p *planner) planStores(ctx context.Context) error {
	members := map[string][]*step{}
	for _, s := range p.steps {
		if s.whole != nil || p.delta.GitDirOf(s.Path()) != "" || p.isNamedAndGone(s) {
			continue
		}
		inStore := func(dir string) bool {
			found := p.delta.Wholes[dir] != nil && !p.delta.Wholes[dir].Git
			if found {
				members[dir] = append(members[dir], s)
			}
			return found
		}
		if !inStore(s.Path()) {
			disk.HasAncestor(s.Path(), inStore)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(members)) {
		if !slices.ContainsFunc(members[path], func(s *step) bool { return !s.idle }) {
			continue
		}
		recorded := p.delta.Wholes[path]
		now, err := p.Tree(ctx, recorded.Index, path)
		if err != nil {
			return err
		}
		w := p.newWhole(path, recorded.Index, false, now)
		w.top = true
		if err := p.fillWhole(w, members[path], recorded.Spans[0].Before); err != nil {
			return err
		}
		p.joinColocated(w)
	}
	return nil
}

// fillWhole gives a whole the turn's steps in it, and one for each other path that is not as it was before.
func (p *planner) fillWhole(w *whole, own []*step, before objects.State) error {
	for _, s := range own {
		w.add(s)
	}
	top := w.head.Now
	enter := func(path string, was, is objects.Listing) bool {
		isWorkTree := !was[".git"].Absent() || !is[".git"].Absent()
		return path == top || (!isWorkTree && !p.delta.HadRename(path))
	}
	err := p.reader.Compare(top, before, w.now, enter, func(c objects.Change) {
		// The tree may be from the middle of the turn, so the turn's own record of a path goes first.
		if left, changed := p.delta.Left(c.Path); changed {
			c.Before = left
		}
		if p.byNow[c.Path] == nil && c.Matters() && p.delta.Then(c.Path) != "" && !c.Before.IsBuilt() && !c.After.IsBuilt() {
			w.add(p.addRestore(c.Path, c.After, c.Before, c.Before))
		}
	})
	if isLost(err) {
		w.head.hold(Lost, "the record of what was in it is damaged")
		return nil
	}
	return err
}

// joinColocated ties Jujutsu's store to the git directory beside it, which holds its commits.
func (p *planner) joinColocated(store *whole) {
	workTree, isJujutsu := strings.CutSuffix(store.head.Now, "/.jj")
	for _, w := range p.wholes {
		if isJujutsu && w.head.Now == workTree+"/.git" {
			join(w.head, store.head)
		}
	}
}

// companionEnds are what the files beside a database add to its name. None is of any use with another state
// of the database than its own.
var companionEnds = []string{"-wal", "-shm", "-journal", ".wal"}

func withoutCompanionEnd(path string) string {
	for _, end := range companionEnds {
		if main, isCompanion := strings.CutSuffix(path, end); isCompanion {
			return main
		}
	}
	return path
}

// planCompanions makes a unit of each file with its companions, those that the turn did not change too.
func (p *planner) planCompanions(ctx context.Context) error {
	l := p.newLooker()
	defer l.close()
	for _, s := range slices.Clone(p.steps) {
		main := withoutCompanionEnd(s.Now)
		if s.idle || s.Now == "" || s.whole != nil || (!s.from.IsFile() && !s.to.IsFile()) {
			continue
		}
		for _, end := range append([]string{""}, companionEnds...) {
			other, err := p.byNow[main+end], error(nil)
			if other == nil {
				other, err = l.companion(ctx, main+end, end == "")
			}
			if err != nil {
				return err
			}
			if other != nil && (!p.isNamedAndGone(s) || other.from.Absent()) {
				join(s, other)
			}
		}
	}
	return nil
}

// companion returns a step for a file that the turn did not change, or nil if there is no such file.
func (l *looker) companion(ctx context.Context, path string, isMain bool) (*step, error) {
	parent, name := disk.Split(path)
	var st disk.Stat
	if dir, err := l.dirs.Open(parent); err == nil {
		st, _, _ = disk.StatAt(dir, name) // most files have none
	}
	if !st.IsFile() {
		return nil, nil
	}
	s := l.addStep(&step{Change: &journal.Change{Now: path, Then: l.delta.Then(path)}, from: objects.State{Stat: st}})
	const reason = "changed since the turn"
	switch {
	case disk.Test(path, isBeingWritten):
		s.hold(InUse, inUseReason)
	case st.Size == 0 || st.Ctime < l.Started.UnixNano():
		s.idle = true
	case isMain:
		s.hold(Kept, reason)
	default: // a journal of later changes goes with them
		l.objectTo(s, reason)
		return s, l.look(ctx, s)
	}
	return s, nil
}

// indexOf returns the watched tree that a path is recorded in, or "".
func (p *planner) indexOf(path string) string {
	if recorded := p.delta.Wholes[path]; recorded != nil {
		return recorded.Index
	}
	if rules.Within(path, p.Project) {
		return p.Project
	}
	return ""
}
