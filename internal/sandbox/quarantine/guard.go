// Package quarantine keeps a sandboxed call from leaving code in the project that would run later, unseen
// and unconfined, and masks the project's secrets.
//
//	guard, err := memory.NewGuard(call)
//	guard.Cover(&layout)
//	// the call runs
//	notices := guard.Check()
package quarantine

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox/hostfs"
	"github.com/efr-dev/efr/internal/sandbox/plan"
	"github.com/efr-dev/efr/internal/sandbox/wire"
)

// maxOpenFiles is how many files of one protected folder the guard will hold copies of, so that git
// may change them. A larger one stays read-only.
const maxOpenFiles = 2000

// Entry is a path of the project that has a [rules.Role].
type Entry struct {
	// Path is relative to the project's root.
	Path    string
	Tracked bool
}

// Memory is what the guards of all calls share. The zero value is ready.
type Memory struct {
	// verdicts holds contents of guarded files that came from the user (true) or were quarantined.
	verdicts sync.Map

	mu sync.Mutex
	// listings holds each project's notable paths, as last seen.
	listings map[string][]Entry
}

// Call is what a guard is told of its call.
type Call struct {
	Policy rules.Policy
	Grant  rules.Grant
	// Notable lists the project's paths for which Places.Notable holds, as they are now.
	Notable func() ([]Entry, error)
	// Writable are the host's paths that the call can write.
	Writable []string
	// MaskedElsewhere are the files that the calls which still run may not read.
	MaskedElsewhere []string
	// MadeRepos holds the git directories that the conversation's calls made.
	MadeRepos *sync.Map
	// Dir receives what the check takes away. TempDir is out of every call's reach.
	Dir, TempDir string
	Git          gitrepo.Git
	// RunGit runs git in the call's own view: the repository is the call's work, and may run its code.
	RunGit func(dir, input string, args ...string) (string, error)
}

// Guard watches over one call. What exists is covered by a mount. The rest is checked after the call:
// what is new, and what git has to be able to change.
type Guard struct {
	Call
	memory *Memory
	places *rules.Places
	// writable are the host's directories that the call can write, less $SCRATCH.
	writable []string
	// shared is the git directory of a project that is a worktree or a submodule.
	shared string
	// copies maps each protected path that the call sees a copy of to that copy, which lies in copyDir.
	copies  map[string]string
	copyDir string

	before *project
	// covered maps each path under a read-only mount to its parent, and coveredIDs the same files
	// to their names.
	covered    map[string]hostfs.FileID
	coveredIDs map[hostfs.FileID]string
	// saved holds the guarded files that no mount covers.
	saved map[string]content
	// maskedIDs are the files under a mask.
	maskedIDs map[hostfs.FileID]bool
	// tips are the commits that the project's refs named before a line that checks files out and
	// also runs other programs.
	tips string
	// bare holds what ran code in each bare repository, by its HEAD.
	bare map[string]string

	findings findings
}

// NewGuard looks at the project before a call. [Guard.Close] must follow.
func (m *Memory) NewGuard(c Call) (*Guard, error) {
	g := &Guard{
		Call: c, memory: m, places: c.Policy.Places, copies: map[string]string{},
		covered: map[string]hostfs.FileID{}, coveredIDs: map[hostfs.FileID]string{}, saved: map[string]content{}, maskedIDs: map[hostfs.FileID]bool{},
		bare: map[string]string{},
	}
	g.writable = slices.DeleteFunc(slices.Clone(c.Writable), func(path string) bool { return path == g.places.Scratch })
	if g.places.Project != "" {
		if g.shared = gitrepo.SharedDir(c.Git, g.places.Project); g.shared != "" {
			g.writable = append(g.writable, g.shared)
		}
	}
	var err error
	if g.before, err = m.listProject(c); err != nil {
		return nil, err
	}
	g.addRepos(g.before)
	for _, head := range g.before.heads {
		g.bare[head] = g.codeInBare(head)
	}
	// A call that still runs may have had git track a masked file, to get the mask off for this one.
	for _, path := range g.before.trackedEnv {
		if slices.Contains(c.MaskedElsewhere, path) {
			g.before.addMask(mask{path: path}, c)
		}
	}
	return g, nil
}

// Masks lists the project's files that a call may not read, for one that needs no guard.
func (m *Memory) Masks(c Call) ([]string, error) {
	before, err := m.listProject(c)
	return (&Guard{before: before}).Masked(), err
}

