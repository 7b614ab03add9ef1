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
)

// maxDiffFile is the size above which a file is only said to differ.
const maxDiffFile = 1 << 20

// Diff calls f with the unified diff of each file that a turn changed, in git's form, and returns the
// turn's summary. A zero turn stands for the last one here that is in effect, and no paths for all.
func (s *Store) Diff(ctx context.Context, here Here, turn uint64, paths []string, f func(diff string) error) (Summary, error) {
	t, err := s.turnToDiff(ctx, here, turn)
	if err != nil {
		return Summary{}, err
	}
	release, err := s.objects.hold()
	if err != nil {
		return Summary{}, err
	}
	defer release()
	objects, wanted := &reader{objects: s.objects}, claimOf(Request{Narrow: len(paths) > 0, Trees: paths})
	for _, path := range slices.Sorted(maps.Keys(t.changes)) {
		c := t.changes[path]
		if !c.visible() || t.gitDirOf(path) != "" || !wanted.holds(path) {
			continue
		}
		name := strings.TrimPrefix(shortPath(path, t.Project), "/")
		for _, part := range diffParts(c) {
			if err := cmp.Or(ctx.Err(), f(diffOf(objects, name, part))); err != nil {
				return Summary{}, err
			}
		}
	}
	return t.summary(), nil
}

func (s *Store) turnToDiff(ctx context.Context, here Here, number uint64) (*turn, error) {
	if err := s.settle(ctx, here.Project); err != nil {
		return nil, err
	}
	if number != 0 {
		t, err := s.journals.load(number)
		if err == nil && (t == nil || t.dropped != "") {
			err = t.nothingToUndo(number)
		}
		return t, err
	}
	for t, err := range s.turnsHere(here) {
		switch {
		case err != nil:
			return nil, err
		case t.Record != nil, t.status == Undone:
		case len(t.changes) == 0:
			return nil, t.nothingToUndo(t.number)
		default:
			return t, nil
		}
	}
	return nil, errors.New("no turn here has changes that are in effect; efr undo --list shows the turns")
}

// diffParts returns a change as git would have it: directories do not show, and a change of type is a
// deletion and a creation.
func diffParts(c change) []change {
	for _, s := range []*state{&c.Before, &c.After} {
		if !s.holdsData() {
			*s = state{}
		}
	}
	switch {
	case c.Before.absent() && c.After.absent():
		return nil
	case c.Before.absent() || c.After.absent() || c.Before.kind() == c.After.kind():
		return []change{c}
	}
	return []change{{Before: c.Before}, {After: c.After}}
}

func diffOf(r *reader, name string, c change) string {
	var out strings.Builder
	oldName, newName := quoteName("a/"+name), quoteName("b/"+name)
	fmt.Fprintf(&out, "diff --git %s %s\n", oldName, newName)
	switch {
	case c.Before.absent():
		oldName = "/dev/null"
		fmt.Fprintf(&out, "new file mode %06o\n", gitMode(c.After))
	case c.After.absent():
		newName = "/dev/null"
		fmt.Fprintf(&out, "deleted file mode %06o\n", gitMode(c.Before))
	case c.Before.mode != c.After.mode:
		fmt.Fprintf(&out, "old mode %06o\nnew mode %06o\n", c.Before.mode, c.After.mode)
	}
	if c.Before.sameContent(c.After) {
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

func gitMode(s state) uint32 {
	if s.isLink() {
		return unix.S_IFLNK
	}
	return s.mode
}

func textOf(r *reader, s state) (string, error) {
	var text strings.Builder
	switch {
	case s.absent():
	case !s.stored():
		return "", errors.New("left out of snapshots")
	case s.size > maxDiffFile:
		return "", errors.New("too large to show")
	case r.copyTo(&text, s) != nil:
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
