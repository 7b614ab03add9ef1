package undo

import (
	"cmp"
	"slices"

	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/journal"
)

// laterTurns tells what the turns after a subject, undos among them, have done with what it made or moved.
// It reads a journal only when it is asked, which is rare. One that cannot be read tells nothing.
type laterTurns struct {
	journals *journal.Journals
	// after is the subject's last turn.
	after uint64
	// own are the undos of the subject, which do not count.
	own    []uint64
	turns  []*laterTurn
	listed bool
}

type laterTurn struct {
	*journal.Brief
	delta *journal.Delta
	// moves leads from the old paths of what it has moved to the new ones.
	moves map[string]string
	// folders are the inodes of those that it has made or moved.
	folders map[uint64]bool
}

// movedOn returns the path that later turns have moved something to, with the last that did. That turn is 0 if
// none has, or if the path is no longer there.
func (l *laterTurns) movedOn(path string) (now string, turn uint64) {
	now, isGone := path, false
	for _, t := range l.list() {
		if !t.MayHold(now) || !l.load(t) {
			continue
		}
		if next := cmp.Or(t.moves[now], t.delta.Now(now)); next == "" {
			isGone = true
		} else if !isGone && next != now {
			now, turn = next, t.Number
		}
		if left, changed := t.delta.Left(now); changed {
			isGone = left.Absent()
		}
	}
	if isGone || now == path {
		return "", 0
	}
	if st, err := disk.StatPath(now); err != nil || st.Absent() {
		return "", 0
	}
	return now, turn
}

// hasRestored reports whether a later undo has made the folder with this inode.
func (l *laterTurns) hasRestored(inode uint64) bool {
	return slices.ContainsFunc(l.list(), func(t *laterTurn) bool {
		return t.Record != nil && l.load(t) && t.folders[inode]
	})
}

func (l *laterTurns) list() []*laterTurn {
	if l.listed {
		return l.turns
	}
	l.listed = true
	numbers, _ := l.journals.List()
	for _, number := range numbers {
		if number <= l.after || slices.Contains(l.own, number) {
			continue
		}
		if brief, _ := l.journals.Brief(number); brief != nil {
			l.turns = append(l.turns, &laterTurn{Brief: brief})
		}
	}
	return l.turns
}

func (l *laterTurns) load(t *laterTurn) bool {
	if t.delta != nil {
		return true
	}
	delta, err := l.journals.Sum([]uint64{t.Number})
	if err != nil {
		return false
	}
	t.delta, t.moves, t.folders = delta, map[string]string{}, map[uint64]bool{}
	for _, c := range delta.Changes {
		if c.MovedTo != nil {
			t.moves[c.Then] = c.MovedTo.Now
		}
		if c.After.IsDir() {
			t.folders[c.After.Inode] = true
		}
	}
	return true
}
