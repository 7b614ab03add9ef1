package rules

import (
	"path/filepath"
	"slices"
	"strings"
)

// The reviewer grants only what efr knows to be harmless. This file says which paths, sockets and devices those are.

// PlainData reports whether no program takes code or settings from a resolved path, or from below it, unasked.
// What a repository's config or a prompt's files lead to is a fact of the disk: see [Effect.Protected].
func (p *Places) PlainData(path string) bool {
	rel := path
	if home := p.HomeOf(path); home != "" {
		rel = path[len(home):]
	}
	switch {
	case !p.IsClosed(path), p.HoldsAHome(path), slices.Contains(p.closed, path):
		return false
	case strings.Contains(rel, "/."), p.InDotEntry(path), RunsUnseen(path), p.at(path) != 0:
		return false
	case InPackageFolder(path), p.isAboveProject(path), p.isAboveProject(filepath.Dir(path)) && foundFromBelow(filepath.Base(path)):
		return false
	case Within(path, "/var/spool"), Within(path, "/run/user"), Within(path, p.Getenv("XDG_RUNTIME_DIR")):
		return false
	}
	overlaps := func(place string) bool { return Within(path, place) || Within(place, path) }
	if slices.ContainsFunc(p.toolchains.Paths, overlaps) || slices.ContainsFunc(p.programDirs, overlaps) {
		return false
	}
	for name := range variableDefaults {
		if dir := p.Getenv(name); filepath.IsAbs(dir) && dir != p.Home && overlaps(filepath.Clean(dir)) {
			return false // a tool's folder that the user has moved out of the dot entries
		}
	}
	return !slices.ContainsFunc(p.entries, func(e entry) bool { return Within(e.path, path) })
}

// isAboveProject reports whether a folder is a home or holds a project, whose tools look for settings in it.
func (p *Places) isAboveProject(dir string) bool {
	return p.HoldsAHome(dir) || slices.ContainsFunc(p.Projects, func(root string) bool { return below(root, dir) })
}

// foundFromBelow reports whether a name looks like those that tools search the folders above a project for.
func foundFromBelow(name string) bool {
	return runsWhenAsked[name] || setOf("rust-toolchain AGENTS.md CLAUDE.md CLAUDE.local.md GEMINI.md")[name] || strings.Contains(name, ".config.") ||
		slices.Contains([]string{".toml", ".work", ".ini", ".cfg", ".props", ".targets", ".config"}, strings.ToLower(filepath.Ext(name)))
}

// harmlessSockets are those of databases, logs and sound, and the system's bus, which asks for a password itself.
var harmlessSockets = strings.Fields(`/run/postgresql/.s.PGSQL.* /tmp/.s.PGSQL.* /run/mysqld/*.sock /var/lib/mysql/*.sock /tmp/mysql.sock
	/run/redis*/*.sock /run/valkey/*.sock /tmp/mongodb-*.sock /run/memcached/*.sock /run/dbus/system_bus_socket
	/run/systemd/journal/* /run/cups/cups.sock /run/user/*/pulse/native /run/user/*/pipewire-*`)

// startsPrograms reports whether a socket may let its client run something outside the sandbox, or act with the
// user's keys. Every one that efr does not know may.
func startsPrograms(socket string) bool { return !matchesOne(harmlessSockets, socket) }

// harmlessDevices are those of graphics, sound, virtual machines and serial lines.
var harmlessDevices = strings.Fields(`/dev/dri /dev/dri/* /dev/nvidia* /dev/kfd /dev/dxg /dev/kvm /dev/snd /dev/snd/* /dev/video*
	/dev/ttyUSB* /dev/ttyACM* /dev/ttyS*`)

func matchesOne(patterns []string, path string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := filepath.Match(pattern, path) // the patterns are well-formed
		return matched
	})
}
