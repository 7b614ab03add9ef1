package journal

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// Delta sums up a run of journal entries: what was there before the first, and what is there after the last.
//
// A renamed folder takes all in it along, so one place can have two paths: "then", before the delta, and
// "now", after it. A place that a renamed folder has covered or uncovered has only one of them.
type Delta struct {
	// Changes are sorted by their paths. They are there once the delta is finished.
	Changes []*Change
	// Wholes are the git directories and the stores in which something changed, by their paths now.
	Wholes map[string]*Whole
	// Links holds, by inode, a name that a deleted or replaced file still has.
	Links map[uint64]string

	gitDirs []string
	before  map[string]objects.State
	after   map[string]*result
	// forth and back map the paths of the renamed folders from then to now, and from now to then.
	forth, back map[string]string
	// trees holds what the renamed folders held at their first renames, by their paths then.
	trees map[string]objects.State
	files fileHistory
	tally tally
}

// ChangedBetweenCalls is the doubt about a path that a call found otherwise than the one before had left it.
const ChangedBetweenCalls = "changed between the turn's calls"

// result is what a place has become.
type result struct {
	objects.State
	doubt string
	calls []uint64
	// moved says that a folder has at some time been renamed to or from here.
	moved bool
}

// Whole is what happened to a git directory or a store.
type Whole struct {
	Git bool
	// Index is the root of the watched tree that it lies in, or empty.
	Index string
	// Spans has an item for each capture that found a change in it.
	Spans []Span
}

// Span is two trees of a whole.
type Span struct {
	// After is known only for a git directory, and only if Closed is set.
	Before, After objects.State
	Closed        bool
	// Doubt is the reason why what changed between them may not be the call's work.
	Doubt string
	call  uint64
}

// NewDelta returns a delta of no entries.
func NewDelta() *Delta {
	return &Delta{
		Wholes: map[string]*Whole{}, Links: map[uint64]string{}, before: map[string]objects.State{}, after: map[string]*result{},
		forth: map[string]string{}, back: map[string]string{}, trees: map[string]objects.State{},
		files: newFileHistory(), tally: tally{folders: map[string]bool{}},
	}
}

// translate replaces the nearest folder above path that is among those renamed.
func translate(path string, renamed map[string]string) string {
	if len(renamed) == 0 {
		return path
	}
	translated := path
	disk.HasAncestor(path, func(dir string) bool {
		other, found := renamed[dir]
		if found {
			translated = other + path[len(dir):]
		}
		return found
	})
	return translated
}

// Then returns the path that a place had before the delta, or "".
func (d *Delta) Then(now string) string {
	if then := translate(now, d.back); translate(then, d.forth) == now {
		return then
	}
	return ""
}

// Now returns the path that a place has after the delta, or "".
func (d *Delta) Now(then string) string {
	if now := translate(then, d.forth); translate(now, d.back) == then {
		return now
	}
	return ""
}

func (d *Delta) add(e Entry) {
	if len(e.Moves) > 0 {
		d.addMoves(e.Moves, e.Call, e.Doubt)
	}
	arrived := map[string]bool{}
	for _, path := range e.Arrived {
		arrived[path] = true
	}
	for _, c := range e.Changes {
		d.files.note(c, d.after[c.Path], arrived[c.Path], d.Then(c.Path))
		d.addChange(c, e.Call)
		if arrived[c.Path] && c.After.IsDir() {
			d.files.arrivedFolders[c.After.Inode] = e.Call
		}
	}
	for inode, old := range e.Forerunners {
		d.files.origin[inode] = d.files.first(old)
	}
	for _, survivor := range e.Survivors {
		d.files.survivors[survivor.After.Inode] = survivor.After.Stat
	}
	for _, link := range e.Links {
		d.Links[link.After.Inode] = link.Path
	}
	for _, tree := range e.Wholes {
		d.addTree(tree, e)
	}
	for _, path := range e.Doubtful {
		d.addDoubt(path, e)
	}
	d.gitDirs = appendNew(d.gitDirs, e.GitDirs)
}

