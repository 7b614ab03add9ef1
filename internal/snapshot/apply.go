package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// applier carries a plan out.
type applier struct {
	*planner
	store    workshop
	recordAs uint64
	// taken are the steps that are in the journal.
	taken []change
	// opened holds the modes of the directories that are opened up for their owner while the undo runs.
	opened map[string]uint32
}

func (s workshop) apply(ctx context.Context, p *planner, recordAs uint64) error {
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
	defer s.announce(paths)()
	a.cleanUp()
	a.openDirs()
	if slices.ContainsFunc(a.sortedSteps(), func(s *step) bool { return s.blind }) {
		if err := a.save(s.life, true); err != nil {
			return fmt.Errorf("the undo is unfinished, because the present files cannot be saved first: %w", err)
		}
	}
	a.run()
	if err := a.syncDisks(); err != nil {
		return fmt.Errorf("the undo is unfinished, because its files may not be on the disk: %w", err)
	}
	done := &outcome{Redo: p.action.Redo, Time: time.Now()}
	for path, skip := range p.skipped {
		if done.Left = append(done.Left, path); skip.Cause == Conflict {
			done.Forceable++
		}
	}
	s.journals.add(p.turn.number, nil, entry{Outcome: done})
	return cmp.Or(s.journals.commit(p.turn.number), a.tellOrigin())
}

// syncDisks makes all steps survive a power cut. One sync of a file system costs less than one of each file.
func (a *applier) syncDisks() (failure error) {
	dirs, synced := map[string]bool{}, map[uint64]bool{}
	for path := range a.steps {
		dir, _ := split(path)
		dirs[dir] = true
	}
	for dir := range dirs {
		withFile(dir, func(fd int) {
			var st unix.Stat_t
			if unix.Fstat(fd, &st) == nil && !synced[st.Dev] {
				synced[st.Dev], failure = true, cmp.Or(failure, unix.Syncfs(fd))
			}
		})
	}
	return failure
}

// effect says what the action does to the turn that it is about in the end, since it may be an undo of an undo.
func (a *applier) effect() *undoRecord {
	effect := &undoRecord{Of: a.turn.number, Redo: a.action.Redo}
	if earlier := a.turn.Record; earlier != nil {
		effect.Of, effect.Redo = earlier.Of, earlier.Redo == a.action.Redo
	}
	effect.Forced = slices.ContainsFunc(a.sortedSteps(), func(s *step) bool { return s.forced })
	return effect
}

// record writes steps to a journal of their own, as the changes of a turn. So whatever they replace can be
// had back, whatever is undone or redone later.
func (a *applier) record(steps []change) error {
	steps = slices.DeleteFunc(slices.Clone(steps), func(c change) bool { return !c.visible() })
	if len(steps) == 0 {
		return nil
	}
	h, verb := a.turn.header, "undo"
	if a.action.Redo {
		verb = "redo"
	}
	h.Label, h.Started, h.Record = fmt.Sprintf("%s of turn %d", verb, a.turn.number), time.Now(), a.effect()
	for batch := range slices.Chunk(steps, batchSize) {
		a.store.journals.add(a.recordAs, &h, entry{Changes: batch, GitDirs: a.turn.gitDirs})
	}
	a.recordedAs, a.taken = a.recordAs, append(a.taken, steps...)
	return a.store.journals.commit(a.recordAs)
}

// tellOrigin has a turn count as undone, or as in effect, when an undo or a redo of it was taken back.
func (a *applier) tellOrigin() error {
	effect := a.effect()
	if origin, _ := a.store.journals.header(effect.Of); a.turn.Record == nil || origin == nil {
		return nil
	}
	return a.store.journals.write(effect.Of,
		entry{Intent: &intent{Redo: effect.Redo, Steps: a.taken}}, entry{Outcome: &outcome{Redo: effect.Redo, Time: time.Now()}})
}

func locked(st stat) bool { return st.isDir() && st.perm()&0o700 != 0o700 }

// findLockedDirs adds a step for each read-only directory whose entries are to change, so that its mode
// is in the journal before the directory is opened up.
func (a *applier) findLockedDirs() {
	checked := map[string]bool{}
	for _, s := range a.sortedSteps() {
		hasAncestor(s.path, func(dir string) bool {
			if checked[dir] || a.steps[dir] != nil {
				return true
			}
			checked[dir] = true
			st, err := statPath(dir)
			if err == nil && locked(st) && (st.omit == unreadable || !s.keepsFile()) {
				a.steps[dir] = &step{path: dir, from: state{stat: st}, to: state{stat: st}}
			}
			return err == nil
		})
	}
	// A directory that an earlier try opened up gets its mode from that try's steps.
	for path, earlier := range a.turn.pending {
		if _, skipped := a.skipped[path]; !skipped && earlier.Before.isDir() && earlier.After.same(earlier.Before) {
			a.steps[path] = &step{path: path, from: earlier.Before, to: earlier.After}
		}
	}
}

