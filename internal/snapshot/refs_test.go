package snapshot

import (
	"strings"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/snapshot/snapshottest"
	"github.com/efr-dev/efr/internal/snapshot/undo"
)

// gitKinds are the options of git init for each way to keep refs and to name objects.
var gitKinds = map[string]string{"files": "", "reftable": "--ref-format=reftable", "SHA-256": "--object-format=sha256", "both": "--ref-format=reftable --object-format=sha256"}

const (
	fsck    = "git fsck --no-dangling --no-progress 2>&1; "
	history = fsck + "git log --format=%s; git status --porcelain"
)

// inEachKind runs a test in a repository of each kind, whose one commit holds the files f and g.
func inEachKind(t *testing.T, test func(t *testing.T, w *world)) {
	t.Parallel()
	for name, options := range gitKinds {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "").withTools()
			w.sh("git init -q -b main " + options + "; git config gc.autoDetach false; echo 0 | tee f g; git add .; git commit -qm first")
			test(t, w)
		})
	}
}

func wantCommits(t *testing.T, plan *undo.Plan, want ...string) {
	t.Helper()
	var got []string
	for _, commit := range plan.Commits {
		got = append(got, commit[len("1234567 "):])
	}
	if strings.Join(got, "|") != strings.Join(want, "|") {
		t.Errorf("the undo names the commits %q, want %q", got, want)
	}
}

func TestACommitGoesAndComesBackWhateverGitHasPackedOrPruned(t *testing.T) {
	inEachKind(t, func(t *testing.T, w *world) {
		w.run("echo 1 >f; git commit -qam turn; git tag -am tag v1; git branch extra")
		w.sh("git gc -q")
		plan := w.undo()
		wantCommits(t, plan, "turn")
		w.wantSkipped(plan, 0)
		w.wantOutput(history+"; git for-each-ref --format='%(refname)'; git reflog | wc -l", "first refs/heads/main 1")
		w.sh("git reflog expire --expire=now --all; git gc -q --prune=now")
		w.wantSkipped(w.redo(), 0)
		w.wantOutput(history+"; git describe; git commit -qm more --allow-empty; git gc -q", "turn first v1")
	})
}

func TestEachStateOfGitComesBack(t *testing.T) {
	inEachKind(t, func(t *testing.T, w *world) {
		w.sh("git switch -qc topic; echo topic >f; git commit -qam topic; git switch -q main; echo main >f; git commit -qam main; " +
			"echo 1 >g; git stash -q; echo 2 >g; git stash -q; git pack-refs --all")
		before := w.sh(snapshottest.GitState)
		for _, line := range []string{
			"git branch -qD topic; git branch topic/inner", "git stash drop -q 'stash@{1}'", "git stash clear; git reflog expire --expire=now --all; git gc -q --prune=now",
			"git switch -q --detach topic; git rebase -q main || true", "git cherry-pick topic || true", "git branch -m trunk",
		} {
			w.run(line)
			w.wantSkipped(w.undo(), 0)
			if got := w.sh(snapshottest.GitState); got != before {
				t.Fatalf("after %s git says\n%s\nbut said\n%s", line, got, before)
			}
		}
	})
}

func TestTheUsersCommitBesideAJobStays(t *testing.T) {
	inEachKind(t, func(t *testing.T, w *world) {
		request := w.request()
		w.call(request, "echo turn >new")
		job := w.begin(request)
		rig.Must(t, job.Detach())
		w.sh("echo mine >f; git commit -qam mine; git gc -q")
		w.wantSkipped(w.undo(), undo.Conflict, ".git", "f")
		w.wantOutput(history, "mine first")
		rig.Must(t, job.End())
		wantCommits(t, w.do(undo.Action{Force: true}), "mine")
		w.wantOutput(history, "first")
	})
}