// TakeMasks takes over the hidden paths that lie in the project, and returns the others.
func (g *Guard) TakeMasks(hidden []string) []string {
	return slices.DeleteFunc(hidden, func(path string) bool {
		inside := g.workTreeOf(path) != "" && rules.Within(path, g.places.Project)
		if inside {
			g.before.masks = append(g.before.masks, mask{path: path, secret: true})
		}
		return inside
	})
}

// Masked lists the project's files that the call may not read.
func (g *Guard) Masked() (paths []string) {
	for _, m := range g.before.masks {
		paths = append(paths, m.path)
	}
	return paths
}

// Cover adds the project's mounts to a layout, and saves the guarded files that get none.
func (g *Guard) Cover(l *plan.Layout) {
	if g.shared != "" {
		l.Roots = append(l.Roots, g.shared)
	}
	for _, dir := range g.before.gitDirs {
		if filepath.Base(dir) == ".git" && !g.disposable(dir) && !g.removed(dir) {
			l.Pinned = append(l.Pinned, dir)
		}
	}
	for _, item := range g.before.guarded {
		if g.lifted(item.path) {
			continue
		}
		if g.staysOpen(item) && g.save(item.path) {
			continue
		}
		if info, err := os.Lstat(item.path); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			g.save(item.path) // a link takes no mount
			continue
		}
		l.Covers = append(l.Covers, wire.Mount{Kind: wire.Protect, Target: item.path, Source: g.copyOf(item)})
		g.covered[item.path] = hostfs.IDOf(filepath.Dir(item.path))
		g.coveredIDs[hostfs.IDOf(item.path)] = filepath.Base(item.path)
	}
	g.coverMasks(l)
}

// lifted reports whether the user has let this call write a guarded path.
func (g *Guard) lifted(path string) bool { return g.Grant.Names(path) }

// removed reports whether a path lies in a tree that the line deletes.
func (g *Guard) removed(path string) bool { return rules.WithinAny(path, g.Grant.Removes) }

// disposable reports whether a git directory is one that the conversation made below the project.
// It gets no mounts, so that a later call can remove it again.
func (g *Guard) disposable(gitDir string) bool {
	_, made := g.MadeRepos.Load(gitDir)
	return made && gitDir != filepath.Join(g.places.Project, ".git")
}

// staysOpen reports whether ordinary work needs to replace or remove a guarded path.
func (g *Guard) staysOpen(item guarded) bool {
	if g.disposable(item.gitDir) || g.removed(item.path) {
		return true
	}
	if item.purpose == runsCode {
		for workTree, gitDir := range g.before.repos {
			if g.disposable(gitDir) && rules.Within(item.path, workTree) {
				return true
			}
		}
		return g.Grant.Checkout && item.tracked
	}
	return g.Grant.PlainGit && item.purpose != gitHooks && item.path != filepath.Join(g.places.Project, ".git")
}

// save copies the files at and below a path, and reports whether it could.
func (g *Guard) save(root string) bool {
	paths, err := filesUnder(root)
	if err != nil || len(paths) > maxOpenFiles {
		return false
	}
	copies := map[string]content{}
	for _, path := range paths {
		if copies[path], err = readContent(path); err != nil {
			return false
		}
	}
	maps.Copy(g.saved, copies)
	return true
}

// coverMasks hides the project's secrets, from git too: else git add -A would commit an empty .env,
// and git clean and git stash -u would stop at it.
func (g *Guard) coverMasks(l *plan.Layout) {
	excludes := map[string]string{}
	for _, m := range g.before.masks {
		kind := wire.HideFile
		if m.secret {
			kind = wire.SealFile // it may be tracked, and git must not take it for emptied
		}
		cover, found := hostfs.Mask(wire.Mount{Kind: kind, Target: m.path, Watch: !m.secret})
		if !found {
			continue
		}
		l.Covers = append(l.Covers, cover)
		g.maskedIDs[hostfs.IDOf(m.path)] = true
		l.Pin(m.path) // or a move into node_modules would take the mask off
		if workTree := g.workTreeOf(m.path); workTree != "" {
			excludes[filepath.Join(g.before.repos[workTree], "info/exclude")] += gitrepo.ExcludePattern(m.path[len(workTree)+1:])
		}
	}
	for file, patterns := range excludes {
		if own, err := readContent(file); err == nil && own.mode.IsRegular() {
			l.Covers = append(l.Covers, wire.Mount{Kind: wire.HideFile, Target: file, Data: own.data + "\n" + patterns})
		}
	}
}

// workTreeOf returns the innermost work tree that held a path before the call, or "".
func (g *Guard) workTreeOf(path string) (innermost string) {
	for workTree := range g.before.repos {
		if strings.HasPrefix(path, workTree+"/") && len(workTree) > len(innermost) {
			innermost = workTree
		}
	}
	return innermost
}
