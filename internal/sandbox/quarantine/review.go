package quarantine

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/sandbox/hostfs"
	"github.com/efr-dev/efr/internal/sandbox/view"
)

// Patrol checks what the call has left so far, since the user's prompt comes back while a job runs. It returns what it
// has done, and the files that are masked now.
func (g *Guard) Patrol() (notices []string, masks []view.Mask) {
	g.checking.Lock()
	defer g.checking.Unlock()
	now := time.Now()
	_ = os.Chtimes(g.record, now, now) // only narrows the check after a kill
	after, err := g.Finder.Survey(g.Before.Trees, g.Before)
	if !g.gitIsBusy(after) {
		g.check(after, err)
		g.lastChecked = now
	}
	return g.findings.take(g.places), after.Masks
}

// maxGitWait bounds how long a patrol waits for a lock of git's, since a call can hold one too.
const maxGitWait = 10 * time.Second

// gitIsBusy reports whether git may have written a protected file and not yet the index, by which the file is judged.
func (g *Guard) gitIsBusy(now *view.Survey) bool {
	isLocked := func(gitDir string) bool { return hostfs.Exists(filepath.Join(gitDir, "index.lock")) }
	return g.memory.checkouts.Load() > 0 || (time.Since(g.lastChecked) < maxGitWait && slices.ContainsFunc(now.GitDirs, isLocked))
}

// Check runs once the call's processes are gone, and returns the notices.
func (g *Guard) Check() []string {
	if g == nil {
		return nil
	}
	g.checking.Lock()
	defer g.checking.Unlock()
	g.checkCopies()
	for path, c := range g.Saved {
		g.memory.verdicts.LoadOrStore(verdictKey(path, c), true)
	}
	after := g.check(g.Finder.Survey(g.Before.Trees, g.Before))
	for _, dir := range after.GitDirs {
		if !slices.Contains(g.Before.GitDirs, dir) {
			g.MadeRepos.Store(dir, true)
		}
	}
	g.namePrograms(after)
	return g.findings.take(g.places)
}

func (g *Guard) check(after *view.Survey, err error) *view.Survey {
	// Each round opens one level. A call can nest them deeper, and what is left then goes as a whole.
	const maxRounds = 8
	for round := 0; g.openFolders(after, round == maxRounds) && round <= maxRounds; round++ {
		after, err = g.Finder.Survey(g.Before.Trees, g.Before)
	}
	if err != nil {
		g.findings.fail(g.places.Project, err)
	}
	g.atPrompt = g.Finder.LoadedAtPrompt(after)
	// Git's own files go first, since judging the others runs git.
	slices.SortStableFunc(after.Protected, func(a, b view.Protected) int { return int(b.Purpose) - int(a.Purpose) })
	for _, item := range after.Protected {
		// If a link or a key of the call's own leads to a path, it is that which goes: the path may be
		// any file of the user's.
		if g.Grant.Line.AllRead && rules.WithinAny(item.Path, g.Before.Unreadable) {
			continue // the line has made it readable, and nothing else
		}
		if item.Via == "" || g.Before.LeadsTo(item.Path) || g.wasProtected(item.Path) {
			g.review(item)
		}
	}
	for _, head := range after.Heads {
		g.reviewBare(head)
	}
	g.untrackMasked()
	return after
}

// openFolders gives the user back their rights on the folders that the call has made unreadable, or with giveUp
// moves them away. It reports whether there were any.
func (g *Guard) openFolders(after *view.Survey, giveUp bool) (found bool) {
	for _, dir := range after.Unreadable {
		if slices.Contains(g.Before.Unreadable, dir) || !hostfs.IsOwn(dir) {
			continue
		}
		found = true
		if err := hostfs.Unlock(dir); err != nil || giveUp {
			g.quarantine(dir, dir)
		} else {
			g.findings.unlocked = append(g.findings.unlocked, dir)
		}
	}
	return found
}

// namePrograms tells of the programs that the call has made or changed. Installers do that all the time, so they stay.
func (g *Guard) namePrograms(after *view.Survey) {
	onPath := filepath.SplitList(g.places.Getenv("PATH"))
	isActive := func(path string) bool {
		return slices.ContainsFunc(onPath, func(dir string) bool { return !filepath.IsAbs(dir) || safepath.Resolve(dir) == filepath.Dir(path) })
	}
	// The earlier ones count too, since a call can make a folder look like no environment.
	for _, path := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(g.Before.Programs, after.Programs)))) {
		before, existed := g.Programs[path]
		switch {
		case before == programStamp(path), !hostfs.Exists(path), g.wasProtected(path):
		case !existed && isActive(path) && unix.Access(path, unix.X_OK) == nil:
			g.findings.programs = append(g.findings.programs, path)
		case unix.Access(path, unix.X_OK) == nil, hostfs.Exists(filepath.Dir(path) + "/activate"): // an environment's scripts are sourced
			g.findings.changed = append(g.findings.changed, path)
		}
	}
}

func (g *Guard) review(item view.Protected) {
	if g.lifted(item.Path) || g.wasCovered(item) {
		return
	}
	paths, err := filesUnder(item.Path)
	if err != nil {
		g.findings.fail(item.Path, err)
	}
	for _, path := range paths {
		if !g.lifted(path) && !g.grantedBelow(item.Path, path) {
			g.reviewFile(item, path)
		}
	}
}

