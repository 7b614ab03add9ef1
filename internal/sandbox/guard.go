package sandbox

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox/wire"
)

// maxOpenFiles is how many files of one protected folder the guard will hold copies of, so that git
// may change them. A larger one stays read-only.
const maxOpenFiles = 2000

// guard keeps one sandboxed call from leaving code that would run later, unseen and unconfined.
// What exists is covered by a read-only mount. The rest is checked after the call: what is new, and
// what git has to be able to change.
type guard struct {
	box         *Box
	confinement Confinement
	places      *rules.Places
	// writable are the host's directories that the call can write, less $SCRATCH.
	writable []string
	// shared is the git directory of a project that is a worktree or a submodule.
	shared string
	// view is the call's, for the git commands of the check.
	view layout

	before *project
	// covered maps each path under a read-only mount to its parent, and coveredIDs the same files
	// to their names.
	covered    map[string]fileID
	coveredIDs map[fileID]string
	// saved holds the guarded files that no mount covers.
	saved map[string]content
	// maskedIDs are the files under a mask.
	maskedIDs map[fileID]bool
	// tips are the commits that the project's refs named before a line that checks files out and
	// also runs other programs.
	tips string
	// bare holds what ran code in each bare repository, by its HEAD.
	bare map[string]string

	findings findings
}

func newGuard(b *Box, c Confinement, roots, granted []string) (*guard, error) {
	g := &guard{
		box: b, confinement: c, places: c.Policy.Places,
		covered: map[string]fileID{}, coveredIDs: map[fileID]string{}, saved: map[string]content{}, maskedIDs: map[fileID]bool{},
		bare: map[string]string{},
	}
	g.writable = slices.DeleteFunc(slices.Concat(roots, granted), func(path string) bool { return path == g.places.Scratch })
	if g.places.Project != "" {
		if g.shared = b.manager.sharedGitDir(g.places.Project); g.shared != "" {
			g.writable = append(g.writable, g.shared)
		}
	}
	var err error
	if g.before, err = b.manager.listProject(c); err != nil {
		return nil, err
	}
	g.addRepos(g.before)
	for _, head := range g.before.heads {
		g.bare[head] = g.codeInBare(head)
	}
	// A call that still runs may have had git track a masked file, to get the mask off for this one.
	for _, other := range b.manager.running(nil) {
		for _, path := range g.before.trackedEnv {
			if slices.Contains(other.masks, path) {
				g.before.addMask(mask{path: path}, c)
			}
		}
	}
	return g, nil
}

// takeMasks takes over the hidden paths that lie in the project, and returns the others.
func (g *guard) takeMasks(hidden []string) []string {
	return slices.DeleteFunc(hidden, func(path string) bool {
		inside := g.workTreeOf(path) != "" && rules.Within(path, g.places.Project)
		if inside {
			g.before.masks = append(g.before.masks, mask{path: path, secret: true})
		}
		return inside
	})
}

func (g *guard) masked() (paths []string) {
	for _, m := range g.before.masks {
		paths = append(paths, m.path)
	}
	return paths
}

// cover adds the project's mounts to a layout, and saves the guarded files that get none.
func (g *guard) cover(l *layout) {
	if g.shared != "" {
		l.roots = append(l.roots, g.shared)
	}
	for _, dir := range g.before.gitDirs {
		if filepath.Base(dir) == ".git" && !g.disposable(dir) {
			l.pinned = append(l.pinned, dir)
		}
	}
	for _, item := range g.before.guarded {
		if g.lifted(item.path) || g.staysOpen(item) && g.save(item.path) {
			continue
		}
		if info, err := os.Lstat(item.path); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			g.save(item.path) // a link takes no mount
			continue
		}
		l.covers = append(l.covers, wire.Mount{Kind: wire.Protect, Target: item.path})
		g.covered[item.path] = idOf(filepath.Dir(item.path))
		g.coveredIDs[idOf(item.path)] = filepath.Base(item.path)
	}
	g.coverMasks(l)
}

// lifted reports whether the user has let this call write a guarded path.
func (g *guard) lifted(path string) bool { return grantsWrite(g.confinement.Grant, path) }

// disposable reports whether a git directory is one that the conversation made below the project.
// It gets no mounts, so that a later call can remove it again.
func (g *guard) disposable(gitDir string) bool {
	_, made := g.box.madeRepos.Load(gitDir)
	return made && gitDir != filepath.Join(g.places.Project, ".git")
}

// staysOpen reports whether ordinary work needs to replace or remove a guarded path.
func (g *guard) staysOpen(item guarded) bool {
	if g.disposable(item.gitDir) {
		return true
	}
	if item.purpose == runsCode {
		for workTree, gitDir := range g.before.repos {
			if g.disposable(gitDir) && rules.Within(item.path, workTree) {
				return true
			}
		}
		return g.confinement.Grant.Checkout && item.tracked
	}
	return g.confinement.Grant.PlainGit && item.purpose != gitHooks && item.path != filepath.Join(g.places.Project, ".git")
}

// save copies the files at and below a path, and reports whether it could.
func (g *guard) save(root string) bool {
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
func (g *guard) coverMasks(l *layout) {
	excludes := map[string]string{}
	for _, m := range g.before.masks {
		kind := wire.HideFile
		if m.secret {
			kind = wire.SealFile // it may be tracked, and git must not take it for emptied
		}
		if !l.hide(wire.Mount{Kind: kind, Target: m.path}) {
			continue
		}
		g.maskedIDs[idOf(m.path)] = true
		l.pin(m.path) // or a move into node_modules would take the mask off
		if workTree := g.workTreeOf(m.path); workTree != "" {
			excludes[filepath.Join(g.before.repos[workTree], "info/exclude")] += excludePattern(m.path[len(workTree)+1:])
		}
	}
	for file, patterns := range excludes {
		if own, err := readContent(file); err == nil && own.mode.IsRegular() {
			l.covers = append(l.covers, wire.Mount{Kind: wire.HideFile, Target: file, Data: own.data + "\n" + patterns})
		}
	}
}

// workTreeOf returns the innermost work tree that held a path before the call, or "".
func (g *guard) workTreeOf(path string) (innermost string) {
	for workTree := range g.before.repos {
		if strings.HasPrefix(path, workTree+"/") && len(workTree) > len(innermost) {
			innermost = workTree
		}
	}
	return innermost
}