func (d *Delta) addChange(c objects.Change, call uint64) {
	r := d.after[c.Path]
	if r == nil {
		r = &result{}
		d.after[c.Path] = r
		d.noteBefore(d.Then(c.Path), c.Before)
	} else if !slices.Contains(r.calls, call) && !r.Same(c.Before) && !r.Same(c.After) {
		// Two calls that overlap both record a change, and a crash can make one call record it twice.
		r.doubt = ChangedBetweenCalls
	}
	r.State = c.After
	if !slices.Contains(r.calls, call) {
		r.calls = append(r.calls, call)
	}
}

func (d *Delta) noteBefore(then string, state objects.State) {
	if _, known := d.before[then]; !known && then != "" {
		d.before[then] = state
	}
}

func (d *Delta) addDoubt(path string, e Entry) {
	if r := d.after[path]; r != nil {
		r.doubt = e.Doubt
	}
	if w := d.Wholes[d.GitDirOf(path)]; w != nil {
		for i, span := range w.Spans {
			if span.call == e.Call {
				w.Spans[i].Doubt = e.Doubt
			}
		}
	}
}

func (d *Delta) addTree(tree objects.TreeChange, e Entry) {
	w := d.Wholes[tree.Path]
	if w == nil {
		w = &Whole{Git: tree.Git, Index: tree.Index}
		d.Wholes[tree.Path] = w
	}
	// A span that a crash left open goes on with the next.
	if len(w.Spans) == 0 || (w.Spans[len(w.Spans)-1].Closed && !tree.Closed) {
		w.Spans = append(w.Spans, Span{Before: tree.Before, call: e.Call})
	}
	last := &w.Spans[len(w.Spans)-1]
	last.After, last.Closed, last.Doubt = tree.After, tree.Closed, cmp.Or(last.Doubt, e.Doubt)
}

// addMoves takes renames of folders that happened at one time.
func (d *Delta) addMoves(moves []objects.Move, call uint64, doubt string) {
	moves = slices.DeleteFunc(slices.Clone(moves), func(m objects.Move) bool {
		from, to := d.after[m.From], d.after[m.To]
		return from != nil && from.Absent() && to != nil && to.Inode == m.Folder.Inode // two calls have recorded it
	})
	renamed, origins := map[string]string{}, map[string]string{}
	for _, m := range moves {
		renamed[m.From], origins[m.To] = m.To, d.originOf(m)
		if _, known := d.trees[origins[m.To]]; !known {
			d.trees[origins[m.To]] = m.Tree
		}
		d.addChange(objects.Change{Path: m.From, Before: m.Folder}, call)
		d.after[m.From].moved = true
	}
	// What was known of the places that a folder now covers is of no more use.
	follow := func(path string) (string, bool) {
		moved := translate(path, renamed)
		return moved, moved != path || !disk.HasAncestor(path, func(dir string) bool { _, covers := origins[dir]; return covers })
	}
	followFolder := func(path string) (string, bool) {
		if to, found := renamed[path]; found {
			return to, true
		}
		if _, covered := origins[path]; covered {
			return "", false
		}
		return follow(path)
	}
	d.after, d.Wholes, d.back = rekey(d.after, follow), rekey(d.Wholes, followFolder), rekey(d.back, followFolder)
	for to, then := range origins {
		if then != "" {
			d.back[to] = then
		}
	}
	d.forth = map[string]string{}
	for now, then := range d.back {
		d.forth[then] = now
	}
	for _, m := range moves {
		d.addChange(objects.Change{Path: m.To, After: m.Folder}, call)
		d.after[m.To].doubt, d.after[m.To].moved = cmp.Or(d.after[m.To].doubt, doubt), true
	}
}

// originOf returns the path that a moved folder had before the delta, or "" if the delta has made it.
func (d *Delta) originOf(m objects.Move) string {
	if then, movedBefore := d.back[m.From]; movedBefore {
		return then
	}
	then := d.Then(m.From)
	before, changed := d.before[then]
	// One that has come along with a folder which the delta has made has no earlier state under this path.
	cameAlong := !changed && d.after[m.From] != nil
	if _, left := d.forth[then]; left || cameAlong || (changed && !before.IsDir()) {
		return ""
	}
	return then
}