func (g *Guard) grantedBelow(root, path string) bool {
	return slices.ContainsFunc(g.Grant.Write, func(granted string) bool {
		granted = filepath.Clean(granted)
		return rules.Within(granted, root) && rules.Within(path, granted)
	})
}

// wasCovered reports whether a mount kept the call from a path, so that any change is the user's.
// Renaming a directory takes the mounts in it along, and frees their old paths.
func (g *Guard) wasCovered(item view.Protected) bool {
	if item.Purpose == view.GitLink && !slices.Contains(g.Before.Protected, item) {
		return false // it leads somewhere else now
	}
	if ids, ok := g.Covered[item.Path]; ok && ids[0] == safepath.IDOf(filepath.Dir(item.Path)) {
		return true
	}
	own := safepath.IDOf(item.Path)
	for path, ids := range g.Covered {
		if ids[1] == own && filepath.Base(path) == filepath.Base(item.Path) {
			return true
		}
	}
	return false
}

// wasMoved reports whether a file is one of the user's, in a folder that the line has moved.
func (g *Guard) wasMoved(path string, now content) bool {
	for _, tree := range g.Grant.Removes {
		for old, c := range g.Saved {
			if rules.Within(old, tree) && strings.HasSuffix(path, old[len(tree):]) && c.Data == now.Data && !hostfs.Exists(old) {
				return true
			}
		}
	}
	return false
}

// wasCopied reports whether a file is a copy of one of the user's, in a tree that a line which efr has read copies.
func (g *Guard) wasCopied(path string, now content) bool {
	if !g.Grant.Line.AllRead {
		return false
	}
	for _, tree := range g.Grant.Read {
		for start := filepath.Dir(path); start != "/" && !rules.Within(path, tree); start = filepath.Dir(start) {
			original := tree + path[len(start):]
			isUsers := !g.places.SandboxWrites(original) || slices.ContainsFunc(g.Before.Protected, func(item view.Protected) bool {
				return rules.Within(original, item.Path)
			})
			// Its name must make the original run too, or a file that a script has named at will could become a hook.
			if c, err := readContent(original); err == nil && c.Data == now.Data && isUsers && rules.RunsUnseen(original) {
				return true
			}
		}
	}
	return false
}

func (g *Guard) reviewFile(item view.Protected, path string) {
	now, err := readContent(path)
	old, existed := g.Saved[path]
	switch {
	case errors.Is(err, fs.ErrNotExist), !g.until.IsZero() && hostfs.ChangedSince(path, g.until):
		return
	case err != nil:
	case item.Purpose == view.GitLink:
		unchanged := slices.Contains(g.Before.Protected, item) && now == old
		leadsInside := now.Mode.IsRegular() && g.insideRepo(item.GitDir)
		if unchanged || leadsInside {
			return
		}
	case existed && now == old:
		return
	case g.leadsToUnseen(path):
		g.findings.heldBack = append(g.findings.heldBack, path)
	case g.memory.isUsers(path, now), g.wasMoved(path, now), g.wasCopied(path, now):
		return
	case item.Purpose == view.GitAlternates && g.Grant.PlainGit:
		return
	case item.Purpose == view.GitConfig && now.Mode.IsRegular() && path == item.Path:
		g.reviewConfig(path, old, now)
		return
	case item.Purpose == view.GitHooks && gitrepo.HarmlessHook(path, now.textIfRegular()):
		return
	case item.Purpose == view.GitCommonDir && gitrepo.CommonDirOf(item.GitDir) != item.GitDir:
		return
	case item.Purpose == view.RunsCode && g.Grant.Checkout && g.runsAnewAtPrompt(path, old, now):
		g.findings.heldBack = append(g.findings.heldBack, path)
	case item.Purpose == view.RunsCode && g.cameFromGit(path, now):
		g.findings.fromGit = append(g.findings.fromGit, path)
		g.memory.verdicts.Store(verdictKey(path, now), true) // for the guards of other calls
		return
	}
	g.memory.verdicts.Store(verdictKey(path, now), false)
	if g.quarantine(path, item.Path) && existed && now != old {
		g.restore(path, old)
		g.findings.restored = append(g.findings.restored, path)
	}
}

// insideRepo reports whether a git directory lies where the guard looks for them.
func (g *Guard) insideRepo(gitDir string) bool {
	return rules.WithinAny(gitDir, g.Before.Writable) && (strings.Contains(gitDir, "/.git/") || rules.WithinAny(gitDir, g.Before.Writable[len(g.Before.Trees):]))
}

func (g *Guard) reviewConfig(path string, old, now content) {
	if !old.Mode.IsRegular() {
		old = content{}
	}
	clean, keys, err := g.Git.Clean(gitrepo.Cleaning{
		Before: old.Data, After: now.Data, GitDir: filepath.Dir(path), Roots: g.Before.Writable, TempDir: g.TempDir,
	})
	if err == nil && len(keys) == 0 {
		return
	}
	if err != nil {
		clean = old.Data
	}
	if g.quarantine(path, path) {
		g.restore(path, content{Data: clean, Mode: now.Mode})
		g.findings.keys = append(g.findings.keys, keys...)
	}
}
