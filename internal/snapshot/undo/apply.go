package undo

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/journal"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// applier carries a plan out.
type applier struct {
	*planner
	store    Workshop
	recordAs uint64
	// taken are the steps that are in the journal.
	taken []objects.Change
	// opened holds the modes of the directories that are opened up for their owner while the undo runs.
	opened map[string]uint32
}

func (s Workshop) apply(ctx context.Context, p *planner, recordAs uint64) error {
	a := &applier{planner: p, store: s, recordAs: recordAs, opened: map[string]uint32{}}
	a.findLockedDirs()
	// From here on the undo runs to its end, whatever becomes of the one who asked for it.
	if err := a.save(ctx, false); err != nil {
		return fmt.Errorf("nothing was changed, because the present files cannot be saved first: %w", err)
	}
	paths := map[string]bool{}
	for path := range a.steps {
		paths[path] = true
	}
	defer s.Announce(paths)()
	a.cleanUp()
	a.openDirs()
	if slices.ContainsFunc(a.sortedSteps(), func(s *step) bool { return s.blind }) {
		if err := a.save(s.Life, true); err != nil {
			return fmt.Errorf("the undo is unfinished, because the present files cannot be saved first: %w", err)
		}
	}
	a.run()
	if err := a.syncDisks(); err != nil {
		return fmt.Errorf("the undo is unfinished, because its files may not be on the disk: %w", err)
	}
	done := &journal.Outcome{Redo: p.action.Redo, Time: time.Now()}
	for path, skip := range p.skipped {
		if done.Left = append(done.Left, path); skip.Cause == Conflict {
			done.Forceable++
		}
	}
	s.Journals.Add(p.turn.Number, nil, journal.Entry{Outcome: done})
	return cmp.Or(s.Journals.Commit(p.turn.Number), a.tellOrigin())
}

// syncDisks makes all steps survive a power cut. One sync of a file system costs less than one of each file.
func (a *applier) syncDisks() (failure error) {
	dirs, synced := map[string]bool{}, map[uint64]bool{}
	for path := range a.steps {
		dir, _ := disk.Split(path)
		dirs[dir] = true
	}
	for dir := range dirs {
		disk.WithFile(dir, func(fd int) {
			var st unix.Stat_t
			if unix.Fstat(fd, &st) == nil && !synced[st.Dev] {
				synced[st.Dev], failure = true, cmp.Or(failure, unix.Syncfs(fd))
			}
		})
	}
	return failure
}

// effect says what the action does to the turn that it is about in the end, since it may be an undo of an undo.
func (a *applier) effect() *journal.UndoRecord {
	effect := &journal.UndoRecord{Of: a.turn.Number, Redo: a.action.Redo}
	if earlier := a.turn.Record; earlier != nil {
		effect.Of, effect.Redo = earlier.Of, earlier.Redo == a.action.Redo
	}
	effect.Forced = slices.ContainsFunc(a.sortedSteps(), func(s *step) bool { return s.forced })
	return effect
}

// record writes steps to a journal of their own, as the changes of a turn. So whatever they replace can be
// had back, whatever is undone or redone later.
func (a *applier) record(steps []objects.Change) error {
	steps = slices.DeleteFunc(slices.Clone(steps), func(c objects.Change) bool { return !c.Visible() })
	if len(steps) == 0 {
		return nil
	}
	h, verb := a.turn.Header, "undo"
	if a.action.Redo {
		verb = "redo"
	}
	h.Label, h.Started, h.Record = fmt.Sprintf("%s of turn %d", verb, a.turn.Number), time.Now(), a.effect()
	for batch := range slices.Chunk(steps, objects.BatchSize) {
		a.store.Journals.Add(a.recordAs, &h, journal.Entry{Changes: batch, GitDirs: a.turn.GitDirs})
	}
	a.recordedAs, a.taken = a.recordAs, append(a.taken, steps...)
	return a.store.Journals.Commit(a.recordAs)
}

