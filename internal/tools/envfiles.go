package tools

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/snapshot/index"
	"github.com/efr-dev/efr/internal/tools/pinned"
)

// EnvFiles lists the masked .env files: the project's, and those that [Scope.envFilesElsewhere] finds.
func (s *Scope) EnvFiles(ctx context.Context) []string {
	files := s.envFilesElsewhere()
	places := s.Policy.Places
	if places.Project == "" || rules.HoldsHome(places.Project, places.Home) {
		return files
	}
	notable, _ := s.Snapshots.Notable(ctx, places.Project, places.NotableKey(), places.Notable) // a call then fails, or asks
	for _, found := range notable {
		if isMaskedEnv(places, found) {
			files = append(files, filepath.Join(places.Project, found.Rel))
		}
	}
	return files
}

func isMaskedEnv(places *rules.Places, found index.Found) bool {
	return !found.Tracked && !found.Dir && places.Role(found.Rel) == rules.RoleEnv
}

// envFilesElsewhere lists the untracked .env files of the other projects, and of the work tree that a
// call starts in.
func (s *Scope) envFilesElsewhere() (files []string) {
	places := s.Policy.Places
	roots := slices.Clone(places.Projects)
	if repo, found := gitrepo.Holding(new(rules.Disk).Resolve(s.Dir, true).Path); found {
		roots = append(roots, repo.WorkTree)
	}
	for _, root := range roots {
		if rules.Within(root, places.Project) {
			continue
		}
		for _, file := range envSearchOf(root).files(gitrepo.In(places)) {
			if !rules.Within(file, places.Project) && !slices.Contains(files, file) {
				files = append(files, file)
			}
		}
	}
	return files
}

// An envSearch keeps the untracked .env files of a directory that is not watched.
type envSearch struct {
	root string

	mu    sync.Mutex
	found []string
	// stamp is the root's own when it was searched, and due is when it is searched again in any case.
	stamp pinned.Stamp
	due   time.Time
}

var envSearches sync.Map // by root

func envSearchOf(root string) *envSearch {
	search, _ := envSearches.LoadOrStore(root, &envSearch{root: root})
	return search.(*envSearch)
}

// files sees a new file at the root at once. One further down shows within half a minute of calls, since
// searching every project for each call would cost time that can be felt.
func (e *envSearch) files(git gitrepo.Git) []string {
	const fresh = 30 * time.Second
	e.mu.Lock()
	defer e.mu.Unlock()
	if stamp := pinned.Glance(e.root); stamp != e.stamp || time.Now().After(e.due) {
		e.found, e.stamp, e.due = searchEnvFiles(git, e.root), stamp, time.Now().Add(fresh)
	}
	return e.found
}

// searchEnvFiles looks through the folders nearest to a root, such as apps/web and services/api/config.
func searchEnvFiles(git gitrepo.Git, root string) (files []string) {
	const maxDepth, maxFolders = 3, 500
	var rels []string
	folders := []string{"."}
	for i := 0; i < min(len(folders), maxFolders); i++ {
		entries, _ := os.ReadDir(filepath.Join(root, folders[i])) // a call cannot list it either
		for _, entry := range entries {
			switch name, rel := entry.Name(), filepath.Join(folders[i], entry.Name()); {
			case !entry.IsDir() && rules.EnvFile(name):
				rels = append(rels, rel)
			case entry.IsDir() && name[0] != '.' && name != "node_modules" && strings.Count(rel, "/") < maxDepth:
				folders = append(folders, rel)
			}
		}
	}
	tracked := git.Tracked(root, rels)
	for _, rel := range rels {
		if !slices.Contains(tracked, rel) {
			files = append(files, filepath.Join(root, rel))
		}
	}
	return files
}
