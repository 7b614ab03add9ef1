package journal

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/snapshot/disk"
	"github.com/efr-dev/efr/internal/snapshot/objects"
)

// randomCalls makes, edits, replaces, deletes and moves files, a tenth of them in a git directory.
func randomCalls(random *rand.Rand) (entries []Entry) {
	files, inodes := map[string]objects.State{}, uint64(0)
	fresh := func() objects.State {
		inodes++
		state := file(inodes, byte(random.Uint32()))
		state.ID[1] = byte(random.IntN(8))
		return state
	}
	path := func() string {
		n := random.IntN(2000)
		if n%10 == 0 {
			return fmt.Sprintf("/p/.git/%d", n)
		}
		return fmt.Sprintf("/p/d%d/%d", n%7, n)
	}
	for range 1500 {
		files[path()] = fresh()
	}
	for number := range uint64(3) {
		e := Entry{Call: number + 1}
		set := func(path string, state objects.State) {
			e.Changes, files[path] = append(e.Changes, change(path, files[path], state)), state
		}
		for range 200 {
			at, state := path(), fresh()
			switch old := files[at]; random.IntN(8) {
			case 0, 1:
				state = objects.State{}
			case 2, 3:
				state.Inode = cmp.Or(old.Inode, state.Inode)
			case 4:
				set(path(), old)
				state = objects.State{}
			case 5:
				e.Arrived = append(e.Arrived, at)
			}
			set(at, state)
		}
		entries = append(entries, e)
	}
	return entries
}

func journalOf(t *testing.T, entries ...Entry) *Journals {
	j := NewJournals(t.TempDir())
	j.Add(1, &Header{Project: "/p"}, entries...)
	return j
}

func TestCountingGivesTheNumbersOfTheFullDelta(t *testing.T) {
	numbers := func(turn *Turn) string {
		s := turn.Summary()
		return fmt.Sprint(s.Brief(turn.Delta).Files, len(s.Deleted)+s.tally.deleted, s.Moved, s.Lost, s.Git)
	}
	for seed := range uint64(30) {
		j := journalOf(t, randomCalls(rand.New(rand.NewPCG(seed, 0)))...)
		full, err := j.Load(1)
		counted, countErr := j.loadCounted(1)
		if err != nil || countErr != nil {
			t.Fatal(err, countErr)
		}
		if numbers(counted) != numbers(full) || len(counted.Changes) >= len(full.Changes) {
			t.Errorf("seed %d: %d changes give %s, and all %d give %s", seed, len(counted.Changes), numbers(counted), len(full.Changes), numbers(full))
		}
		brief := counted.Summary().Brief(counted.Delta)
		if i := slices.IndexFunc(full.Changes, func(c *Change) bool { return !brief.MayHold(c.Path()) }); i >= 0 {
			t.Errorf("seed %d: %s is in none of %q", seed, full.Changes[i].Path(), brief.Folders)
		}
	}
}

func TestTheSummaryOfALargeDeleteListsOnlyWhatItNames(t *testing.T) {
	var none objects.State
	e := call(1, change("/p/d", objects.State{Stat: disk.Stat{Mode: unix.S_IFDIR, Inode: 1}}, none))
	for i := range uint64(5000) {
		e.Changes = append(e.Changes, change(fmt.Sprintf("/p/d/%04d", i), file(i+2, 'x'), none))
	}
	e.Changes = append(e.Changes, change("/p/d/Makefile", file(9999, 'x'), none))
	j := journalOf(t, e)
	if err := j.Flush(); err != nil {
		t.Fatal(err)
	}
	s, err := j.Summary(1)
	const want = "turn 1 deleted 5001 files (d/0000, d/0001, d/0002, …); efr undo reverts this turn"
	if err != nil || s.String() != want || len(s.Files) > 20 || !slices.Contains(s.Files, "/p/d/Makefile") {
		t.Errorf("the summary is %q with %d files, %v", s, len(s.Files), err)
	}
}
