package snapshot

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/snapshot/objects"
	"github.com/efr-dev/efr/internal/snapshot/snapshottest"
	"github.com/efr-dev/efr/internal/snapshot/undo"
)

func TestAMoveComesBackAsARename(t *testing.T) {
	t.Parallel()
	const identity = "stat -c '%n %i %Y %h' f d d/in d/in/x"
	for _, line := range []string{
		"mv f g; mv d e", "mkdir -p new/er; mv f d new/er", "mv f t; mv d f; mv t d", "mv d/in in; mv d in/d; mv f in/d/f", "mv f d ../out",
	} {
		w := newWorld(t, "mkdir -p d/in ../out; echo 1 >f; echo 2 >d/in/x; ln f ../link; touch -d 2020-01-01 f d/in/x d/in").trustWatch()
		before, want := w.picture(), w.sh(identity+" | grep -v '^d '; stat -c %i d")
		rig.Must(t, unix.Setxattr(w.path("f"), "user.tag", []byte("red"), 0))
		request := w.request()
		request.Trees = []string{w.home + "/out"}
		w.call(request, line)
		after := w.picture()
		w.wantSkipped(w.undo(), 0)
		w.wantPicture(line, before)
		if _, err := unix.Getxattr(w.path("f"), "user.tag", nil); err != nil {
			t.Errorf("%s: the attribute is gone: %v", line, err)
		}
		if got := w.sh(identity + " | grep -v '^d '; stat -c %i d"); got != want && !strings.HasPrefix(line, "mv d/in") {
			t.Errorf("%s: the files are\n%swant\n%s", line, got, want)
		}
		w.wantSkipped(w.redo(), 0)
		w.wantPicture("the redo of "+line, after)
	}
}

func TestAMoveWhoseOldPlaceIsTakenIsLeftWhole(t *testing.T) {
	t.Parallel()
	for setup, read := range map[string]string{"echo old >notes": "cat notes.old", "mkdir notes; echo old >notes/a": "cat notes.old/a"} {
		w := newWorld(t, setup)
		w.run("mv notes notes.old")
		w.sh("echo mine >notes")
		w.wantSkipped(w.undo(), undo.Conflict, "notes", "notes.old")
		w.wantOutput(read+"; cat notes", "old mine")
		w.do(undo.Action{Force: true})
		w.wantOutput(strings.Replace(read, ".old", "", 1)+"; ls", "old notes")
		w.redo()
		w.wantOutput(read+"; cat notes", "old mine")
	}
}

func TestARenamedFolderThatIsDeletedLaterComesBack(t *testing.T) {
	t.Parallel()
	for _, calls := range []string{"mv notes old", "echo 1 >>notes/n; touch notes/new | mv notes mid | mv mid old; rm old/sub/s; touch old/late"} {
		for later, extra := range map[string]string{"rm -r old": "", "rm -r old; mkdir old; touch old/z": "rm old/z; rmdir old"} {
			w := newWorld(t, "mkdir -p notes/sub; echo keep >notes/n; echo s >notes/sub/s; ln -s n notes/link")
			before, turn := w.picture(), w.request()
			for script := range strings.SplitSeq(calls, " | ") {
				w.call(turn, script)
			}
			w.sh(later)
			w.begin(w.request()).Cancel()
			rig.Must(t, w.collect(t.Context(), objects.MuchWaste))
			after := w.picture()
			w.wantSkipped(w.undo(), 0)
			w.wantSkipped(w.redo(), 0)
			w.wantPicture("the redo of "+calls, after)
			w.do(undo.Action{Paths: []string{w.path("notes")}})
			w.sh(extra)
			w.wantPicture(calls+", then "+later, before)
		}
	}
}

func TestAnotherFolderIsNotMovedBackInPlaceOfALargeOne(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "mkdir big; cd big; touch $(seq 5100)").trustWatch()
	w.inOrder = true
	before := w.picture()
	w.run("mv big old")
	w.run("rm -r old")
	w.undo()
	w.wantSkipped(w.undo(), 0)
	w.wantPicture("after the undos of the delete and the move", before)

	w.run("mv big old")
	w.sh("rm -r old; mkdir old; touch old/1")
	w.wantSkipped(w.undo(), undo.Conflict, "big", "old")
	w.wantOutput("ls", "old")
	w.wantSkipped(w.do(undo.Action{Force: true}), 0)
	w.wantOutput("ls . big", ".: big big: 1")
}

