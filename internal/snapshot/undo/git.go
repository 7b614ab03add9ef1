package undo

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// repository is a git directory that the turn changed, with those of its worktrees and submodules as its parts.
// All of it is one unit.
type repository struct {
	*planner
	*whole
	dir string
	// spans are its files around each of the turn's captures, and files those on the disk.
	spans []gitSpan
	files gitFiles
	// hasTrees says that the journal has the directory whole, which one of format 1 has not.
	hasTrees bool
	parts    []*part
}

type gitSpan struct {
	before, after gitFiles
	doubt         string
}

// part is one git directory: a repository's own, or one in it.
type part struct {
	// rel is its path in the repository's, and dir its absolute one.
	rel, dir           string
	before, after, now gitFiles
	own                []*step
	// refs are nil for a part that came, went, or is no longer of the same kind. It is then reverted as a store is.
	refs *refHistory
	// foreign says that it belongs to a checkout outside the project.
	foreign bool
}

func (p *planner) planRepositories(ctx context.Context) error {
	members := map[string][]*step{}
	for _, s := range p.steps {
		if dir := p.delta.GitDirOf(s.Now); dir != "" && (dir != s.Now || s.Before.IsDir() || s.After.IsDir()) {
			members[dir] = append(members[dir], s)
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(members)) {
		if p.delta.IsRenamedFolder(dir) {
			continue // it goes back as it is
		}
		now, err := p.Tree(ctx, p.indexOf(dir), dir)
		if err != nil {
			return err
		}
		r := &repository{planner: p, whole: p.newWhole(dir, p.indexOf(dir), true, now), dir: dir}
		r.top, r.commits = true, r.nameCommits
		if err := r.plan(members[dir]); isLost(err) {
			r.head.skipFor(Lost, "the record of what was in it is damaged")
			for _, s := range members[dir] {
				r.add(s)
			}
		} else if err != nil {
			return err
		}
	}
	return nil
}

// nameCommits lists those that all parts lose, each once.
func (r *repository) nameCommits() (commits []string) {
	for _, pt := range r.parts {
		var lost []string
		if pt.refs != nil {
			lost = r.commitsTakenAway(pt, pt.refs.reverted)
		} else if pt.before[""].Absent() && pt.now["objects"].IsDir() {
			lost = r.allCommits(pt)
		}
		commits = append(commits, slices.DeleteFunc(lost, func(commit string) bool { return slices.Contains(commits, commit) })...)
	}
	return commits
}

func (r *repository) plan(own []*step) error {
	if err := r.readSpans(own); err != nil {
		return err
	}
	r.findParts(own)
	for _, pt := range r.parts {
		if pt.refs != nil {
			r.sortFiles(pt)
		} else if err := r.planAsStore(pt); err != nil {
			return err
		}
	}
	for _, pt := range r.parts {
		if pt.refs != nil && !pt.foreign {
			r.guardCheckout(pt)
		}
	}
	for _, pt := range r.parts {
		if pt.refs != nil {
			r.planRefs(pt)
		}
	}
	changesState := slices.ContainsFunc(r.whole.steps, func(s *step) bool { return !s.idle && !s.optional })
	for _, pt := range r.parts {
		if pt.refs == nil {
			continue
		}
		if err := r.planObjects(pt); err != nil {
			return err
		}
		r.checkLocks(pt)
		if pt.foreign && len(r.action.Paths) == 0 {
			r.keepForeignFiles(pt)
		}
	}
	if changesState && (len(r.action.Paths) == 0 || r.isNamed(r.head)) {
		r.tieWorkTrees()
	}
	return nil
}

// readSpans fills in what the journal lacks from the turn's steps, and from the files on the disk.
func (r *repository) readSpans(own []*step) (err error) {
	if r.files, err = r.listGitFiles(r.now); err != nil {
		return err
	}
	after := func(s *step) objects.State { return s.After }
	recorded := r.delta.Wholes[r.dir]
	r.hasTrees = recorded != nil
	if !r.hasTrees {
		span := gitSpan{before: r.files.with(r.dir, own, func(s *step) objects.State { return s.Before })}
		span.after = span.before.with(r.dir, own, after)
		for _, s := range own {
			span.doubt = cmp.Or(span.doubt, s.Doubt)
		}
		r.spans = []gitSpan{span}
		return nil
	}
	for _, trees := range recorded.Spans {
		span := gitSpan{doubt: trees.Doubt}
		if span.before, err = r.listGitFiles(trees.Before); err != nil {
			return err
		}
		if !trees.Closed {
			span.after = span.before.with(r.dir, own, after)
		} else if span.after, err = r.listGitFiles(trees.After); err != nil {
			return err
		}
		r.spans = append(r.spans, span)
	}
	return nil
}

// findParts gives each step to the innermost part that it lies in, or to the outermost that is reverted as a store.
func (r *repository) findParts(own []*step) {
	before, after := r.spans[0].before, r.spans[len(r.spans)-1].after
	rels := slices.Concat([]string{""}, before.parts(), after.parts())
	slices.Sort(rels)
	for _, rel := range slices.Compact(rels) {
		pt := &part{rel: rel, dir: filepath.Join(r.dir, rel), before: before.below(rel), after: after.below(rel), now: r.files.below(rel)}
		if outer := r.partOf(pt.dir); outer != nil && outer.refs == nil {
			continue
		}
		pt.refs = r.readHistory(pt)
		pt.foreign = pt.refs != nil && r.isForeign(pt)
		r.parts = append(r.parts, pt)
	}
	for _, s := range own {
		pt := r.partOf(s.Now)
		pt.own = append(pt.own, s)
	}
}

func (r *repository) partOf(path string) *part {
	for _, pt := range slices.Backward(r.parts) {
		if rules.Within(path, pt.dir) {
			return pt
		}
	}
	return nil
}

func (r *repository) planAsStore(pt *part) error {
	if !slices.ContainsFunc(pt.own, func(s *step) bool { return !s.idle }) {
		return nil
	}
	w := r.newWhole(pt.dir, r.index, true, pt.now[""])
	join(r.head, w.head)
	r.whole.steps = append(r.whole.steps, pt.own...)
	before := pt.before[""]
	if !r.hasTrees && !before.Absent() {
		before = w.now
	}
	return r.fillWhole(w, pt.own, before)
}

// sortFiles decides what becomes of each file that the turn changed in a part.
func (r *repository) sortFiles(pt *part) {
	for _, s := range pt.own {
		rel := disk.Relative(pt.dir, s.Now)
		role := roleOf(rel)
		isFolder := s.Before.IsDir() || s.After.IsDir()
		shared := pt.rel == "" && (role == gitStashLog || strings.HasPrefix(rel, "logs/refs") || isFolder)
		switch {
		case role == gitSetting && (pt.rel == "" || !pt.foreign), role == gitObject && s.Before.IsFile() && s.After.IsFile():
		case role == gitRef && !isFolder, role == gitObject, role == gitLock && !s.to.Absent(), pt.foreign && !shared && role != gitRef:
			s.leaveOut()
		case r.isForeignRef(pt, strings.TrimPrefix(rel, "logs/")):
			s.leaveOut()
		case role == gitCheckout, role == gitStashLog:
			r.add(s)
		default:
			s.optional = true
			if s.skip != nil || s.forced {
				s.leaveOut()
			}
			r.add(s)
		}
	}
}

// guardCheckout sees to it that a checkout comes back whole if the turn changed any of it: its HEAD with the
// branches that that named before and after, its index, and its unfinished operation.
func (r *repository) guardCheckout(pt *part) {
	common := r.commonOf(pt)
	branch := pt.refs.after.Branch()
	changed := pt.refs.changed["HEAD"] || common.refs.changed[branch] || common.refs.changed[pt.refs.now.Branch()] ||
		slices.ContainsFunc(pt.own, func(s *step) bool { return roleOf(disk.Relative(pt.dir, s.Now)) == gitCheckout })
	if !changed {
		return
	}
	pt.refs.guarded["HEAD"] = true
	for _, name := range []string{pt.refs.before.Branch(), branch} {
		if name != "" {
			common.refs.guarded[name] = true
		}
	}
	rels := maps.Clone(pt.before)
	maps.Copy(rels, pt.now)
	for rel := range rels {
		if path := disk.Join(pt.dir, rel); roleOf(rel) == gitCheckout && r.byNow[path] == nil {
			r.add(r.addRestore(path, pt.now[rel].Plain(), pt.before[rel].Plain(), pt.before[rel].Plain()))
		}
	}
}

// commonOf returns the part that holds the branches of a part.
func (r *repository) commonOf(pt *part) *part {
	if pt.before["commondir"].IsFile() {
		return r.partOf(filepath.Dir(pt.dir))
	}
	return pt
}

// checkLocks leaves a repository alone while git works in it.
func (r *repository) checkLocks(pt *part) {
	for rel, lock := range pt.now {
		isNew := !lock.SameFile(pt.after[rel].Stat)
		if roleOf(rel) == gitLock && isNew && r.partOf(disk.Join(pt.dir, rel)) == pt && (!pt.foreign || pt.rel == "") {
			r.head.skipFor(InUse, "git is at work in it; if it is not, remove "+r.short(disk.Join(pt.dir, rel)))
		}
	}
}
