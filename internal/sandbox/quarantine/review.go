package quarantine

import (
	"crypto/sha256"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox/hostfs"
)

// patrolEvery is how often the git directories are checked under a long call. The user's prompt runs
// git while a job runs, and a mount cannot keep a file from being made.
const patrolEvery = time.Second

func verdictKey(path string, c content) [sha256.Size]byte {
	return sha256.Sum256([]byte(path + "\x00" + c.data))
}

// Patrol checks the repositories that existed before the call until the returned function is called.
func (g *Guard) Patrol() (stop func()) {
	if g == nil || len(g.before.gitDirs) == 0 || g.Grant.PlainGit {
		return func() {}
	}
	var mu sync.Mutex
	var timer *time.Timer
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(patrolEvery, func() {
		mu.Lock()
		defer mu.Unlock()
		if timer == nil {
			return
		}
		for _, dir := range g.before.gitDirs {
			for _, entry := range gitEntries {
				if !g.disposable(dir) {
					g.review(guarded{path: filepath.Join(dir, entry.path), purpose: entry.purpose, gitDir: dir})
				}
			}
		}
		timer.Reset(patrolEvery)
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		timer.Stop()
		timer = nil
	}
}

// Check runs once the call's processes are gone, and returns the notices.
func (g *Guard) Check() []string {
	if g == nil {
		return nil
	}
	g.checkCopies()
	for path, c := range g.saved {
		g.memory.verdicts.LoadOrStore(verdictKey(path, c), true)
	}
	after, err := g.memory.listProject(g.Call)
	if err != nil {
		g.findings.fail(g.places.Project, err)
	}
	// What was guarded is checked even if the call has made it hard to find.
	after.dotGits = append(after.dotGits, g.before.dotGits...)
	g.addRepos(after)
	for _, item := range g.before.guarded {
		if item.purpose == runsCode {
			after.guard(item)
		}
	}
	for _, dir := range after.gitDirs {
		if !slices.Contains(g.before.gitDirs, dir) {
			g.MadeRepos.Store(dir, true)
		}
	}
	// Git's own files go first, since judging the others runs git.
	slices.SortStableFunc(after.guarded, func(a, b guarded) int { return int(b.purpose) - int(a.purpose) })
	for _, item := range after.guarded {
		// If a link or a key of the call's own leads to a path, it is that which goes: the path may be
		// any file of the user's.
		if item.via == "" || g.before.targets[item.via] == item.path || g.wasGuarded(item.path) {
			g.review(item)
		}
	}
	for _, head := range after.heads {
		g.reviewBare(head)
	}
	for _, path := range after.trackedEnv {
		if g.maskedIDs[hostfs.IDOf(path)] {
			g.untrack(path)
		}
	}
	return g.findings.notices(g.places)
}

func (g *Guard) wasGuarded(path string) bool {
	return slices.ContainsFunc(g.before.guarded, func(item guarded) bool { return item.path == path })
}

func (g *Guard) review(item guarded) {
	if g.lifted(item.path) || g.wasCovered(item) {
		return
	}
	paths, err := filesUnder(item.path)
	if err != nil {
		g.findings.fail(item.path, err)
	}
	for _, path := range paths {
		if !g.lifted(path) && !g.grantedBelow(item.path, path) {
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
func (g *Guard) wasCovered(item guarded) bool {
	if item.purpose == gitLink && !slices.Contains(g.before.guarded, item) {
		return false // it leads somewhere else now
	}
	if parent, ok := g.covered[item.path]; ok && parent == hostfs.IDOf(filepath.Dir(item.path)) {
		return true
	}
	return g.coveredIDs[hostfs.IDOf(item.path)] == filepath.Base(item.path)
}

func (g *Guard) reviewFile(item guarded, path string) {
	now, err := readContent(path)
	old, existed := g.saved[path]
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return
	case err != nil:
	case item.purpose == gitLink:
		unchanged := slices.Contains(g.before.guarded, item) && now == old
		leadsInside := now.mode.IsRegular() && g.insideRepo(item.gitDir)
		if unchanged || leadsInside {
			return
		}
	case existed && now == old:
		return
	case item.purpose == gitConfig && now.mode.IsRegular() && path == item.path:
		g.reviewConfig(path, old, now)
		return
	case item.purpose == gitHooks && strings.HasSuffix(path, ".sample"):
		return
	case item.purpose == gitCommonDir && gitrepo.CommonDirOf(item.gitDir) != item.gitDir:
		return
	case item.purpose == runsCode && g.cameFromGit(path, now):
		g.findings.fromGit = append(g.findings.fromGit, path)
		return
	}
	g.memory.verdicts.Store(verdictKey(path, now), false)
	if g.quarantine(path, item.path) && existed && now != old {
		g.restore(path, old)
	}
}

// insideRepo reports whether a git directory lies where the guard looks for them.
func (g *Guard) insideRepo(gitDir string) bool {
	return rules.WithinAny(gitDir, g.writable) && (strings.Contains(gitDir, "/.git/") || rules.Within(gitDir, g.shared))
}

func (g *Guard) reviewConfig(path string, old, now content) {
	if !old.mode.IsRegular() {
		old = content{}
	}
	clean, keys, err := g.Git.Clean(gitrepo.Cleaning{
		Before: old.data, After: now.data, GitDir: filepath.Dir(path), Roots: g.writable, TempDir: g.TempDir,
	})
	if err == nil && len(keys) == 0 {
		return
	}
	if err != nil {
		clean = old.data
	}
	if g.quarantine(path, path) {
		g.restore(path, content{data: clean, mode: now.mode})
		g.findings.keys = append(g.findings.keys, keys...)
	}
}
