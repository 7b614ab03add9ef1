package index

import (
	"slices"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// A folder that was renamed keeps its node, and so costs the same however much is in it. The watch names
// the folders that left their places. A scan passes over both ends of such a move, and they are then
// joined. A move that cannot be joined is scanned again, as a delete and a new folder.

// moveEnds are the two nodes of a folder that may have been renamed.
type moveEnds struct {
	from *node
	// gone says that nothing is in from's place, and to is a new name that has its inode.
	gone bool
	to   *node
}

// noteDeparture remembers a folder that the watch saw leave its place.
func (ix *Index) noteDeparture(n *node) {
	if n == nil || ix.capturing || ix.rewalk { // a running capture knows its files by their paths
		return
	}
	if n.seen.IsDir() && n.seen.Omit == disk.Covered && n.saved.Stat == n.seen && n.dir != nil && !n.dir.inGit {
		ix.departed[n.seen.Inode] = &moveEnds{from: n}
	}
}

// leaves reports whether n, which is gone, is the start of a move. The caller holds the scan's mu.
func (s *scan) leaves(n *node) bool {
	ends := s.ix.departed[n.seen.Inode]
	if ends == nil || ends.from != n {
		return false
	}
	ends.gone = true
	return true
}

// arrives reports whether the folder that n has become is the end of a move.
func (s *scan) arrives(n *node, st disk.Stat) bool {
	ends := s.ix.departed[st.Inode]
	if ends == nil || n.parent == nil || !n.unused() {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if ends.to != nil { // it is mounted twice
		return false
	}
	ends.to = n
	return true
}

// joinMoves gives each folder that a scan found renamed its new place, and reports whether there was one.
func (ix *Index) joinMoves() bool {
	var moves []objects.Move
	for _, ends := range ix.departed {
		if ends.gone && ends.to != nil && ix.mayJoin(ends) {
			moves = append(moves, objects.Move{From: ix.pathOf(ends.from), To: ix.pathOf(ends.to), Folder: ends.from.saved})
			ix.relink(ends.from, ends.to)
			ix.hint(ends.from, below)
			continue
		}
		if ends.gone {
			ix.hint(ends.from, replaced)
		}
		if ends.to != nil {
			ix.hint(ends.to, replaced)
		}
	}
	clear(ix.departed)
	if len(moves) > 0 {
		ix.moves = append(ix.moves, moves)
	}
	return len(moves) > 0
}

// mayJoin reports whether snapshots treat all in the folder alike in both places.
func (ix *Index) mayJoin(ends *moveEnds) bool {
	from, to := ix.pathOf(ends.from), ix.pathOf(ends.to)
	holdsExcluded := slices.ContainsFunc(ix.opts.Exclude, func(path string) bool { return rules.Within(path, from) || rules.Within(path, to) })
	return !holdsExcluded && !ends.to.inGit() && ends.to.name != ".git"
}

// relink puts n, with all below it, in the place of a node that is unused.
func (ix *Index) relink(n, place *node) {
	oldRel := ix.relOf(n)
	n.parent.forgetTrees()
	delete(n.parent.dir.children, n.name)
	n.parent, n.name = place.parent, place.name
	n.parent.dir.children[n.name] = n
	n.parent.forgetTrees()
	ix.notable.moved(ix, n, oldRel)
}

// restoreMoves repeats those of some moves, between paths of this tree, that the last snapshot lacks.
func (ix *Index) restoreMoves(moves []objects.Move) (repeated []objects.Move) {
	for _, move := range moves {
		if !rules.Within(move.From, ix.Path) || !rules.Within(move.To, ix.Path) {
			continue
		}
		n, exact := ix.nearest(disk.Relative(ix.Path, move.From))
		if !exact || n.saved.Inode != move.Folder.Inode {
			continue
		}
		if place := ix.reach(disk.Relative(ix.Path, move.To)); place.unused() {
			ix.relink(n, place)
			repeated = append(repeated, move)
		}
	}
	return repeated
}

// deliverMoves tells the followers and the log of the moves since the last capture. They come before the
// capture's changes, whose paths are the new ones. The caller holds saving.
func (ix *Index) deliverMoves() {
	ix.mu.Lock()
	pending := ix.moves
	ix.moves = nil
	ix.mu.Unlock()
	for _, moves := range pending {
		if len(ix.followers) > 0 {
			found := Findings{Moves: ix.withTrees(moves)}
			for _, f := range ix.followers {
				f.Deliver(ix, found)
			}
		}
		ix.logFrame(Frame{Moves: moves})
	}
}

// withTrees stores what the moved folders hold, so that one which is deleted later can still be had back. It
// passes over a large one, whose rename would otherwise cost more than a file's.
func (ix *Index) withTrees(moves []objects.Move) []objects.Move {
	const maxPaths = 5000
	ix.mu.Lock()
	defer ix.mu.Unlock()
	moves = slices.Clone(moves)
	for i, move := range moves {
		n, exact := ix.nearest(disk.Relative(ix.Path, move.To))
		if !exact || n.saved.Inode != move.Folder.Inode || !n.hasAtMost(maxPaths) {
			continue
		}
		if tree, err := ix.storeTree(n); err == nil { // the rename can be undone without it
			moves[i].Tree = tree
		}
	}
	return moves
}
