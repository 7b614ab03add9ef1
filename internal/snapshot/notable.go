package snapshot

import (
	"context"
	"maps"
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

// current calls f with the project's index as the disk is now.
func (s *Store) current(ctx context.Context, root string, f func(*index) error) error {
	ix := s.acquire(root, false)
	defer s.release(ix)
	ix.mu.Lock()
	defer ix.mu.Unlock()
	if err := ix.refresh(ctx); err != nil {
		return err
	}
	return f(ix)
}

// Notable returns the project's paths that match, sorted, as they are on disk now. It remembers the
// matches under key, so it takes time only for what changed; equal keys must mean equal functions.
// It looks into git directories, but neither into ignored build folders nor into excluded paths.
func (s *Store) Notable(ctx context.Context, root, key string, match func(rel string) bool) (found []Found, err error) {
	err = s.current(ctx, realPath(root), func(ix *index) error {
		for _, l := range ix.sorted(maps.Keys(ix.notable.view(ix, key, match).matches)) {
			st := l.node.seen
			found = append(found, Found{Rel: relative(ix.path, l.path), Dir: st.isDir(), Link: st.isLink(), Tracked: ix.tracked(l)})
		}
		return nil
	})
	return found, err
}

// Tracked reports whether git tracks the file at the absolute path, which lies in the project.
func (s *Store) Tracked(ctx context.Context, root, path string) (tracked bool, err error) {
	root, path = realPath(root), realName(path)
	if !rules.Within(path, root) {
		return false, nil
	}
	err = s.current(ctx, root, func(ix *index) error {
		n, exact := ix.nearest(relative(root, path))
		if !exact {
			n = &node{}
		}
		tracked = ix.tracked(located{path, n})
		return nil
	})
	return tracked, err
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
