package view

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/sandbox/hostfs"
)

// Purpose is what a protected path is for, which decides what a call may leave there.
type Purpose uint8

// The purposes.
const (
	RunsCode      Purpose = iota // .envrc, .vscode and their kin
	GitConfig                    // config or config.worktree
	GitHooks                     // the hooks directory
	GitCommonDir                 // a worktree's pointer to its repository
	GitAlternates                // the list of other repositories whose objects git reads
	GitLink                      // a .git that is not a directory
)

// Protected is a file or directory that runs code with no one looking.
type Protected struct {
	Path    string
	Purpose Purpose
	Tracked bool
	// GitDir is the git directory that the path lies in or leads to.
	GitDir string
	// Via is the link or the setting that leads here, for a path that is protected for no other reason.
	Via string
}

// GitEntries are the names in a git directory that hold code or lead to some.
var GitEntries = []Protected{
	{Path: gitrepo.ConfigFile, Purpose: GitConfig},
	{Path: gitrepo.WorktreeConfigFile, Purpose: GitConfig},
	{Path: gitrepo.HooksDir, Purpose: GitHooks},
	{Path: gitrepo.CommonDirFile, Purpose: GitCommonDir},
}

// Survey is what is masked and protected, at one moment, in the trees that a call can write.
type Survey struct {
	// Trees are those trees, and Writable adds the git directory that a worktree or a submodule has elsewhere.
	Trees, Writable []string
	Masks           []Mask
	Protected       []Protected
	// Targets maps each link or setting that leads to a protected path to that path, which may not exist,
	// or may be a glob.
	Targets map[string]string
	// DotGits are the paths called .git, and Heads those called HEAD outside any of them.
	DotGits, Heads []string
	// Repos maps each work tree to its git directory, and GitDirs lists all those that a call can write.
	Repos   map[string]string
	GitDirs []string
	// ProgramDirs are the folders in which the user's shell looks for programs. Programs is what they and the
	// virtual environments hold.
	ProgramDirs, Programs []string
	// Unreadable are the folders that could not be looked into.
	Unreadable []string
	// Partial says that a granted tree was too large to look through. No snapshot holds such a tree, so the user has agreed to it.
	Partial bool
}

// Survey looks at some trees. It also looks again at all that an earlier survey has found, which a call may have
// made hard to find. With an error it returns what it could see.
func (f *Finder) Survey(trees []string, earlier *Survey) (*Survey, error) {
	return f.survey(trees, earlier, gitrepo.Repository{})
}

// survey takes a repository that holds the project, if the call may write its git directory.
func (f *Finder) survey(trees []string, earlier *Survey, above gitrepo.Repository) (*Survey, error) {
	places := f.places()
	s := &Survey{Trees: trees, Writable: slices.Clone(trees), Repos: map[string]string{}, Targets: map[string]string{}}
	if earlier != nil {
		s.Writable, s.DotGits = earlier.Writable, slices.Clone(earlier.DotGits)
	} else if slices.Contains(trees, places.Project) {
		if shared := gitrepo.SharedDir(f.git(), places.Project); shared != "" {
			s.Writable = append(s.Writable, shared)
		}
	}
	if above.WorkTree != "" {
		s.Writable, s.DotGits = append(s.Writable, above.GitDir), append(s.DotGits, filepath.Join(above.WorkTree, ".git"))
	}
	var failure error
	for _, root := range trees {
		if !hostfs.IsDir(root) || rules.HoldsHome(root, places.Home) {
			continue // the table of places covers a home
		}
		// What a call has made is looked through at any size, or it could hide a file among many.
		budget := math.MaxInt - 1
		if earlier == nil {
			budget = maxEntries
		} else if earlier.Partial && !f.isWatched(root) && !places.SandboxWrites(root) {
			continue // what was not seen before would look new
		}
		entries, err := f.list(root, budget)
		if errors.Is(err, ErrTooLarge) && !places.SandboxWrites(root) {
			s.Partial = true
		} else if err != nil {
			failure = errors.Join(failure, fmt.Errorf("list the files of %s: %w", places.Short(root), err))
		}
		s.Masks = append(s.Masks, f.masksOf(root, entries)...)
		s.addEntries(places, root, entries)
	}
	f.addRepos(s)
	f.addPrompt(s)
	if earlier != nil {
		for _, item := range earlier.Protected {
			if item.Purpose == RunsCode {
				s.protect(item)
			}
		}
	}
	s.Protected = slices.DeleteFunc(s.Protected, func(item Protected) bool { return !rules.WithinAny(item.Path, s.Writable) })
	return s, failure
}

