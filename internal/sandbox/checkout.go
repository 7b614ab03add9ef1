package sandbox

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"
)

// noteTips records the project's refs where cameFromGit will need them.
func (g *guard) noteTips() {
	if grant := g.confinement.Grant; grant.Checkout && !grant.PlainGit && g.before.repos[g.places.Project] != "" {
		g.tips, _ = g.git(g.places.Project, "", "rev-parse", "--all") // without them, less is accepted
	}
}

// cameFromGit reports whether a checkout put a protected file there: it holds what git's index does,
// or what the user had there before, as after git stash pop.
func (g *guard) cameFromGit(path string, now content) bool {
	grant := g.confinement.Grant
	if !grant.Checkout {
		return false
	}
	if users, known := g.box.manager.verdicts.Load(verdictKey(path, now)); known {
		return users == true
	}
	dir, name := filepath.Split(path)
	indexed, err := g.git(dir, "", "cat-file", "--filters", ":./"+name)
	switch {
	case err != nil && grant.PlainGit:
		// A conflict is left for its resolution, which is checked like any write.
		conflict, err := g.git(dir, "", "ls-files", "--unmerged", "--", name)
		return err == nil && conflict != ""
	case err != nil || indexed != now.data:
		return false
	case grant.PlainGit:
		return true
	}
	// Another program of the line can fill the index too, so the content must have a history.
	commit, err := g.git(dir, g.tips, "log", "--ignore-missing", "--stdin", "--remotes", "-1", "--format=%H",
		"--no-patch", "--find-object=:./"+name, "--", name)
	return err == nil && commit != ""
}

// untrack takes a masked file out of git's index again, since a tracked one is not masked.
func (g *guard) untrack(path string) {
	if _, err := g.git(filepath.Dir(path), "", "update-index", "--force-remove", "--", filepath.Base(path)); err != nil {
		g.findings.fail(path, err)
		return
	}
	g.findings.untracked = append(g.findings.untracked, path)
}

// git runs git in the call's own view: the repository is the call's work, and may run its code.
func (g *guard) git(dir, input string, args ...string) (string, error) {
	m := g.box.manager
	git, err := m.program("git")
	if err != nil {
		return "", err
	}
	with, err := m.ready()
	if err != nil {
		return "", err
	}
	view := g.view
	view.caches, view.devices = nil, nil
	launch := sandboxLaunch(view, m.abi)
	launch.Argv, launch.Dir = append([]string{git.Path(), "-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"}, args...), dir
	launch.Env = []string{"HOME=" + g.places.Home, "GIT_LITERAL_PATHSPECS=1"}
	stdin, err := memoryFile(input)
	if err != nil {
		return "", err
	}
	defer stdin.Close()
	out, in, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer out.Close()
	p := g.box.newProcess()
	defer close(p.done)
	err = p.launch(with, launch, Command{Files: []*os.File{stdin, in}})
	if _ = in.Close(); err != nil {
		return "", err
	}
	defer time.AfterFunc(gitTimeout, p.Kill).Stop()
	output, _ := io.ReadAll(io.LimitReader(out, maxContent+1)) // a short read equals no file
	_ = out.Close()
	exit, err := p.await()
	if err == nil && exit.Code != 0 {
		err = fmt.Errorf("git %s exited with %d", args[0], exit.Code)
	}
	return string(output), err
}