func rekey[V any](m map[string]V, follow func(string) (string, bool)) map[string]V {
	moved := make(map[string]V, len(m))
	for path, v := range m {
		if path, stays := follow(path); stays {
			moved[path] = v
		}
	}
	return moved
}

// NoteMovedBack has a finished delta take some of its renamed folders as being back in their places.
func (d *Delta) NoteMovedBack(isBack func(objects.Move) bool) {
	var moves []objects.Move
	for _, now := range sortedKeys(d.back) {
		if move := (objects.Move{From: now, To: d.back[now], Folder: d.after[now].State}); isBack(move) {
			moves = append(moves, move)
		}
	}
	if len(moves) > 0 {
		for _, m := range moves {
			delete(d.after, m.To) // what had taken its place has made room
		}
		d.addMoves(moves, 0, "")
		d.finish()
	}
}

// RenamesWithTrees lists the renamed folders of a finished delta whose trees say all that they held before it:
// they have no store, no repository that changed and no other rename in them, and their old places are free.
func (d *Delta) RenamesWithTrees() (moves []objects.Move) {
	for _, now := range sortedKeys(d.back) {
		then := d.back[now]
		isInvolved := func(path string) bool {
			return rules.Within(path, now) || rules.Within(path, then) || rules.Within(now, path) || rules.Within(then, path)
		}
		usable := d.trees[then].IsTree() && d.after[then] != nil && d.after[then].Absent()
		for path := range d.Wholes {
			usable = usable && !isInvolved(path)
		}
		for otherNow, otherThen := range d.back {
			if !usable {
				break
			}
			usable = otherNow == now || (!isInvolved(otherNow) && !isInvolved(otherThen))
		}
		if usable {
			moves = append(moves, objects.Move{From: then, To: now, Folder: d.after[now].State, Tree: d.trees[then]})
		}
	}
	return moves
}

// TreeOf returns what a renamed folder held at its first rename, by its path then. That of a large one is no tree.
// isOneEntry is false for a rename that was recorded path by path.
func (d *Delta) TreeOf(then string) (tree objects.State, isOneEntry bool) {
	tree, isOneEntry = d.trees[then]
	return tree, isOneEntry
}

// NoteDeleted has a finished delta take one of [Delta.RenamesWithTrees] as a delete of the folder and its contents.
func (d *Delta) NoteDeleted(move objects.Move, contents []objects.Change) {
	d.NoteMovedBack(func(back objects.Move) bool { return back.From == move.To })
	for _, c := range contents {
		d.addChange(c, 0)
	}
	for path, r := range d.after {
		if rules.Within(path, move.From) {
			r.State, r.doubt = objects.State{}, ""
		}
	}
	d.finish()
}

// GitDirOf returns the git directory that path is or lies in, or "".
func (d *Delta) GitDirOf(path string) string {
	for _, dir := range d.gitDirs {
		if rules.Within(path, dir) {
			return dir
		}
	}
	if i := strings.Index(path+"/", "/.git/"); i >= 0 {
		return path[:i+len("/.git")]
	}
	return ""
}

// GitDirs lists the git directories whose names do not tell.
func (d *Delta) GitDirs() []string { return d.gitDirs }

// IsRenamedFolder reports whether a path is an end of the rename of a folder.
func (d *Delta) IsRenamedFolder(now string) bool {
	_, arrived := d.back[now]
	_, left := d.forth[d.Then(now)]
	return arrived || left
}

// HadRename reports whether a folder has been renamed to or from a path, even if that came to nothing in the end.
func (d *Delta) HadRename(now string) bool {
	return d.IsRenamedFolder(now) || (d.after[now] != nil && d.after[now].moved)
}

// Left returns what the delta has left at a path, if it has ever changed that.
func (d *Delta) Left(now string) (state objects.State, changed bool) {
	if r := d.after[now]; r != nil {
		return r.State, true
	}
	return state, disk.HasAncestor(now, func(dir string) bool { return d.after[dir] != nil && !d.after[dir].IsDir() })
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
