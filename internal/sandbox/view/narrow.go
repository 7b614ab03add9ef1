package view

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
)

// narrow applies the grant's [rules.Narrowing]. A mount needs a place, so a path that does not exist is passed over.
func (v *View) narrow() {
	narrowing := v.Grant.Narrowing
	hidden := existing(narrowing.Hidden)
	for _, path := range existing(narrowing.Partly) {
		shown := slices.DeleteFunc(existing(narrowing.Shown), func(other string) bool { return !rules.Within(other, path) })
		hidden = append(hidden, allBut(path, shown)...)
	}
	for _, path := range hidden {
		v.Masks = append(v.Masks, Mask{Path: path, Secret: true, Sealed: true})
	}
	for _, path := range existing(narrowing.ReadOnly) {
		except := slices.DeleteFunc(existing(narrowing.Except), func(other string) bool { return other == path || !rules.Within(other, path) })
		for _, root := range slices.Concat(v.Roots, v.Granted) {
			if rules.Within(path, root) {
				v.ReadOnly = append(v.ReadOnly, allBut(path, except)...)
			} else if rules.Within(root, path) {
				v.ReadOnly = append(v.ReadOnly, allBut(root, except)...)
			}
		}
	}
	// A root that is read-only as a whole is no longer open for being writable.
	for _, root := range v.Roots {
		if rules.WithinAny(root, v.ReadOnly) {
			v.Readable = append(v.Readable, root)
		}
	}
}

// existing resolves the paths that exist.
func existing(paths []string) (resolved []string) {
	for _, path := range paths {
		if found := new(safepath.Disk).Resolve(filepath.Join("/", path), true); found.Exists {
			resolved = append(resolved, found.Path)
		}
	}
	return resolved
}

// allBut lists the largest parts of a tree that hold none of some paths.
func allBut(tree string, except []string) (parts []string) {
	if rules.WithinAny(tree, except) {
		return nil
	}
	if !slices.ContainsFunc(except, func(path string) bool { return rules.Within(path, tree) }) {
		return []string{tree}
	}
	entries, _ := os.ReadDir(tree) // the call cannot list it either
	for _, entry := range entries {
		if entry.Type()&os.ModeSymlink == 0 {
			parts = append(parts, allBut(filepath.Join(tree, entry.Name()), except)...)
		}
	}
	return parts
}
