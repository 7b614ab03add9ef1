package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/journal"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// maxDiffFile is the size above which a file is only said to differ.
const maxDiffFile = 1 << 20

// Diff calls f with the unified diff of each file that a turn changed, in git's form, and returns the
// turn's brief. A zero turn stands for the last one here that is in effect, and no paths for all.
func (s *Store) Diff(ctx context.Context, here Here, turn uint64, paths []string, f func(diff string) error) (journal.Brief, error) {
	t, err := s.turnToDiff(ctx, here, turn)
	if err != nil {
		return journal.Brief{}, err
	}
	release, err := s.Objects.Hold()
	if err != nil {
		return journal.Brief{}, err
	}
	defer release()
	d := differ{Turn: t, contents: &objects.Reader{Objects: s.Objects}, wanted: claimOf(Request{Narrow: len(paths) > 0, Trees: paths}), send: f}
	return t.Summary().Brief(t.Delta), d.all(ctx)
}

// differ writes a turn's changes as a patch.
type differ struct {
	*journal.Turn
	contents *objects.Reader
	wanted   claim
	send     func(diff string) error
	// changed holds the paths now that have a change of their own.
	changed map[string]bool
}

func (d *differ) name(path string) string {
	return strings.TrimPrefix(journal.ShortPath(path, d.Project), "/")
}

func (d *differ) all(ctx context.Context) error {
	d.changed = map[string]bool{}
	for _, c := range d.Changes {
		d.changed[c.Now] = true
	}
	for _, c := range d.Changes {
		if err := cmp.Or(ctx.Err(), d.change(ctx, c)); err != nil {
			return err
		}
	}
	return nil
}

// isRename reports whether git can show the move from one place to another as a rename.
func isRename(from, to *journal.Change) bool {
	return from != nil && to != nil && from.Before.Kind() == to.After.Kind() && from.After.Absent() && to.Before.Absent()
}

func (d *differ) change(ctx context.Context, c *journal.Change) error {
	then, now := cmp.Or(c.Then, c.Now), c.Path()
	states := objects.Change{Before: c.Before, After: c.After}
	if isRename(c.MovedFrom, c) {
		then, states.Before = c.MovedFrom.Then, c.MovedFrom.Before
	}
	if d.GitDirOf(now) != "" || isRename(c, c.MovedTo) || (!d.wanted.includes(now) && !d.wanted.includes(then)) {
		return nil
	}
	for _, part := range diffParts(states) {
		if !part.Visible() && then == now {
			continue
		}
		if err := d.send(diffOf(d.contents, d.name(then), d.name(now), part)); err != nil {
			return err
		}
	}
	if c.MovedFrom != nil && c.After.IsDir() {
		return d.renamedFolder(ctx, c.MovedFrom.Then, now)
	}
	return nil
}

// renamedFolder names the files that went along with a folder. The journal does not list them, so they are
// those that the folder holds today.
func (d *differ) renamedFolder(ctx context.Context, then, now string) error {
	top := now
	if st, _ := disk.StatPath(now); !st.IsDir() { // then the turn may be undone
		top = then
	}
	return filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		oldPath, newPath := then+path[len(top):], now+path[len(top):]
		outside := entry != nil && (entry.Name() == ".git" || (!d.wanted.includes(oldPath) && !d.wanted.includes(newPath)))
		switch {
		case err != nil:
			return nil //nolint:nilerr // what is gone has no name to show
		case entry.IsDir() && path != top && (outside || d.IsRenamedFolder(newPath)):
			return filepath.SkipDir
		case entry.IsDir(), outside, d.changed[newPath]:
			return ctx.Err()
		}
		return d.send(diffHeading(d.name(oldPath), d.name(newPath)))
	})
}

