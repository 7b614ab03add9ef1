package quarantine

import (
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/safepath"
)

// NoteTips records the project's refs where cameFromGit will need them.
func (g *Guard) NoteTips() {
	if grant := g.Grant; grant.Checkout && !grant.PlainGit && g.Before.Repos[g.places.Project] != "" {
		g.Tips, _ = g.RunGit(g.places.Project, "", "rev-parse", "--all") // without them, less is accepted
	}
}

// cameFromGit reports whether a checkout put a protected file there: it holds what git's index does,
// or what the user had there before, as after git stash pop.
func (g *Guard) cameFromGit(path string, now content) bool {
	grant := g.Grant
	if !grant.Checkout {
		return false
	}
	if users, known := g.memory.verdicts.Load(verdictKey(path, now)); known {
		return users == true
	}
	dir, name := filepath.Split(path)
	indexed, err := g.RunGit(dir, "", "cat-file", "--filters", ":./"+name)
	switch {
	case err != nil && grant.PlainGit:
		// A conflict is left for its resolution, which is checked like any write.
		conflict, err := g.RunGit(dir, "", "ls-files", "--unmerged", "--", name)
		return err == nil && conflict != ""
	case err != nil || indexed != now.Data:
		return false
	case grant.PlainGit:
		return true
	}
	// Another program of the line can fill the index too, so the content must have a history.
	commit, err := g.RunGit(dir, g.Tips, "log", "--ignore-missing", "--stdin", "--remotes", "-1", "--format=%H",
		"--no-patch", "--find-object=:./"+name, "--", name)
	return err == nil && commit != ""
}

// stamp tells whether a file has been replaced or changed.
type stamp struct {
	ID       safepath.FileID
	Modified int64
	Size     int64
}

func indexStamp(workTree string) stamp {
	path := filepath.Join(gitrepo.GitDirOf(filepath.Join(workTree, ".git")), "index")
	var stat unix.Stat_t
	_ = unix.Stat(path, &stat) // a missing index has the zero stamp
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
