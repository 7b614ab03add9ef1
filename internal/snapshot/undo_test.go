package snapshot

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/snapshot/objects"
	"github.com/efr-dev/efr/internal/snapshot/snapshottest"
	"github.com/efr-dev/efr/internal/snapshot/undo"
)

func TestCasesComeBack(t *testing.T) {
	template := newWorld(t, snapshottest.Repository)
	for _, c := range snapshottest.Cases {
		t.Run(c.Name, func(t *testing.T) {
			w := newWorld(t, "cp -a "+template.root+"/. .; git update-index -q --refresh || true\n"+c.Setup)
			before, gitBefore := w.picture(), w.sh(snapshottest.GitState)
			w.run(c.Line)
			after := w.picture()
			w.sh("git status >/dev/null 2>&1 || true") // as a prompt does; it rewrites the index
			if plan := w.undo(); len(plan.Skipped) > 0 {
				t.Errorf("the undo skipped %+v", plan.Skipped)
			}
			w.wantPicture("after the undo", before)
			if got := w.sh(snapshottest.GitState); got != gitBefore {
				t.Errorf("git says\n%s\nbut said\n%s", got, gitBefore)
			}
			if plan := w.redo(); len(plan.Skipped) > 0 {
				t.Errorf("the redo skipped %+v", plan.Skipped)
			}
			w.wantPicture("after the redo", after)
			w.undo()
			w.wantPicture("after the second undo", before)
		})
	}
}

func TestRandomTurnsComeBack(t *testing.T) {
	for seed := range uint64(seeds(12)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 1))
			w := newWorld(t, snapshottest.RandomLine(r, 25)).trustWatch()
			pictures := []snapshottest.Picture{w.picture()}
			for range 4 {
				req := w.request()
				for range 1 + r.IntN(2) {
					w.call(req, fmt.Sprintf("echo %d > turn; %s", req.Turn, snapshottest.RandomLine(r, 10)))
				}
				pictures = append(pictures, w.picture())
				if r.IntN(4) == 0 {
					w.reopen()
				}
			}
			rig.Must(t, w.collect(t.Context(), objects.MuchWaste))
			// Back to the start, and then to and fro.
			for step, at := 0, 4; step < 12; step++ {
				if at == 4 || (at > 0 && (step < 4 || r.IntN(3) == 0)) {
					w.wantSkipped(w.undo(), 0)
					at--
				} else {
					w.wantSkipped(w.redo(), 0)
					at++
				}
				w.wantPicture(fmt.Sprintf("step %d, after turn %d", step, at), pictures[at])
			}
		})
	}
}

func TestUndoLeavesTheUsersChanges(t *testing.T) {
	w := newWorld(t, "echo 1 | tee a b c d untouched")
	req := w.request()
	w.call(req, "echo 2 | tee a b c d; mkdir new; echo 2 > new/x")
	w.sh("echo between > c; echo between > untouched")
	w.call(req, "echo 3 >> c")
	w.sh("echo mine > b; rm d; echo mine > new/mine")
	mine := w.picture()

	plan := w.undo()
	w.wantOutput("cat a b c untouched; ls . new", "1 mine between 3 between .: a b c new untouched new: mine")
	if len(plan.Skipped) != 4 || !strings.Contains(plan.Tell(), "Left as they are: b, c, d, new.") {
		t.Errorf("the model is told %q", plan.Tell())
	}

	w.wantSkipped(w.do(undo.Action{Force: true}), undo.Kept, "new")
	w.wantOutput("cat a b c d new/mine", "1 1 1 1 mine")
	w.redo()
	w.wantPicture("after the redo of a forced undo", mine)
}

func TestUndoNeverDeletesWhatWasLeftOut(t *testing.T) {
	w := newWorld(t, "printf '*.bin\nnode_modules\n' > .gitignore; truncate -s 11M gone.bin; echo small > grown.bin")
	w.run("truncate -s 12M new.bin grown.bin; : >gone.bin; rm gone.bin; mkdir node_modules; echo x > node_modules/x")
	plan := w.do(undo.Action{Force: true})
	w.wantOutput("ls . node_modules; cat grown.bin", ".: grown.bin new.bin node_modules node_modules: x small")
	if got := fmt.Sprint(plan.Skipped); len(plan.Skipped) != 3 || plan.Skipped[0].Cause != undo.Lost || !strings.Contains(got, "too large") {
		t.Errorf("skipped %s", got)
	}
	w.redo()
	w.wantOutput("stat -c %s grown.bin", fmt.Sprint(12<<20))
}