func (s *Store) turnToDiff(ctx context.Context, here Here, number uint64) (*journal.Turn, error) {
	if err := s.settle(ctx, here.Project); err != nil {
		return nil, err
	}
	if number == 0 {
		last, err := s.lastInEffect(here)
		if err != nil {
			return nil, err
		}
		number = last.Number
	}
	t, err := s.Journals.Load(number)
	switch {
	case err != nil:
		return nil, err
	case t == nil:
		return nil, journal.Standing{Number: number}.NothingToUndo()
	case t.Dropped != "":
		return nil, t.NothingToUndo()
	}
	return t, nil
}

func (s *Store) lastInEffect(here Here) (*journal.Brief, error) {
	for t, err := range s.turnsHere(here) {
		switch {
		case err != nil:
			return nil, err
		case t.Record != nil, t.Status == journal.Undone:
		case !t.Changed:
			return nil, t.NothingToUndo()
		default:
			return t, nil
		}
	}
	return nil, errors.New("no turn here has changes that are in effect; efr undo --list shows the turns")
}

// diffParts returns a change as git would have it: directories do not show, and a change of type is a
// deletion and a creation.
func diffParts(c objects.Change) []objects.Change {
	for _, s := range []*objects.State{&c.Before, &c.After} {
		if !s.HoldsData() {
			*s = objects.State{}
		}
	}
	switch {
	case c.Before.Absent() && c.After.Absent():
		return nil
	case c.Before.Absent() || c.After.Absent() || c.Before.Kind() == c.After.Kind():
		return []objects.Change{c}
	}
	return []objects.Change{{Before: c.Before}, {After: c.After}}
}

func diffHeading(then, now string) string {
	heading := fmt.Sprintf("diff --git %s %s\n", quoteName("a/"+then), quoteName("b/"+now))
	if then != now {
		heading += fmt.Sprintf("rename from %s\nrename to %s\n", quoteName(then), quoteName(now))
	}
	return heading
}

func diffOf(r *objects.Reader, then, now string, c objects.Change) string {
	if c.Before.Absent() {
		then = now
	} else if c.After.Absent() {
		now = then
	}
	var out strings.Builder
	oldName, newName := quoteName("a/"+then), quoteName("b/"+now)
	out.WriteString(diffHeading(then, now))
	switch {
	case c.Before.Absent():
		oldName = "/dev/null"
		fmt.Fprintf(&out, "new file mode %06o\n", gitMode(c.After))
	case c.After.Absent():
		newName = "/dev/null"
		fmt.Fprintf(&out, "deleted file mode %06o\n", gitMode(c.Before))
	case c.Before.Mode != c.After.Mode:
		fmt.Fprintf(&out, "old mode %06o\nnew mode %06o\n", c.Before.Mode, c.After.Mode)
	}
	if c.Before.SameContent(c.After) {
		return out.String()
	}
	before, beforeErr := textOf(r, c.Before)
	after, afterErr := textOf(r, c.After)
	switch err := cmp.Or(beforeErr, afterErr); {
	case err != nil:
		fmt.Fprintf(&out, "Files %s and %s differ (%v)\n", oldName, newName, err)
	case strings.Contains(before, "\x00") || strings.Contains(after, "\x00"):
		fmt.Fprintf(&out, "Binary files %s and %s differ\n", oldName, newName)
	default:
		out.WriteString(udiff.Unified(oldName, newName, before, after))
	}
	return out.String()
}

func gitMode(s objects.State) uint32 {
	if s.IsLink() {
		return unix.S_IFLNK
	}
	return s.Mode
}

func textOf(r *objects.Reader, s objects.State) (string, error) {
	var text strings.Builder
	switch {
	case s.Absent():
	case !s.Stored():
		return "", errors.New("left out of snapshots")
	case s.Size > maxDiffFile:
		return "", errors.New("too large to show")
	case r.CopyTo(&text, s) != nil:
		return "", errors.New("the copy in the snapshots is damaged or missing")
	}
	return text.String(), nil
}

// quoteName keeps a name with a line break or a quote in it from passing for more of the diff.
func quoteName(name string) string {
	if quoted := strconv.Quote(name); quoted[1:len(quoted)-1] != name {
		return quoted
	}
	return name
}
