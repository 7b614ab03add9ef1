package rules

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/safepath"
)

// A confined call reads the system's folders. All else is closed to it until something opens a path, so a place
// that efr has never heard of is closed too.

var (
	// openFolders lists the entries of "/" and of /var that are the system's.
	openFolders = map[string]map[string]bool{
		"/":    setOf("bin boot dev etc gnu lib lib32 lib64 libx32 nix opt proc run sbin snap sys usr var"),
		"/var": setOf("cache db empty guix lib local lock log opt run snap"),
	}
	// closedInOpen are the parts of the system's folders that hold people's files.
	closedInOpen = strings.Fields("/dev/shm /run/user /run/media /run/secrets /run/credentials /run/host")
)

// addClosed lists the closed folders. A home or a work tree is closed wherever it lies.
func (p *Places) addClosed(disk *safepath.Disk) {
	for _, dir := range []string{"/", "/var"} {
		entries, _ := os.ReadDir(dir) // Landlock allows only what it can list, so the rest is shut all the same
		for _, entry := range entries {
			if entry.IsDir() && !openFolders[dir][entry.Name()] {
				p.closed = append(p.closed, filepath.Join(dir, entry.Name()))
			}
		}
	}
	for _, dir := range closedInOpen {
		if found := disk.Resolve(dir, true); found.Folder {
			p.closed = appendNew(p.closed, found.Path)
		}
	}
	for _, dir := range slices.Concat([]string{p.Home, p.WorkTree}, p.Projects) {
		isSystem := dir == "/" || openFolders[filepath.Dir(dir)][filepath.Base(dir)]
		if dir != "" && !isSystem && (dir == p.Home || !p.IsClosed(dir)) {
			p.closed = appendNew(p.closed, dir)
		}
	}
}

// Closed lists the folders of which a confined call sees only what is opened to it.
func (p *Places) Closed() []string { return p.closed }

// IsClosed reports whether a resolved path lies in one of [Places.Closed].
func (p *Places) IsClosed(path string) bool { return WithinAny(path, p.closed) }

// ReachesClosed reports whether a tree lies in a closed folder, or holds one.
func (p *Places) ReachesClosed(tree string) bool {
	return p.IsClosed(tree) || slices.ContainsFunc(p.closed, func(dir string) bool { return Within(dir, tree) })
}

// HomeOf returns the home that a path lies in, or "". Under WSL that may be one of Windows.
func (p *Places) HomeOf(path string) string {
	if p.Home != "/" && Within(path, p.Home) {
		return p.Home
	}
	if Within(path, "/root") {
		return "/root"
	}
	depth := 0
	switch {
	case below(path, "/home"):
		depth = 2
	case below(path, "/var/home"):
		depth = 3
	case inWindowsHomes(path):
		depth = 4
	}
	parts := strings.SplitN(path, "/", depth+2)
	if depth == 0 || len(parts) <= depth {
		return ""
	}
	return strings.Join(parts[:depth+1], "/")
}

// inWindowsHomes reports whether a path lies below /mnt/DRIVE/Users, in any letter case.
func inWindowsHomes(path string) bool {
	const start, users = len("/mnt/c"), "/users/"
	return strings.HasPrefix(path, "/mnt/") && len(path) > start+len(users) && strings.EqualFold(path[start:start+len(users)], users)
}

// HoldsAHome reports whether a folder is a home, or lies above the user's.
func (p *Places) HoldsAHome(dir string) bool { return Within(p.Home, dir) || p.HomeOf(dir) == dir }

// asInOwnHome returns the path in the user's home that answers to one in another home, or "".
func (p *Places) asInOwnHome(path string) string {
	home := p.HomeOf(path)
	switch {
	case home == "" || home == p.Home:
		return ""
	case inWindowsHomes(path):
		return p.Home + strings.ToLower(path[len(home):])
	}
	return p.Home + path[len(home):]
}
