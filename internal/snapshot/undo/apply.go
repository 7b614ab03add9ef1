package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// errStepFailed says that a step has failed, that all is as before, and that the planner knows which it was.
var errStepFailed = errors.New("the disk refused too many steps")

// carryOut takes the plan's steps. After a step that fails it plans again, without that step's unit.
func (p *planner) carryOut(ctx context.Context, recordAs uint64) (plan *Plan, err error) {
	const maxTries = 8
	hasUnreadable := slices.ContainsFunc(p.taken(), (*step).isUnreadable)
	for try := range maxTries {
		p.opened = map[string]disk.Stat{}
		next := p
		if try > 0 || hasUnreadable {
			next, err = p.workOut(ctx)
		}
		if next != nil {
			plan, err = next.try(ctx, recordAs)
		}
		if plan == nil || plan.RecordedAs == 0 {
			setModes(p.openedEntries(), func(entry, error) {})
		}
		if !errors.Is(err, errStepFailed) {
			return plan, err
		}
	}
	return nil, fmt.Errorf("nothing was changed: %w", err)
}

func (p *planner) openedEntries() (entries []entry) {
	for path, st := range p.opened {
		entries = append(entries, entry{Path: path, Stat: st})
	}
	return entries
}

// applier makes one try at carrying a plan out.
type applier struct {
	*places
	plan  *Plan
	steps []*step
	txn   transaction
}

func (p *planner) try(ctx context.Context, recordAs uint64) (*Plan, error) {
	a := &applier{places: p.newPlaces(), plan: p.result(), steps: p.taken(), txn: transaction{Record: recordAs}}
	if p.action.Rewind != "" && !a.plan.Settles { // the conversation cannot go back yet, so nothing does
		a.steps, a.plan.Steps, a.plan.Commits = nil, nil, nil
	}
	if len(a.steps) == 0 {
		return a.plan, a.recordOutcome()
	}
	if err := a.save(ctx); err != nil {
		return nil, fmt.Errorf("nothing was changed, because the present files cannot be saved first: %w", err)
	}
	creating := a.planStaging(a.steps)
	defer p.Announce(a.announcement())()
	if err := a.prepare(ctx, creating); err != nil {
		a.txn.abandon(p.Journals)
		return nil, errors.Join(fmt.Errorf("nothing was changed: %w", err), end(p.Dir))
	}
	// From here on the undo runs to its end, whatever becomes of the one who asked for it.
	return a.commit(context.WithoutCancel(ctx))
}

func (a *applier) announcement() Announcement {
	all := Announcement{Project: a.Project, Paths: map[string]bool{}}
	for _, s := range a.steps {
		all.Paths[s.Path()], all.Paths[a.final(s)] = true, true
		if s.creates() {
			all.Paths[a.staged[s]] = true
		}
		if s.source != nil && s.to.IsDir() {
			all.Moves = append(all.Moves, objects.Move{From: s.source.Now, To: a.final(s)})
		}
	}
	return all
}

// save stores what the steps will destroy, and the contents that the plan has made up.
func (a *applier) save(ctx context.Context) error {
	// An undo may use the floor of free disk: it is what the floor is kept for.
	w := objects.NewWriter(a.Objects, 0)
	var failure error
	for _, s := range a.steps {
		if s.data != nil {
			w.PutBytes(s.to.Stat, s.data)
		}
		if !s.destroys() || a.isStored(s.from) {
			continue
		}
		if err := a.saveFile(ctx, w, s); err != nil {
			a.failures[s.Path()], failure = err, errStepFailed
		}
	}
	return cmp.Or(w.Close(), ctx.Err(), a.Objects.Sync(), failure)
}

func (a *applier) saveFile(ctx context.Context, w *objects.Writer, s *step) error {
	return disk.InParent(s.Now, func(dir int, name string) error {
		st, _, err := disk.StatAt(dir, name)
		if err != nil || !st.SameFile(s.from.Stat) {
			return cmp.Or(err, disk.ErrRaced)
		}
		saved, err := w.Read(ctx, dir, name, st, a.delta.GitDirOf(s.Now) != "")
		if err == nil {
			saved.Mode = s.from.Mode
			s.from = saved
		}
		return err
	})
}

// prepare does all that can be given up without a trace: it writes what is restored beside its place,
// records the undo, and lists the renames.
func (a *applier) prepare(ctx context.Context, creating []*step) error {
	for _, s := range creating {
		if a.parentOf(s) == nil {
			a.txn.Staged = append(a.txn.Staged, entry{Path: a.staged[s], step: s})
		}
	}
	locked := a.lockedDirs()
	a.txn.Opened = append(a.openedEntries(), locked...)
	if err := a.txn.write(a.Dir); err != nil {
		return err
	}
	for _, dir := range locked {
		a.unlock(dir.Path, dir.Stat)
	}
	if err := a.stage(ctx, creating); err != nil {
		return err
	}
	for i, staged := range a.txn.Staged {
		a.txn.Staged[i].Stat = a.made[staged.step]
	}
	a.planRenames(&a.txn, a.steps)
	if err := a.recordSteps(); err != nil {
		return err
	}
	a.txn.Committed = true
	return a.txn.write(a.Dir)
}

