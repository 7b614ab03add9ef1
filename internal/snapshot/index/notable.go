package index

import (
	"slices"

	"github.com/efr-dev/efr/internal/rules"
)

// Found is a path of a project.
type Found struct {
	// Rel is relative to the project's root, with slashes.
	Rel string
	// Dir and Link say what the path itself is.
	Dir, Link bool
	// Tracked says that git's index lists the path, or something below it.
	Tracked bool
	// Unreadable marks a folder that cannot be listed or searched, whether or not it matches.
	Unreadable bool
}

// notable keeps the matches of the last few callers of Notable current.
type notable struct {
	views []*view
}

type view struct {
	key     string
	match   func(rel string) bool
	matches nodeSet
}

// update notes that n has appeared or disappeared.
func (t *notable) update(ix *Index, n *node, exists bool) {
	for _, v := range t.views {
		v.matches.put(n, exists && n.parent != nil && v.match(ix.relOf(n)))
	}
}

// moved notes that the folder n has a new path.
func (t *notable) moved(ix *Index, n *node, oldRel string) {
	for _, v := range t.views {
		if rules.SameRolesBelow(v.key, oldRel, ix.relOf(n)) {
			continue
		}
		for inner := range n.all() {
			v.matches.put(inner, !inner.seen.Absent() && v.match(ix.relOf(inner)))
		}
	}
}

func (t *notable) view(ix *Index, key string, match func(rel string) bool) *view {
	const maxViews = 4
	if i := slices.IndexFunc(t.views, func(v *view) bool { return v.key == key }); i >= 0 {
		return t.views[i]
	}
	v := &view{key: key, match: match, matches: nodeSet{}}
	for n := range ix.root.all() {
		if n.parent != nil && !n.seen.Absent() && match(ix.relOf(n)) {
			v.matches.put(n, true)
		}
	}
	t.views = slices.Insert(t.views[:min(len(t.views), maxViews-1)], 0, v)
	return v
}

// tracked reports whether git's index lists a path. A call can write that index, so this proves nothing.
func (ix *Index) tracked(l located) bool {
	if l.node.inGit() || l.node.name == ".git" {
		return false
	}
	cached, rel := ix.git.indexFor(l.path)
	return cached.index.Tracks(rel)
}