func TestAnUndoInAWorktreeLeavesTheOtherCheckout(t *testing.T) {
	inEachKind(t, func(t *testing.T, w *world) {
		w.sh("git worktree add -q ../agent")
		w.root = w.home + "/agent"
		w.run("echo 1 >f; git commit -qam turn; cd ../app; echo mine >g; git commit -qam mine; echo later >g; git stash -q")
		plan := w.do(undo.Action{Force: true})
		wantCommits(t, plan, "turn")
		w.wantOutput(history+"; cd ../app; "+history+"; git stash list | wc -l", "first mine first 1")
		if !plan.Complete {
			t.Errorf("the undo is incomplete: %+v", plan.Skipped)
		}
	})
}

func TestWhatGitDidInAnotherCheckoutIsLeftWholeAndNamed(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ worktree, turn, check, want string }{
		{"../wt", "cd ../wt; git mv f z; git commit -qm turn", "cd ../wt; " + history, "turn first"},
		{"../wt", "git worktree move ../wt ../moved", "cd ../moved; " + history, "first"},
		{"wt", "git worktree move wt ../moved", "ls; cd ../moved; " + history, "f first"},
	} {
		w := newWorld(t, "git init -q; echo 0 >f; git add f; git commit -qm first; git worktree add -q "+c.worktree)
		request := w.request()
		request.Trees = []string{w.home + "/wt"}
		w.call(request, c.turn)
		if plan := w.undo(); plan.Complete {
			t.Errorf("the undo of %s counts as complete: %+v", c.turn, plan.Skipped)
		}
		w.wantOutput(c.check, c.want)
	}
}

func TestThePlanNamesTheRefs(t *testing.T) {
	inEachKind(t, func(t *testing.T, w *world) {
		w.run("git branch f; git tag v1; git pack-refs --all")
		var refs []string
		for _, step := range w.undo().Steps {
			refs = append(refs, step.Refs...)
		}
		if got := strings.Join(refs, " "); got != "refs/heads/f refs/tags/v1" {
			t.Errorf("the undo names %q", got)
		}
	})
}

func TestABranchDoesNotComeBackBesideOneThatGitForbids(t *testing.T) {
	inEachKind(t, func(_ *testing.T, w *world) {
		w.sh("git branch f")
		w.run("git branch -qD f")
		w.sh("git branch f/x; git pack-refs --all")
		w.wantSkipped(w.do(undo.Action{Force: true}), undo.Kept, ".git")
		w.sh("git branch -m f/x mine")
		w.wantSkipped(w.undo(), 0)
		w.wantOutput("git branch --format='%(refname:short)'", "f main mine")
	})
}

func TestAMergeThatTheUserBeganToResolveIsLeftWhole(t *testing.T) {
	inEachKind(t, func(t *testing.T, w *world) {
		w.sh("git switch -qc topic; echo topic | tee f g; git commit -qam topic; git switch -q main; echo main >f; git commit -qam main")
		w.run("git merge -q topic || true")
		for _, resolve := range []string{"echo both >f", "git add f"} {
			w.sh(resolve)
			if plan := w.undo(); len(plan.Steps) > 0 || plan.Settles {
				t.Errorf("after %s the undo did %+v", resolve, plan.Steps)
			}
		}
		w.do(undo.Action{Force: true})
		w.wantOutput(history+"; cat f g; git rev-parse -q --verify MERGE_HEAD || true", "main first main 0")
	})
}

func TestCommittedFilesStayWithTheirCommitButDoNotHoldItBack(t *testing.T) {
	inEachKind(t, func(_ *testing.T, w *world) {
		w.run("echo 1 | tee f g new; git commit -qam turn")
		w.sh("git commit -qm mine --allow-empty")
		w.wantSkipped(w.undo(), undo.Conflict, ".git", "f", "g")
		w.wantOutput(history, "mine turn first")

		w.run("echo 2 | tee f g; git commit -qam again")
		w.sh("echo mine >f; git branch beside HEAD~2; git update-ref refs/remotes/origin/main HEAD~2")
		w.wantSkipped(w.undo(), undo.Conflict, "f")
		w.wantOutput(history+"; git log --format=%s beside origin/main", "mine turn first M f turn first")
	})
}

