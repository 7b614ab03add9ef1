package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/snapshot/journal"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// maxDiffFile is the size above which a file is only said to differ.
const maxDiffFile = 1 << 20

// Diff calls f with the unified diff of each file that a turn changed, in git's form, and returns the
// turn's summary. A zero turn stands for the last one here that is in effect, and no paths for all.
func (s *Store) Diff(ctx context.Context, here Here, turn uint64, paths []string, f func(diff string) error) (journal.Summary, error) {
	t, err := s.turnToDiff(ctx, here, turn)
	if err != nil {
		return journal.Summary{}, err
	}
	release, err := s.Objects.Hold()
	if err != nil {
		return journal.Summary{}, err
	}
	defer release()
	contents, wanted := &objects.Reader{Objects: s.Objects}, claimOf(Request{Narrow: len(paths) > 0, Trees: paths})
	for _, path := range slices.Sorted(maps.Keys(t.Changes)) {
		c := t.Changes[path]
		if !c.Visible() || t.GitDirOf(path) != "" || !wanted.holds(path) {
			continue
		}
		name := strings.TrimPrefix(journal.ShortPath(path, t.Project), "/")
		for _, part := range diffParts(c) {
			if err := cmp.Or(ctx.Err(), f(diffOf(contents, name, part))); err != nil {
				return journal.Summary{}, err
			}
		}
	}
	return t.Summary(), nil
}

func (s *Store) turnToDiff(ctx context.Context, here Here, number uint64) (*journal.Turn, error) {
	if err := s.settle(ctx, here.Project); err != nil {
		return nil, err
	}
	if number != 0 {
		t, err := s.Journals.Load(number)
		if err == nil && (t == nil || t.Dropped != "") {
			err = t.NothingToUndo(number)
		}
		return t, err
	}
	for t, err := range s.turnsHere(here) {
		switch {
		case err != nil:
			return nil, err
		case t.Record != nil, t.Status == journal.Undone:
		case len(t.Changes) == 0:
			return nil, t.NothingToUndo(t.Number)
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

func diffOf(r *objects.Reader, name string, c objects.Change) string {
	var out strings.Builder
	oldName, newName := quoteName("a/"+name), quoteName("b/"+name)
	fmt.Fprintf(&out, "diff --git %s %s\n", oldName, newName)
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
