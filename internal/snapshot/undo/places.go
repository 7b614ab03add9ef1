package undo

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strconv"

	"github.com/efr-dev/efr/internal/snapshot/disk"
)

// places works out where each step's file is at each moment of an undo. Its keys are paths before the undo.
type places struct {
	*planner
	finals map[*step]string
	// tempName starts each temporary name, and temps counts them.
	tempName string
	temps    int
	// staged holds where each step that creates something has written it, and made what that is.
	staged map[*step]string
	made   map[*step]disk.Stat
	// aside holds the temporary names of what has made room, and placed the paths of what has arrived.
	aside, placed map[string]string
}

func (p *planner) newPlaces() *places {
	return &places{
		planner: p, finals: map[*step]string{}, tempName: TempPrefix + rand.Text()[:8] + "-",
		staged: map[*step]string{}, made: map[*step]disk.Stat{}, aside: map[string]string{}, placed: map[string]string{},
	}
}

func (pl *places) newTempName() string {
	pl.temps++
	return pl.tempName + strconv.Itoa(pl.temps)
}

// final returns the path that a step's place has after the undo.
func (pl *places) final(s *step) string {
	if path, known := pl.finals[s]; known {
		return path
	}
	dir, name := disk.Split(s.Path())
	if parent := pl.parentOf(s); parent != nil {
		dir = pl.final(parent)
	} else {
		dir = pl.finalDir(dir)
	}
	pl.finals[s] = disk.Join(dir, name)
	return pl.finals[s]
}

// finalDir returns the path that a directory on the disk has after the undo.
func (pl *places) finalDir(path string) string {
	if s := pl.byNow[path]; s.isTaken() && s.target != nil {
		return pl.final(s.target)
	}
	if path == "/" {
		return path
	}
	dir, name := disk.Split(path)
	return disk.Join(pl.finalDir(dir), name)
}

// current returns where something is once the renames that have been planned so far are done.
func (pl *places) current(path string) string {
	if placed, found := pl.placed[path]; found || path == "/" {
		return cmp.Or(placed, path)
	}
	dir, name := disk.Split(path)
	return disk.Join(pl.current(dir), cmp.Or(pl.aside[path], name))
}

// planStaging chooses where the steps write what they create: in a directory that is itself being created,
// under its own name, and otherwise beside its place. It returns those steps, parents first.
func (pl *places) planStaging(steps []*step) (creating []*step) {
	creating = slices.DeleteFunc(slices.Clone(steps), func(s *step) bool { return !s.creates() })
	for _, s := range creating {
		dir, name := disk.Split(s.Path())
		if parent := pl.parentOf(s); parent != nil {
			pl.staged[s] = disk.Join(pl.staged[parent], name)
		} else {
			pl.staged[s] = disk.Join(dir, pl.newTempName())
		}
	}
	return creating
}

// planRenames fills in the second half of a transaction. Things take their places from the top down, so the
// directory of each is where it will stay. What is in the way, or is to go, is only put aside.
func (pl *places) planRenames(t *transaction, steps []*step) {
	arriving := slices.DeleteFunc(slices.Clone(steps), func(s *step) bool {
		return s.source == nil && (!s.creates() || pl.parentOf(s) != nil)
	})
	slices.SortFunc(arriving, func(a, b *step) int { return cmp.Compare(pl.final(a), pl.final(b)) })
	for _, s := range arriving {
		pl.planArrival(t, s)
	}
	for _, s := range steps {
		dir, _ := disk.Split(s.Path())
		goesWithItsFolder := pl.byNow[dir].isTaken() && pl.byNow[dir].discards()
		if s.discards() && !goesWithItsFolder {
			pl.putAside(t, s)
		}
	}
	for _, s := range slices.Backward(steps) {
		if s.discards() {
			t.Trash = append(t.Trash, entry{pl.current(s.Now), s.from.Stat, s})
		}
	}
	pl.planModes(t, steps)
}

func (pl *places) planArrival(t *transaction, s *step) {
	origin, moved := pl.staged[s], pl.made[s]
	if s.source != nil {
		origin, moved = s.source.Now, s.source.from.Stat
	}
	arrival := rename{From: pl.current(origin), To: pl.final(s), Moved: moved, step: s}
	if s.source == nil && s.discards() {
		_, pl.aside[s.Now] = disk.Split(origin) // the two change places, so the path is never empty
		arrival.Replaced = s.from.Stat
	} else if !s.from.Absent() {
		pl.putAside(t, s)
		arrival.From = pl.current(origin) // it may lie in what has just made room
	}
	t.Renames = append(t.Renames, arrival)
	pl.placed[origin] = arrival.To
}

// putAside gives what is at a step's place a temporary name, unless it has left already.
func (pl *places) putAside(t *transaction, s *step) {
	if pl.aside[s.Now] != "" || pl.placed[s.Now] != "" {
		return
	}
	from := pl.current(s.Now)
	pl.aside[s.Now] = pl.newTempName()
	t.Renames = append(t.Renames, rename{From: from, To: pl.current(s.Now), Moved: s.from.Stat, step: s})
}

func (pl *places) planModes(t *transaction, steps []*step) {
	modes := map[string]entry{}
	for path, shut := range pl.opened {
		if s := pl.byNow[path]; !s.isTaken() || !s.discards() {
			modes[pl.current(path)] = entry{Stat: shut}
		}
	}
	for _, s := range steps {
		var want disk.Stat
		switch {
		case s.to.Absent(), s.to.IsLink():
			continue
		case s.source != nil:
			want = s.source.from.Stat
		case s.keeps():
			want = s.from.Stat
		case s.to.IsDir():
			want = pl.made[s]
		default:
			continue
		}
		if _, wasOpened := modes[pl.final(s)]; wasOpened || want.Mode != s.to.Mode {
			want.Mode = s.to.Mode
			modes[pl.final(s)] = entry{Stat: want, step: s}
		}
	}
	for path, e := range modes {
		e.Path = path
		t.Modes = append(t.Modes, e)
	}
}
