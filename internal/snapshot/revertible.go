package snapshot

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/rules"
)

// Outside a project each call reads the trees that it names anew, and one word can name a whole disk.
const (
	maxOutsideEntries = 200_000
	maxOutsideBytes   = 8 << 30
)

// Revertible returns nil if undo could bring back the absolute path, and all below it, after a call
// that names it has deleted or overwritten it. Otherwise its error says why not. A path that does not
// exist and a folder that a build makes again count as revertible. root is the turn's project, or empty.
func (s *Store) Revertible(ctx context.Context, root, path string) error {
	root, path = realRoot(root), realName(path)
	st, err := statPath(path)
	switch {
	case err != nil:
		return fmt.Errorf("%s cannot be read: %w", path, err)
	case st.absent() || st.omit == special:
		return nil
	case rules.Within(path, root):
		err = s.current(ctx, root, func(ix *index) error { return ix.revertible(path) })
	default:
		err = s.revertibleOutside(ctx, path)
	}
	if err == nil && s.opts.Load().Disabled {
		return errors.New("snapshots are switched off (snapshot.enabled)")
	}
	return err
}

func (s *Store) revertibleOutside(ctx context.Context, path string) error {
	if s.isExcluded(path) {
		return fmt.Errorf("%s is left out of snapshots", path)
	}
	for _, inner := range s.opts.Load().Exclude {
		if !rules.Within(inner, path) {
			continue
		}
		if st, err := statPath(inner); err != nil || !st.absent() {
			return fmt.Errorf("%s is left out of snapshots", inner)
		}
	}
	if dir := filepath.Dir(path); unix.Access(dir, unix.W_OK) != nil {
		return fmt.Errorf("undo cannot write in %s", dir)
	}
	ix := s.newIndex(path)
	if err := ix.survey(ctx); err != nil {
		return err
	}
	return ix.revertible(path)
}

func (s *Store) isExcluded(path string) bool {
	return slices.ContainsFunc(s.opts.Load().Exclude, func(dir string) bool { return rules.Within(path, dir) })
}

// survey walks a tree outside the project, and refuses one that is too large to store for one call.
func (ix *index) survey(ctx context.Context) error {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	ix.limit = maxOutsideEntries
	err := ix.refresh(ctx)
	ix.limit = 0
	var size int64
	for n := range ix.root.all() {
		if n.seen.omit == covered {
			size += n.seen.size
		}
	}
	if errors.Is(err, errTooMany) || size > max(maxOutsideBytes, ix.opts.MaxUntrackedFile) {
		return fmt.Errorf("%s is too large for a snapshot outside a project", ix.path)
	}
	return err
}

// revertible looks for something at or below path that a snapshot would lack.
func (ix *index) revertible(path string) error {
	top, exact := ix.nearest(relative(ix.path, path))
	if !exact && top.seen.omit == covered {
		return nil
	}
	lacking := nodeSet{}
	for n := range ix.omitted {
		lacking.put(n, n.seen.omit != rebuildable && n.seen.omit != special && n.under(top))
	}
	for _, l := range ix.sorted(maps.Keys(lacking)) {
		st := l.node.seen
		if st.omit == covered {
			st.omit = unreadable // it looked readable, but reading it failed
		}
		if st.omit != tooLarge || !ix.git.isOutput(l.path) {
			return fmt.Errorf("%s %s", l.path, st.why())
		}
	}
	return nil
}
