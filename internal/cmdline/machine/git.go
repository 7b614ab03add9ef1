package machine

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/cmdline"
	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/safepath"
)

func (m machine) Repository(dir string) (cmdline.Repository, error) {
	git := gitrepo.In(m.places)
	repo, found := gitrepo.At(dir)
	if !found && gitrepo.IsGitDir(dir) {
		repo, found = gitrepo.Repository{GitDir: dir, CommonDir: dir}, true
	}
	if !found {
		config, err := git.Effective("/")
		return cmdline.Repository{Config: config, HasRef: repo.HasRef}, err
	}
	config, err := git.Effective(dir)
	return cmdline.Repository{
		Config: config, Modules: git.Submodules(dir), LFS: git.LFSConfig(dir), Branch: repo.Branch(), HasRef: repo.HasRef,
	}, err
}

func (m machine) Differing(workTree string, files, revisions []string) []string {
	differing, err := gitrepo.In(m.places).Differing(workTree, files, revisions)
	if err != nil {
		return files
	}
	return differing
}

func (m machine) SetByAgent(setting gitrepo.Setting) bool {
	return gitrepo.SetByAgent(m.places, setting)
}

func (m machine) HasHooks(path string) bool {
	// These are the names that git-receive-pack tries, in its order.
	names := []string{path + "/.git", path, path + ".git/.git", path + ".git"}
	at := slices.IndexFunc(names, gitrepo.IsGitDir)
	return at < 0 || gitrepo.In(m.places).MayRunCode(names[at])
}

func (m machine) MayBePartial(workTree string) bool {
	repo, found := gitrepo.At(workTree)
	return found && repo.MayBePartial()
}

// Git's own server runs none of the agent's code, unless the agent can have written that repository.
func (m machine) ServingMayRunCode(path string) bool {
	path = strings.TrimPrefix(strings.TrimPrefix(path, "/~/"), "~/")
	if strings.HasPrefix(strings.TrimPrefix(path, "/"), "~") {
		return true // the home of an account that is named may be this one
	}
	if !filepath.IsAbs(path) {
		path = m.places.Home + "/" + path
	}
	// These are the names that the server tries.
	return slices.ContainsFunc([]string{path + "/.git", strings.TrimRight(path, "/") + ".git/.git"}, func(name string) bool {
		return m.CallsCanWrite(name) || m.places.IsSecret(safepath.Resolve(name))
	})
}
