package index

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// node is a path that exists, or that existed at the last snapshot.
type node struct {
	name   string
	parent *node
	dir    *directory // nil unless the path is a directory or still has nodes below it
	// seen is the path on disk at the last refresh, and saved the path at the last snapshot.
	seen  disk.Stat
	saved objects.State
}

type directory struct {
	children map[string]*node
	hints    map[string]hint
	watch    int32 // 0 for none
	inGit    bool
	stored   *storedTree
}

type nodeSet map[*node]struct{}

func (s nodeSet) put(n *node, member bool) {
	if member {
		s[n] = struct{}{}
	} else {
		delete(s, n)
	}
}

// tree is the paths at and below one root.
type tree struct {
	Path string
	root *node
	// GitDir says that the root is a git directory, whatever its name.
	GitDir   bool
	rootHint hint
}

func (t *tree) pathOf(n *node) string {
	var room [256]byte
	return string(t.appendPath(room[:0], n))
}

func (t *tree) appendPath(path []byte, n *node) []byte {
	if n.parent == nil {
		return append(path, t.Path...)
	}
	path = t.appendPath(path, n.parent)
	if len(path) > 1 {
		path = append(path, '/')
	}
	return append(path, n.name...)
}

func (t *tree) relOf(n *node) string { return disk.Relative(t.Path, t.pathOf(n)) }

func (n *node) inGit() bool { return n.parent != nil && n.parent.dir.inGit }

// open returns n's directory part, which it makes if need be.
func (t *tree) open(n *node) *directory {
	if n.dir == nil {
		inGit := n.name == ".git" || n.inGit() || t.GitDir
		n.dir = &directory{children: map[string]*node{}, inGit: inGit}
	}
	return n.dir
}

// child returns the node for a name in n, which it makes if need be.
func (t *tree) child(n *node, name string) *node {
	children := t.open(n).children
	c := children[name]
	if c == nil {
		c = &node{name: strings.Clone(name), parent: n}
		children[c.name] = c
	}
	return c
}

// reach returns the node for a path relative to the root, which it makes if need be.
func (t *tree) reach(rel string) *node {
	n := t.root
	if rel != "" {
		for name := range strings.SplitSeq(rel, "/") {
			n = t.child(n, name)
		}
	}
	return n
}

// nearest returns the node for a path relative to the root, or else the last existing one on the way.
func (t *tree) nearest(rel string) (n *node, exact bool) {
	n = t.root
	if rel == "" {
		return n, true
	}
	for name := range strings.SplitSeq(rel, "/") {
		if n.dir == nil || n.dir.children[name] == nil || n.dir.children[name].seen.Absent() {
			return n, false
		}
		n = n.dir.children[name]
	}
	return n, true
}

// unused reports whether nothing is left to know about n.
func (n *node) unused() bool {
	return n.seen.Absent() && n.saved.Absent() && (n.dir == nil || len(n.dir.children) == 0)
}

// all yields n and the nodes below it, parents first.
func (n *node) all() iter.Seq[*node] {
	return func(yield func(*node) bool) { n.walk(func(*node) bool { return true }, yield) }
}

// walk yields n, and goes on into those nodes that enter accepts. It reports whether it came to the end.
func (n *node) walk(enter, yield func(*node) bool) bool {
	if !yield(n) {
		return false
	}
	if n.dir != nil && enter(n) {
		for _, c := range n.dir.children {
			if !c.walk(enter, yield) {
				return false
			}
		}
	}
	return true
}

// hasAtMost reports whether n and the nodes below it are no more than limit, and looks at no more than that.
func (n *node) hasAtMost(limit int) bool {
	return n.walk(func(*node) bool { return true }, func(*node) bool { limit--; return limit >= 0 })
}

// under reports whether n is top or lies below it.
func (n *node) under(top *node) bool {
	for n != nil && n != top {
		n = n.parent
	}
	return n != nil
}

// hint has the next refresh look at n.
func (t *tree) hint(n *node, h hint) {
	if n.parent == nil {
		t.rootHint |= h
		return
	}
	t.hintName(n.parent, n.name, h)
}

// hintName has the next refresh look at a name in the directory n.
func (t *tree) hintName(n *node, name string, h hint) {
	d := t.open(n)
	if d.hints == nil {
		d.hints = map[string]hint{}
	}
	d.hints[name] |= h
	t.hint(n, below)
}

// located is a node with its absolute path.
type located struct {
	path string
	node *node
}

func (t *tree) sorted(nodes iter.Seq[*node]) []located {
	var list []located
	for n := range nodes {
		list = append(list, located{t.pathOf(n), n})
	}
	slices.SortFunc(list, func(a, b located) int { return strings.Compare(a.path, b.path) })
	return list
}

// inOrder sorts nodes by folder and name, parents first. Unlike sorted it keeps no path for each.
func (t *tree) inOrder(nodes []*node) []*node {
	byParent, parents := map[*node][]*node{}, nodeSet{}
	for _, n := range nodes {
		byParent[n.parent] = append(byParent[n.parent], n)
		parents.put(n.parent, n.parent != nil)
	}
	nodes = append(nodes[:0], byParent[nil]...)
	for _, parent := range t.sorted(maps.Keys(parents)) {
		slices.SortFunc(byParent[parent.node], func(a, b *node) int { return strings.Compare(a.name, b.name) })
		nodes = append(nodes, byParent[parent.node]...)
	}
	return nodes
}