func TestWhatALaterTurnHasMovedWaitsForThatTurn(t *testing.T) {
	t.Parallel()
	for _, first := range []string{"mv file d/b", "mv folder d/b", "echo new >d/b"} {
		for _, later := range [][]string{{"mv d/b c", "mv c e"}, {"mv d e"}} {
			w := newWorld(t, "mkdir d folder; echo 1 | tee file folder/x").trustWatch()
			w.inOrder = true
			before := w.picture()
			for _, line := range append([]string{first}, later...) {
				w.run(line)
			}
			after, want := w.picture(), fmt.Sprintf("turn %d has moved it to e", 1+len(later))
			for _, force := range []bool{true, false} {
				plan, err := w.Plan(t.Context(), undo.Action{Turn: 1, Force: force})
				rig.Must(t, err)
				if plan.Complete || !slices.ContainsFunc(plan.Skipped, func(s undo.Skip) bool { return strings.HasPrefix(s.Reason, want) }) {
					t.Errorf("%s, then %q: skipped %+v", first, later, plan.Skipped)
				}
			}
			w.do(undo.Action{Turn: 1})
			w.wantPicture("after the undo out of order", after)
			for range len(later) + 1 {
				w.wantSkipped(w.undo(), 0)
			}
			w.wantPicture("after the undos in order", before)
		}
	}
}

func TestAMoveAndAnEditInOneCallAreOneUnit(t *testing.T) {
	t.Parallel()
	for _, line := range []string{"mv a z; sed -i s/o/O/ z", "sed -i s/o/O/ a; mv a z", "mv a m; sed -i s/o/O/ m; mv m z; sed -i s/d/D/ z"} {
		w := newWorld(t, "echo old >a")
		w.run(line)
		w.sh("echo mine >>z")
		w.wantSkipped(w.undo(), undo.Conflict, "a", "z")
		w.wantOutput("ls", "z")
		w.wantSkipped(w.do(undo.Action{Force: true}), 0)
		w.wantOutput("ls; cat a", "a old")
	}
}

func TestAnUndoThatAsksForAMoveIsTriedAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "echo a >a")
	w.run("echo earlier >b")
	w.run("rm a; mkdir a; echo 1 >a/x")
	w.sh("echo mine >a/m")
	w.wantSkipped(w.undo(), undo.Kept, "a")
	w.sh("mv a ../away")
	w.wantSkipped(w.undo(), 0)
	w.wantOutput("cat a b", "a earlier")
}

func TestAFileThatWasMovedInStaysUnderAnyName(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "echo a >~/a; echo b >~/b; echo c >~/c; sleep 0.05")
	request := w.request()
	w.call(request, "mv ~/a ~/b ~/c .; echo made >made")
	w.call(request, "mv a renamed; sed -i s/b/B/ b; rm c; sleep 0.05")
	w.call(request, "mv made made2")
	w.wantSkipped(w.do(undo.Action{Force: true}), undo.Kept, "b", "renamed")
	w.wantOutput("grep . *", "b:B c:c renamed:a")
}

func TestAFileThatLeftACopyInItsPlaceIsNoOnlyCopy(t *testing.T) {
	t.Parallel()
	for _, line := range []string{"mv a old; cp -r old a", "mv a/f old; cp old a/f"} {
		w := newWorld(t, "mkdir a; echo 1 >a/f; sleep 0.05")
		before := w.picture()
		w.run(line)
		w.wantSkipped(w.undo(), 0)
		w.wantPicture(line, before)
	}
}

