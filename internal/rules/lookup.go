package rules

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/efr-dev/efr/internal/safepath"
)

// Role is what a path is to the project that holds it.
type Role uint8

// The roles.
const (
	RoleOrdinary  Role = iota
	RoleEnv            // a .env file: masked unless git tracks it
	RoleSecret         // matches a "**/" pattern of secret_paths or sandbox.mask: hidden
	RoleProtected      // runs code unseen: git's config and hooks, .envrc, .vscode, other agents' settings
	RoleGit            // a .git directory or file, or a HEAD that may make its folder a bare repository
)

// Role classifies a path relative to the project. What lies below a secret or protected folder has
// that folder's role.
func (p *Places) Role(rel string) Role { return p.RoleIn(p.Project, rel) }

// RoleIn is [Places.Role] for a path relative to any folder.
func (p *Places) RoleIn(root, rel string) Role {
	switch name := filepath.Base(rel); {
	case len(p.secretPatterns) > 0 && p.matches(p.secretPatterns, root+"/"+rel):
		return RoleSecret
	case RunsUnseen(rel), len(p.protectPatterns) > 0 && p.matches(p.protectPatterns, root+"/"+rel):
		return RoleProtected
	case name == ".git", name == "HEAD" && !strings.Contains("/"+rel, "/.git/"):
		return RoleGit
	case EnvFile(name) && !hasPart(rel, packageFolders):
		return RoleEnv
	}
	return RoleOrdinary
}

// Notable reports whether a path relative to a folder has a role, and its parent not the same one.
func (p *Places) Notable(root, rel string) bool {
	role := p.RoleIn(root, rel)
	parent := filepath.Dir(rel)
	isEnvInProtected := role == RoleProtected && EnvFile(filepath.Base(rel))
	return role != RoleOrdinary && (role == RoleEnv || isEnvInProtected || parent == "." || p.RoleIn(root, parent) != role)
}

// BasicCommand reports whether a new program of this name, in a folder on PATH, would run unseen.
func BasicCommand(name string) bool { return basicCommands[name] }

// NotableKey changes whenever [Places.Notable] would pick other paths.
func (p *Places) NotableKey() string {
	return strings.Join(p.secretPatterns, "\x00") + "\x01" + strings.Join(p.protectPatterns, "\x00")
}

// MatchesSecretPattern reports whether a pattern of the config makes a secret of a path.
func (p *Places) MatchesSecretPattern(path string) bool { return p.matches(p.secretPatterns, path) }

// RunsCodeLater reports whether a path relative to the project runs code at the user's next build,
// install or commit, as a Makefile does. Such a file is writable, and a turn that changed it says so.
func RunsCodeLater(rel string) bool {
	if hasPart(rel, packageFolders) {
		return false
	}
	if hasPart(rel, runsWhenAsked) || strings.HasSuffix(rel, ".mk") {
		return true
	}
	return slices.ContainsFunc(runsWhenAskedAt, func(parts string) bool { return strings.Contains("/"+rel+"/", "/"+parts+"/") })
}

// RunsUnseen reports whether a path, by its name alone, runs code with no one looking.
func RunsUnseen(rel string) bool {
	inGit, parent := false, ""
	for name := range strings.SplitSeq(rel, "/") {
		switch {
		case inGit && (name == "refs" || name == "logs"):
			return false // a branch may be called "config"
		case inGit && gitRunsUnseen[name]:
			return true
		case !inGit && entryRunsUnseen(parent, name):
			return !hasPart(rel, packageFolders)
		}
		inGit, parent = inGit || name == ".git", name
	}
	return false
}

// entryRunsUnseen reports whether an entry of a project's folder runs code with no one looking.
func entryRunsUnseen(folder, name string) bool {
	switch {
	case runsUnseen[name], strings.HasSuffix(name, ".code-workspace"):
		return true
	case name == ".envrc", strings.HasPrefix(name, ".envrc."):
		return !envTemplates[filepath.Ext(name)[1:]]
	case strings.HasSuffix(name, ".toml"), name == "conf.d":
		return miseConfig.MatchString(folder + "/" + name)
	case folder == ".github":
		return name == "hooks"
	case folder == ".direnv":
		// direnv sources the rest at each cd. Its virtual environments are as open as a .venv is.
		return !strings.HasPrefix(name, "python")
	}
	return false
}

func hasPart(path string, names map[string]bool) bool {
	for name := range strings.SplitSeq(path, "/") {
		if names[name] {
			return true
		}
	}
	return false
}

