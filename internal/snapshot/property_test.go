package snapshot

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/snapshot/objects"
	"github.com/efr-dev/efr/internal/snapshot/snapshottest"
	"github.com/efr-dev/efr/internal/snapshot/undo"
)

// shuffle makes random changes in a project, most of them renames among few names. Those that make no sense
// at their turn fail, which does no harm.
func (w *world) shuffle(r *rand.Rand, changes int) {
	path := func() string {
		parts := []string{w.root}
		for range 1 + r.IntN(2)*r.IntN(3) {
			parts = append(parts, []string{"a", "b", "c", ".s"}[r.IntN(4)])
		}
		return filepath.Join(parts...)
	}
	for range changes {
		from, to := path(), path()
		var err error
		var what string
		switch r.IntN(12) {
		case 0, 1, 2:
			_ = os.MkdirAll(filepath.Dir(to), 0o755)
			what, err = "write", os.WriteFile(to, fmt.Append(nil, r.IntN(1000)), 0o644)
		case 3:
			what, err = "mkdir", os.MkdirAll(to, 0o755)
		case 4:
			what, err = "rm", os.RemoveAll(to)
		case 5:
			what, err = "chmod", os.Chmod(to, []os.FileMode{0o700, 0o750}[r.IntN(2)])
		case 6:
			what, err = "swap "+from, unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_EXCHANGE)
		default:
			what, err = "mv "+from, unix.Rename(from, to)
		}
		if err == nil {
			w.t.Log(what, to)
		}
	}
}

// TestRandomRenamesComeBack goes to and fro between the states that some turns left, by undo, redo and rewind.
func TestRandomRenamesComeBack(t *testing.T) {
	t.Parallel()
	for seed := range uint64(seeds(30)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			const turns = 3
			r := rand.New(rand.NewPCG(seed, 5))
			w := newWorld(t, "").trustWatch()
			w.inOrder, w.WalkOnly = true, seed%5 == 4
			w.shuffle(r, 30)
			pictures := []snapshottest.Picture{w.picture()}
			t.Log("the start:", slices.Sorted(maps.Keys(pictures[0])))
			for range turns {
				request := w.request()
				for range 1 + r.IntN(4) {
					call := w.begin(request)
					rig.Must(t, os.WriteFile(w.path("turn"), fmt.Append(nil, request.Turn), 0o644))
					w.shuffle(r, 1+r.IntN(8))
					rig.Must(t, call.End())
					t.Log("end of a call of turn", request.Turn)
				}
				pictures = append(pictures, w.picture())
			}
			if seed%2 == 1 {
				w.reopen()
				rig.Must(t, w.collect(t.Context(), objects.AnyWaste))
			}
			for step, at := 0, turns; step < 8; step++ {
				switch back := at == turns || (at > 0 && r.IntN(3) > 0); {
				case back && r.IntN(3) == 0:
					to := r.IntN(at)
					plan := w.rewind(uint64(to + 1))
					w.wantSkipped(plan, 0)
					w.wantPicture(fmt.Sprint("rewound to after turn ", to), pictures[to])
					w.wantSkipped(w.rewind(plan.RecordedAs), 0)
				case back:
					w.wantSkipped(w.do(undo.Action{Turn: uint64(at)}), 0)
					at--
				default:
					at++
					w.wantSkipped(w.do(undo.Action{Turn: uint64(at), Redo: true}), 0)
				}
				w.wantPicture(fmt.Sprintf("step %d, after turn %d", step, at), pictures[at])
			}
		})
	}
}

// story is a project with a repository, a second checkout, two stores and a log, and all that happens to it.
type story struct {
	*world
	random *rand.Rand
	// written counts the contents, each of which is a word that stands nowhere else.
	written int
	job     *Call
	// writer has the log open, if it is set.
	writer *os.File
	// takenBy holds, for each content that an action took away, the turn that it was recorded as.
	takenBy map[string]uint64
}

const (
	storySetup = `git config gc.autoDetach false; printf 'state\njj\nlog\n' >.gitignore; mkdir d state; : >log; git add .; git commit -qm first
		git worktree add -q ../other; sqlite3 state/app.db 'pragma journal_mode=wal; create table t(x)' >/dev/null; jj git init --quiet --no-colocate jj`
	// storyCheck fails unless git and each store's own program find all sound, and prints every content.
	storyCheck = `git fsck --no-dangling --no-progress >&2; git status --porcelain >/dev/null; git -C ../other status --porcelain >/dev/null
		rm -rf ../copy; cp -r state ../copy; test "$(sqlite3 ../copy/app.db 'pragma integrity_check')" = ok; sqlite3 ../copy/app.db 'select x from t'
		jj -R jj --ignore-working-copy log --no-graph -r 'all()' -T 'description ++ " "'
		git log --all --format=%s; git stash list --format=%s; cat log; cat a b d/* e/* 2>/dev/null || true`
)

func (s *story) word() string {
	s.written++
	return fmt.Sprint("v", s.written)
}

func (s *story) pick(lines ...string) string { return lines[s.random.IntN(len(lines))] }