// tellOrigin has a turn count as undone, or as in effect, when an undo or a redo of it was taken back.
func (a *applier) tellOrigin() error {
	effect := a.effect()
	if origin, _ := a.store.Journals.Header(effect.Of); a.turn.Record == nil || origin == nil {
		return nil
	}
	return a.store.Journals.Write(effect.Of,
		journal.Entry{Intent: &journal.Intent{Redo: effect.Redo, Steps: a.taken}}, journal.Entry{Outcome: &journal.Outcome{Redo: effect.Redo, Time: time.Now()}})
}

func locked(st disk.Stat) bool { return st.IsDir() && st.Perm()&0o700 != 0o700 }

// findLockedDirs adds a step for each read-only directory whose entries are to change, so that its mode
// is in the journal before the directory is opened up.
func (a *applier) findLockedDirs() {
	checked := map[string]bool{}
	for _, s := range a.sortedSteps() {
		disk.HasAncestor(s.path, func(dir string) bool {
			if checked[dir] || a.steps[dir] != nil {
				return true
			}
			checked[dir] = true
			st, err := disk.StatPath(dir)
			if err == nil && locked(st) && (st.Omit == disk.Unreadable || !s.keepsFile()) {
				a.steps[dir] = &step{path: dir, from: objects.State{Stat: st}, to: objects.State{Stat: st}}
			}
			return err == nil
		})
	}
	// A directory that an earlier try opened up gets its mode from that try's steps.
	for path, earlier := range a.turn.Pending {
		if _, skipped := a.skipped[path]; !skipped && earlier.Before.IsDir() && earlier.After.Same(earlier.Before) {
			a.steps[path] = &step{path: path, from: earlier.Before, to: earlier.After}
		}
	}
}

// save stores what the steps will replace, and then writes them to the journal. It takes the blind
// steps, which it can by then look at, or the others.
func (a *applier) save(ctx context.Context, blind bool) error {
	// An undo may use the floor of free disk: it is what the floor is kept for.
	w := objects.NewWriter(a.store.Objects, 0)
	var steps []objects.Change
	for _, s := range a.sortedSteps() {
		if s.blind == blind {
			if err := a.saveStep(ctx, w, s); err != nil {
				a.fail(s, err)
				continue
			}
		} else if blind || !s.from.IsDir() {
			continue
		}
		c := objects.Change{Path: s.path, Before: s.from, After: s.to}
		if earlier, ok := a.resumed[s.path]; ok && !s.forced && !blind {
			c.Before = earlier.Before
		}
		if !blind || !s.from.IsDir() {
			steps = append(steps, c)
		}
	}
	if err := cmp.Or(w.Close(), ctx.Err(), a.store.Objects.Sync()); err != nil {
		return err
	}
	var entries []journal.Entry
	for batch := range slices.Chunk(steps, objects.BatchSize) {
		next := &journal.Intent{Redo: a.action.Redo, Steps: batch}
		for _, c := range batch {
			if a.action.Redo && a.steps[c.Path].forced {
				next.Forced = append(next.Forced, c.Path)
			}
		}
		entries = append(entries, journal.Entry{Intent: next})
	}
	if err := a.record(steps); err != nil {
		return err
	}
	return a.store.Journals.Write(a.turn.Number, entries...)
}

func (a *applier) saveStep(ctx context.Context, w *objects.Writer, s *step) error {
	if losesNothing := !s.from.HoldsData() || s.keepsFile(); s.vacated || s.from.IsDir() || (!s.blind && losesNothing) {
		return nil
	}
	if s.from.Stored() && a.objects.CopyTo(io.Discard, s.from) == nil {
		return nil
	}
	return disk.InParent(s.path, func(dir int, name string) error {
		st, _, err := disk.StatAt(dir, name)
		if s.blind && disk.Gone(err) {
			s.from = objects.State{}
			return nil
		}
		if err != nil || !st.HoldsData() {
			s.from = objects.State{Stat: st}
			return err
		}
		if !s.blind && !st.SameFile(s.from.Stat) {
			return disk.ErrRaced
		}
		if st.Omit == disk.Unreadable {
			if err := disk.ChmodAt(dir, name, st.Perm()|0o400); err != nil {
				return err
			}
			defer disk.ChmodAt(dir, name, st.Perm()) //nolint:errcheck // it has just worked
		}
		s.from, err = w.Read(ctx, dir, name, st, a.turn.GitDirOf(s.path) != "")
		s.from.Mode = st.Mode
		return err
	})
}

