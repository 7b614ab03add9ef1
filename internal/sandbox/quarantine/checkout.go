package quarantine

import (
	"errors"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/sandbox/view"
)

// NoteTips records the project's refs where cameFromGit will need them.
func (g *Guard) NoteTips() {
	// A plain line needs them only for a stash of a protected file, so most are spared the time.
	isNeeded := !g.Grant.PlainGit || slices.ContainsFunc(g.Before.Protected, func(item view.Protected) bool { return item.Purpose == view.RunsCode })
	if g.Grant.Checkout && isNeeded && g.Before.Repos[g.places.Project] != "" {
		g.Tips, _ = g.RunGit(g.places.Project, "", "rev-parse", "--all") // without them, less is accepted
		stashes, _ := g.RunGit(g.places.Project, "", "stash", "list", "--format=%H")
		g.Tips += stashes
	}
}

// cameFromGit reports whether a checkout put a protected file there.
func (g *Guard) cameFromGit(path string, now content) bool {
	grant := g.Grant
	if !grant.Checkout {
		return false
	}
	if users, known := g.memory.verdicts.Load(verdictKey(path, now)); known {
		return users == true
	}
	if !grant.PlainGit {
		return g.hasHistory(path, now) // another program of the line can fill the index too
	}
	dir, name := filepath.Split(path)
	indexed, err := g.RunGit(dir, "", "cat-file", "--filters", ":./"+name)
	if err != nil {
		// A conflict is left for its resolution, which is checked like any write.
		conflict, err := g.RunGit(dir, "", "ls-files", "--unmerged", "--", name)
		return err == nil && conflict != ""
	}
	return indexed == now.Data || g.hasHistory(path, now)
}

// conflictMarker matches the lines that git puts around the sides of a conflict.
var conflictMarker = regexp.MustCompile(`^(={7}|(<{7}|>{7}|\|{7}) .*)$`)

// hasHistory reports whether each line of a file stood in it before the call, in the work tree, in a commit or at a
// remote. That holds for what a merge makes too.
func (g *Guard) hasHistory(path string, now content) bool {
	dir, name := filepath.Split(path)
	patches, err := g.RunGit(dir, g.Tips, "log", "--ignore-missing", "--stdin", "--remotes", "--full-history", "--format=", "--patch", "-m", "--root",
		"--unified=0", "--text", "--no-color", "--no-textconv", "--no-ext-diff", "--", name)
	if err != nil || patches == "" {
		return false
	}
	known := map[string]bool{}
	for line := range strings.Lines(g.Saved[path].Data) {
		known[strings.TrimRight(line, "\r\n")] = true
	}
	for line := range strings.Lines(patches) {
		if added, isAdded := strings.CutPrefix(line, "+"); isAdded {
			known[strings.TrimRight(added, "\r\n")] = true
		}
	}
	for line := range strings.Lines(now.Data) {
		if line = strings.TrimRight(line, "\r\n"); !known[line] && !conflictMarker.MatchString(line) {
			return false
		}
	}
	return true
}

// runsAnewAtPrompt reports whether a file would run new code at the user's next prompt. That git has brought it proves
// nothing then, since a call can write git's history too.
func (g *Guard) runsAnewAtPrompt(path string, old, now content) bool {
	loader, isLoaded := g.atPrompt[path]
	if !isLoaded || !g.inOldWorkTree(loader) {
		return false
	}
	isConfig := loader == path && strings.HasSuffix(path, ".toml") && now.Mode.IsRegular()
	return !isConfig || !view.RunsTheSame(old.Data, now.Data)
}

// inOldWorkTree reports whether a file lies anywhere but in a clone that the call has made, which nobody trusts yet.
func (g *Guard) inOldWorkTree(path string) bool {
	repo, found := gitrepo.Holding(filepath.Dir(path))
	return !found || g.Before.Repos[repo.WorkTree] != "" || rules.Within(g.places.Project, repo.WorkTree)
}

// leadsToUnseen reports whether a checkout has brought back a file of direnv's or mise's, which loads one that any call
// could write while it was away.
func (g *Guard) leadsToUnseen(loader string) bool {
	if !g.Grant.Checkout || !g.inOldWorkTree(loader) {
		return false
	}
	for path, by := range g.atPrompt {
		if by != loader || path == loader || g.Before.LeadsTo(path) || g.wasProtected(path) || !rules.WithinAny(path, g.Before.Writable) {
			continue
		}
		if c, err := readContent(path); !errors.Is(err, fs.ErrNotExist) && !g.memory.isUsers(path, c) {
			return true
		}
	}
	return false
}

// stamp tells whether a file has been replaced or changed.
type stamp struct {
	ID       safepath.FileID
	Modified int64
	Size     int64
}

func indexStamp(workTree string) stamp {
	return stampOf(filepath.Join(gitrepo.GitDirOf(filepath.Join(workTree, ".git")), "index"), unix.Stat)
}

// programStamp covers both a link and what it leads to.
func programStamp(path string) [2]stamp {
	return [2]stamp{stampOf(path, unix.Lstat), stampOf(path, unix.Stat)}
}

func stampOf(path string, read func(string, *unix.Stat_t) error) stamp {
	var stat unix.Stat_t
	_ = read(path, &stat) // a missing file has the zero stamp
	return stamp{safepath.FileID{Device: stat.Dev, Inode: stat.Ino}, stat.Ctim.Nano(), stat.Size}
}

// untrackMasked takes the masked files out of git's index again that the call has put there. The user's next
// git commit -a would commit their real contents.
func (g *Guard) untrackMasked() {
	seen := map[string]stamp{}
	for workTree := range g.Indexes {
		seen[workTree] = indexStamp(workTree)
	}
	for _, mask := range g.Before.Masks {
		repo, found := gitrepo.Holding(filepath.Dir(mask.Path))
		if !found || mask.Tracked || indexStamp(repo.WorkTree) == g.Indexes[repo.WorkTree] {
			continue
		}
		dir, name := filepath.Split(mask.Path)
		// With the real contents in the index, it is the user who has added it.
		if listed, same := g.Git.InIndex(mask.Path); !listed || same {
			continue
		}
		if _, err := g.RunGit(dir, "", "update-index", "--force-remove", "--", name); err != nil {
			g.findings.fail(mask.Path, err)
		} else {
			g.findings.untracked = append(g.findings.untracked, mask.Path)
		}
	}
	for workTree := range g.Indexes {
		if len(g.findings.failures) == 0 {
			g.Indexes[workTree] = seen[workTree]
		}
	}
}
