package quarantine

import (
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox/hostfs"
)

// gitEntries are the names in a git directory that hold code or lead to some.
var gitEntries = []guarded{
	{path: gitrepo.ConfigFile, purpose: gitConfig},
	{path: gitrepo.WorktreeConfigFile, purpose: gitConfig},
	{path: gitrepo.HooksDir, purpose: gitHooks},
	{path: gitrepo.CommonDirFile, purpose: gitCommonDir},
}

// addRepos finds the repositories of the project and at the top of the other writable paths, and
// guards what runs code in them.
func (g *Guard) addRepos(p *project) {
	for _, root := range g.writable {
		if gitrepo.IsGitDir(root) && root != g.places.Project {
			p.addGitDir(root) // the call pushes to it
		}
		if dotGit := filepath.Join(root, ".git"); !slices.Contains(p.dotGits, dotGit) {
			p.dotGits = append(p.dotGits, dotGit)
		}
	}
	for _, dotGit := range p.dotGits {
		if !hostfs.Exists(dotGit) {
			continue
		}
		gitDir := gitrepo.GitDirOf(dotGit)
		if gitDir != dotGit {
			p.guard(guarded{path: dotGit, purpose: gitLink, gitDir: gitDir})
		}
		if gitDir != "" && rules.WithinAny(gitDir, g.writable) {
			common := gitrepo.CommonDirOf(gitDir)
			p.repos[filepath.Dir(dotGit)] = common
			p.addGitDir(common)
			p.addGitDir(gitDir)
			g.addConfigured(p, filepath.Dir(dotGit), common)
		}
	}
	p.guarded = slices.DeleteFunc(p.guarded, func(item guarded) bool { return !rules.WithinAny(item.path, g.writable) })
}

// addGitDir guards a git directory, with those of its worktrees and submodules.
func (p *project) addGitDir(top string) {
	for _, dir := range gitrepo.GitDirsIn(top, hostfs.ReadDir) {
		if slices.Contains(p.gitDirs, dir) {
			continue
		}
		p.gitDirs = append(p.gitDirs, dir)
		for _, entry := range gitEntries {
			p.guard(guarded{path: filepath.Join(dir, entry.path), purpose: entry.purpose, gitDir: dir})
		}
		for _, hook := range hostfs.EntriesOf(filepath.Join(dir, gitrepo.HooksDir), fs.ModeSymlink) {
			p.guardTarget(hook)
		}
	}
}

// addConfigured guards the hooks and the further config files that a repository's config names.
func (g *Guard) addConfigured(p *project, workTree, gitDir string) {
	for _, code := range g.Git.CodeNamedBy(workTree, gitDir) {
		if !rules.Within(workTree, code.Path) {
			via := gitDir + "\x00" + code.Key
			p.targets[via] = code.Path
			p.guard(guarded{path: code.Path, tracked: true, via: via})
		}
	}
}
