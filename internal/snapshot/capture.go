package snapshot

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	// runLength is how many neighbouring files a worker takes at a time.
	runLength = 32
)

// job is one stale path on its way into the store.
type job struct {
	located
	seen  stat
	inGit bool
	// surprise marks a change that no event told of.
	surprise bool

	result state
	// again marks a path that the next capture must look at once more.
	again bool
}

// effort says what a capture does when the store takes no more.
type effort bool

const (
	stopWhenFull effort = false
	// hashWhenFull goes on, so that at least it is known which paths changed.
	hashWhenFull effort = true
)

// capture stores what changed since the last one, and hands the changes to the calls that made them.
// The caller holds saving.
func (ix *index) capture(ctx context.Context, how effort) error {
	ix.complete = false
	release, err := ix.store.objects.hold()
	if err != nil {
		return err
	}
	defer release()
	stale, unknown, err := ix.startCapture(ctx)
	if err != nil {
		return err
	}
	defer ix.finishCapture()
	ix.done.Store(0)
	ix.total.Store(int64(len(stale)))
	var failure error
	for batch := range slices.Chunk(stale, batchSize) {
		jobs := ix.takeJobs(batch)
		failure = cmp.Or(failure, ix.runJobs(ctx, jobs))
		if err := ctx.Err(); err != nil {
			ix.returnJobs(jobs)
			return err
		}
		ix.applyJobs(jobs, unknown)
		if failure = cmp.Or(failure, ix.flushLog()); failure != nil && how == stopWhenFull {
			return failure
		}
	}
	ix.complete = true
	return cmp.Or(failure, ix.flushLog(), ix.compactLog())
}

// startCapture returns the stale nodes, and the directories of whose entries the snapshot before or this
// one knows nothing: what appears or disappears below those was neither made nor deleted.
func (ix *index) startCapture(ctx context.Context) (stale []located, unknown nodeSet, err error) {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	ix.suspectSmallTree()
	if err := ix.refresh(ctx); err != nil {
		return nil, nil, err
	}
	if losses := ix.store.objects.losses.Load(); losses != ix.losses || !ix.log.checked {
		ix.losses, ix.log.checked = losses, true
		ix.restaleLost()
	}
	unknown = nodeSet{}
	for n := range ix.stale {
		if n.saved.isDir() && n.seen.isDir() && (n.saved.omit != covered || n.seen.omit == excluded) {
			unknown.put(n, true)
		}
	}
	ix.capturing = true
	return ix.sorted(maps.Keys(ix.stale)), unknown, nil
}

// restaleLost has the files read again whose objects a crash or damage has taken.
func (ix *index) restaleLost() {
	objects := &reader{objects: ix.store.objects}
	lost := func(i id) bool {
		_, ok := ix.store.objects.find(i)
		return !ok
	}
	for n := range ix.root.all() {
		if _, stale := ix.stale[n]; !stale && n.saved.stored() {
			if ids, err := objects.chunks(n.saved); err != nil || slices.ContainsFunc(ids, lost) {
				ix.stale[n] = false
			}
		}
	}
}

func (ix *index) finishCapture() {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	ix.capturing = false
	if len(ix.stale) == 0 && ix.total.Load() > runLength {
		ix.stale = map[*node]bool{} // a map keeps its largest size, and ranging over it costs that
	}
	ix.total.Store(0)
}

func (ix *index) takeJobs(batch []located) []job {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	jobs := make([]job, len(batch))
	for i, l := range batch {
		jobs[i] = job{located: l, seen: l.node.seen, inGit: l.node.inGit(), surprise: ix.stale[l.node]}
		delete(ix.stale, l.node)
	}
	return jobs
}

func (ix *index) returnJobs(jobs []job) {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	for _, j := range jobs {
		ix.stale[j.node] = j.surprise
	}
}

// runJobs reads the jobs' files. Its error is about storing them.
func (ix *index) runJobs(ctx context.Context, jobs []job) error {
	var next atomic.Int64
	floor := ix.store.opts.Load().MinFree
	work := func() error {
		w := newWriter(ix.store.objects, floor)
		var dirs dirCache
		defer dirs.close()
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
		return w.close()
	}
	errs := make([]error, min(workers, 1+len(jobs)/runLength))
	var helpers sync.WaitGroup
	for i := 1; i < len(errs); i++ {
		helpers.Go(func() { errs[i] = work() })
	}
	errs[0] = work()
	helpers.Wait()
	err := cmp.Or(errs...)
	if err != nil {
		for i := range jobs {
			jobs[i].again = jobs[i].again || jobs[i].result.stored()
		}
	}
	return err
}

func (j *job) run(ctx context.Context, w *writer, dirs *dirCache) {
	if j.result = (state{stat: j.seen}); !j.result.stored() {
		return
	}
	parent, name := split(j.path)
	dir, err := dirs.open(parent)
	if err == nil {
		j.result, err = w.read(ctx, dir, name, j.seen, j.inGit)
	}
	if err == nil {
		j.again = w.beingWritten
		return
	}
	j.result, j.again = state{}, true
	if !gone(err) {
		j.result.stat = j.seen
		j.result.omit = unreadable
	}
}

// applyJobs makes the results the nodes' saved states, and delivers the changes.
func (ix *index) applyJobs(jobs []job, unknown nodeSet) {
	var changes, surprises []change
	records := make([]record, 0, len(jobs))
	ix.mu.Lock()
	for _, j := range jobs {
		n := j.node
		c := change{Path: j.path, Before: n.saved, After: j.result}
		switch {
		case len(ix.followers)+len(ix.retired) == 0 || !c.matters() || belowUnknown(n, c, unknown):
		case j.surprise && c.After.holdsData():
			surprises = append(surprises, c)
		default:
			changes = append(changes, c)
		}
		if n.saved != j.result {
			records = append(records, record{Path: relative(ix.path, j.path), State: j.result})
		}
		if n.saved = j.result; j.again {
			ix.stale[n] = false
		}
		if j.result.omit == unreadable {
			ix.omitted.put(n, true)
		}
		ix.prune(n)
	}
	ix.mu.Unlock()
	for _, call := range slices.Concat(ix.followers, ix.retired) {
		call.Deliver(ix, changes, surprises)
	}
	ix.logRecords(records)
}

func belowUnknown(n *node, c change, unknown nodeSet) bool {
	for p := n.parent; p != nil && len(unknown) > 0; p = p.parent {
		if _, ok := unknown[p]; ok && (c.Before.absent() || p.seen.omit == excluded) {
			return true
		}
	}
	return false
}
