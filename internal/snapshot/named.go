package snapshot

import (
	"context"
	"maps"
	"path/filepath"
	"slices"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/index"
)

// namedIndexes returns an index for each path that the call names and that the project's snapshot does
// not cover, and a line for each that is too large for one.
func (c *Recording) namedIndexes(ctx context.Context, req Request) (indexes []*index.Index, refused []string) {
	// The value says whether all below the path is meant.
	named := map[string]bool{}
	for i, path := range slices.Concat(req.Paths, req.Trees) {
		if !filepath.IsAbs(path) {
			continue
		}
		path, whole := disk.RealName(path), i >= len(req.Paths)
		if c.store.IsExcluded(path) || c.covers(path, whole) {
			continue
		}
		path, st := firstAbsent(path)
		if st.Omit != disk.Special {
			named[path] = named[path] || whole || !st.IsDir()
		}
	}
	for _, path := range slices.Sorted(maps.Keys(named)) {
		if disk.HasAncestor(path, func(dir string) bool { return named[dir] }) {
			continue
		}
		ix := c.store.NewIndex(path)
		ix.Shallow = !named[path]
		if err := ix.Survey(ctx); err != nil {
			refused = append(refused, err.Error())
			continue
		}
		indexes = append(indexes, ix)
	}
	return indexes, refused
}

// covers reports whether the project's snapshot is all that path gets. One file that is named in a
// build folder, as by an edit in node_modules, is worth saving although the folder is not.
func (c *Recording) covers(path string, whole bool) bool {
	for _, ix := range slices.Backward(c.live) {
		if rules.Within(path, ix.Path) {
			return whole || !ix.InBuildFolder(path)
		}
	}
	return false
}

// firstAbsent returns path, or the topmost directory that would have to be made for it.
func firstAbsent(path string) (string, disk.Stat) {
	st, err := disk.StatPath(path)
	for err == nil && st.Absent() {
		parent, parentErr := disk.StatPath(filepath.Dir(path))
		if parentErr != nil || !parent.Absent() {
			break
		}
		path = filepath.Dir(path)
	}
	return path, st
}