func TestUndoKeepsTheOnlyCopyOfAMovedFile(t *testing.T) {
	w := newWorld(t, "echo '*.bin' > .gitignore; truncate -s 11M big.bin")
	w.run("mv big.bin big.dat; echo more >> big.dat")
	w.undo()
	w.wantOutput("ls", "big.dat")
}

func TestUndoNeverWritesThroughALink(t *testing.T) {
	const setup = "mkdir src ../outside; echo old > src/a; echo old > b; echo old > c; echo old > ../outside/c; echo precious | tee ../outside/a ../outside/b; chmod 600 c"
	w := newWorld(t, setup)
	outside := snapshottest.Take(t, filepath.Join(w.home, "outside"))
	before := w.picture()
	w.run("rm -r src b c; ln -s ../outside src; ln -s ../outside/b b; ln ../outside/c c")
	w.undo()
	w.wantPicture("after the undo", before)

	// A link that a later turn planted is no part of the turn that is undone.
	w.run("rm src/a")
	w.run("rmdir src; ln -s ../outside src")
	w.wantSkipped(w.do(undo.Action{Turn: w.turn - 1, Force: true}), undo.Kept, "src/a")

	if diff := snapshottest.Take(t, filepath.Join(w.home, "outside")).Differences(outside); diff != "" {
		t.Error(diff)
	}
}

func TestProjectRootComesBack(t *testing.T) {
	for _, line := range []string{"cd ..; rm -rf app", "cd ..; mv app old; mkdir app; echo x > app/x", "cd ..; mv app old; ln -s old app"} {
		w := newWorld(t, "mkdir src; echo 1 > src/a").trustWatch()
		before := w.picture()
		w.run(line)
		w.do(undo.Action{Turn: 1})
		w.wantPicture(line, before)
		w.run("echo 2 > src/a")
		w.undo()
		w.wantPicture("a turn after "+line, before)
	}
}

func TestWorktreeWithSharedGitDir(t *testing.T) {
	w := newWorld(t, "cd ..; git init -q main; cd main; git commit -qm first --allow-empty; git worktree add -q ../app; echo x > ../app/x; git -C ../app add x")
	before := w.sh(snapshottest.GitState)
	w.run("git commit -qm x; git branch extra")
	w.undo()
	if got := w.sh(snapshottest.GitState); got != before {
		t.Errorf("git says\n%s\nbut said\n%s", got, before)
	}
}

func TestUndoKeepsARepositoryThatMovedOn(t *testing.T) {
	for _, setup := range []string{"", "git init -q; git commit -qm first --allow-empty"} {
		w := newWorld(t, setup)
		w.run("git init -q; git switch -qc work; echo x > x; git add x; git commit -qm turn")
		w.sh("echo y > y; git add y; git commit -qm mine")
		w.undo()
		w.wantOutput("git fsck --no-progress 2>&1 | grep -v ^notice || true; git log -2 --format=%s; git branch --show-current", "mine turn work")
	}
}

func TestGitStatusIsNoChange(t *testing.T) {
	w := newWorld(t, snapshottest.Repository+"touch -d 2020-01-01 README.md")
	w.run("cp .git/index ../index; git status; ! cmp .git/index ../index")
	if summary, err := w.Changed(w.turn); err != nil || summary.String() != "" {
		t.Errorf("Changed = %q, %v", summary, err)
	}
}

func TestNamedPathsOutsideTheProject(t *testing.T) {
	w := newWorld(t, "mkdir -p ../out/tree/in node_modules; cd ../out; echo 1 | tee notes other tree/in/x ../app/node_modules/i.js; echo node_modules > ../app/.gitignore")
	out := filepath.Join(w.home, "out")
	req := w.request()
	req.Paths = []string{out + "/notes", out + "/new/deep/file", out, "/dev/null", w.path("node_modules/i.js")}
	req.Trees, req.Beyond = []string{out + "/tree"}, []string{"upload (git push)"}
	w.call(req, "cd ../out; mkdir -p new/deep; echo 2 | tee notes other new/deep/file ../app/node_modules/i.js; rm -r tree; chmod 700 .")
	req = w.request()
	req.Beyond = []string{"upload (curl)"}
	w.call(req, "true")
	plan := w.undo()
	w.wantOutput("cd ../out; ls; cat notes other tree/in/x ../app/node_modules/i.js; stat -c %a .", "notes other tree 1 2 1 1 755")
	if !strings.Contains(plan.Tell(), "Not taken back: upload (git push); upload (curl), in turn 2.") {
		t.Errorf("the model is told %q", plan.Tell())
	}
}

