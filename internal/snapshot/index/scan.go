package index

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

var errTooMany = errors.New("too many files")

// gitRuleFiles are the names whose change can alter what git ignores or tracks.
var gitRuleFiles = setOf(".gitignore", ".git", "index", "exclude")

// scan is one pass over the hinted parts of an index. A directory's nodes belong to the goroutine that
// lists it.
type scan struct {
	ix      *Index
	stopped func() error
	// trusted says that a change with no event counts as unreported.
	trusted bool
	slots   chan struct{}
	running sync.WaitGroup
	met     atomic.Int64

	// mu guards the fields below, and the index's sets, watches and view of git.
	mu           sync.Mutex
	vanished     []*node
	rulesChanged bool
	// newLinks holds the inodes that were found to have several names.
	newLinks map[uint64]bool
}

func (ix *Index) scan(ctx context.Context) (*scan, error) {
	s := &scan{ix: ix, trusted: !ix.rewalk, slots: make(chan struct{}, objects.Workers-1), newLinks: map[uint64]bool{}}
	s.stopped = func() error {
		if ix.limit > 0 && s.met.Load() > ix.limit {
			return errTooMany
		}
		return ctx.Err()
	}
	h := ix.rootHint
	if ix.rewalk {
		h |= replaced
	}
	ix.rootHint = 0
	// No watch tells when the root or a directory above it is moved, so it is found anew each time.
	err := disk.InParent(ix.Path, func(dir int, name string) error {
		st, linked, err := disk.StatAt(dir, name)
		if err == nil {
			s.visit(dir, name, ix.root, st, linked, h)
		}
		return err
	})
	if err != nil {
		s.fail(ix.root, err)
	}
	s.running.Wait()
	if !ix.capturing {
		for _, n := range s.vanished {
			ix.prune(n)
		}
	}
	err = s.stopped()
	ix.rewalk = err != nil
	return s, err
}

// again scans what has been hinted since, and adds what it finds to s.
func (s *scan) again(ctx context.Context) error {
	next, err := s.ix.scan(ctx)
	s.rulesChanged = s.rulesChanged || next.rulesChanged
	maps.Copy(s.newLinks, next.newLinks)
	return err
}

// visitName looks at one name in the open directory of n.
func (s *scan) visitName(dir int, n *node, name string, h hint, excludedNames []string) {
	st, linked, err := disk.StatAt(dir, name)
	if disk.Gone(err) && n.dir.children[name] == nil {
		return
	}
	child := s.ix.child(n, name)
	if err != nil {
		s.fail(child, err)
		return
	}
	if slices.Contains(excludedNames, name) {
		st, linked = disk.Stat{Mode: st.Mode, Omit: disk.Excluded}, false
	}
	if h == suspect && n.dir.watch == 0 {
		h = touched
	}
	s.visit(dir, name, child, st, linked, h)
}

