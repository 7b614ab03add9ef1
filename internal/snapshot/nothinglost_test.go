package snapshot

import (
	"cmp"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/snapshot/index"
	"github.com/efr-dev/efr/internal/snapshot/objects"
	"github.com/efr-dev/efr/internal/snapshot/undo"
)

func TestAForcedUndoOrRedoCanBeTakenBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "echo 0 >f; echo 0 >older")
	w.run("echo 1 >older")
	w.undo()
	w.run("echo turn >f")
	w.sh("echo edit >f")
	w.do(undo.Action{Force: true})
	w.sh("echo saved >f")
	w.wantSkipped(w.redo(), undo.Conflict, "f")
	forced := w.do(undo.Action{Redo: true, Force: true})
	w.wantOutput("cat f older", "edit 0")
	w.do(undo.Action{Turn: forced.RecordedAs})
	w.wantOutput("cat f", "saved")

	w.run("echo turn >g")
	w.undo()
	w.sh("echo mine >g")
	w.do(undo.Action{Redo: true, Force: true})
	w.wantOutput("cat g", "turn")
	w.undo()
	w.wantOutput("cat g", "mine")
}

func TestALargeFileThatACallDeletesComesBack(t *testing.T) {
	t.Parallel()
	for _, script := range []string{"gzip data/big", "tar cf a.tar --remove-files data/big", "git stash -aq", "mv data/big ~/elsewhere"} {
		w := newWorld(t, "git init -q; echo data >.gitignore; git add .; git commit -qm a; mkdir data; seq 50000 >data/big")
		w.set(func(o *index.Options) { o.MaxIgnoredFile = 200_000 })
		sum := w.sh("cksum data/big")
		w.run(script)
		if line, _ := w.Changed(1); !strings.HasSuffix(line.String(), "efr undo reverts this turn") {
			t.Errorf("%s closes with %q", script, line)
		}
		w.wantSkipped(w.undo(), undo.Lost)
		w.wantOutput("cksum data/big", strings.TrimSpace(sum))
	}
}

func TestUndoKeepsWhatMayBeTheOnlyCopy(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "git init -q; printf 'big\\ntarget\\n' >.gitignore; seq 50000 >big; mkdir target; echo pdf >target/a.pdf; echo b >~/b.pdf; echo c >c; sleep 0.05")
	w.set(func(o *index.Options) { o.MaxIgnoredFile = 1000 })
	w.run("mv target/a.pdf ~/b.pdf .; mv c d; echo new >e")
	if line, _ := w.Changed(1); !strings.HasSuffix(line.String(), "cannot take back the new a.pdf, the new b.pdf") {
		t.Errorf("the turn closes with %q", line)
	}
	w.wantSkipped(w.do(undo.Action{Force: true}), undo.Kept, "a.pdf", "b.pdf")
	w.wantOutput("ls", "a.pdf b.pdf big c target")

	w.run("gzip -c big >copy.gz; : >big")
	if line, _ := w.Changed(2); !strings.Contains(line.String(), "cannot take back the old big") {
		t.Errorf("the turn closes with %q", line)
	}
	w.do(undo.Action{Force: true})
	w.wantOutput("zcat copy.gz | wc -l", "50000")
}

func TestUndoKeepsWhatACallMadeOfAFileThatItMovedIn(t *testing.T) {
	t.Parallel()
	for script, kept := range map[string]string{
		"mv ~/in/f .; sed -i s/only/the/ f":                       "f",
		"mv ~/in/f .; sed -i s/only/the/ f; mv f g; sed -i p g":   "g",
		"mv ~/in/f old; sed -i s/only/the/ old":                   "old",
		"mv ~/in/f .; sed s/only/the/ f >~/tmp; mv ~/tmp f":       "f",
		"mv ~/in/f .; gzip f":                                     "f.gz",
		"mv ~/in .; sed -i s/only/the/ in/f":                      "in/f",
		"echo new >~/tmp; mv ~/tmp f":                             "",
		"echo new >f; sed -i s/new/newer/ f old; gzip f":          "",
		"for n in 1 2; do echo $n >~/tmp; mv ~/tmp old; done":     "",
		"mv dir renamed; mkdir dir; echo 1 | tee dir/f renamed/f": "",
	} {
		w := newWorld(t, "mkdir ~/in dir; echo only copy >~/in/f; echo new old >old; sleep 0.05")
		before := w.picture()
		w.run(script)
		w.wantSkipped(w.undo(), undo.Kept, strings.Fields(kept)...)
		if kept == "" {
			w.wantPicture(script, before)
		} else {
			w.sh("zgrep -q copy " + kept)
		}
	}
}