func (s *Survey) addEntries(places *rules.Places, root string, entries []Entry) {
	s.Heads = append(s.Heads, filepath.Join(root, "HEAD"))
	for _, entry := range entries {
		path := filepath.Join(root, entry.Path)
		switch role := places.RoleIn(root, entry.Path); {
		case entry.Unreadable:
			s.Unreadable = append(s.Unreadable, path)
		case strings.Contains("/"+entry.Path, "/.git/"): // addGitDir knows these better than a name can
		case filepath.Base(path) == "HEAD" && role == rules.RoleGit:
			s.Heads = appendNew(s.Heads, path)
		case role == rules.RoleGit:
			s.DotGits = appendNew(s.DotGits, path)
		case role == rules.RoleProtected && !s.holds(filepath.Dir(path)):
			s.protect(Protected{Path: path, Tracked: entry.Tracked})
		}
	}
}

// holds reports whether a path is protected, or would be if it were made.
func (s *Survey) holds(path string) bool {
	if rules.BasicCommand(filepath.Base(path)) && slices.Contains(s.ProgramDirs, filepath.Dir(path)) {
		return true
	}
	return s.LeadsTo(path) ||
		slices.ContainsFunc(s.Protected, func(item Protected) bool { return item.Purpose != GitLink && rules.Within(path, item.Path) })
}

// LeadsTo reports whether a link or a setting has a path run.
func (s *Survey) LeadsTo(path string) bool {
	for _, target := range s.Targets {
		if matches, _ := filepath.Match(target, path); matches || rules.Within(path, target) { // a bad glob matches nothing
			return true
		}
	}
	return false
}

// Protector returns a test of whether a resolved path runs code unseen because something on the disk leads to it. It
// goes by the same survey as the mounts and the check after a call, and in doubt a path does.
func (f *Finder) Protector() func(path string) bool {
	places := f.places()
	surveys, linked := map[string]*Survey{}, sync.OnceValue(f.linkedFromSettings)
	return func(path string) bool {
		at := slices.IndexFunc(places.Writable(), func(root string) bool { return rules.Within(path, root) })
		root := filepath.Dir(path)
		if at >= 0 {
			root = places.Writable()[at]
		}
		if root == places.Scratch {
			return false
		}
		if at < 0 && slices.ContainsFunc(linked(), func(target string) bool { return rules.Within(path, target) || rules.Within(target, path) }) {
			return true
		}
		s, known := surveys[root]
		if !known && at >= 0 && !rules.HoldsHome(root, places.Home) {
			var err error
			if s, err = f.Survey([]string{root}, nil); err != nil {
				return true
			}
		} else if !known {
			s = f.surveyAbove(root)
		}
		surveys[root] = s
		return s.holds(path)
	}
}

// linkedFromSettings lists what the links among the home's dot entries lead to, as dotfile managers make them.
func (f *Finder) linkedFromSettings() (targets []string) {
	const maxFolders = 500
	places := f.places()
	queue := append([]string{places.Home}, places.Locate("$XDG_CONFIG_HOME")...)
	for i := 0; i < min(len(queue), maxFolders); i++ {
		entries, _ := os.ReadDir(queue[i]) // no program takes settings from it either
		for _, entry := range entries {
			path := filepath.Join(queue[i], entry.Name())
			switch {
			case i == 0 && entry.Name()[0] != '.':
			case entry.Type()&fs.ModeSymlink != 0:
				if target := safepath.Resolve(path); !rules.Within(places.Home, target) {
					targets = append(targets, target)
				}
			case entry.IsDir() && i > 0 && !places.IsSecret(path):
				queue = append(queue, path)
			}
		}
	}
	return targets
}

// surveyAbove looks only at the repository and the prompt's files that a folder lies under.
func (f *Finder) surveyAbove(dir string) *Survey {
	s := &Survey{Trees: []string{dir}, Writable: []string{"/"}, Repos: map[string]string{}, Targets: map[string]string{}}
	if repo, found := gitrepo.Holding(dir); found {
		s.DotGits = []string{filepath.Join(repo.WorkTree, ".git")}
	}
	for at := dir; at != "/"; at = filepath.Dir(at) {
		if gitrepo.IsGitDir(at) {
			s.Targets[at+"\x00config"], s.Targets[at+"\x00hooks"] = at+"/config", at+"/hooks"
		}
	}
	f.addRepos(s)
	f.addPrompt(s)
	return s
}

