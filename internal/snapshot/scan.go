package snapshot

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

var errTooMany = errors.New("too many files")

// gitRuleFiles are the names whose change can alter what git ignores or tracks.
var gitRuleFiles = setOf(".gitignore", ".git", "index", "exclude")

// scan is one pass over the hinted parts of an index. A directory's nodes belong to the goroutine that
// lists it.
type scan struct {
	ix      *index
	stopped func() error
	// trusted says that a change with no event is a surprise.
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

func (ix *index) scan(ctx context.Context) (*scan, error) {
	s := &scan{ix: ix, trusted: !ix.rewalk, slots: make(chan struct{}, workers-1), newLinks: map[uint64]bool{}}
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
	err := inParent(ix.path, func(dir int, name string) error {
		st, linked, err := statAt(dir, name)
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

// visitName looks at one name in the open directory of n.
func (s *scan) visitName(dir int, n *node, name string, h hint, excludedNames []string) {
	st, linked, err := statAt(dir, name)
	if gone(err) && n.dir.children[name] == nil {
		return
	}
	child := s.ix.child(n, name)
	if err != nil {
		s.fail(child, err)
		return
	}
	if slices.Contains(excludedNames, name) {
		st, linked = stat{mode: st.mode, omit: excluded}, false
	}
	if h == suspect && n.dir.watch == 0 {
		h = touched
	}
	s.visit(dir, name, child, st, linked, h)
}

func (s *scan) visit(parent int, name string, n *node, st stat, linked bool, h hint) {
	if st.isDir() && st.omit == covered {
		s.visitDir(parent, name, n, st, h)
		return
	}
	if st == n.seen && n.seen == n.saved.stat && h&written == 0 && !linked && st.omit == covered {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	opts := s.ix.opts
	if st.isFile() && st.omit == covered && st.size > min(opts.MaxIgnoredFile, opts.MaxUntrackedFile) &&
		!n.inGit() && s.ix.git.isTooLarge(s.ix.pathOf(n), st.size, opts) {
		st.omit = tooLarge
	}
	// A local clone links git's objects, which are never written again.
	linked = linked && !n.inGit()
	if _, known := s.ix.linked[n]; linked && (!known || st.inode != n.seen.inode) {
		s.newLinks[st.inode] = true
	}
	s.ix.linked.put(n, linked)
	s.leave(n, st, h)
}

// fail records that n could not be looked at.
func (s *scan) fail(n *node, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if gone(err) {
		s.leave(n, stat{}, touched)
		return
	}
	st := n.seen
	if st.omit = unreadable; st.absent() {
		st.mode = unix.S_IFREG
	}
	s.leave(n, st, touched)
	// The cause may pass with no event, as when the process was out of descriptors.
	s.ix.polled.put(n, true)
}

// leave records a path that is not entered. What was known below it is gone, or can no longer be read.
func (s *scan) leave(n *node, st stat, h hint) {
	s.set(n, st, h)
	s.ix.polled.put(n, false)
	if st.absent() {
		s.ix.linked.put(n, false)
		s.vanished = append(s.vanished, n)
	}
	if n.dir == nil {
		return
	}
	s.ix.setWatch(n, 0)
	n.dir.hints = nil
	for _, c := range n.dir.children {
		var inner stat
		if st.isDir() && st.omit == unreadable && !c.seen.absent() {
			if inner = c.seen; inner.omit == covered {
				inner.omit = unreadable
			}
		}
		s.leave(c, inner, touched)
	}
}

func (s *scan) set(n *node, st stat, h hint) {
	if st != n.seen {
		s.rulesChanged = s.rulesChanged || gitRuleFiles[n.name]
		s.ix.setSeen(n, st)
	}
	if st != n.saved.stat || h&written != 0 {
		surprise, known := s.ix.stale[n]
		if h != suspect || !known {
			surprise = h == suspect && s.trusted
		}
		s.ix.stale[n] = surprise
	}
}

func (s *scan) visitDir(parent int, name string, n *node, st stat, h hint) {
	if !n.seen.isDir() || n.seen.omit != covered || n.seen.inode != st.inode {
		h |= replaced
	}
	if h&(replaced|relist|below) == 0 && st == n.seen {
		return
	}
	if s.ix.shallow {
		s.leaveOut(n, st, unnamed)
		return
	}
	dir, err := openAt(parent, name, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		if !gone(err) {
			s.leaveOut(n, st, unreadable)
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

func (s *scan) leaveOut(n *node, st stat, why omission) {
	s.mu.Lock()
	defer s.mu.Unlock()
	st.omit = why
	s.leave(n, st, touched)
}

// enter looks into the open directory of n, and closes it.
func (s *scan) enter(dir int, n *node, st stat, h hint) {
	defer closeFD(dir)
	d := s.ix.open(n)
	hints := d.hints
	d.hints = nil
	if s.stopped() != nil {
		return
	}
	if h&(replaced|relist) == 0 {
		s.mu.Lock()
		s.set(n, st, touched)
		s.mu.Unlock()
		for name, h := range hints {
			s.visitName(dir, n, name, h, s.ix.excluded[d.path])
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
		if _, found := slices.BinarySearch(names, name); !found && !c.seen.absent() {
			s.fail(c, unix.ENOENT)
		}
	}
	excludedNames := s.ix.excluded[d.path]
	for _, name := range names {
		s.visitName(dir, n, name, hints[name]|h&replaced|touched, excludedNames)
	}
}

// list watches a directory and returns its names, unless it is to be left out.
func (s *scan) list(dir int, n *node, st stat) (names []string, ok bool) {
	fs := fileSystemOf(dir)
	if fs == kernelFS {
		s.leaveOut(n, st, excluded)
		return nil, false
	}
	// The watch comes first, so that no change falls between it and the listing.
	s.watch(dir, n, fs)
	names, err := listDir(dir)
	if err != nil {
		s.leaveOut(n, st, unreadable)
		s.fail(n, err)
		return nil, false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// A folder that was covered once stays so: a call must not get rid of what undo holds, or of a
	// mask, by editing an ignore file.
	wasCovered := n.seen.isDir() && (n.seen.omit == covered || len(n.dir.children) > 0)
	if !wasCovered && !n.dir.inGit && (n.parent != nil || !s.ix.live) && s.ix.git.isRebuildable(n.dir.path, names) {
		st.omit = rebuildable
		s.leave(n, st, touched)
		return nil, false
	}
	s.set(n, st, touched)
	return names, true
}

func (s *scan) watch(dir int, n *node, fs fileSystem) {
	if s.ix.watcher == nil {
		return
	}
	// Under the lock, or the old name of a moved directory could give up the watch that this call returns.
	s.mu.Lock()
	defer s.mu.Unlock()
	var watch int32
	if fs == localFS && len(s.ix.watches) < s.ix.store.maxWatches {
		if added, err := s.ix.watcher.add(dir); err == nil {
			watch = added
		}
	}
	s.ix.setWatch(n, watch)
	s.ix.polled.put(n, watch == 0)
}
