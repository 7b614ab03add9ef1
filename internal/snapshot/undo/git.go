package undo

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/efr-dev/efr/internal/gitrepo"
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

// workTreeOf returns the folder whose files a part checks out, or one that holds it, or "".
func (r *repository) workTreeOf(pt *part) string {
	for _, files := range []gitFiles{pt.after, pt.before} {
		if pointer, _ := r.readGitFile(pt.dir, files, "gitdir"); len(pointer) > 0 { // then it is no linked worktree
			dotGit := strings.TrimSpace(string(pointer))
			if !filepath.IsAbs(dotGit) {
				dotGit = filepath.Join(pt.dir, dotGit)
			}
			return filepath.Dir(dotGit)
		}
	}
	if submodule := r.configuredWorkTree(pt); submodule != "" {
		return submodule
	}
	for _, outer := range slices.Backward(r.parts) {
		if outer.dir != pt.dir && rules.Within(pt.dir, outer.dir) {
			return r.workTreeOf(outer)
		}
	}
	if filepath.Base(r.dir) == ".git" {
		return filepath.Dir(r.dir)
	}
	if own, found := gitrepo.Holding(cmp.Or(r.Project, "/")); found && own.GitDir == pt.dir {
		return own.WorkTree
	}
	return ""
}

// configuredWorkTree returns the folder that the config of a submodule's git directory names, or "".
func (r *repository) configuredWorkTree(pt *part) string {
	if pt.rel == "" {
		return ""
	}
	text, _ := r.readGitFile(pt.dir, pt.after, gitrepo.ConfigFile) // the checkout above it then stands in
	config, _ := r.Git.Parse(string(text))                         // likewise
	named := config.Get("core.worktree")
	if named == "" || filepath.IsAbs(named) {
		return named
	}
	return filepath.Join(pt.dir, named)
}

// isForeign reports whether a part is that of another checkout than the project. Snapshots have none of its
// files, and whoever works there uses the same git directory.
func (r *repository) isForeign(pt *part) bool {
	own, found := gitrepo.Holding(cmp.Or(r.Project, "/"))
	if !found || own.CommonDir != r.dir || rules.Within(pt.dir, own.GitDir+"/modules") {
		return false
	}
	return pt.dir != own.GitDir && !rules.Within(r.workTreeOf(pt), r.Project)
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

// tieWorkTrees ties the project's files to git's state. Those that git wrote are in its unit: the work in them is
// in one place or the other, and half an undo would leave it in neither. Those that the turn only staged or
// committed stay when git's state does.
func (r *repository) tieWorkTrees() {
	var leads []func(*step) bool
	for _, pt := range r.parts {
		workTree := r.workTreeOf(pt)
		if pt.foreign || workTree == "" {
			continue
		}
		if pt.refs == nil || pt.refs.wroteFiles() || r.hasOperation(pt) {
			r.joinFilesOfSameCalls(pt, workTree)
		}
		staged := sync.OnceValue(func() map[string]bool { return r.stagedPaths(pt, workTree) })
		r.joinStagedMoves(staged)
		leads = append(leads, func(s *step) bool { return staged()[s.Now] || staged()[s.Then] })
	}
	r.head.leads = func(s *step) bool {
		return slices.ContainsFunc(leads, func(lead func(*step) bool) bool { return lead(s) })
	}
}

// joinStagedMoves takes a move that the index has followed for the work of git mv.
func (r *repository) joinStagedMoves(staged func() map[string]bool) {
	folders := sync.OnceValue(func() map[string]bool {
		above := map[string]bool{}
		for path := range staged() {
			disk.HasAncestor(path, func(dir string) bool {
				known := above[dir]
				above[dir] = true
				return known
			})
		}
		return above
	})
	isStaged := func(path string) bool { return staged()[path] || folders()[path] }
	for _, s := range r.planner.steps {
		if s.MovedTo != nil && isStaged(s.Then) && isStaged(s.MovedTo.Now) && !r.isNamedAndGone(s) {
			join(r.head, s)
		}
	}
}

func (r *repository) hasOperation(pt *part) bool {
	return slices.ContainsFunc(pt.own, func(s *step) bool {
		rel := disk.Relative(pt.dir, s.Now)
		return (roleOf(rel) == gitCheckout && rel != "index") || roleOf(rel) == gitStashLog
	})
}

func (r *repository) joinFilesOfSameCalls(pt *part, workTree string) {
	calls := map[uint64]bool{}
	for _, s := range pt.own {
		rel := disk.Relative(pt.dir, s.Now)
		if role := roleOf(rel); role == gitRef || role == gitCheckout || role == gitStashLog || rel == "logs/HEAD" {
			for _, call := range s.Calls {
				calls[call] = true
			}
		}
	}
	for _, s := range r.planner.steps {
		inWorkTree := rules.Within(s.Path(), workTree) && (s.whole == nil || !s.whole.git) && !rules.Within(s.Path(), r.dir)
		if inWorkTree && !r.isNamedAndGone(s) && slices.ContainsFunc(s.Calls, func(call uint64) bool { return calls[call] }) {
			join(r.head, s)
		}
	}
}

// stagedPaths returns the files whose entries in a part's index the turn itself has changed.
func (r *repository) stagedPaths(pt *part, workTree string) map[string]bool {
	load := func(files gitFiles) gitrepo.Index {
		read := func(name string) []byte {
			data, _ := r.readGitFile(pt.dir, files, name) // an index that cannot be read lists nothing
			return data
		}
		index, _ := gitrepo.LoadIndex(read("index"), read)
		return index
	}
	paths := map[string]bool{}
	for _, span := range r.spans {
		before, after := span.before.below(pt.rel), span.after.below(pt.rel)
		if span.doubt == "" && !before["index"].Same(after["index"]) {
			for _, rel := range load(before).Differences(load(after)) {
				paths[filepath.Join(workTree, rel)] = true
			}
		}
	}
	return paths
}
