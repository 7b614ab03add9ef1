package index

import (
	"slices"

	"github.com/efr-dev/efr/internal/snapshot/disk"
)

// buildFolders are left out whole where git ignores them, as is any folder with one of buildMarkers.
var (
	buildFolders = setOf("node_modules", "bower_components", "target", "__pycache__", ".venv", ".tox", ".nox",
		".mypy_cache", ".pytest_cache", ".ruff_cache", ".gradle", ".next", ".nuxt", ".svelte-kit", ".turbo",
		".parcel-cache", ".angular", ".dart_tool", ".stack-work", "dist-newstyle", "_build", ".zig-cache", "zig-out")
	buildMarkers = []string{"CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt"}
)

// maxCompiled is the size above which an ignored program is left out: a build writes it anew each time.
const maxCompiled = 10 << 20

func setOf(names ...string) map[string]bool {
	set := map[string]bool{}
	for _, name := range names {
		set[name] = true
	}
	return set
}

// isRebuildable reports whether a directory with these entries is a build folder that git ignores.
func (g *GitView) isRebuildable(path string, entries []string) bool {
	_, name := disk.Split(path)
	marker := slices.IndexFunc(buildMarkers, func(m string) bool { return slices.Contains(entries, m) })
	if marker < 0 && !buildFolders[name] {
		return false
	}
	// Many tools put a .gitignore of "*" into their folder rather than count on the project's.
	ignored := g.Ignored(path, true) || (marker >= 0 && g.Ignored(disk.Join(path, buildMarkers[marker]), false))
	return ignored && !g.mayTrack(path)
}

// omission says whether a file is above the limit for its kind. Tracked files have none.
func (ix *Index) omission(n *node, size int64, isCompiled func() bool) disk.Omission {
	if size <= min(ix.opts.MaxIgnoredFile, ix.opts.MaxUntrackedFile, maxCompiled) {
		return disk.Covered
	}
	path, omit := ix.pathOf(n), disk.Covered
	switch ignored := ix.git.Ignored(path, false); {
	case ignored && isCompiled():
		omit = disk.Compiled
	case ignored && size > ix.opts.MaxIgnoredFile, !ignored && size > ix.opts.MaxUntrackedFile:
		omit = disk.TooLarge
	}
	if omit == disk.Covered || ix.git.mayTrack(path) {
		return disk.Covered
	}
	return omit
}
