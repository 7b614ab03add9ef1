package quarantine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox/hostfs"
)

// purpose is what a guarded path is for, which decides what a call may leave there.
type purpose uint8

const (
	runsCode     purpose = iota // .envrc, .vscode and their kin
	gitConfig                   // config or config.worktree
	gitHooks                    // the hooks directory
	gitCommonDir                // a worktree's pointer to its repository
	gitLink                     // a .git that is not a directory
)

// guarded is a file or directory that runs code with no one looking.
type guarded struct {
	path    string
	purpose purpose
	tracked bool
	// gitDir is the git directory that the path lies in or leads to.
	gitDir string
	// via is the link or the config that leads here, for a path that is guarded for no other reason.
	via string
}

// mask is a file or directory of the project that a call may not read.
type mask struct {
	path string
	// secret says that a pattern of the user's names it; else it is a .env file.
	secret bool
}

// project is what matters in the project at one moment.
type project struct {
	masks []mask
	// trackedEnv are the .env files that git tracks, which are not masked.
	trackedEnv []string
	guarded    []guarded
	// dotGits are the paths called .git, and heads those called HEAD outside any of them.
	dotGits, heads []string
	// repos maps each work tree to its git directory, and gitDirs lists all those that a call can write.
	repos   map[string]string
	gitDirs []string
	// targets maps each link among the guarded paths to where it leads, which may not exist.
	targets map[string]string
}

// listProject sorts the project's notable paths by their role.
func (m *Memory) listProject(c Call) (*project, error) {
	p, places := &project{repos: map[string]string{}, targets: map[string]string{}}, c.Policy.Places
	if places.Project == "" {
		return p, nil
	}
	if c.Notable == nil {
		return p, errors.New("the project's files are not listed")
	}
	p.heads = []string{filepath.Join(places.Project, "HEAD")}
	entries, err := c.Notable()
	if err != nil {
		return p, fmt.Errorf("list the project's files: %w", err)
	}
	for _, entry := range m.withVanished(places, entries) {
		path := filepath.Join(places.Project, entry.Path)
		switch role := places.Role(entry.Path); {
		case strings.Contains("/"+entry.Path, "/.git/"): // addGitDir knows these better than a name can
		case filepath.Base(path) == "HEAD" && role == rules.RoleGit:
			p.heads = append(p.heads, path)
		case role == rules.RoleGit:
			p.dotGits = append(p.dotGits, path)
		case role == rules.RoleProtected:
			p.guard(guarded{path: path, tracked: entry.Tracked})
		case role == rules.RoleEnv && entry.Tracked:
			p.trackedEnv = append(p.trackedEnv, path)
		case role == rules.RoleEnv || role == rules.RoleSecret:
			p.addMask(mask{path: path, secret: role == rules.RoleSecret}, c)
		}
	}
	return p, nil
}

// withVanished adds the paths of the last listing that are still there. A listing leaves out the
// folders that a build makes, and a call can make any folder look like one.
func (m *Memory) withVanished(places *rules.Places, entries []Entry) []Entry {
	listed := make(map[string]bool, len(entries))
	for _, entry := range entries {
		listed[entry.Path] = true
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	all := slices.Clone(entries)
	for _, entry := range m.listings[places.Project] {
		if !listed[entry.Path] && hostfs.Exists(filepath.Join(places.Project, entry.Path)) && places.Notable(entry.Path) {
			all = append(all, entry)
		}
	}
	if m.listings == nil {
		m.listings = map[string][]Entry{}
	}
	m.listings[places.Project] = all
	return all
}

func (p *project) addMask(m mask, c Call) {
	found := new(rules.Disk).Resolve(m.path, true)
	name := filepath.Base(found.Path)
	switch {
	case !found.Exists || rules.Within(found.Path, "/dev") || rules.Within(c.Policy.Places.Project, found.Path):
	case !m.secret && found.Folder: // a virtualenv
	case !m.secret && strings.HasPrefix(name, ".env.") && !rules.EnvFile(name): // a link to a template
	case rules.WithinAny(m.path, c.Grant.Unmask) || rules.WithinAny(found.Path, c.Grant.Unmask):
	case !m.secret && c.Policy.LiftsMask(found.Path):
	default:
		m.path = found.Path
		p.masks = append(p.masks, m)
	}
}

// guard adds a path if it exists. If it is a link, what it leads to runs just the same.
func (p *project) guard(g guarded) {
	info, err := os.Lstat(g.path)
	if err != nil {
		return
	}
	if i := slices.IndexFunc(p.guarded, func(other guarded) bool { return other.path == g.path }); i >= 0 {
		if g.via == "" {
			p.guarded[i] = g
		}
		return
	}
	p.guarded = append(p.guarded, g)
	if info.Mode()&fs.ModeSymlink != 0 && g.purpose != gitLink {
		p.guardTarget(g.path)
	}
}

// guardTarget guards what a link leads to, unless that holds the link itself.
func (p *project) guardTarget(link string) {
	if target := hostfs.Resolve(link); !rules.Within(link, target) {
		p.targets[link] = target
		p.guard(guarded{path: target, tracked: true, via: link})
	}
}
