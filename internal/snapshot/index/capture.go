package index

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

const (
	// runLength is how many neighbouring files a worker takes at a time.
	runLength = 32
)

// fileTask is one stale path on its way into the store.
type fileTask struct {
	located
	seen  disk.Stat
	inGit bool
	// unreported marks a change that no event told of.
	unreported bool

	result objects.State
	// again marks a path that the next capture must look at once more.
	again bool
	// mapped marks a file that a program has open for writing, and whose times will show if it writes.
	mapped bool
}

// Effort says what a capture does when the store takes no more.
type Effort bool

// The efforts.
const (
	StopWhenFull Effort = false
	// HashWhenFull goes on, so that at least it is known which paths changed.
	HashWhenFull Effort = true
)

// capture stores what changed since the last one, and hands the changes to the calls that made them.
// The caller holds saving.
func (ix *Index) capture(ctx context.Context, how Effort) error {
	ix.complete = false
	release, err := ix.store.Objects.Hold()
	if err != nil {
		return err
	}
	defer release()
	stale, unknown, err := ix.startCapture(ctx)
	if err != nil {
		return err
	}
	defer ix.finishCapture()
	ix.deliverMoves()
	ix.deliverBuilt()
	ix.done.Store(0)
	ix.total.Store(int64(len(stale)))
	var failure error
	for batch := range slices.Chunk(stale, objects.BatchSize) {
		tasks := ix.takeTasks(batch)
		failure = cmp.Or(failure, ix.runTasks(ctx, tasks))
		if err := ctx.Err(); err != nil {
			ix.returnTasks(tasks)
			return err
		}
		ix.applyTasks(tasks, unknown)
		failure = cmp.Or(failure, ix.flushLog())
		if failure != nil && how == StopWhenFull {
			return failure
		}
	}
	ix.complete = true
	return cmp.Or(failure, ix.flushLog(), ix.compactLog())
}

func (ix *Index) deliverBuilt() {
	ix.mu.Lock()
	ix.followBuildFolders()
	built := ix.takeChangedBuildFolders()
	ix.mu.Unlock()
	if len(built) > 0 {
		for _, f := range ix.followers {
			f.Deliver(ix, Findings{Built: built})
		}
	}
}

// startCapture returns the stale nodes, and the directories of whose entries the snapshot before or this
// one knows nothing: what appears or disappears below those was neither made nor deleted.
func (ix *Index) startCapture(ctx context.Context) (stale []*node, unknown nodeSet, err error) {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	ix.suspectSmallTree()
	if err := ix.refresh(ctx); err != nil {
		return nil, nil, err
	}
	if losses := ix.store.Objects.Losses.Load(); losses != ix.losses || !ix.log.checked {
		ix.losses, ix.log.checked = losses, true
		ix.restaleLost()
	}
	unknown = nodeSet{}
	for n := range ix.stale {
		if n.saved.IsDir() && n.seen.IsDir() && (n.saved.Omit != disk.Covered || n.seen.Omit == disk.Excluded) {
			unknown.put(n, true)
		}
	}
	ix.capturing, ix.arrivals = true, ix.takeArrivals()
	ix.wholes = wholes{of: map[*node]whole{}, opened: map[*node]bool{}}
	return ix.inOrder(slices.AppendSeq(make([]*node, 0, len(ix.stale)), maps.Keys(ix.stale))), unknown, nil
}

// restaleLost has the files read again whose objects a crash or damage has taken.
func (ix *Index) restaleLost() {
	stored := &objects.Reader{Objects: ix.store.Objects}
	lost := func(i objects.ID) bool {
		return !ix.store.Objects.Has(i)
	}
	for n := range ix.root.all() {
		if _, stale := ix.stale[n]; !stale && n.saved.Stored() {
			if ids, err := stored.Chunks(n.saved); err != nil || slices.ContainsFunc(ids, lost) {
				ix.stale[n] = false
			}
		}
	}
}

func (ix *Index) finishCapture() {
	ix.closeWholes()
	ix.mu.Lock()
	defer ix.mu.Unlock()
	ix.capturing, ix.wholes, ix.arrivals = false, wholes{}, arrivals{}
	if len(ix.stale) == 0 && ix.total.Load() > runLength {
		ix.stale = map[*node]bool{} // a map keeps its largest size, and ranging over it costs that
	}
	ix.total.Store(0)
}

func (ix *Index) takeTasks(batch []*node) []fileTask {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	tasks := make([]fileTask, len(batch))
	for i, n := range batch {
		tasks[i] = fileTask{located: located{ix.pathOf(n), n}, seen: n.seen, inGit: n.inGit(), unreported: ix.stale[n]}
		delete(ix.stale, n)
	}
	return tasks
}

func (ix *Index) returnTasks(tasks []fileTask) {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	for _, task := range tasks {
		ix.stale[task.node] = task.unreported
	}
}