func TestARenamedFolderIsOneEntry(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "mkdir -p d/in; cd d/in; for i in $(seq 300); do echo $i >$i; done; sleep 0.05").trustWatch()
	before := w.picture()
	request := w.request()
	w.call(request, "echo x >d/in/1")
	w.call(request, "mkdir old; mv d old/e")
	w.call(request, "rm old/e/in/2; mkdir -p d/in; echo new >d/in/3")
	if size := sizeOf(w.Journals.Path(1)); size > 10_000 {
		t.Errorf("the journal takes %d bytes", size)
	}
	if line, _ := w.Changed(1); !strings.Contains(line.String(), "moved 1 folder (old/e)") {
		t.Errorf("the turn closes with %q", line)
	}
	var patch strings.Builder
	_, err := w.Diff(t.Context(), w.here(), 0, []string{w.path("old/e/in/7")}, func(diff string) error { _, err := patch.WriteString(diff); return err })
	if want := "diff --git a/d/in/7 b/old/e/in/7\nrename from d/in/7\nrename to old/e/in/7\n"; err != nil || patch.String() != want {
		t.Errorf("the diff is %q, %v", &patch, err)
	}
	// The index's log has the rename as one entry too, and the collector must read it so.
	w.reopen()
	rig.Must(t, w.collect(t.Context(), objects.AnyWaste))
	w.run("rm -r old")
	w.undo()
	w.wantSkipped(w.undo(), 0)
	w.wantPicture("after the undos", before)
}

func TestADiffOfMovesAppliesWithGit(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "mkdir -p d/in; seq 1 >f; seq 2 >d/a; seq 3 >d/in/b; seq 4 >d/gone; cp -a . ../copy")
	w.run("mv f g; mv d e; echo more >>e/a; rm e/gone; echo new >e/new")
	var patch strings.Builder
	_, err := w.Diff(t.Context(), w.here(), 0, nil, func(diff string) error { _, err := patch.WriteString(diff); return err })
	rig.Must(t, err)
	w.sh("cd ../copy; git apply <<'END'\n" + patch.String() + "END")
	w.wantPicture(patch.String(), snapshottest.Take(t, w.home+"/copy"))
}

func TestACrashBetweenTheJournalAndTheIndexKeepsAMove(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "mkdir d; echo 1 >d/a")
	before := w.picture()
	call := w.begin(w.request())
	call.heartbeat.stop()
	w.sh("cp -a ../store/indexes ../indexes; mv d e")
	rig.Must(t, call.step(false))
	w.sh("cp ../indexes/* ../store/indexes")
	w.reopen()
	w.undo()
	w.wantPicture("after the undo", before)
}

func TestNamedPathsComeBackAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "git init -q; mkdir .state d; echo 0 | tee a b gone m d/x .state/a .state/b; git add a b gone; git commit -qm first")
	w.run("echo 1 | tee a b; git rm -q gone; git commit -qam turn; rm .state/a; mv m n; mv d e; rm e/x")
	w.run("echo 2 >a")
	w.sh("git commit -qm mine --allow-empty; echo mine | tee .state/b n")
	named := func(rel string) *undo.Plan { return w.do(undo.Action{Paths: []string{w.path(rel)}}) }
	for _, rel := range []string{"a", "a", "gone", ".state/a", "m", "d/x"} {
		w.wantSkipped(named(rel), 0)
	}
	w.wantOutput("cat a b gone .state/* m n e/x; git log --format=%s", "0 1 0 0 mine 0 mine 0 mine turn first")
	_, err := w.Choose(t.Context(), w.here(), undo.Action{Paths: []string{w.path("a")}})
	wantError(t, err, "no turn here has changed a")
	w.redo()
	w.wantOutput("cat a; ls", "1 a b e n")
	if next := w.undo(); next.Turn != 1 {
		t.Errorf("the next undo takes turn %d", next.Turn)
	}
}

