package snapshot

import (
	"regexp"
	"strings"
)

// A git directory is restored file by file like any other, but its files refer to each other. These
// patterns match paths within one, a submodule's or a worktree's part of it included.
var (
	gitObject = regexp.MustCompile(`^(modules/.+/)?(objects/([0-9a-f]{2}|pack)|lfs/objects)(/|$)`)
	gitRef    = regexp.MustCompile(`^(modules/.+/|worktrees/[^/]+/)?(HEAD$|packed-refs$|refs/(heads/|stash$)|reftable/)`)
	// gitHarmless are the files that can come back whatever else has happened in the repository.
	gitHarmless = regexp.MustCompile(`(^|/)(objects|refs|logs)(/|$)`)
)

// spareGit drops the steps that could break a repository.
func (p *planner) spareGit() {
	movedOn := map[string]bool{}
	for path, skip := range p.skipped {
		if dir := p.turn.gitDirOf(path); dir != "" && skip.Cause == Conflict && gitRef.MatchString(relative(dir, path)) {
			movedOn[dir] = true
		}
	}
	made := p.repositoriesMade()
	inMade := func(path string) bool {
		return made[path] || hasAncestor(path, func(dir string) bool { return made[dir] })
	}
	for path, s := range p.steps {
		dir := p.turn.gitDirOf(path)
		if dir == "" || inMade(path) {
			continue
		}
		switch rel := relative(dir, path); {
		case s.to.absent() && gitObject.MatchString(rel):
			// A later commit may build on an object that the turn made. Git prunes those that none does.
			delete(p.steps, path)
		case s.from.absent() && strings.HasSuffix(rel, ".lock") && !s.to.isDir():
			delete(p.steps, path) // its git is gone, and it would block every other
		case movedOn[dir] && (!s.from.absent() || !gitHarmless.MatchString(rel)):
			p.skip(path, Conflict, "the repository has moved on since")
		}
	}
	if len(made) > 0 {
		p.keepUsedRepositories(made)
	}
}

// repositoriesMade returns the git directories that are to be removed whole.
func (p *planner) repositoriesMade() map[string]bool {
	made := map[string]bool{}
	for path, s := range p.steps {
		if _, hasObjects := p.changes[join(path, "objects")]; hasObjects && s.from.isDir() && !s.to.isDir() &&
			p.turn.gitDirOf(path) != "" && !gitHarmless.MatchString(relative(p.turn.gitDirOf(path), path)) {
			made[path] = true
		}
	}
	return made
}

// keepUsedRepositories leaves a repository that the turn made alone if it has been used since: half of
// one is of no use to anybody.
func (p *planner) keepUsedRepositories(made map[string]bool) {
	p.keepFullDirs()
	for path := range p.changes {
		if hasAncestor(path, func(dir string) bool { return made[dir] && p.steps[dir] == nil }) {
			delete(p.steps, path)
			delete(p.skipped, path)
		}
	}
	for dir := range made {
		if p.steps[dir] == nil {
			p.skip(dir, Kept, "the repository has been used since")
		}
	}
}
