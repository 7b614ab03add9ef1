package quarantine

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox/hostfs"
	"github.com/efr-dev/efr/internal/sandbox/view"
)

// maxCopiedFiles bounds the copy of one protected folder, which is made for every call.
const maxCopiedFiles = 64

// copyOf gives the call a copy of a tracked protected path, or returns "" to leave it read-only. Formatters
// and linters open every tracked file for writing, also those that they do not change, and would stop at
// a read-only one. What the call writes to the copy is dropped.
func (g *Guard) copyOf(item view.Protected) string {
	if item.Purpose != view.RunsCode || !item.Tracked || item.Via != "" {
		return ""
	}
	paths, err := filesUnder(item.Path)
	if err != nil || len(paths) == 0 || len(paths) > maxCopiedFiles {
		return ""
	}
	// No mask is laid on a copy.
	if slices.ContainsFunc(g.Before.Masks, func(m view.Mask) bool { return rules.Within(m.Path, item.Path) }) {
		return ""
	}
	if g.copyDir == "" {
		if g.copyDir, err = os.MkdirTemp(g.TempDir, "copies"); err != nil {
			return ""
		}
	}
	root := filepath.Join(g.copyDir, strconv.Itoa(len(g.copies)))
	for _, path := range paths {
		target := root + path[len(item.Path):]
		c, err := readContent(path)
		if err != nil || os.MkdirAll(filepath.Dir(target), 0o755) != nil || hostfs.InParent(target, c.write) != nil {
			hostfs.RemoveAll(root)
			return ""
		}
		g.copied[target] = c
	}
	g.copies[item.Path] = root
	return root
}

// checkCopies names the protected files that the call believes it has changed.
func (g *Guard) checkCopies() {
	for original, root := range g.copies {
		paths, _ := filesUnder(root) // what cannot be listed shows as removed
		for path := range g.copied {
			if rules.Within(path, root) && !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
		for _, path := range paths {
			if now, err := readContent(path); err != nil || now.Data != g.copied[path].Data {
				g.findings.dropped = append(g.findings.dropped, original+path[len(root):])
			}
		}
	}
	slices.Sort(g.findings.dropped)
}