// cleanUp removes the half-written files of a try that was cut short.
func (a *applier) cleanUp() {
	dirs := map[string]bool{}
	for path := range a.turn.Pending {
		dir, _ := disk.Split(path)
		dirs[dir] = true
	}
	for dir := range dirs {
		_ = disk.Unlink(disk.Join(dir, disk.TempName(a.turn.Number)), 0) // there is one at most
	}
}

func (a *applier) openDirs() {
	for _, s := range a.sortedSteps() {
		if !s.from.IsDir() || s.vacated {
			continue
		}
		// A directory of someone else's stays shut, and the steps below it then fail by name.
		if st, err := disk.StatPath(s.path); err == nil && locked(st) && disk.Chmod(s.path, st.Perm()|0o700) == nil {
			a.opened[s.path] = st.Perm()
		}
	}
}

// run goes through the steps in phases, so that each finds its place free and its directory there.
func (a *applier) run() {
	steps := a.sortedSteps()
	backward := slices.Clone(steps)
	slices.Reverse(backward)
	a.each(steps, func(s *step) error {
		if !s.from.Absent() && !s.from.IsDir() && !s.vacated && (s.to.Absent() || s.to.IsDir() || s.source != "") {
			return disk.RemoveFile(s.path, s.from.Stat)
		}
		return nil
	})
	a.each(steps, func(s *step) error {
		if s.to.IsDir() && !s.from.IsDir() && s.source == "" && !s.vacated {
			return disk.MakeDir(s.path)
		}
		return nil
	})
	a.each(steps, a.moveBack)
	a.each(backward, func(s *step) error {
		if s.from.IsDir() && !s.to.IsDir() && !s.vacated {
			err := disk.Unlink(s.path, unix.AT_REMOVEDIR)
			if err == nil {
				delete(a.opened, s.path) // or what takes its place would get its mode
			}
			return err
		}
		return nil
	})
	a.each(steps, func(s *step) error {
		if s.writes() {
			return a.restore(s)
		}
		return nil
	})
	a.each(backward, func(s *step) error {
		if onlyMode := !s.to.Absent() && !s.to.IsLink() && !s.writes(); s.to.IsDir() || onlyMode {
			delete(a.opened, s.path)
			return disk.Chmod(s.path, s.to.Perm())
		}
		return nil
	})
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(a.opened))) {
		_ = disk.Chmod(path, a.opened[path]) // most were removed
	}
}

// each calls f with the steps that have not failed.
func (a *applier) each(steps []*step, f func(*step) error) {
	for _, s := range steps {
		if a.steps[s.path] == nil {
			continue
		}
		if err := f(s); err != nil {
			a.fail(s, err)
		}
	}
}

func (a *applier) fail(s *step, err error) {
	a.skip(s.path, Failed, err.Error())
	if s.source != "" {
		delete(a.steps, s.source)
	}
}

func (a *applier) moveBack(s *step) error {
	if s.source == "" {
		return nil
	}
	if err := disk.Move(s.source, s.path); err != nil {
		return err
	}
	if source := a.steps[s.source]; source != nil && source.to.IsDir() {
		return disk.MakeDir(s.source)
	}
	return nil
}

func (a *applier) restore(s *step) error {
	expected := s.from.Stat
	if s.vacated || s.from.IsDir() {
		expected = disk.Stat{}
	}
	return disk.Replace(s.path, disk.TempName(a.turn.Number), expected, s.to.Stat, func(w io.Writer) error {
		return a.objects.CopyTo(w, s.to)
	})
}
