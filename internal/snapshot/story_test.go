package snapshot

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/snapshot/undo"
)

// story is a project with a repository, a second checkout, two stores and a log, and all that happens to it.
type story struct {
	*world
	random *rand.Rand
	// written counts the contents, each of which is a word that stands nowhere else.
	written int
	// present are the contents that the project had after the last step.
	present []string
	// usersOwn holds, for each content that the user wrote, the last turn before that.
	usersOwn map[string]uint64
	// takenBy holds, for each content that an action took away, the turn that it was recorded as.
	takenBy map[string]uint64
	job     *Recording
	writers map[string]*liveWriter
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

// writerScripts keep a file open. Each stores the lines of its input, and answers each with a line.
var writerScripts = []string{
	`exec 3>>log; while read word; do echo $word >&3; echo; done`,
	`while read word; do echo "insert into t values ('$word'); select 1;"; done | sqlite3 -bail state/app.db`,
}

// liveWriter runs one of writerScripts.
type liveWriter struct {
	cmd     *exec.Cmd
	input   io.WriteCloser
	answers *bufio.Reader
}

func (s *story) word() string {
	s.written++
	return fmt.Sprint("v", s.written)
}

func (s *story) usersWord() string {
	word := s.word()
	s.usersOwn[word] = s.turn
	return word
}

func (s *story) pick(choices ...string) string { return choices[s.random.IntN(len(choices))] }

// change is a command line that a turn or the user may run. It may fail.
func (s *story) change(word string) string {
	from, to := s.pick("a", "b", "d/c", "d/f"), s.pick("a", "b", "d/c", "d/f")
	commit := "mkdir -p d; echo " + word + " >" + to + "; git add -A; git commit -qm " + word
	onSide := "git switch -qC side; " + commit + "; git switch -q main"
	return "{ " + s.pick(
		"mkdir -p d; echo "+word+" >"+to, "rm -f "+from, "rm -rf d", "mv "+from+" "+to, "mv -T d e || mv -T e d",
		"echo "+word+" >~/new; mv ~/new "+to, "echo "+word+" >>log",
		commit, commit, onSide, "git merge -q side", "git merge --abort", "git branch -qD side",
		onSide+"; mkdir -p d; echo clash >"+to+"; git add -A; git commit -qm clash; git merge -q side",
		"git stash -qum "+word, "git stash pop -q", "git reset -q --hard HEAD~",
		"git -C ../other commit -qm "+word+" --allow-empty", "git worktree add -q --detach ../third || git worktree remove ../third",
		"git gc -q", "git prune", "git reflog expire --expire=now --all; git gc -q --prune=now",
		"sqlite3 state/app.db \"insert into t values ('"+word+"')\"",
		"sqlite3 -cmd '.dbconfig no_ckpt_on_close on' state/app.db \"insert into t values ('"+word+"')\"",
		"jj -R jj --quiet commit -m "+word,
	) + "; } >/dev/null 2>&1 || true"
}

// check fails the test unless the repository and the stores are sound. It returns the contents that have gone
// since it was last called.
func (s *story) check() (gone []string) {
	s.t.Helper()
	before := s.present
	s.present = slices.DeleteFunc(strings.Fields(s.sh(storyCheck)), func(word string) bool { return !strings.HasPrefix(word, "v") })
	return s.missing(before)
}

func (s *story) missing(contents []string) []string {
	return slices.DeleteFunc(slices.Clone(contents), func(content string) bool { return slices.Contains(s.present, content) })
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

func (s *story) toggleWriter(script string) {
	if writer := s.writers[script]; writer != nil {
		s.t.Log("stop:", script)
		delete(s.writers, script)
		rig.Must(s.t, errors.Join(writer.input.Close(), writer.cmd.Wait()))
		return
	}
	s.t.Log("start:", script)
	cmd := s.command(script)
	input, inErr := cmd.StdinPipe()
	output, outErr := cmd.StdoutPipe()
	rig.Must(s.t, errors.Join(inErr, outErr, cmd.Start()))
	s.writers[script] = &liveWriter{cmd, input, bufio.NewReader(output)}
	s.write()
}

// write has each live writer store a new content, and returns those.
func (s *story) write() (words []string) {
	for _, script := range slices.Sorted(maps.Keys(s.writers)) {
		word := s.usersWord()
		_, writeErr := fmt.Fprintln(s.writers[script].input, word)
		_, readErr := s.writers[script].answers.ReadString('\n')
		rig.Must(s.t, errors.Join(writeErr, readErr))
		words = append(words, word)
	}
	return words
}

func (s *story) stopWriters() {
	for script := range s.writers {
		s.toggleWriter(script)
	}
}

func (s *story) kill() {
	killed := s.begin(s.request())
	s.sh(s.change(s.word()))
	for _, call := range []*Recording{killed, s.job} {
		if call != nil {
			call.heartbeat.stop()
		}
	}
	s.job = nil
	s.reopen()
}

// takeBack runs an undo, a redo or a rewind, and checks that it loses nothing.
func (s *story) takeBack() {
	action := undo.Action{Redo: s.random.IntN(3) == 0, Force: s.random.IntN(2) == 0}
	if s.random.IntN(4) == 0 {
		action.Redo, action.Rewind, action.Turn = false, "one", 1+s.turn-min(s.turn, 1+s.random.Uint64N(4))
	}
	action, err := s.Choose(s.t.Context(), s.here(), action)
	if err != nil {
		return // there is no turn for it
	}
	plan, err := s.Apply(s.t.Context(), action, nil, s.record(), unguarded)
	s.t.Logf("%+v: %+v, %v", action, plan, err)
	later := s.write()
	taken := s.check()
	if lost := s.missing(later); len(lost) > 0 {
		s.t.Fatalf("a live writer's %q went to a file that is no longer there", lost)
	}
	if len(taken) == 0 {
		return
	}
	rig.Must(s.t, err)
	for _, content := range taken {
		if after, isUsers := s.usersOwn[content]; isUsers && after >= action.Turn && !action.Force {
			s.t.Fatalf("the user's %s went without --force", content)
		}
		s.takenBy[content] = plan.RecordedAs
	}
	s.do(undo.Action{Turn: s.bringBack(plan.RecordedAs, taken...), Force: true})
}

// bringBack undoes the action that took some contents away. It returns the turn that that is recorded as.
func (s *story) bringBack(takenBy uint64, contents ...string) uint64 {
	plan := s.do(undo.Action{Turn: takenBy, Force: true})
	s.check()
	if lost := s.missing(contents); len(lost) > 0 {
		s.t.Fatalf("%q is lost, which turn %d took", lost, takenBy)
	}
	return plan.RecordedAs
}

func (s *story) step() {
	switch s.random.IntN(14) {
	case 0, 1, 2, 3:
		s.run(s.change(s.word()) + "; " + s.change(s.word()))
	case 4, 5:
		s.sh(s.change(s.usersWord()))
	case 6:
		s.toggleJob()
	case 7:
		s.toggleWriter(s.pick(writerScripts...))
	case 8:
		s.kill()
	default:
		s.takeBack()
	}
	s.check()
}

// TestNoContentIsLost interleaves turns, jobs, the user's own work, live writers, undos, redos, rewinds and kills.
// After each step the repository and the stores must be sound. No action may take the user's later work unless it
// is forced. Whatever it takes must come back by an undo of the turn that it was recorded as: at once, and again
// after all that follows.
func TestNoContentIsLost(t *testing.T) {
	t.Parallel()
	rig.NeedProgram(t, "sqlite3")
	for seed := range uint64(seeds(4)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s := &story{
				world: newWorld(t, "").withTools(), random: rand.New(rand.NewPCG(seed, 16)),
				usersOwn: map[string]uint64{}, takenBy: map[string]uint64{}, writers: map[string]*liveWriter{},
			}
			t.Cleanup(s.stopWriters)
			s.inOrder = true
			s.sh("git init -q -b main " + gitKinds[[]string{"files", "reftable", "SHA-256", "both"}[seed%4]] + "; " + storySetup)
			for step := 0; step < 30 || len(s.takenBy) == 0; step++ {
				s.step()
			}
			s.stopWriters()
			for _, content := range slices.Sorted(maps.Keys(s.takenBy)) {
				if !slices.Contains(s.present, content) {
					s.bringBack(s.takenBy[content], content)
				}
			}
		})
	}
}