// change is a line that a turn or the user may run. It may fail.
func (s *story) change() string {
	word, from, to := s.word(), s.pick("a", "b", "d/c", "d/f"), s.pick("a", "b", "d/c", "d/f")
	commit := "mkdir -p d; echo " + word + " >" + to + "; git add -A; git commit -qm " + word
	return "{ " + s.pick(
		"mkdir -p d; echo "+word+" >"+to, "rm -f "+from, "rm -rf d", "mv "+from+" "+to, "mv -T d e || mv -T e d",
		"echo "+word+" >~/new; mv ~/new "+to, "echo "+word+" >>log",
		commit, commit, "git switch -qC side; "+commit+"; git switch -q main", "git merge -q side", "git merge --abort", "git branch -qD side",
		"git stash -qum "+word, "git stash pop -q", "git reset -q --hard HEAD~",
		"git -C ../other commit -qm "+word+" --allow-empty", "git worktree add -q --detach ../third || git worktree remove ../third",
		"git gc -q", "git prune", "git reflog expire --expire=now --all; git gc -q --prune=now",
		"sqlite3 state/app.db \"insert into t values ('"+word+"')\"",
		"sqlite3 -cmd '.dbconfig no_ckpt_on_close on' state/app.db \"insert into t values ('"+word+"')\"",
		"jj -R jj --quiet commit -m "+word,
	) + "; } >/dev/null 2>&1 || true"
}

func (s *story) contents() []string {
	return slices.DeleteFunc(strings.Fields(s.sh(storyCheck)), func(word string) bool { return !strings.HasPrefix(word, "v") })
}

func (s *story) toggleJob() {
	if s.job != nil {
		rig.Must(s.t, s.job.End())
		s.job = nil
		return
	}
	s.job = s.begin(s.request())
	rig.Must(s.t, s.job.Detach())
}

func (s *story) toggleWriter() {
	var err error
	if s.writer == nil {
		s.writer, err = os.OpenFile(s.path("log"), os.O_WRONLY|os.O_APPEND, 0)
	} else {
		s.writer, err = nil, s.writer.Close()
	}
	rig.Must(s.t, err)
}

func (s *story) kill() {
	killed := s.begin(s.request())
	s.sh(s.change())
	for _, call := range []*Call{killed, s.job} {
		if call != nil {
			call.heartbeat.stop()
		}
	}
	s.job = nil
	s.reopen()
}

// takeBack runs an undo, a redo or a rewind, and notes what that took away.
func (s *story) takeBack(before []string) (after []string) {
	action := undo.Action{Redo: s.random.IntN(3) == 0, Force: s.random.IntN(2) == 0}
	if s.random.IntN(4) == 0 {
		action.Redo, action.Rewind, action.Turn = false, "one", 1+s.turn-min(s.turn, 1+s.random.Uint64N(4))
	}
	action, err := s.Choose(s.t.Context(), s.here(), action)
	if err != nil {
		return before
	}
	plan, err := s.Apply(s.t.Context(), action, nil, s.record(), unguarded)
	s.t.Logf("%+v: %+v, %v", action, plan, err)
	after = s.contents()
	for _, content := range before {
		if !slices.Contains(after, content) {
			rig.Must(s.t, err)
			s.takenBy[content] = plan.RecordedAs
		}
	}
	if s.writer != nil {
		word := s.word()
		_, err := fmt.Fprintln(s.writer, word)
		rig.Must(s.t, err)
		s.wantOutput("tail -1 log", word)
		after = append(after, word)
	}
	return after
}

// TestNoContentIsLost interleaves turns, jobs, the user's own work, live writers, undos, redos, rewinds and kills.
// After each step the repository and the stores must be sound. Whatever an action has taken away must come back
// by an undo of the turn that it was recorded as.
func TestNoContentIsLost(t *testing.T) {
	t.Parallel()
	rig.NeedProgram(t, "sqlite3")
	for seed := range uint64(seeds(4)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s := &story{world: newWorld(t, "").withTools(), random: rand.New(rand.NewPCG(seed, 16)), takenBy: map[string]uint64{}}
			s.inOrder = true
			s.sh("git init -q -b main " + gitKinds[[]string{"files", "reftable", "SHA-256", "both"}[seed%4]] + "; " + storySetup)
			var contents []string
			for step := 0; step < 30 || len(s.takenBy) == 0; step++ {
				switch s.random.IntN(14) {
				case 0, 1, 2, 3:
					s.run(s.change() + "; " + s.change())
				case 4, 5:
					s.sh(s.change())
				case 6:
					s.toggleJob()
					continue
				case 7:
					s.toggleWriter()
					continue
				case 8:
					s.kill()
				default:
					contents = s.takeBack(contents)
					continue
				}
				contents = s.contents()
			}
			if s.writer != nil {
				s.toggleWriter()
			}
			for _, content := range slices.Sorted(maps.Keys(s.takenBy)) {
				if !slices.Contains(contents, content) {
					s.do(undo.Action{Turn: s.takenBy[content], Force: true})
					contents = s.contents()
				}
				if !slices.Contains(contents, content) {
					t.Errorf("%s is lost, which turn %d took", content, s.takenBy[content])
				}
			}
		})
	}
}