func TestANamedFileThatWasMovedInAndReplacedGoesBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "echo only >~/f; sleep 0.05")
	named := w.request()
	named.Narrow, named.Trees = true, []string{w.home + "/f", w.path("f")}
	w.call(named, "mv ~/f .; sed -i s/only/the/ f")
	w.wantSkipped(w.undo(), undo.Kept)
	w.wantOutput("ls; cat ~/f", "only")
}

func TestUndoSaysThatAHardLinkOutsideKeepsAWrite(t *testing.T) {
	t.Parallel()
	for calls, isKept := range map[string]bool{
		"echo 1 >>f; rm f": true, "echo 1 >>f | rm f": true, "echo 1 >>f; sed -i p f": true, "mv f g; echo 1 >>g": true,
		"rm f": false, "sed -i p f": false, "mv f g": false, "echo 1 >>f": false,
	} {
		w := newWorld(t, "echo 0 >f; ln f ~/other; sleep 0.05")
		turn := w.request()
		for script := range strings.SplitSeq(calls, " | ") {
			w.call(turn, script)
		}
		line, _ := w.Changed(1)
		plan, other := w.undo(), w.sh("cat ~/other")
		brief, _ := w.Brief(1)
		if (other != "0\n") != isKept || plan.Complete == isKept || strings.Contains(line.String(), "hard links") != isKept || brief.IsPartlyUndone() != isKept {
			t.Errorf("%s closes with %q, and its undo leaves %q and names %+v", calls, line, other, plan.Skipped)
		}
		w.wantOutput("cat *", "0")
	}
}

func TestADatabaseIsRevertedWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	rig.NeedProgram(t, "sqlite3")
	const keepWAL = "sqlite3 -cmd '.dbconfig no_ckpt_on_close on' app.db >/dev/null "
	w := newWorld(t, "sqlite3 app.db 'pragma journal_mode=wal; create table t(x)'")
	w.run("sqlite3 app.db 'insert into t values (1)'")
	w.sh(keepWAL + "'insert into t values (2)'")
	w.wantSkipped(w.undo(), undo.Conflict, "app.db", "app.db-shm", "app.db-wal")
	w.do(undo.Action{Force: true})
	w.wantOutput("sqlite3 app.db 'pragma integrity_check; select count(*) from t'", "ok 0")

	w.run("sqlite3 app.db 'insert into t values (3)'; " + keepWAL + "'insert into t values (4)'")
	w.sh(keepWAL + "'insert into t values (5)'")
	if plan := w.undo(); len(plan.Steps) > 0 {
		t.Errorf("a part of the database was reverted: %+v", plan.Steps)
	}
	w.wantOutput("sqlite3 app.db 'pragma integrity_check; select count(*) from t'", "ok 3")
}

func TestAStashAndACheckoutAreLeftWhole(t *testing.T) {
	t.Parallel()
	const setup = "git init -q -b main; echo 0 >f; git add f; git commit -qm a; git checkout -qb other; echo other >f; git commit -qam b; git checkout -q main"
	w := newWorld(t, setup+"; echo work >f")
	w.run("git stash -q")
	w.sh("echo later >f")
	w.undo()
	w.wantOutput("git show stash:f; cat f", "work later")

	w = newWorld(t, setup)
	w.run("git checkout -q other")
	w.sh("echo g >g; git add g; git commit -qm c")
	w.undo()
	w.wantOutput("git branch --show-current; git status --porcelain", "other")
}

