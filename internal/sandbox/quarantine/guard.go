// Package quarantine keeps a sandboxed call from leaving code behind that would run later, unseen and unconfined.
//
//	guard := memory.NewGuard(call)
//	guard.Cover(&layout)
//	// the call runs, and guard.Patrol looks after it
//	notices := guard.Check()
//
// It cannot tell who has made a file while a call ran, so it moves files away and deletes none.
package quarantine

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/sandbox/hostfs"
	"github.com/efr-dev/efr/internal/sandbox/plan"
	"github.com/efr-dev/efr/internal/sandbox/view"
	"github.com/efr-dev/efr/internal/sandbox/wire"
)

// maxOpenFiles is how many files of one protected folder the guard will hold copies of, so that git
// may change them. A larger one stays read-only.
const maxOpenFiles = 2000

// Subject is what a guard is told of its call.
type Subject struct {
	Finder *view.Finder
	Grant  rules.Grant
	// Before is the survey of the call's view.
	Before *view.Survey
	// MadeRepos holds the git directories that the conversation's calls made.
	MadeRepos *sync.Map
	// Dir receives what the check takes away. TempDir is out of every call's reach.
	Dir, TempDir string
	Git          gitrepo.Git
	// RunGit runs git in the call's own view: the repository is the call's work, and may run its code.
	RunGit func(dir, input string, args ...string) (string, error)
}

// Guard watches over one call. What exists is covered by a mount. The rest is checked during the call and after it:
// what is new, and what git has to be able to change.
type Guard struct {
	Subject
	baseline
	memory *Memory
	places *rules.Places
	// copies maps each protected path that the call sees a copy of to that copy, which lies in copyDir.
	copies  map[string]string
	copyDir string
	// copied holds what those copies held at first.
	copied map[string]content
	// record is the file from which the check can be made if efrd is killed.
	record string
	// until is zero, or the time after which a change cannot be the call's.
	until time.Time

	// checking is held by each check.
	checking sync.Mutex
	findings findings
	// atPrompt is what the latest check has found by [view.Finder.LoadedAtPrompt].
	atPrompt map[string]string
	// lastChecked is when the patrol last made a check, or the call began.
	lastChecked time.Time
}

// baseline is what the guard has seen before the call.
type baseline struct {
	// Covered maps each path under a read-only mount to its parent and itself.
	Covered map[string][2]safepath.FileID
	// Saved holds the protected files that no mount covers.
	Saved map[string]content
	// Tips are the commits that the project's refs named before a line that checks files out, and its stashes.
	Tips string
	// Bare holds what ran code in each bare repository, by its HEAD.
	Bare map[string]string
	// Indexes holds the identity of the index of each work tree that has a masked file.
	Indexes map[string]stamp
	// Programs holds the identity of each of the survey's programs.
	Programs map[string][2]stamp
}

// NewGuard starts to watch over a call. [Guard.Close] must follow.
func (m *Memory) NewGuard(c Subject) *Guard {
	g := &Guard{Subject: c, memory: m, lastChecked: time.Now(), places: c.Finder.Policy.Places, copies: map[string]string{}, copied: map[string]content{}, baseline: baseline{
		Covered: map[string][2]safepath.FileID{}, Saved: map[string]content{}, Bare: map[string]string{}, Indexes: map[string]stamp{},
		Programs: map[string][2]stamp{},
	}}
	for _, path := range c.Before.Programs {
		g.Programs[path] = programStamp(path)
	}
	for _, head := range c.Before.Heads {
		g.Bare[head] = g.codeInBare(head)
	}
	for _, mask := range c.Before.Masks {
		if workTree := c.Before.WorkTreeOf(mask.Path); workTree != "" {
			g.Indexes[workTree] = indexStamp(workTree)
		}
	}
	if g.Grant.PlainGit {
		m.checkouts.Add(1)
	}
	return g
}

// Cover adds the mounts of the protected paths to a layout, and saves those that get none.
func (g *Guard) Cover(l *plan.Layout) {
	for _, dir := range g.Before.GitDirs {
		if filepath.Base(dir) == ".git" && !g.disposable(dir) && !g.removed(dir) {
			l.Pinned = append(l.Pinned, dir)
		}
	}
	for _, item := range g.Before.Protected {
		if g.lifted(item.Path) {
			continue
		}
		if g.staysOpen(item) && g.save(item.Path) {
			continue
		}
		if info, err := os.Lstat(item.Path); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			g.save(item.Path) // a link takes no mount
			continue
		}
		l.Covers = append(l.Covers, wire.Mount{Kind: wire.Protect, Target: item.Path, Source: g.copyOf(item)})
		g.Covered[item.Path] = [2]safepath.FileID{safepath.IDOf(filepath.Dir(item.Path)), safepath.IDOf(item.Path)}
	}
}

// lifted reports whether the user has let this call write a protected path.
func (g *Guard) lifted(path string) bool { return g.Grant.Names(path) }

// removed reports whether a path lies in a tree that the line deletes or moves.
func (g *Guard) removed(path string) bool { return rules.WithinAny(path, g.Grant.Removes) }

// disposable reports whether a git directory is one that the conversation made below the project.
// It gets no mounts, so that a later call can remove it again.
func (g *Guard) disposable(gitDir string) bool {
	_, made := g.MadeRepos.Load(gitDir)
	return made && gitDir != filepath.Join(g.places.Project, ".git")
}

// staysOpen reports whether ordinary work needs to replace or remove a protected path.
func (g *Guard) staysOpen(item view.Protected) bool {
	if g.disposable(item.GitDir) || g.removed(item.Path) {
		return true
	}
	if item.Purpose == view.RunsCode {
		for workTree, gitDir := range g.Before.Repos {
			if g.disposable(gitDir) && rules.Within(item.Path, workTree) {
				return true
			}
		}
		return g.Grant.Checkout && item.Tracked
	}
	return g.Grant.PlainGit && item.Purpose != view.GitHooks && item.Path != filepath.Join(g.places.Project, ".git")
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
	maps.Copy(g.Saved, copies)
	return true
}

func (g *Guard) wasProtected(path string) bool {
	return slices.ContainsFunc(g.Before.Protected, func(item view.Protected) bool { return item.Path == path })
}

// Close removes what the guard has kept for its call.
func (g *Guard) Close() {
	if g.copyDir != "" {
		hostfs.RemoveAll(g.copyDir)
	}
	if g.record != "" {
		_ = os.Remove(g.record) // one that stays only has the call checked again
	}
	if g.Grant.PlainGit {
		g.memory.checkouts.Add(-1)
	}
}
