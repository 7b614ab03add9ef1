package undo

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/snapshot/disk"
)

// A git directory is restored file by file like any other, but its files refer to each other. These
// patterns match paths within one, a submodule's or a worktree's part of it included.
var (
	gitObject = regexp.MustCompile(`^(modules/.+/)?(objects/([0-9a-f]{2}|pack)|lfs/objects)(/|$)`)
	gitRef    = regexp.MustCompile(`^(modules/.+/|worktrees/[^/]+/)?(HEAD$|index$|logs/HEAD$|packed-refs$|refs/(heads/|stash$)|reftable/)`)
	gitHead   = regexp.MustCompile(`^(modules/[^/]+/|worktrees/[^/]+/)?HEAD$`)
	gitStash  = regexp.MustCompile(`/refs/stash$`)
	gitReflog = regexp.MustCompile(`/logs/(HEAD|refs/heads/.+|refs/stash)$`)
	// gitHarmless are the files that can come back whatever else has happened in the repository.
	gitHarmless = regexp.MustCompile(`(^|/)(objects|refs|logs)(/|$)`)
)

// spareGit drops the steps that could break a repository.
func (p *planner) spareGit() {
	movedOn := map[string]bool{}
	for path, skip := range p.skipped {
		if dir := p.turn.GitDirOf(path); dir != "" && skip.Cause == Conflict && gitRef.MatchString(disk.Relative(dir, path)) {
			movedOn[dir] = true
		}
	}
	p.keepCheckoutsWhole(movedOn)
	made := p.repositoriesMade()
	inMade := func(path string) bool {
		return made[path] || disk.HasAncestor(path, func(dir string) bool { return made[dir] })
	}
	for path, s := range p.steps {
		dir := p.turn.GitDirOf(path)
		if dir == "" || inMade(path) {
			continue
		}
		switch rel := disk.Relative(dir, path); {
		case s.to.Absent() && gitObject.MatchString(rel):
			// A later commit may build on an object that the turn made. Git prunes those that none does.
			delete(p.steps, path)
		case s.from.Absent() && strings.HasSuffix(rel, ".lock") && !s.to.IsDir():
			delete(p.steps, path) // its git is gone, and it would block every other
		case movedOn[dir] && (!s.from.Absent() || !gitHarmless.MatchString(rel)):
			p.skip(path, Conflict, "the repository has moved on since")
		}
	}
	if len(made) > 0 {
		p.keepUsedRepositories(made)
	}
}

// keepCheckoutsWhole ties the files that a call changed together with HEAD or the stash to git's state: the
// work in them is in one place or the other, and half an undo would leave it in neither.
func (p *planner) keepCheckoutsWhole(movedOn map[string]bool) {
	for _, paths := range p.turn.ByCall {
		at := slices.IndexFunc(paths, func(path string) bool {
			dir, c := p.turn.GitDirOf(path), p.turn.Changes[path]
			if dir == "" || dir == path || !c.Visible() {
				return false
			}
			return gitStash.MatchString(path) || (gitHead.MatchString(disk.Relative(dir, path)) && !c.Before.Absent())
		})
		if at < 0 {
			continue
		}
		dir := p.turn.GitDirOf(paths[at])
		files := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return p.turn.GitDirOf(path) != "" })
		if slices.ContainsFunc(files, func(path string) bool { return p.skipped[path].Cause == Conflict }) {
			movedOn[dir] = true
		}
		for _, path := range files {
			if movedOn[dir] && p.steps[path] != nil {
				p.skip(path, Conflict, "it belongs together with git's state, which stays")
			}
		}
	}
}

// commitsTakenAway reads them from the ends of the reflogs that the steps cut off.
func (p *planner) commitsTakenAway() (commits []string) {
	seen := map[string]bool{}
	for _, s := range p.sortedSteps() {
		if p.turn.GitDirOf(s.path) == "" || !gitReflog.MatchString(s.path) {
			continue
		}
		log := disk.ReadRegular(s.path, gitrepo.MaxIndex)
		for line := range strings.Lines(string(log[min(int64(len(log)), s.to.Size):])) {
			names, message, _ := strings.Cut(strings.TrimSpace(line), "\t")
			action, subject, _ := strings.Cut(message, ": ")
			if fields := strings.Fields(names); len(fields) > 1 && !seen[fields[1]] && makesCommit.MatchString(action) && subject != "Fast-forward" {
				seen[fields[1]] = true
				commits = append(commits, strings.ToValidUTF8(fmt.Sprintf("%.7s %.200s", fields[1], subject), "\uFFFD"))
			}
		}
	}
	return commits
}

// makesCommit matches the actions of a reflog that make a commit.
var makesCommit = regexp.MustCompile(`^(commit|cherry-pick|revert|merge|am$|pull.*[^)]$|pull$|WIP on|On )|\((pick|reword|edit|squash|fixup|continue)\)$`)

// repositoriesMade returns the git directories that are to be removed whole.
func (p *planner) repositoriesMade() map[string]bool {
	made := map[string]bool{}
	for path, s := range p.steps {
		if _, hasObjects := p.changes[disk.Join(path, "objects")]; hasObjects && s.from.IsDir() && !s.to.IsDir() &&
			p.turn.GitDirOf(path) != "" && !gitHarmless.MatchString(disk.Relative(p.turn.GitDirOf(path), path)) {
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
		if disk.HasAncestor(path, func(dir string) bool { return made[dir] && p.steps[dir] == nil }) {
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