func (s *scan) visit(parent int, name string, n *node, st disk.Stat, linked bool, h hint) {
	if st.IsDir() && st.Omit == disk.Covered {
		s.visitDir(parent, name, n, st, h)
		return
	}
	if h&opened != 0 && st.IsFile() && disk.TestAt(parent, name, disk.HasWriter) {
		h |= written
	}
	if st == n.seen && n.seen == n.saved.Stat && h&written == 0 && !linked && st.Omit == disk.Covered {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if st.IsFile() && st.Omit == disk.Covered && !n.inGit() {
		st.Omit = s.ix.omission(n, st.Size, func() bool { return disk.TestAt(parent, name, disk.IsCompiled) })
	}
	// A local clone links git's objects, which are never written again.
	linked = linked && !n.inGit()
	if _, known := s.ix.linked[n]; linked && (!known || st.Inode != n.seen.Inode) {
		s.newLinks[st.Inode] = true
	}
	s.ix.linked.put(n, linked)
	s.leave(n, st, h)
}

// fail records that n could not be looked at.
func (s *scan) fail(n *node, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if disk.Gone(err) {
		if !s.leaves(n) {
			s.leave(n, disk.Stat{}, touched)
		}
		return
	}
	st := n.seen
	st.Omit = disk.Unreadable
	if st.Absent() {
		st.Mode = unix.S_IFREG
	}
	s.leave(n, st, touched)
	// The cause may pass with no event, as when the process was out of descriptors.
	s.ix.polled.put(n, true)
}

// leave records a path that is not entered. What was known below it is gone, or can no longer be read.
func (s *scan) leave(n *node, st disk.Stat, h hint) {
	s.set(n, st, h)
	s.ix.polled.put(n, false)
	if st.Absent() {
		s.ix.linked.put(n, false)
		s.vanished = append(s.vanished, n)
	}
	if n.dir == nil {
		return
	}
	s.ix.setWatch(n, 0)
	n.dir.hints = nil
	for _, c := range n.dir.children {
		var inner disk.Stat
		if st.IsDir() && st.Omit == disk.Unreadable && !c.seen.Absent() {
			inner = c.seen
			if inner.Omit == disk.Covered {
				inner.Omit = disk.Unreadable
			}
		}
		s.leave(c, inner, touched)
	}
}

func (s *scan) set(n *node, st disk.Stat, h hint) {
	if st != n.seen {
		s.rulesChanged = s.rulesChanged || gitRuleFiles[n.name]
		s.ix.setSeen(n, st)
	}
	if st != n.saved.Stat || h&written != 0 {
		unreported, known := s.ix.stale[n]
		if h != suspect || !known {
			unreported = h == suspect && s.trusted
		}
		s.ix.stale[n] = unreported
	}
}

func (s *scan) visitDir(parent int, name string, n *node, st disk.Stat, h hint) {
	if s.arrives(n, st) {
		return
	}
	if !n.seen.IsDir() || n.seen.Omit != disk.Covered || n.seen.Inode != st.Inode {
		h |= replaced
	}
	if h&(replaced|relist|below) == 0 && st == n.seen {
		return
	}
	if s.ix.Shallow {
		s.leaveOut(n, st, disk.Unnamed)
		return
	}
	dir, err := safepath.OpenAt(parent, name, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		if !disk.Gone(err) {
			s.leaveOut(n, st, disk.Unreadable)
		}
		s.fail(n, err)
		return
	}
	if h&replaced != 0 {
		select {
		case s.slots <- struct{}{}:
			s.running.Go(func() {
				s.enter(dir, n, st, h)
				<-s.slots
			})
			return
		default:
		}
	}
	s.enter(dir, n, st, h)
}

func (s *scan) leaveOut(n *node, st disk.Stat, why disk.Omission) {
	s.mu.Lock()
	defer s.mu.Unlock()
	st.Omit = why
	s.leave(n, st, touched)
}

// enter looks into the open directory of n, and closes it.
func (s *scan) enter(dir int, n *node, st disk.Stat, h hint) {
	defer disk.CloseFD(dir)
	d := s.ix.open(n)
	hints := d.hints
	d.hints = nil
	if s.stopped() != nil {
		return
	}
	excludedNames := s.ix.excludedIn(n)
	if h&(replaced|relist) == 0 {
		s.mu.Lock()
		s.set(n, st, touched)
		s.mu.Unlock()
		for name, h := range hints {
			s.visitName(dir, n, name, h, excludedNames)
		}
		return
	}
	names, ok := s.list(dir, n, st)
	if !ok {
		return
	}
	s.met.Add(int64(len(names)))
	slices.Sort(names)
	for name, c := range d.children {
		if _, found := slices.BinarySearch(names, name); !found && !c.seen.Absent() {
			s.fail(c, unix.ENOENT)
		}
	}
	for _, name := range names {
		s.visitName(dir, n, name, hints[name]|h&replaced|touched, excludedNames)
	}
}

// list watches a directory and returns its names, unless it is to be left out.
func (s *scan) list(dir int, n *node, st disk.Stat) (names []string, ok bool) {
	fs := disk.FileSystemOf(dir)
	if fs == disk.KernelFS {
		s.leaveOut(n, st, disk.Excluded)
		return nil, false
	}
	// The watch comes first, so that no change falls between it and the listing.
	s.watch(dir, n, fs)
	names, err := disk.ListDir(dir)
	if err != nil {
		s.leaveOut(n, st, disk.Unreadable)
		s.fail(n, err)
		return nil, false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// A folder that was covered once stays so: a call must not get rid of what undo holds, or of a
	// mask, by editing an ignore file.
	wasCovered := n.seen.IsDir() && (n.seen.Omit == disk.Covered || len(n.dir.children) > 0)
	if !wasCovered && !n.dir.inGit && (n.parent != nil || !s.ix.live) && s.ix.git.isRebuildable(s.ix.pathOf(n), names) {
		st.Omit = disk.Rebuildable
		s.leave(n, st, touched)
		return nil, false
	}
	s.set(n, st, touched)
	return names, true
}

func (s *scan) watch(dir int, n *node, fs disk.FileSystem) {
	if s.ix.Watcher == nil {
		return
	}
	// Under the lock, or the old name of a moved directory could give up the watch that this call returns.
	s.mu.Lock()
	defer s.mu.Unlock()
	var watch int32
	if fs == disk.LocalFS {
		watch = s.ix.addWatch(dir, n)
	}
	s.ix.setWatch(n, watch)
	s.ix.polled.put(n, watch == 0)
}

// addWatch returns 0 if there is none to be had.
func (ix *Index) addWatch(dir int, n *node) int32 {
	events := uint32(allEvents)
	if n.dir.inGit {
		events = gitEvents // git writes through no mapping, and opens many files
	}
	if n.dir.watch != 0 || len(ix.watches) < ix.store.MaxWatches {
		watch, err := ix.Watcher.add(dir, events)
		if !errors.Is(err, unix.ENOSPC) {
			return max(watch, 0)
		}
	}
	ix.outOfWatches = true
	return 0
}

func (ix *Index) excludedIn(n *node) []string {
	if len(ix.excluded) == 0 {
		return nil
	}
	return ix.excluded[ix.pathOf(n)]
}
