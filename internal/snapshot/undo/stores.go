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
		if !slices.ContainsFunc(members[path], func(s *step) bool { return !s.idle || p.mayBeAbsorbed(s) }) {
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
		p.tieJujutsu(w)
	}
	return nil
}

// mayBeAbsorbed reports whether the turn has written a file that is gone, though no undo took it. A program may then
// have worked its contents into other files, as a database does with its log.
func (p *planner) mayBeAbsorbed(s *step) bool {
	return s.After.IsFile() && s.After.Size > 0 && s.from.Absent() && p.Status != journal.Undone && !p.action.Redo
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
		w.head.skipFor(Lost, "the record of what was in it is damaged")
		return nil
	}
	return err
}

// tieJujutsu ties Jujutsu's store to the git directory beside it, which holds its commits, and has the files that
// the same calls changed stay when the store does. Jujutsu would take their old contents for a new change.
func (p *planner) tieJujutsu(store *whole) {
	workTree, isJujutsu := strings.CutSuffix(store.head.Now, "/.jj")
	if !isJujutsu {
		return
	}
	for _, w := range p.wholes {
		if w.head.Now == workTree+"/.git" {
			join(w.head, store.head)
		}
	}
	calls := callsOf(store.steps)
	store.head.leads = func(s *step) bool { return rules.Within(s.Path(), workTree) && s.isOfAny(calls) }
}

// planCompanions makes a unit of each file with its companions, those that the turn did not change too.
func (p *planner) planCompanions(ctx context.Context) error {
	l := p.newDiskReader()
	defer l.close()
	for _, s := range slices.Clone(p.steps) {
		changesFile := !s.idle && (s.from.IsFile() || s.to.IsFile())
		wasLog := disk.IsDatabaseLog(s.Now) && p.mayBeAbsorbed(s)
		if s.Now == "" || s.whole != nil || (!changesFile && !wasLog) {
			continue
		}
		for _, path := range disk.WithCompanions(s.Now) {
			other, err := p.byNow[path], error(nil)
			if other == nil {
				other, err = l.companion(ctx, path)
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
func (l *diskReader) companion(ctx context.Context, path string) (*step, error) {
	if old, recorded := l.delta.Left(path); recorded && old.IsFile() && old.Stored() {
		s := l.addStep(&step{Change: &journal.Change{Now: path, Then: l.delta.Then(path), Before: old, After: old}, to: old})
		err := l.look(ctx, s)
		if disk.Test(path, isBeingWritten) {
			s.skipFor(InUse, inUseReason)
		}
		l.judge(s)
		return s, err
	}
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
		s.skipFor(InUse, inUseReason)
	case st.Size == 0 || st.Ctime < l.Started.UnixNano():
		s.idle = true
	case path == disk.MainFile(path):
		s.skipFor(Kept, reason+", and the turn's snapshot does not have it")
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
