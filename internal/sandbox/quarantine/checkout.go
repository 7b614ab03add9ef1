package quarantine

import (
	"path/filepath"
)

// NoteTips records the project's refs where cameFromGit will need them.
func (g *Guard) NoteTips() {
	if grant := g.Grant; grant.Checkout && !grant.PlainGit && g.before.repos[g.places.Project] != "" {
		g.tips, _ = g.RunGit(g.places.Project, "", "rev-parse", "--all") // without them, less is accepted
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
	case err != nil || indexed != now.data:
		return false
	case grant.PlainGit:
		return true
	}
	// Another program of the line can fill the index too, so the content must have a history.
	commit, err := g.RunGit(dir, g.tips, "log", "--ignore-missing", "--stdin", "--remotes", "-1", "--format=%H",
		"--no-patch", "--find-object=:./"+name, "--", name)
	return err == nil && commit != ""
}

// untrack takes a masked file out of git's index again, since a tracked one is not masked.
func (g *Guard) untrack(path string) {
	if _, err := g.RunGit(filepath.Dir(path), "", "update-index", "--force-remove", "--", filepath.Base(path)); err != nil {
		g.findings.fail(path, err)
		return
	}
	g.findings.untracked = append(g.findings.untracked, path)
}
