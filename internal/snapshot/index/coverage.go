package index

import (
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/snapshot/disk"
)

// buildFolders are left out whole where git ignores them, as is any folder with one of buildMarkers.
var (
	buildFolders = setOf("node_modules", "bower_components", "target", "__pycache__", ".venv", ".tox", ".nox",
		".mypy_cache", ".pytest_cache", ".ruff_cache", ".gradle", ".next", ".nuxt", ".svelte-kit", ".turbo",
		".parcel-cache", ".angular", ".dart_tool", ".stack-work", "dist-newstyle", "_build", ".zig-cache", "zig-out")
	buildMarkers = []string{"CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt"}
)

// outputFolders mostly hold what a build makes, but people keep other things there too. So their small
// files are stored, and deleting their large ones still counts as a delete of build output.
var outputFolders = setOf("build", "dist")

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

// IsOutput reports whether a file lies in an ignored folder of build output.
func (g *GitView) IsOutput(path string) bool {
	for dir, _ := disk.Split(path); len(dir) > len(g.root); dir, _ = disk.Split(dir) {
		if outputFolders[dir[strings.LastIndexByte(dir, '/')+1:]] && g.Ignored(dir, true) {
			return true
		}
	}
	return false
}

// isTooLarge reports whether a file is above the limit for its kind. Tracked files have none.
func (g *GitView) isTooLarge(path string, size int64, opts *Options) bool {
	limit := opts.MaxUntrackedFile
	if g.Ignored(path, false) {
		limit = opts.MaxIgnoredFile
	}
	return size > limit && !g.mayTrack(path)
}