// lockedDirs lists the read-only directories whose entries are to change. To move one changes its entry "..".
func (a *applier) lockedDirs() (locked []entry) {
	checked := map[string]bool{}
	check := func(path string) {
		if checked[path] {
			return
		}
		checked[path] = true
		if st, err := disk.StatPath(path); err == nil && st.IsDir() && st.Perm()&0o700 != 0o700 {
			locked = append(locked, entry{Path: path, Stat: st})
		}
	}
	for _, s := range a.steps {
		if s.Now == "" || s.keeps() {
			continue
		}
		dir, _ := disk.Split(s.Now)
		check(dir)
		if s.from.IsDir() {
			check(s.Now)
		}
	}
	return locked
}

// stage writes what the steps create. A file that had several names gets them again.
func (a *applier) stage(ctx context.Context, creating []*step) error {
	named := a.survivingNames()
	var written []string
	for _, s := range creating {
		if err := ctx.Err(); err != nil {
			return err
		}
		path, err := a.staged[s], error(nil)
		if other, found := named[s.to.Inode]; found && s.to.IsFile() && other.id == s.to.ID && disk.Link(other.Path, other.Stat, path) == nil {
			a.made[s] = other.Stat
		} else {
			a.made[s], err = disk.Create(path, s.to.Stat, func(w io.Writer) error { return a.reader.CopyTo(w, s.to) })
		}
		if err != nil {
			a.failures[s.Path()] = err
			return errStepFailed
		}
		if s.to.IsFile() && s.to.Inode != 0 {
			named[s.to.Inode] = fileName{entry{Path: path, Stat: a.made[s]}, s.to.ID}
		}
		dir, _ := disk.Split(path)
		written = append(written, path, dir)
	}
	slices.Sort(written)
	return disk.Sync(slices.Compact(written))
}

// fileName is a name of a file, with the contents that the file has after the undo.
type fileName struct {
	entry
	id objects.ID
}

// survivingNames finds, by inode, the old files that are still on the disk under some name.
func (a *applier) survivingNames() map[uint64]fileName {
	named := map[uint64]fileName{}
	for _, s := range a.steps {
		path, known := a.delta.Links[s.to.Inode]
		if !known {
			continue
		}
		if st, err := disk.StatPath(path); err == nil && st.SameFile(s.to.Stat) && st.Mode == s.to.Mode {
			named[st.Inode] = fileName{entry{Path: path, Stat: st}, s.to.ID}
		}
	}
	for _, s := range a.steps {
		if s.from.IsFile() && s.keeps() {
			named[s.from.Inode] = fileName{entry{Path: s.Now, Stat: s.from.Stat}, s.to.ID}
		} else if s.from.IsFile() && s.target != nil {
			named[s.from.Inode] = fileName{entry{Path: s.Now, Stat: s.from.Stat}, s.from.ID}
		}
	}
	return named
}

func (a *applier) commit(ctx context.Context) (*Plan, error) {
	switch failed, stuck, err := a.txn.rename(); {
	case stuck:
		a.txn.finish()
		return nil, errors.Join(fmt.Errorf("the undo is unfinished, because files changed while it ran (%s: %w); run the same command again", failed.To, err), end(a.Dir))
	case err != nil:
		a.failures[failed.step.Path()] = err
		a.txn.abandon(a.Journals)
		return nil, cmp.Or(end(a.Dir), errStepFailed)
	}
	a.plan.RecordedAs = a.txn.Record
	a.txn.emptyTrash(a.failLate) // first, since it may hold another name of a file that is overwritten
	a.overwrite()
	if err := a.txn.tidy(a.failLate); err != nil {
		return nil, fmt.Errorf("the undo is unfinished, because its files may not be on the disk: %w", err)
	}
	return a.plan, cmp.Or(end(a.Dir), a.recordTrees(ctx), a.recordOutcome())
}

// overwrite gives the files that have several names their old contents, each once.
func (a *applier) overwrite() {
	done := map[uint64]bool{}
	for _, s := range a.steps {
		if !s.overwrites() || done[s.from.Inode] {
			continue
		}
		done[s.from.Inode] = true
		if err := disk.Overwrite(a.final(s), s.from.Stat, s.to.Stat, func(w io.Writer) error { return a.reader.CopyTo(w, s.to) }); err != nil {
			a.failLate(entry{Path: a.final(s)}, err)
		}
	}
}

// failLate names what fails after the renames, when the rest can no longer be taken back.
func (a *applier) failLate(e entry, err error) {
	a.plan.Skipped = append(a.plan.Skipped, Skip{Path: e.Path, Cause: Failed, Reason: err.Error()})
	a.plan.Complete, a.plan.Settles = false, false
}