func TestACallClaimsOnlyWhatItCanWrite(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "git init -q; echo 0 >f; git add f; git commit -qm a")
	w.run("echo 1 >f; git commit -qam 'by the turn'")
	reads := w.request()
	reads.Narrow = true
	w.call(reads, "echo mine >g")
	plan := w.undo()
	w.wantOutput("cat f g", "0 mine")
	if len(plan.Commits) != 1 || !strings.HasSuffix(plan.Commits[0], " by the turn") {
		t.Errorf("the undo names the commits %q", plan.Commits)
	}
	w.do(undo.Action{Turn: reads.Turn, Force: true})
	w.wantOutput("ls", "f")
}

func TestAJobIsUndoneAndLeavesLaterTurnsTheirOwn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "mkdir notes; echo n >notes/a; echo 0 >f; echo 0 >mine")
	job := w.begin(w.request())
	rig.Must(t, job.Detach())
	w.sh("rm -rf notes; echo edit >mine")
	w.run("echo 1 >f")
	w.undo()
	w.wantSkipped(w.undo(), undo.Conflict, "mine")
	rig.Must(t, job.End())
	w.wantOutput("cat notes/a f mine", "n 0 edit")
	_, err := w.Choose(t.Context(), w.here(), undo.Action{})
	wantError(t, err, "undone already")
}

func TestACallInStepsIsUndoneWhileItRuns(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "echo 0 >f")
	var turn atomic.Uint64
	turn.Store(1)
	request := w.request()
	request.NextTurn = func() uint64 { return turn.Add(1) }
	call := w.begin(request)
	w.sh("echo 1 >f")
	rig.Eventually(t, "the first step", func() bool { return turn.Load() == 2 })
	w.sh("echo 2 >f")
	w.undo()
	w.wantOutput("cat f", "1")
	rig.Must(t, call.End())
	w.undo()
	w.wantOutput("cat f", "0")
}

func TestUndoStopsAtATurnThatItCannotTakeBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "echo 0 >f")
	w.run("echo 1 >f")
	elsewhere := w.request()
	elsewhere.Project, elsewhere.Uncovered = "", w.home
	w.call(elsewhere, "true")
	_, err := w.Choose(t.Context(), Here{Conversation: "one"}, undo.Action{})
	wantError(t, err, "turn 2 was not covered")

	w.run("head -c 100000 /dev/urandom >f")
	w.run("echo 3 >f")
	w.set(func(o *index.Options) { o.MaxSize = 1000 })
	rig.Must(t, w.collect(t.Context(), objects.MuchWaste))
	w.undo()
	_, err = w.Choose(t.Context(), w.here(), undo.Action{})
	wantError(t, err, "turn 3 can no longer be undone: its snapshot was dropped to keep within snapshot.max_size")
}

func TestFreeGivesTheDiskBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "head -c 70000000 /dev/urandom >big")
	call := w.begin(w.request())
	w.sh("rm big")
	rig.Must(t, call.End())
	before, err := w.Usage(t.Context())
	rig.Must(t, cmp.Or(err, w.Free(t.Context())))
	after, err := w.Usage(t.Context())
	rig.Must(t, err)
	if !strings.Contains(call.Kept(), "efr gc") || before.Turns[w.root] < 70e6 || after.Total > 1e6 {
		t.Errorf("the call says %q, and the store went from %+v to %+v", call.Kept(), before, after)
	}
}

func TestModesHolesAndMappingsComeBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "echo x >f; chmod 640 f; truncate -s 8M sparse; echo end >>sparse; printf 0000 >mapped").trustWatch()
	file, err := os.OpenFile(w.path("mapped"), os.O_RDWR, 0)
	rig.Must(t, err)
	defer file.Close()
	memory, err := unix.Mmap(int(file.Fd()), 0, 4, unix.PROT_WRITE, unix.MAP_SHARED)
	rig.Must(t, err)
	copy(memory, "1111")
	w.sh("sleep 0.05")
	w.run("true")
	copy(memory, "2222") // the page is dirty already, so no time changes

	w.run("rm f sparse mapped; mkdir f; chmod 555 f")
	w.undo()
	w.wantOutput(`stat -c %a f; cat mapped; echo; stat -c %s sparse; [ $(stat -c %b sparse) -lt 1000 ]`, "640 2222 8388612")
	rig.Must(t, unix.Munmap(memory))
}