// save stores what the steps will replace, and then writes them to the journal. It takes the blind
// steps, which it can by then look at, or the others.
func (a *applier) save(ctx context.Context, blind bool) error {
	// An undo may use the floor of free disk: it is what the floor is kept for.
	w := newWriter(a.store.objects, 0)
	var steps []change
	for _, s := range a.sortedSteps() {
		if s.blind == blind {
			if err := a.saveStep(ctx, w, s); err != nil {
				a.fail(s, err)
				continue
			}
		} else if blind || !s.from.isDir() {
			continue
		}
		c := change{Path: s.path, Before: s.from, After: s.to}
		if earlier, ok := a.resumed[s.path]; ok && !s.forced && !blind {
			c.Before = earlier.Before
		}
		if !blind || !s.from.isDir() {
			steps = append(steps, c)
		}
	}
	if err := cmp.Or(w.close(), ctx.Err(), a.store.objects.sync()); err != nil {
		return err
	}
	var entries []entry
	for batch := range slices.Chunk(steps, batchSize) {
		next := &intent{Redo: a.action.Redo, Steps: batch}
		for _, c := range batch {
			if a.action.Redo && a.steps[c.Path].forced {
				next.Forced = append(next.Forced, c.Path)
			}
		}
		entries = append(entries, entry{Intent: next})
	}
	if err := a.record(steps); err != nil {
		return err
	}
	return a.store.journals.write(a.turn.number, entries...)
}

func (a *applier) saveStep(ctx context.Context, w *writer, s *step) error {
	if losesNothing := !s.from.holdsData() || s.keepsFile(); s.vacated || s.from.isDir() || (!s.blind && losesNothing) {
		return nil
	}
	if s.from.stored() && a.objects.copyTo(io.Discard, s.from) == nil {
		return nil
	}
	return inParent(s.path, func(dir int, name string) error {
		st, _, err := statAt(dir, name)
		if s.blind && gone(err) {
			s.from = state{}
			return nil
		}
		if err != nil || !st.holdsData() {
			s.from = state{stat: st}
			return err
		}
		if !s.blind && !st.sameFile(s.from.stat) {
			return errRaced
		}
		if st.omit == unreadable {
			if err := chmodAt(dir, name, st.perm()|0o400); err != nil {
				return err
			}
			defer chmodAt(dir, name, st.perm()) //nolint:errcheck // it has just worked
		}
		s.from, err = w.read(ctx, dir, name, st, a.turn.gitDirOf(s.path) != "")
		s.from.mode = st.mode
		return err
	})
}

// cleanUp removes the half-written files of a try that was cut short.
func (a *applier) cleanUp() {
	dirs := map[string]bool{}
	for path := range a.turn.pending {
		dir, _ := split(path)
		dirs[dir] = true
	}
	for dir := range dirs {
		_ = unlink(join(dir, tempName(a.turn.number)), 0) // there is one at most
	}
}

func (a *applier) openDirs() {
	for _, s := range a.sortedSteps() {
		if !s.from.isDir() || s.vacated {
			continue
		}
		// A directory of someone else's stays shut, and the steps below it then fail by name.
		if st, err := statPath(s.path); err == nil && locked(st) && chmod(s.path, st.perm()|0o700) == nil {
			a.opened[s.path] = st.perm()
		}
	}
}

// run goes through the steps in phases, so that each finds its place free and its directory there.
func (a *applier) run() {
	steps := a.sortedSteps()
	backward := slices.Clone(steps)
	slices.Reverse(backward)
	a.each(steps, func(s *step) error {
		if !s.from.absent() && !s.from.isDir() && !s.vacated && (s.to.absent() || s.to.isDir() || s.source != "") {
			return removeFile(s.path, s.from.stat)
		}
		return nil
	})
	a.each(steps, func(s *step) error {
		if s.to.isDir() && !s.from.isDir() && s.source == "" && !s.vacated {
			return makeDir(s.path)
		}
		return nil
	})
	a.each(steps, a.moveBack)
	a.each(backward, func(s *step) error {
		if s.from.isDir() && !s.to.isDir() && !s.vacated {
			err := unlink(s.path, unix.AT_REMOVEDIR)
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
		if onlyMode := !s.to.absent() && !s.to.isLink() && !s.writes(); s.to.isDir() || onlyMode {
			delete(a.opened, s.path)
			return chmod(s.path, s.to.perm())
		}
		return nil
	})
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(a.opened))) {
		_ = chmod(path, a.opened[path]) // most were removed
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
	if err := move(s.source, s.path); err != nil {
		return err
	}
	if source := a.steps[s.source]; source != nil && source.to.isDir() {
		return makeDir(s.source)
	}
	return nil
}

func (a *applier) restore(s *step) error {
	expected := s.from.stat
	if s.vacated || s.from.isDir() {
		expected = stat{}
	}
	return replace(s.path, tempName(a.turn.number), expected, s.to.stat, func(w io.Writer) error {
		return a.objects.copyTo(w, s.to)
	})
}
