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

// job is one stale path on its way into the store.
type job struct {
	located
	seen  disk.Stat
	inGit bool
	// surprise marks a change that no event told of.
	surprise bool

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
		jobs := ix.takeJobs(batch)
		failure = cmp.Or(failure, ix.runJobs(ctx, jobs))
		if err := ctx.Err(); err != nil {
			ix.returnJobs(jobs)
			return err
		}
		ix.applyJobs(jobs, unknown)
		if failure = cmp.Or(failure, ix.flushLog()); failure != nil && how == StopWhenFull {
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
	ix.capturing = true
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
	ix.capturing, ix.wholes = false, wholes{}
	if len(ix.stale) == 0 && ix.total.Load() > runLength {
		ix.stale = map[*node]bool{} // a map keeps its largest size, and ranging over it costs that
	}
	ix.total.Store(0)
}

func (ix *Index) takeJobs(batch []*node) []job {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	jobs := make([]job, len(batch))
	for i, n := range batch {
		jobs[i] = job{located: located{ix.pathOf(n), n}, seen: n.seen, inGit: n.inGit(), surprise: ix.stale[n]}
		delete(ix.stale, n)
	}
	return jobs
}

func (ix *Index) returnJobs(jobs []job) {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	for _, j := range jobs {
		ix.stale[j.node] = j.surprise
	}
}

// runJobs reads the jobs' files. Its error is about storing them.
func (ix *Index) runJobs(ctx context.Context, jobs []job) error {
	var next atomic.Int64
	floor := ix.store.Opts.Load().MinFree
	work := func() error {
		w := objects.NewWriter(ix.store.Objects, floor)
		var dirs disk.DirCache
		defer dirs.Close()
		for ctx.Err() == nil {
			end := int(next.Add(runLength))
			if end-runLength >= len(jobs) {
				break
			}
			for i := end - runLength; i < min(end, len(jobs)); i++ {
				jobs[i].run(ctx, w, &dirs)
				ix.done.Add(1)
			}
		}
		return w.Close()
	}
	errs := make([]error, min(objects.Workers, 1+len(jobs)/runLength))
	var helpers sync.WaitGroup
	for i := 1; i < len(errs); i++ {
		helpers.Go(func() { errs[i] = work() })
	}
	errs[0] = work()
	helpers.Wait()
	err := cmp.Or(errs...)
	if err != nil {
		for i := range jobs {
			jobs[i].again = jobs[i].again || jobs[i].result.Stored()
		}
	}
	return err
}

func (j *job) run(ctx context.Context, w *objects.Writer, dirs *disk.DirCache) {
	if j.result = (objects.State{Stat: j.seen}); !j.result.Stored() {
		return
	}
	parent, name := disk.Split(j.path)
	dir, err := dirs.Open(parent)
	if err == nil {
		j.result, err = w.Read(ctx, dir, name, j.seen, j.inGit)
	}
	if err == nil {
		j.again, j.mapped = w.BeingWritten && j.result.Racy, w.BeingWritten && !j.result.Racy
		return
	}
	j.result, j.again = objects.State{}, true
	if !disk.Gone(err) {
		j.result.Stat = j.seen
		j.result.Omit = disk.Unreadable
	}
}

// applyJobs makes the results the nodes' saved states, and delivers the changes.
func (ix *Index) applyJobs(jobs []job, unknown nodeSet) {
	var found Findings
	records := make([]record, 0, len(jobs))
	calls := slices.Concat(ix.followers, ix.Retired)
	ix.mu.Lock()
	if len(ix.followers) > 0 {
		ix.openWholes(jobs)
	}
	for _, j := range jobs {
		n := j.node
		c := objects.Change{Path: j.path, Before: n.saved, After: j.result}
		switch {
		case len(calls) == 0 || belowUnknown(n, c, unknown):
		case !c.Matters() && c.After.IsFile() && c.Before.Inode == c.After.Inode && c.Before.Ctime != c.After.Ctime:
			found.Links = append(found.Links, c)
		case !c.Matters():
		case j.surprise && c.After.HoldsData():
			found.Surprises = append(found.Surprises, c)
		default:
			found.Changes = append(found.Changes, c)
		}
		if n.saved != j.result {
			records = append(records, record{Path: disk.Relative(ix.Path, j.path), State: j.result})
			n.forgetTrees()
		}
		n.saved = j.result
		ix.mapped.put(n, j.mapped)
		if j.again {
			ix.stale[n] = false
		}
		if j.result.Omit == disk.Unreadable {
			ix.omitted.put(n, true)
		}
		ix.prune(n)
	}
	found.Opened = ix.wholes.changes
	ix.mu.Unlock()
	if len(found.Changes)+len(found.Surprises) > 0 {
		found.keepLinksOfChanged()
		for _, call := range calls {
			call.Deliver(ix, found)
		}
	}
	ix.logFrame(Frame{Records: records})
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