// protect adds a path if it exists. If it is a link, what it leads to runs just the same.
func (s *Survey) protect(item Protected) {
	info, err := os.Lstat(item.Path)
	if err != nil {
		return
	}
	if i := slices.IndexFunc(s.Protected, func(other Protected) bool { return other.Path == item.Path }); i >= 0 {
		if item.Via == "" {
			s.Protected[i] = item
		}
		return
	}
	s.Protected = append(s.Protected, item)
	if info.Mode()&fs.ModeSymlink != 0 && item.Purpose != GitLink {
		s.protectTarget(item.Path)
	}
}

// protectTarget protects what a link leads to, unless that holds the link itself.
func (s *Survey) protectTarget(link string) {
	if target := safepath.Resolve(link); !rules.Within(link, target) {
		s.protectVia(link, target)
	}
}

func (s *Survey) protectVia(via, path string) {
	s.Targets[via] = path
	s.protect(Protected{Path: path, Tracked: true, Via: via})
}

// addRepos finds the repositories in the trees and at their tops, and protects what runs code in them.
func (f *Finder) addRepos(s *Survey) {
	for _, root := range s.Writable {
		if gitrepo.IsGitDir(root) && root != f.places().Project {
			s.addGitDir(root) // the call pushes to it
		}
		s.DotGits = appendNew(s.DotGits, filepath.Join(root, ".git"))
	}
	for _, dotGit := range s.DotGits {
		if !hostfs.Exists(dotGit) {
			continue
		}
		workTree, gitDir := filepath.Dir(dotGit), gitrepo.GitDirOf(dotGit)
		if gitDir != dotGit {
			s.protect(Protected{Path: dotGit, Purpose: GitLink, GitDir: gitDir})
		}
		if gitDir != "" && rules.WithinAny(gitDir, s.Writable) {
			common := gitrepo.CommonDirOf(gitDir)
			s.Repos[workTree] = common
			s.addGitDir(common)
			s.addGitDir(gitDir)
			f.addConfigured(s, workTree, common)
		}
	}
	// A project that is one folder of a repository may hold that repository's hooks.
	for _, root := range s.Trees {
		if repo, found := gitrepo.Holding(filepath.Dir(root)); found && s.Repos[repo.WorkTree] == "" {
			f.addConfigured(s, repo.WorkTree, repo.CommonDir)
		}
	}
	if common := s.Repos[f.places().Project]; common != "" {
		s.protect(Protected{Path: filepath.Join(common, gitrepo.AlternatesFile), Purpose: GitAlternates, GitDir: common})
	}
}

// addGitDir protects a git directory, with those of its worktrees and submodules.
func (s *Survey) addGitDir(top string) {
	for _, dir := range gitrepo.GitDirsIn(top, hostfs.ReadDir) {
		if slices.Contains(s.GitDirs, dir) {
			continue
		}
		s.GitDirs = append(s.GitDirs, dir)
		for _, entry := range GitEntries {
			s.protect(Protected{Path: filepath.Join(dir, entry.Path), Purpose: entry.Purpose, GitDir: dir})
		}
		for _, hook := range hostfs.EntriesOf(filepath.Join(dir, gitrepo.HooksDir), fs.ModeSymlink) {
			s.protectTarget(hook)
		}
	}
}

// addConfigured protects the hooks and the further config files that a repository's config names.
func (f *Finder) addConfigured(s *Survey, workTree, gitDir string) {
	for _, code := range f.git().CodeOf(f.places().Locate, workTree, gitDir) {
		paths := []string{code.Path}
		// Husky and its like generate a folder "_" of hooks, each of which runs its namesake in the folder above.
		if filepath.Base(code.Path) == "_" {
			paths = []string{filepath.Dir(code.Path), code.Path}
		}
		for _, path := range paths {
			if !rules.Within(workTree, path) {
				s.protectVia(gitDir+"\x00"+code.Key+"\x00"+path, path)
			}
		}
	}
}

// WorkTreeOf returns the innermost work tree that holds a path, or "".
func (s *Survey) WorkTreeOf(path string) (innermost string) {
	for workTree := range s.Repos {
		if strings.HasPrefix(path, workTree+"/") && len(workTree) > len(innermost) {
			innermost = workTree
		}
	}
	return innermost
}

func appendNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
