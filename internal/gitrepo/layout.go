// Package gitrepo holds all that efr knows of a git repository's layout and config.
//
//	if repo, found := gitrepo.Holding(dir); found {
//		config, err := git.Effective(repo.WorkTree)
//		addresses := config.PushAddresses(config.PushRemote(repo.Branch()))
//	}
//
// A call may have written any file that it reads, so it bounds what it reads, never waits on a named
// pipe, and starts git only for a config or an object's name, which runs none of the repository's code.
package gitrepo

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
)

// maxText bounds a config, and the files by which git directories point at each other.
const maxText = 1 << 20

// The entries of a git directory that hold code, or that lead git to some.
const (
	ConfigFile         = "config"
	WorktreeConfigFile = "config.worktree"
	HooksDir           = "hooks"
	CommonDirFile      = "commondir"
)

// Repository is a work tree and its git directories, which differ for a linked worktree. It says where
// git would look. A call can write the pointers that lead there: grant only what [SharedDir] returns.
type Repository struct{ WorkTree, GitDir, CommonDir string }

// At returns the repository whose work tree is dir.
func At(dir string) (Repository, bool) {
	gitDir := GitDirOf(filepath.Join(dir, ".git"))
	if gitDir == "" {
		return Repository{}, false
	}
	repo := Repository{WorkTree: dir, GitDir: gitDir, CommonDir: gitDir}
	if common := readPointer(filepath.Join(gitDir, CommonDirFile), ""); common != "" {
		repo.CommonDir = common
	}
	return repo, true
}

// Holding returns the repository that an absolute directory lies in.
func Holding(dir string) (Repository, bool) {
	for {
		repo, found := At(dir)
		parent := filepath.Dir(dir)
		if found || parent == dir {
			return repo, found
		}
		dir = parent
	}
}

// GitDirOf returns the git directory that a .git is or leads to, or "".
func GitDirOf(dotGit string) string {
	if _, err := os.Lstat(dotGit); err != nil {
		return "" // most directories have none, and this spares resolving each
	}
	if found := safepath.Find(dotGit); found.Folder {
		return found.Path
	}
	return readPointer(dotGit, "gitdir: ")
}

// CommonDirOf returns the repository that a linked worktree's git directory both lies in and names, or
// else that directory itself.
func CommonDirOf(gitDir string) string {
	parent := filepath.Dir(gitDir)
	common := filepath.Dir(parent)
	if filepath.Base(parent) == "worktrees" && readPointer(filepath.Join(gitDir, CommonDirFile), "") == common {
		return common
	}
	return gitDir
}

// IsGitDir reports whether a directory has what git asks of a git directory.
func IsGitDir(dir string) bool {
	return !slices.ContainsFunc([]string{"HEAD", "objects", "refs"}, func(name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return err != nil
	})
}

// linkedTo returns the common directory of a linked worktree whose git directory points back at it, or "".
func linkedTo(workTree string) string {
	dotGit := filepath.Join(workTree, ".git")
	gitDir := readPointer(dotGit, "gitdir: ")
	if gitDir == "" {
		return ""
	}
	if common := CommonDirOf(gitDir); common != gitDir && readPointer(filepath.Join(gitDir, "gitdir"), "") == dotGit {
		return common
	}
	return ""
}

// MainWorkTree returns the work tree of which a directory is a linked worktree, or "".
func MainWorkTree(workTree string) string {
	if common := linkedTo(workTree); filepath.Base(common) == ".git" {
		return filepath.Dir(common)
	}
	return ""
}

// SharedDir returns the git directory outside a work tree that is a linked worktree or a submodule, or
// "". That directory must point back at the work tree: a .git file alone would let a project name any
// repository of the user's and have it made writable.
func SharedDir(git Git, workTree string) string {
	gitDir := readPointer(filepath.Join(workTree, ".git"), "gitdir: ")
	if gitDir == "" || rules.Within(gitDir, workTree) {
		return ""
	}
	if common := linkedTo(workTree); common != "" {
		return common
	}
	named := git.fileIfItHolds(filepath.Join(gitDir, ConfigFile), "worktree").Get("core.worktree")
	if named != "" && resolveFrom(gitDir, named) == workTree {
		return gitDir
	}
	return ""
}

// GitDirsIn lists a git directory and those that it holds, of linked worktrees and of submodules. list
// reads a directory as [os.ReadDir] does.
func GitDirsIn(gitDir string, list func(dir string) ([]fs.DirEntry, error)) []string {
	folders := func(dir string) (paths []string) {
		if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
			return nil
		}
		entries, _ := list(dir) // git cannot use what cannot be listed either
		for _, entry := range entries {
			if entry.IsDir() {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
		return paths
	}
	dirs := []string{gitDir}
	for _, worktree := range folders(filepath.Join(gitDir, "worktrees")) {
		dirs = append(dirs, GitDirsIn(worktree, list)...)
	}
	// A submodule's name may hold slashes, so its git directory lies at any depth.
	for pending := folders(filepath.Join(gitDir, "modules")); len(pending) > 0; pending = pending[1:] {
		if _, err := os.Lstat(filepath.Join(pending[0], "HEAD")); err == nil {
			dirs = append(dirs, GitDirsIn(pending[0], list)...)
		} else {
			pending = append(pending, folders(pending[0])...)
		}
	}
	return dirs
}

// ExcludePattern is the line of an ignore file that matches one path of the work tree and nothing else.
func ExcludePattern(rel string) string {
	return "/" + strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?").Replace(rel) + "\n"
}

// readPointer reads a file of git's that names a directory, and returns that with its links resolved.
func readPointer(file, prefix string) string {
	if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	path, ok := strings.CutPrefix(strings.TrimRight(readText(file, maxText), "\r\n"), prefix)
	if !ok || path == "" {
		return ""
	}
	return resolveFrom(filepath.Dir(file), path)
}

func resolveFrom(dir, path string) string {
	if !filepath.IsAbs(path) {
		path = dir + "/" + path // not Join, which would drop a ".." that follows a link
	}
	return safepath.Resolve(path)
}

// readText returns what a regular file of at most limit bytes holds, or "".
func readText(path string, limit int64) string {
	text, _ := safepath.Read(path, limit) // a file that git could not use either
	return text
}