func TestABranchThatTheUserHasCheckedOutSinceStays(t *testing.T) {
	inEachKind(t, func(_ *testing.T, w *world) {
		w.run("git branch work")
		w.sh("git switch -q work")
		w.wantSkipped(w.undo(), undo.Conflict, ".git")
		w.wantOutput(history, "first")
	})
}

func TestARepositoryInWhichGitIsAtWorkIsLeft(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "git init -q; git commit -qm first --allow-empty")
	w.run("git commit -qm turn --allow-empty")
	w.sh("touch .git/index.lock")
	w.wantSkipped(w.do(undo.Action{Force: true}), undo.InUse, ".git")
	w.sh("rm .git/index.lock")
	w.undo()
	w.wantOutput(history, "first")
}

func TestASubmoduleComesBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "git init -q ../lib; git -C ../lib commit -qm lib --allow-empty; git init -q; git -c protocol.file.allow=always submodule -q add ../lib; git commit -qm first")
	w.run("cd lib; echo x >x; git add x; git commit -qm inner; cd ..; git commit -qam outer")
	w.sh("git -C lib gc -q")
	wantCommits(t, w.undo(), "outer", "inner")
	w.wantOutput(history+"; cd lib; "+history, "first lib")

	w.redo()
	w.sh("git -C lib commit -qm mine --allow-empty")
	if plan := w.undo(); len(plan.Steps) > 0 || !strings.Contains(plan.Skipped[0].Reason, " of lib: moved") {
		t.Errorf("the undo did %+v, but for %+v", plan.Steps, plan.Skipped)
	}
}

func TestThePlanNamesExactlyTheCommitsThatGo(t *testing.T) {
	inEachKind(t, func(t *testing.T, w *world) {
		const prune = "git reflog expire --expire=now --all; git gc -q --prune=now"
		w.run("git commit -qm turn --allow-empty")
		w.sh(prune)
		wantCommits(t, w.undo(), "turn")
		wantCommits(t, w.redo())
		w.undo()
		w.sh(prune)
		wantCommits(t, w.redo())
		w.sh("git commit -qm mine --allow-empty")
		wantCommits(t, w.do(undo.Action{Force: true}), "turn", "mine")
	})
}

func TestAForcedUndoOfGitInitNamesTheUsersCommit(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.run("git init -q")
	w.sh("git commit -qm mine --allow-empty")
	w.wantSkipped(w.undo(), undo.Conflict, ".git")
	plan := w.do(undo.Action{Force: true})
	wantCommits(t, plan, "mine")
	if plan.Steps[0].Path != w.path(".git") || !plan.Steps[0].Forced {
		t.Errorf("the first step is %+v", plan.Steps[0])
	}
}

func TestNoCheckoutIsLeftOnABranchThatHasChanged(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		turn, user string
		cause      undo.Cause
	}{
		{"git branch feat", "git worktree add -q ../w feat", undo.Kept},
		{"git switch -q topic", "git worktree add -q ../w main", undo.Kept},
		{"git switch -q topic", "git branch -qD main", undo.Conflict},
		{"git switch -q topic", "git branch -qf main topic", undo.Conflict},
		{"git switch -qc new; git commit -qm turn --allow-empty", "git branch -m main trunk", undo.Conflict},
	} {
		w := newWorld(t, "git init -q -b main; git commit -qm first --allow-empty; git switch -qc topic; git commit -qm topic --allow-empty; git switch -q main")
		w.run(c.turn)
		w.sh(c.user)
		plan := w.undo()
		w.wantSkipped(plan, c.cause, ".git")
		if len(plan.Steps) > 0 {
			t.Errorf("after %s the undo did %+v", c.user, plan.Steps)
		}
	}
}

func TestAMoveByGitStaysWithItsCommit(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "git init -q; echo 0 >a; git add a; git commit -qm first")
	w.run("git mv a z; git commit -qm turn")
	w.sh("echo mine >>z")
	w.undo()
	w.wantOutput(history, "turn first M z")
}
