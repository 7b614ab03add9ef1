package undo

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/snapshot/disk"
)

// workTreeOf returns the folder whose files a part checks out, or one that holds it, or "".
func (r *repository) workTreeOf(pt *part) string {
	for _, files := range []gitFiles{pt.after, pt.before} {
		if linked := r.linkedWorkTree(pt, files); linked != "" {
			return linked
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

// linkedWorkTree returns the folder that the files of a linked worktree's git directory name, or "".
func (r *repository) linkedWorkTree(pt *part, files gitFiles) string {
	pointer, _ := r.readGitFile(pt.dir, files, "gitdir") // then it is no linked worktree
	dotGit := strings.TrimSpace(string(pointer))
	switch {
	case dotGit == "":
		return ""
	case !filepath.IsAbs(dotGit):
		dotGit = filepath.Join(pt.dir, dotGit)
	}
	return filepath.Dir(dotGit)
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

// keepForeignFiles leaves the files that git has changed in another checkout, since its state is not reverted either.
func (r *repository) keepForeignFiles(pt *part) {
	workTree, reason := r.workTreeOf(pt), "it belongs together with git's state of a checkout outside the project, which stays"
	if old := r.linkedWorkTree(pt, pt.before); old != "" && old != workTree {
		moved := "the worktree was moved to " + r.short(workTree) + "; git worktree move takes it back"
		r.notes = append(r.notes, Skip{Path: old, Cause: Kept, Reason: moved})
		for _, s := range r.filesOfSameCalls(pt, old) {
			s.leaveOut()
		}
	}
	for _, s := range r.filesOfSameCalls(pt, workTree) {
		if !s.idle && !rules.Within(s.Path(), r.Project) {
			s.skipFor(Kept, reason)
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
			for _, s := range r.filesOfSameCalls(pt, workTree) {
				join(r.head, s)
			}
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

// filesOfSameCalls returns the steps in a work tree that are of the calls which changed its part's state.
func (r *repository) filesOfSameCalls(pt *part, workTree string) (steps []*step) {
	calls := callsOf(slices.DeleteFunc(slices.Clone(pt.own), func(s *step) bool {
		rel := disk.Relative(pt.dir, s.Now)
		role := roleOf(rel)
		return role != gitRef && role != gitCheckout && role != gitStashLog && rel != "logs/HEAD" && rel != "gitdir"
	}))
	for _, s := range r.planner.steps {
		inWorkTree := rules.Within(s.Path(), workTree) && (s.whole == nil || !s.whole.git) && !rules.Within(s.Path(), r.dir)
		if inWorkTree && !r.isNamedAndGone(s) && s.isOfAny(calls) {
			steps = append(steps, s)
		}
	}
	return steps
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