// matches reports whether an absolute path, or a directory above it, matches one of the patterns.
func (p *Places) matches(patterns []string, path string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return doublestar.MatchUnvalidated(pattern, path) || doublestar.MatchUnvalidated(pattern+"/**", path)
	})
}

// at returns all that the table says of a path. The conversation's $SCRATCH is not efr's own.
func (p *Places) at(path string) place {
	var is place
	for dir := path; dir != "" && dir != p.Scratch; dir = dir[:max(strings.LastIndexByte(dir, '/'), 0)] {
		is |= p.byPath[dir] | p.byPath[originalPath(dir)]&secret
	}
	if own := p.asInOwnHome(path); own != "" {
		is |= p.at(own) & secret
	}
	if p.matches(p.startupPatterns, path) {
		is |= startup
	}
	if p.matches(p.secretPatterns, path) || processSecret(path) {
		is |= secret
	}
	return is
}

// originalPath returns the path of which another is a backup, or that other.
func originalPath(path string) string {
	dir, name := filepath.Split(path)
	return path[:len(dir)+len(originalOf(name))]
}

func processSecret(path string) bool {
	rest, ok := strings.CutPrefix(path, "/proc/")
	if !ok {
		return false
	}
	process, rest, _ := strings.Cut(rest, "/")
	// "self" counts too: to a file tool it is efrd, and its links lead round every other check.
	isProcess := strings.HasSuffix(process, "self") || strings.Trim(process, "0123456789*") == ""
	return isProcess && hasPart(rest, safepath.ProcessEntries)
}

// IsSecret reports whether a resolved path is a secret or lies in one.
func (p *Places) IsSecret(path string) bool { return p.at(path)&(secret|vault) != 0 }

// Closes reports whether a resolved path is closed to reading, or to writing, by what it lies in.
func (p *Places) Closes(path string, toWriting bool) bool {
	closed := secret | vault | ownData
	if toWriting {
		closed |= ownConfig | ownFile
	}
	return p.at(path)&closed != 0
}

// OtherName returns the guarded path that a file is a hard link to, or "".
func (p *Places) OtherName(file safepath.Found) string { return p.byFile[file.Shared] }

// existing lists the places of some kinds that exist, less those that lie in another of the list.
func (p *Places) existing(kinds place) []string {
	var paths []string
	for _, e := range p.entries {
		if e.exists && e.is&kinds != 0 {
			paths = appendNew(paths, e.path)
		}
	}
	all := slices.Clone(paths)
	return slices.DeleteFunc(paths, func(path string) bool {
		return slices.ContainsFunc(all, func(dir string) bool { return below(path, dir) })
	})
}

// Secrets lists the secrets that exist, efr's own among them, with links resolved.
func (p *Places) Secrets() []string { return p.existing(secret | vault) }

// Hidden lists what exists and a confined call must not see: secrets, sandbox.mask, and efr's data
// and socket. $SCRATCH lies within one of them. The project's own come from [Places.Role].
func (p *Places) Hidden() []string { return p.existing(secret | vault | ownData | masked) }

// Unborn lists where a secret would lie that does not exist.
func (p *Places) Unborn() (paths []string) {
	for _, e := range p.entries {
		if !e.exists && e.is&(secret|masked) != 0 {
			paths = append(paths, e.path)
		}
	}
	return paths
}

// Protected lists what exists and must stay read-only even within a writable path: efr's config and
// programs, start-up files, git's and editors' settings, what these link to or source, and sandbox.protect.
func (p *Places) Protected() []string { return p.existing(ownConfig | ownFile | startup | protected) }

// Writable lists what the sandbox may write on the host: the project, $SCRATCH and sandbox.write_roots.
func (p *Places) Writable() []string {
	return append(appendNew(appendNew(nil, p.Project), p.Scratch), p.writeRoots...)
}

// SandboxWrites reports whether a sandboxed call can write a path with no grant.
func (p *Places) SandboxWrites(path string) bool {
	return Within(path, p.Project) || Within(path, p.Scratch) || p.InPrivateTmp(path) ||
		slices.ContainsFunc(p.writeRoots, func(root string) bool { return Within(path, root) })
}

// IsOwn reports whether a resolved path lies in efr's data or beside its socket, which no grant opens.
func (p *Places) IsOwn(path string) bool { return p.at(path)&(vault|ownData) != 0 }

// PackageFolder reports whether a folder of this name holds other people's code.
func PackageFolder(name string) bool { return packageFolders[name] }

// InPackageFolder reports whether a path lies in such a folder.
func InPackageFolder(path string) bool { return hasPart(path, packageFolders) }
