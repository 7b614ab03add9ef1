package snapshot

import (
	"slices"
)

// Found is a path of a project.
type Found struct {
	// Rel is relative to the project's root, with slashes.
	Rel string
	// Dir and Link say what the path itself is.
	Dir, Link bool
	// Tracked says that git's index lists the path, or something below it.
	Tracked bool
}

// notable keeps the matches of the last few callers of Notable current.
type notable struct {
	views []*view
	// untracked holds the files that git did not list when last asked, with their stats then.
	untracked map[*node]stat
}

type view struct {
	key     string
	match   func(rel string) bool
	matches nodeSet
}

// update notes that n has appeared or disappeared.
func (t *notable) update(ix *index, n *node, exists bool) {
	delete(t.untracked, n)
	for _, v := range t.views {
		v.matches.put(n, exists && n.parent != nil && v.match(ix.relOf(n)))
	}
}

func (t *notable) view(ix *index, key string, match func(rel string) bool) *view {
	const maxViews = 4
	if i := slices.IndexFunc(t.views, func(v *view) bool { return v.key == key }); i >= 0 {
		return t.views[i]
	}
	v := &view{key: key, match: match, matches: nodeSet{}}
	for n := range ix.root.all() {
		if n.parent != nil && !n.seen.absent() && match(ix.relOf(n)) {
			v.matches.put(n, true)
		}
	}
	t.views = slices.Insert(t.views[:min(len(t.views), maxViews-1)], 0, v)
	return v
}

// tracked reports whether git lists a path. Untracked .env files are masked, and a sandboxed call can
// write git's index; so a file that it could not read must not become tracked by `git add`. An entry that
// is new for an unchanged file, or that is empty, therefore counts only if it names the file's contents.
func (ix *index) tracked(l located) bool {
	n := l.node
	if n.inGit() || n.name == ".git" {
		return false
	}
	cached, rel := ix.git.indexFor(l.path)
	if !n.seen.isFile() {
		return cached.index.tracks(rel)
	}
	if i, listed := cached.index.search(rel); listed {
		blob := cached.index[i].blob
		before, known := ix.notable.untracked[n]
		doubtful := known && before.sameFile(n.seen) || blob.names(nil) && n.seen.size > 0
		if !doubtful || holdsBlob(l.path, blob) {
			delete(ix.notable.untracked, n)
			return true
		}
	}
	if ix.notable.untracked == nil {
		ix.notable.untracked = map[*node]stat{}
	}
	ix.notable.untracked[n] = n.seen
	return false
}

func holdsBlob(path string, blob blobName) bool {
	content := readRegular(path, maxGitText)
	return content != nil && blob.names(content)
}
