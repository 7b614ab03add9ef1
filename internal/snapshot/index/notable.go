package index

import (
	"slices"

	"github.com/efr-dev/efr/internal/gitrepo"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/snapshot/disk"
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
	// untracked holds the files that git did not list when last asked, with their stats then.
	untracked map[*node]disk.Stat
}

type view struct {
	key     string
	match   func(rel string) bool
	matches nodeSet
}

// update notes that n has appeared or disappeared.
func (t *notable) update(ix *Index, n *node, exists bool) {
	delete(t.untracked, n)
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

// tracked reports whether git lists a path. Untracked .env files are masked, and a sandboxed call can
// write git's index; so a file that it could not read must not become tracked by `git add`. An entry that
// is new for an unchanged file, or that is empty, therefore counts only if it names the file's contents.
func (ix *Index) tracked(l located) bool {
	n := l.node
	if n.inGit() || n.name == ".git" {
		return false
	}
	cached, rel := ix.git.indexFor(l.path)
	if !n.seen.IsFile() {
		return cached.index.Tracks(rel)
	}
	if i, listed := cached.index.Search(rel); listed {
		blob := cached.index[i].Blob
		before, known := ix.notable.untracked[n]
		doubtful := (known && before.SameFile(n.seen)) || (blob.Names(nil) && n.seen.Size > 0)
		if !doubtful || holdsBlob(l.path, blob) {
			delete(ix.notable.untracked, n)
			return true
		}
	}
	if ix.notable.untracked == nil {
		ix.notable.untracked = map[*node]disk.Stat{}
	}
	ix.notable.untracked[n] = n.seen
	return false
}

func holdsBlob(path string, blob gitrepo.BlobName) bool {
	content := disk.ReadRegular(path, maxGitText)
	return content != nil && blob.Names(content)
}