func TestARewindIsOneStepThatCanBeTakenBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, snapshottest.Repository)
	w.inOrder = true
	w.run("echo earlier >earlier")
	before, gitBefore := w.picture(), w.sh(snapshottest.GitState)
	w.run("git commit -qam two; mv src lib")
	w.run("echo undone >lib/a.c")
	w.undo()
	other := w.request()
	other.Conversation = "two"
	w.call(other, "echo theirs >../theirs")
	w.run("git add -A; git commit -qm three; rm -r lib/deep")
	after, gitAfter := w.picture(), w.sh(snapshottest.GitState)

	plan := w.rewind(2)
	wantCommits(t, plan, "two", "three")
	w.wantPicture("after the rewind", before)
	if got := w.sh(snapshottest.GitState); got != gitBefore || !plan.Complete {
		t.Errorf("git says\n%s\nbut said\n%s", got, gitBefore)
	}
	if next, err := w.Choose(t.Context(), w.here(), undo.Action{}); next.Turn != 1 {
		t.Errorf("the next undo takes turn %d: %v", next.Turn, err)
	}
	w.run("echo new >earlier")
	w.rewind(plan.RecordedAs)
	w.wantPicture("after the rewind was taken back", after)
	if got := w.sh(snapshottest.GitState); got != gitAfter {
		t.Errorf("git says\n%s\nbut said\n%s", got, gitAfter)
	}
	if next, err := w.Choose(t.Context(), w.here(), undo.Action{}); next.Turn != 6 {
		t.Errorf("the next undo takes turn %d: %v", next.Turn, err)
	}
}

func TestTheListHasTheProjectsEarlierConversationsAndNoDeletedPrompt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	old := w.request()
	old.Conversation, old.Label, old.Beyond = "old", "CANARY", []string{"upload (CANARY)"}
	w.call(old, "touch $(seq 900)")
	w.run("touch b")
	list, err := w.List(t.Context(), w.here(), 10, false)
	if err != nil || len(list) != 2 || list[1].Label != "CANARY" {
		t.Errorf("List = %+v, %v", list, err)
	}
	rig.Must(t, w.Unlabel([]string{"old"}))
	list, err = w.List(t.Context(), w.here(), 10, false)
	if err != nil || len(list) != 2 || list[1].Label == "CANARY" {
		t.Errorf("List = %+v, %v", list, err)
	}
	w.wantOutput("grep -rl CANARY ../store || true", "")
	if plan := w.do(undo.Action{Turn: 1}); len(plan.Later) != 1 {
		t.Errorf("the later turns are %v", plan.Later)
	}
	w.wantOutput("ls", "b")
}

func TestAnUndoThatTakesNothingBackIsNotDone(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ turn, user string }{{"mv notes notes.old", "mkdir notes; echo new >notes/x"}, {"mv ~/only in", "true"}} {
		w := newWorld(t, "mkdir notes; echo n >notes/n; echo only >~/only; sleep 0.05")
		w.run("echo work >earlier")
		w.run(c.turn)
		w.sh(c.user)
		for _, force := range []bool{false, true, true, false} {
			if plan := w.do(undo.Action{Force: force}); plan.Turn != 2 || plan.Settles {
				t.Fatalf("after %s the undo took turn %d, and counts as done: %t", c.turn, plan.Turn, plan.Settles)
			}
		}
	}
}

func TestWhatMayBeMadeOfADeletedFileStaysUntilThatIsBack(t *testing.T) {
	t.Parallel()
	for line, made := range map[string]string{"mv a b; sed -i s/o/O/ b": "b", "gzip a": "a.gz"} {
		w := newWorld(t, "echo only >a")
		w.run(line)
		w.sh("echo mine >a")
		w.wantSkipped(w.undo(), undo.Conflict, "a", made)
		w.wantSkipped(w.do(undo.Action{Force: true}), 0)
		w.wantOutput("ls; cat a", "a only")
	}
}

func TestPathsOfDifferentTurnsAreRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "echo 0 | tee a b untouched")
	w.run("echo 1 >a")
	w.run("echo 1 >b")
	_, err := w.Choose(t.Context(), w.here(), undo.Action{Paths: []string{w.path("a"), w.path("b")}})
	wantError(t, err, "turn 2 last changed b and turn 1 last changed a")
	w.do(undo.Action{Paths: []string{w.path("untouched"), w.path("a")}})
	w.wantOutput("cat a b", "0 1")
}
