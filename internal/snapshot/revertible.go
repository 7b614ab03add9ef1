package snapshot

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/snapshot/disk"
)

// Revertible returns nil if undo could bring back the absolute path, and all below it, after a call
// that names it has deleted or overwritten it. Otherwise its error says why not. A path that does not
// exist and a folder that a build makes again count as revertible. root is the turn's project, or empty.
func (s *Store) Revertible(ctx context.Context, root, path string) error {
	root, path = realRoot(root), disk.RealName(path)
	st, err := disk.StatPath(path)
	switch {
	case err != nil:
		return fmt.Errorf("%s cannot be read: %w", path, err)
	case st.Absent() || st.Omit == disk.Special:
		return nil
	case rules.Within(path, root):
		ix := s.acquire(root, false)
		defer s.release(ix)
		err = ix.Revertible(ctx, path)
	default:
		err = s.revertibleOutside(ctx, path)
	}
	if err == nil && s.Opts.Load().Disabled {
		return errors.New("snapshots are switched off (snapshot.enabled)")
	}
	return err
}

func (s *Store) revertibleOutside(ctx context.Context, path string) error {
	if s.IsExcluded(path) {
		return fmt.Errorf("%s is left out of snapshots", path)
	}
	for _, inner := range s.Opts.Load().Exclude {
		if !rules.Within(inner, path) {
			continue
		}
		if st, err := disk.StatPath(inner); err != nil || !st.Absent() {
			return fmt.Errorf("%s is left out of snapshots", inner)
		}
	}
	if dir := filepath.Dir(path); unix.Access(dir, unix.W_OK) != nil {
		return fmt.Errorf("undo cannot write in %s", dir)
	}
	ix := s.NewIndex(path)
	if err := ix.Survey(ctx); err != nil {
		return err
	}
	return ix.Revertible(ctx, path)
}
