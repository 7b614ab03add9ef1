package quarantine

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/sandbox/hostfs"
	"github.com/efr-dev/efr/internal/sandbox/view"
)

// Git takes any directory with a HEAD, objects and refs for a bare repository, and obeys its config
// when a prompt runs git there. A project's own config file or hooks folder can end up as part of
// one, so it is HEAD that goes to quarantine, which is enough to make it a plain directory again.

// codeInBare describes all that would run code in the bare repository of a HEAD, or returns "".
func (g *Guard) codeInBare(head string) string {
	dir := filepath.Dir(head)
	has := func(name string) bool { return hostfs.Exists(filepath.Join(dir, name)) }
	linked := has("HEAD") && has(gitrepo.CommonDirFile)
	if !linked && !gitrepo.IsGitDir(dir) {
		return ""
	}
	var code strings.Builder
	for _, entry := range view.GitEntries {
		paths, _ := filesUnder(filepath.Join(dir, entry.Path)) // a path that is listed and cannot be read counts
		for _, path := range paths {
			c, err := readContent(path)
			if err != nil || !g.harmlessInBare(entry.Purpose, path, c) {
				fmt.Fprintln(&code, verdictKey(path, c))
			}
		}
	}
	return code.String()
}

func (g *Guard) harmlessInBare(use view.Purpose, path string, c content) bool {
	if use != view.GitConfig {
		return use == view.GitHooks && gitrepo.HarmlessHook(path, c.textIfRegular())
	}
	settings, err := g.Git.Parse(c.Data)
	for _, s := range settings {
		if !s.HarmlessIn(filepath.Dir(path), nil) {
			return false
		}
	}
	return err == nil && c.Mode.IsRegular()
}

func (g *Guard) reviewBare(head string) {
	code := g.codeInBare(head)
	if code == "" || code == g.Bare[head] {
		return
	}
	if c, err := readContent(head); err == nil && g.Bare[head] == "" && g.cameFromGit(head, c) {
		return // a fixture of a repository's tests
	}
	g.quarantine(head, head)
}