func TestOverlappingCalls(t *testing.T) {
	for name, otherProject := range map[string]string{"one project": ".", "nested projects": "sub"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "mkdir sub; cd sub; echo 1 | tee early both late")
			first := w.begin(w.request())
			w.sh("echo 2 > sub/early")
			other := w.request()
			other.Conversation, other.Project = "two", w.path(otherProject)
			w.call(other, "echo 2 > sub/both")
			w.sh("echo 2 > sub/late")
			_, err := w.Plan(t.Context(), undo.Action{Turn: 1})
			if otherProject == "." {
				wantError(t, err, "still running")
			}
			rig.Must(t, first.End())
			w.wantSkipped(w.undo(), undo.Conflict, "sub/both")
			w.wantSkipped(w.do(undo.Action{Turn: 2}), undo.Conflict, "sub/both")
			w.wantOutput("cd sub; cat early both late", "1 2 1")
			w.do(undo.Action{Turn: 2, Force: true})
			w.wantOutput("cat sub/both", "1")
		})
	}
}

func TestOverlappingCallsOfOneTurn(t *testing.T) {
	w := newWorld(t, "echo 1 > a")
	req := w.request()
	outer := w.begin(req)
	w.sh("echo 2 > a")
	w.call(req, "echo 3 > a")
	w.call(req, "echo 4 > a")
	w.sh("echo 5 > a")
	rig.Must(t, outer.End())
	w.wantSkipped(w.undo(), 0)
	w.wantOutput("cat a", "1")
}

func TestChoose(t *testing.T) {
	w := newWorld(t, "mkdir ../other ../third")
	other := filepath.Join(w.home, "other")
	for i, req := range []Request{
		{Conversation: "one", Project: w.root}, {Conversation: "phone", Project: w.root},
		{Conversation: "one", Project: other}, {Conversation: "two", Project: other},
	} {
		req.Turn = uint64(i + 1)
		w.call(req, fmt.Sprintf("touch %s/%d", req.Project, req.Turn))
	}
	w.call(Request{Turn: 5, Conversation: "one", Project: w.root}, "true")
	for here, want := range map[Here]uint64{
		{"one", w.root}: 1, {"one", other}: 3, {"one", ""}: 3, {"one", w.home + "/third"}: 3,
		{"new", w.root}: 2, {"two", w.root}: 2, {"", other}: 4, {"new", ""}: 0,
	} {
		if got, _ := w.Choose(t.Context(), here, undo.Action{}); got.Turn != want {
			t.Errorf("Choose(%v) = turn %d, want %d", here, got.Turn, want)
		}
	}
	_, err := w.Choose(t.Context(), w.here(), undo.Action{Redo: true})
	wantError(t, err, "nothing to redo")
	w.undo()
	_, err = w.Choose(t.Context(), w.here(), undo.Action{})
	wantError(t, err, "undone already")
	_, err = w.Plan(t.Context(), undo.Action{Turn: 5})
	wantError(t, err, "turn 5 changed nothing")
	if got := w.LastTurn(); got != 1001 {
		t.Errorf("LastTurn = %d, want that of the undo", got)
	}
}

func TestApplyRefusesAnotherPlan(t *testing.T) {
	w := newWorld(t, "echo 1 | tee a b")
	w.run("echo 2 | tee a b")
	preview, err := w.Plan(t.Context(), undo.Action{Turn: 1})
	rig.Must(t, err)
	w.sh("echo mine > b")
	_, err = w.Apply(t.Context(), preview.Action, preview.Token, w.record(), unguarded)
	wantError(t, err, "since the preview")
	w.wantOutput("cat a b", "2 mine")
}

func TestDiffAppliesWithGit(t *testing.T) {
	w := newWorld(t, "mkdir src; seq 20 > src/a; echo gone > gone; echo x > run; echo x > swapped; printf 'no end' > 'two words'; cp -a . ../copy")
	w.run("sed -i s/^7/seven/ src/a; rm gone; echo new > new; : > empty; chmod +x run; ln -sf run swapped; printf more >> 'two words'")
	var patch strings.Builder
	_, err := w.Diff(t.Context(), w.here(), 0, nil, func(diff string) error { _, err := patch.WriteString(diff); return err })
	rig.Must(t, err)
	w.sh("cd ../copy; git apply <<'END'\n" + patch.String() + "END")
	w.wantPicture(patch.String(), snapshottest.Take(t, filepath.Join(w.home, "copy")))
	summary, err := w.Changed(1)
	rig.Must(t, err)
	if want := "turn 1 changed 6 files (empty, new, run, …), and deleted 1 file (gone); efr undo reverts this turn"; summary.String() != want {
		t.Errorf("the closing line is %q, want %q", summary, want)
	}
}
