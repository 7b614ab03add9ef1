package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
)

// gitEntries are the names in a git directory that hold code or lead to some.
var gitEntries = []guarded{
	{path: "config", purpose: gitConfig},
	{path: "config.worktree", purpose: gitConfig},
	{path: "hooks", purpose: gitHooks},
	{path: "commondir", purpose: gitCommonDir},
}

// readPointer reads a file of git's that names a directory, and returns that with its links resolved.
func readPointer(file, prefix string) string {
	content, err := readContent(file)
	path, ok := strings.CutPrefix(strings.TrimRight(content.data, "\r\n"), prefix)
	if err != nil || !ok || !content.mode.IsRegular() || path == "" {
		return ""
	}
	if !filepath.IsAbs(path) {
		path = filepath.Dir(file) + "/" + path
	}
	return resolve(path)
}

// gitDirOf returns the git directory that a .git is or leads to, or "".
func gitDirOf(dotGit string) string {
	if found := new(rules.Disk).Resolve(dotGit, true); found.Folder {
		return found.Path
	}
	return readPointer(dotGit, "gitdir: ")
}

// commonDirOf returns the repository of a linked worktree's git directory, or else that itself.
func commonDirOf(gitDir string) string {
	if parent := filepath.Dir(gitDir); filepath.Base(parent) == "worktrees" {
		if common := filepath.Dir(parent); readPointer(filepath.Join(gitDir, "commondir"), "") == common {
			return common
		}
	}
	return gitDir
}

// sharedGitDir returns the git directory outside a project that is a worktree or a submodule, or "".
// That directory must point back at the project: a .git file alone would let a project name any
// repository of the user's and have it made writable.
func (m *Manager) sharedGitDir(root string) string {
	dotGit := filepath.Join(root, ".git")
	if info, err := os.Lstat(dotGit); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	gitDir := gitDirOf(dotGit)
	if gitDir == "" || rules.Within(gitDir, root) {
		return ""
	}
	if common := commonDirOf(gitDir); common != gitDir && readPointer(filepath.Join(gitDir, "gitdir"), "") == dotGit {
		return common
	}
	for _, s := range m.settingsIfAny(filepath.Join(gitDir, "config"), "worktree") {
		if s.key == "core.worktree" && resolveFrom(gitDir, s.value) == root {
			return gitDir
		}
	}
	return ""
}

func resolveFrom(dir, path string) string {
	if !filepath.IsAbs(path) {
		path = dir + "/" + path
	}
	return resolve(path)
}

// addRepos finds the repositories of the project and at the top of the other writable paths, and
// guards what runs code in them.
func (g *guard) addRepos(p *project) {
	for _, root := range g.writable {
		if dotGit := filepath.Join(root, ".git"); !slices.Contains(p.dotGits, dotGit) {
			p.dotGits = append(p.dotGits, dotGit)
		}
	}
	for _, dotGit := range p.dotGits {
		if !exists(dotGit) {
			continue
		}
		gitDir := gitDirOf(dotGit)
		if gitDir != dotGit {
			p.guard(guarded{path: dotGit, purpose: gitLink, gitDir: gitDir})
		}
		if gitDir != "" && withinAny(gitDir, g.writable) {
			common := commonDirOf(gitDir)
			p.repos[filepath.Dir(dotGit)] = common
			p.addGitDir(common)
			p.addGitDir(gitDir)
			g.addConfigured(p, filepath.Dir(dotGit), common)
		}
	}
	p.guarded = slices.DeleteFunc(p.guarded, func(item guarded) bool { return !withinAny(item.path, g.writable) })
}

func (p *project) addGitDir(dir string) {
	if slices.Contains(p.gitDirs, dir) {
		return
	}
	p.gitDirs = append(p.gitDirs, dir)
	for _, entry := range gitEntries {
		p.guard(guarded{path: filepath.Join(dir, entry.path), purpose: entry.purpose, gitDir: dir})
	}
	for _, hook := range entriesOf(filepath.Join(dir, "hooks"), fs.ModeSymlink) {
		p.guardTarget(hook)
	}
	for _, worktree := range entriesOf(filepath.Join(dir, "worktrees"), fs.ModeDir) {
		p.addGitDir(worktree)
	}
	p.addModules(filepath.Join(dir, "modules"))
}

// addModules finds the git directories of submodules, whose names may hold slashes.
func (p *project) addModules(dir string) {
	for _, module := range entriesOf(dir, fs.ModeDir) {
		if exists(filepath.Join(module, "HEAD")) {
			p.addGitDir(module)
		} else {
			p.addModules(module)
		}
	}
}

// entriesOf lists the paths of one type in a directory that is not itself a link.
func entriesOf(dir string, kind fs.FileMode) (paths []string) {
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		return nil
	}
	entries, _ := readDir(dir) // the check after the call reports what it cannot list
	for _, entry := range entries {
		if entry.Type() == kind {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// addConfigured guards the hooks and the further config files that a repository's config names.
func (g *guard) addConfigured(p *project, workTree, gitDir string) {
	config := filepath.Join(gitDir, "config")
	for _, s := range g.box.manager.settingsIfAny(config, "hookspath", "[include") {
		from := gitDir
		if s.key == "core.hookspath" {
			from = workTree
		} else if !strings.HasPrefix(s.key, "include") || !strings.HasSuffix(s.key, ".path") {
			continue
		}
		if rest, ok := strings.CutPrefix(s.value, "~/"); ok {
			from, s.value = g.places.Home, rest
		}
		if !filepath.IsAbs(s.value) {
			s.value = from + "/" + s.value
		}
		if path := new(rules.Disk).Resolve(s.value, false).Path; !rules.Within(workTree, path) {
			via := config + "\x00" + s.key
			p.targets[via] = path
			p.guard(guarded{path: path, tracked: true, via: via})
		}
	}
}

// excludePattern is the line of an ignore file that matches one path and nothing else.
func excludePattern(rel string) string {
	return "/" + strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?").Replace(rel) + "\n"
}