// runTasks reads the tasks' files. Its error is about storing them.
func (ix *Index) runTasks(ctx context.Context, tasks []fileTask) error {
	var next atomic.Int64
	floor := ix.store.Opts.Load().MinFree
	work := func() error {
		w := objects.NewWriter(ix.store.Objects, floor)
		var dirs disk.DirCache
		defer dirs.Close()
		for ctx.Err() == nil {
			end := int(next.Add(runLength))
			if end-runLength >= len(tasks) {
				break
			}
			for i := end - runLength; i < min(end, len(tasks)); i++ {
				tasks[i].run(ctx, w, &dirs)
				ix.done.Add(1)
			}
		}
		return w.Close()
	}
	errs := make([]error, min(objects.Workers, 1+len(tasks)/runLength))
	var helpers sync.WaitGroup
	for i := 1; i < len(errs); i++ {
		helpers.Go(func() { errs[i] = work() })
	}
	errs[0] = work()
	helpers.Wait()
	err := cmp.Or(errs...)
	if err != nil {
		for i := range tasks {
			tasks[i].again = tasks[i].again || tasks[i].result.Stored()
		}
	}
	return err
}

func (task *fileTask) run(ctx context.Context, w *objects.Writer, dirs *disk.DirCache) {
	task.result = (objects.State{Stat: task.seen})
	if !task.result.Stored() {
		return
	}
	parent, name := disk.Split(task.path)
	dir, err := dirs.Open(parent)
	if err == nil {
		task.result, err = w.Read(ctx, dir, name, task.seen, task.inGit)
	}
	if err == nil {
		task.again, task.mapped = w.BeingWritten && task.result.Racy, w.BeingWritten && !task.result.Racy
		return
	}
	task.result, task.again = objects.State{}, true
	if !disk.Gone(err) {
		task.result.Stat = task.seen
		task.result.Omit = disk.Unreadable
	}
}

// applyTasks makes the results the nodes' saved states, and delivers the changes.
func (ix *Index) applyTasks(tasks []fileTask, unknown nodeSet) {
	found := Findings{Origins: map[string]Origin{}, Forerunners: map[uint64]uint64{}}
	records := make([]record, 0, len(tasks))
	calls := slices.Concat(ix.followers, ix.Retired)
	ix.mu.Lock()
	if len(ix.followers) > 0 {
		ix.openWholes(tasks)
	}
	for _, task := range tasks {
		n := task.node
		c := objects.Change{Path: task.path, Before: n.saved, After: task.result}
		switch {
		case len(calls) == 0 || belowUnknown(n, c, unknown):
		case !c.Matters() && c.After.IsFile() && c.Before.Inode == c.After.Inode && c.Before.Ctime != c.After.Ctime:
			found.Links = append(found.Links, c)
		case !c.Matters():
		case task.unreported && c.After.HoldsData():
			found.Unreported = append(found.Unreported, c)
		default:
			found.Changes = append(found.Changes, c)
			found.Origins[c.Path] = ix.arrivals.originOf(n, c)
			if old := ix.arrivals.forerunners[n]; old != 0 {
				found.Forerunners[c.After.Inode] = old
			}
		}
		if n.saved != task.result {
			records = append(records, record{Path: disk.Relative(ix.Path, task.path), State: task.result})
			n.forgetTrees()
		}
		n.saved = task.result
		ix.mapped.put(n, task.mapped)
		if task.again {
			ix.stale[n] = false
		}
		if task.result.Omit == disk.Unreadable {
			ix.omitted.put(n, true)
		}
		ix.prune(n)
	}
	found.Opened, found.Companions = ix.wholes.changes, ix.companionsOf(found.Changes)
	ix.mu.Unlock()
	if len(found.Changes)+len(found.Unreported) > 0 {
		found.keepLinksOfChanged()
		for _, call := range calls {
			call.Deliver(ix, found)
		}
	}
	ix.logFrame(Frame{Records: records})
}

// companionsOf returns the unchanged files that belong together with changed ones. The caller holds mu.
func (ix *Index) companionsOf(changes []objects.Change) (companions []objects.Change) {
	listed := map[string]bool{}
	for _, c := range changes {
		listed[c.Path] = true
	}
	for _, c := range changes {
		dir, name := disk.Split(c.Path)
		if c.Path == ix.Path {
			continue
		}
		parent, exact := ix.nearest(disk.Relative(ix.Path, dir))
		if !exact || parent.dir == nil || parent.dir.inGit {
			continue
		}
		for _, other := range disk.WithCompanions(name) {
			n := parent.dir.children[other]
			if path := disk.Join(dir, other); n != nil && n.saved.IsFile() && !listed[path] {
				listed[path] = true
				companions = append(companions, objects.Change{Path: path, Before: n.saved, After: n.saved})
			}
		}
	}
	return companions
}

// keepLinksOfChanged drops the files that were only touched.
func (f *Findings) keepLinksOfChanged() {
	changed := map[uint64]bool{}
	for _, c := range f.Changes {
		changed[c.Before.Inode] = true
	}
	f.Links = slices.DeleteFunc(f.Links, func(c objects.Change) bool { return !changed[c.After.Inode] })
}

func belowUnknown(n *node, c objects.Change, unknown nodeSet) bool {
	for p := n.parent; p != nil && len(unknown) > 0; p = p.parent {
		if _, ok := unknown[p]; ok && (c.Before.Absent() || p.seen.Omit == disk.Excluded) {
			return true
		}
	}
	return false
}
