package snapshot

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/snapshot/index"
	"github.com/efr-dev/efr/internal/snapshot/objects"
	"github.com/efr-dev/efr/internal/snapshot/undo"
)

func TestAStoreComesBackExactlyOrNotAtAll(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "echo data >.gitignore; mkdir -p data/in; echo 0 | tee data/a data/in/b data/c plain").trustWatch()
	before := w.picture()
	w.run("echo 1 | tee data/a data/new plain")
	w.sh("echo mine | tee data/in/b data/in/more; rm data/c")
	mine := w.sh("grep -r . data | sort")
	w.wantSkipped(w.undo(), undo.Conflict, "data")
	w.wantOutput("cat data/a plain", "1 0")
	// The old b and c are in no journal's changes, and must outlast a collection all the same.
	rig.Must(t, w.collect(t.Context(), objects.AnyWaste))
	w.reopen()
	forced := w.do(undo.Action{Force: true})
	w.wantPicture("after the forced undo", before)
	w.do(undo.Action{Turn: forced.RecordedAs})
	if got := w.sh("grep -r . data | sort"); got != mine {
		t.Errorf("the store came back as\n%s", got)
	}
}

func TestALaterTurnThatIsUndoneLeavesAStoreUnchanged(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "mkdir .state; echo 0 | tee .state/a .state/b")
	w.run("echo 1 >.state/a")
	w.run("echo 2 >.state/b; echo 2 >.state/c")
	w.undo()
	w.wantSkipped(w.undo(), 0)
	w.wantOutput("cat .state/*", "0 0")
}

func TestJujutsusStoreStaysSound(t *testing.T) {
	t.Parallel()
	for _, colocate := range []string{"--colocate", "--no-colocate"} {
		w := newWorld(t, "").withTools()
		const sound = "jj status >/dev/null 2>&1; jj op log >/dev/null; jj log -r 'all()' -p >/dev/null; "
		w.sh("jj git init --quiet " + colocate + "; echo 0 >f; jj commit --quiet -m first")
		w.run("echo 1 >f; jj status")
		w.sh("echo mine >g; jj status")
		w.undo()
		w.wantOutput(sound+"cat g", "mine")
		w.do(undo.Action{Force: true})
		w.wantOutput(sound+"jj util gc --expire now; cat f g", "0 mine")
	}
}

func TestARunningPostgreSQLIsLeftAlone(t *testing.T) {
	t.Parallel()
	programs, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	rig.NeedProgram(t, append(programs, "initdb")[0])
	w := newWorld(t, "echo 0 >out")
	// The undo brings back the first server's number. PostgreSQL takes that for alive until init has reaped it.
	w.prelude = "PATH=" + filepath.Dir(append(programs, ".")[0]) + `:$PATH; export PGHOST=$HOME PGDATABASE=postgres PGDATA=$PWD/data/pg
		start() { pg_ctl -sw -l ~/log -o "-k $HOME -c listen_addresses= -c fsync=off" start; }
		stop() { pid=$(head -1 $PGDATA/postmaster.pid); pg_ctl -sw stop; while kill -0 $pid 2>/dev/null; do sleep 0.05; done; }
		rows() { psql -qAtc 'select count(*) from t'; }; add() { psql -qc 'insert into t select generate_series(1, 200)' -c checkpoint; }
		`
	w.sh("mkdir data; initdb -N >/dev/null; start; psql -qc 'create table t(x int)'; add")
	t.Cleanup(func() { w.sh("pg_ctl -sw stop 2>/dev/null || true") })
	w.run("echo 1 >out; add")
	for _, force := range []bool{false, true} {
		if plan := w.do(undo.Action{Turn: 1, Force: force}); len(plan.Skipped) != 1 || plan.Skipped[0].Path != w.path("data/pg") {
			t.Errorf("the undo skipped %+v", plan.Skipped)
		}
	}
	w.wantOutput("cat out; add; stop; start; rows; stop", "0 600")
	w.wantSkipped(w.do(undo.Action{Turn: 1, Force: true}), 0)
	w.wantOutput("start 2>/dev/null; rows", "200")
}

func TestAFileThatIsOpenForWritingIsLeftUntilItIsClosed(t *testing.T) {
	t.Parallel()
	rig.NeedProgram(t, "sqlite3")
	w := newWorld(t, "mkdir .state d; echo 0 | tee log f .state/a .state/held d/held; sqlite3 app.db 'create table t(x)'").trustWatch()
	w.run("echo 1 >>log; echo 1 | tee f .state/a; mv d e; sqlite3 app.db 'insert into t values (1)'")
	appender := w.start("exec 3>>log 4>>.state/held 5>>e/held; echo open; cat; echo late >&3")
	connection := w.start("{ echo 'select count(*) from t;'; cat; echo 'insert into t values (2);'; } | sqlite3 app.db")
	for _, force := range []bool{false, true} {
		plan := w.do(undo.Action{Force: force})
		if plan.Settles || plan.Turn != 1 {
			t.Errorf("turn %d counts as undone", plan.Turn)
		}
		w.wantSkipped(plan, undo.InUse, ".state", "app.db", "d", "e", "log")
	}
	appender()
	connection()
	w.wantOutput("cat log f; sqlite3 app.db 'select count(*) from t'", "0 1 late 0 2")
	w.wantSkipped(w.undo(), undo.Conflict, "app.db", "log")
	w.wantOutput("cat .state/a d/held", "0 0")
}

func TestAMappingThatWasMadeAfterASnapshotIsInTheNext(t *testing.T) {
	t.Parallel()
	for _, size := range []string{"4", "5M"} {
		w := newWorld(t, "printf 0000 >mapped; truncate -s "+size+" mapped; sleep 0.05").trustWatch()
		w.run("true")
		file, err := os.OpenFile(w.path("mapped"), os.O_RDWR, 0)
		rig.Must(t, err)
		memory, err := unix.Mmap(int(file.Fd()), 0, 4, unix.PROT_WRITE, unix.MAP_SHARED)
		rig.Must(t, err)
		rig.Must(t, file.Close())
		for _, text := range []string{"1111", "2222"} {
			copy(memory, text)
			w.sh("sleep 0.05")
			w.run("true")
		}
		copy(memory, "3333")
		w.run("rm mapped")
		w.undo()
		w.wantOutput("head -c 4 mapped", "3333")
		rig.Must(t, unix.Munmap(memory))
	}
}

func TestAWrittenFileLosesTheNamesThatTheTurnGaveIt(t *testing.T) {
	t.Parallel()
	for _, line := range []string{"echo 2 >>d/a; ln d/a new", "cp -al d bak; echo 2 >>d/a", "ln -f d/a b; echo 2 >>b", "echo 2 >>c; mv c2 c3"} {
		w := newWorld(t, "mkdir d; echo 1 | tee d/a b c; ln c c2; sleep 0.05")
		before := w.picture()
		w.run(line)
		after := w.picture()
		w.wantSkipped(w.undo(), 0)
		w.wantPicture(line, before)
		w.wantSkipped(w.redo(), 0)
		w.wantPicture("the redo of "+line, after)
	}
}

func TestADatabaseThatHasAbsorbedTheTurnsLogIsNoUndoneOne(t *testing.T) {
	t.Parallel()
	rig.NeedProgram(t, "sqlite3")
	for dir, unit := range map[string]string{".": "x.db", ".state": ".state"} {
		w := newWorld(t, "mkdir .state")
		w.prelude = "cd " + dir + "; "
		const rows = "sqlite3 x.db 'select count(*) from t'"
		w.sh("sqlite3 x.db 'pragma journal_mode=wal; create table t(a); insert into t values (1), (2), (3)'")
		w.run("sqlite3 x.db '.dbconfig no_ckpt_on_close on' 'delete from t'; test -s x.db-wal")
		w.wantOutput(rows+"; ls", "0 x.db")
		w.wantSkipped(w.undo(), undo.Conflict, unit)
		w.wantSkipped(w.do(undo.Action{Force: true, Paths: []string{w.path(unit)}}), 0)
		w.wantOutput(rows, "3")
	}
}

func TestTheFilesThatJujutsuCheckedOutStayWithItsStore(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "").withTools()
	w.sh("jj git init --quiet --no-colocate; echo 1 >a; jj commit --quiet -m one; echo 2 >b; jj describe --quiet -m two")
	w.run("jj edit --quiet @-")
	w.sh("jj describe --quiet -m mine")
	w.wantSkipped(w.undo(), undo.Conflict, ".jj", "b")
	w.wantSkipped(w.do(undo.Action{Force: true}), 0)
	w.wantOutput("jj log --no-graph -r @ -T description; cat b", "two 2")
}

func TestAllNamesOfAFileComeBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "echo 0 | tee a b c; ln a ../outside; ln b b2; ln c c2")
	w.run("echo 1 >>a; rm b2 c c2")
	w.wantSkipped(w.undo(), 0)
	w.wantOutput("cat ../outside; stat -c %h a b b2 c c2", "0 2 2 2 2 2")
	w.redo()
	w.wantOutput("cat ../outside; ls", "0 1 a b")
}

func TestAChangeInABuildFolderIsNamed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "echo node_modules >.gitignore; mkdir -p node_modules/p; echo 0 | tee f node_modules/p/i.js")
	w.run("mkdir node_modules/p/new")
	w.run("echo 1 | tee f node_modules/p/new/i.js")
	if line, _ := w.Changed(2); !strings.HasSuffix(line.String(), "reverts all but the build output (node_modules)") {
		t.Errorf("the turn closes with %q", line)
	}
	w.run("echo 1 >node_modules/p/i.js")
	plan := w.undo()
	if plan.Complete || len(plan.Skipped) != 1 || plan.Skipped[0].Path != w.path("node_modules") || !strings.Contains(plan.Tell(), "build folder node_modules, in turn 3") {
		t.Errorf("the model is told %q", plan.Tell())
	}

	w.sh("echo target >>.gitignore; mkdir target")
	w.run("mkdir node_modules/.cache; echo 2 | tee f target/out node_modules/.cache/x")
	if plan := w.undo(); !plan.Complete || len(plan.Skipped) != 1 {
		t.Errorf("the undo of a build skipped %+v", plan.Skipped)
	}
}

func TestARepositoryInABuildFolderComesBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "echo .venv >.gitignore; mkdir -p .venv/lib; echo x >.venv/lib/x")
	w.run("true")
	w.sh("git init -q .venv/src/pkg; cd .venv/src/pkg; echo work >f; git add f; git commit -qm unpushed")
	wantError(t, w.Revertible(t.Context(), w.root, w.path(".venv")), "")
	w.run("rm -rf .venv")
	w.undo()
	w.wantOutput("cd .venv/src/pkg; cat f; "+history, "work unpushed")

	w.sh("mkdir -p ../other/.venv; echo .venv >../other/.venv/pyvenv.cfg; echo '*' >../other/.venv/.gitignore; git init -q ../other/.venv/src/pkg")
	wantError(t, w.Revertible(t.Context(), w.root, w.home+"/other"), "is a repository")
}

func TestALargeFileThatIsMovedIntoABuildFolderIsNotLost(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "printf '*.bin\\nnode_modules\\n' >.gitignore; seq 50000 >big.bin; seq 90000 >huge.bin; sleep 0.05; mkdir node_modules")
	w.set(func(o *index.Options) { o.MaxIgnoredFile, o.MaxUntrackedFile = 1000, 400_000 })
	request := w.request()
	request.Forgone = []string{w.path("big.bin")}
	w.call(request, "mv big.bin node_modules")
	w.call(request, "rm -r node_modules")
	w.undo()
	w.wantOutput("wc -l <big.bin; mkdir node_modules", "50000")
	w.run("mv huge.bin node_modules")
	wantError(t, w.Revertible(t.Context(), w.root, w.path("node_modules")), "huge.bin is too large")
	for range 2 {
		if paths, err := w.Unprotected(t.Context(), w.root); !slices.Contains(paths, w.path("node_modules/huge.bin")) {
			t.Errorf("Unprotected = %q, %v", paths, err)
		}
		w.reopen()
	}
}

func TestWhatSnapshotsLeaveOutByDefault(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `echo '*.out' >.gitignore; truncate -s 15M db.out; printf '\177ELF' >a.out; truncate -s 11M a.out; truncate -s 257M large.out; touch $(seq 9); mkdir d e`)
	w.set(func(o *index.Options) { o.MaxIgnoredFile = 0 })
	w.MaxWatches = 1
	coverage, err := w.Coverage(t.Context(), w.root)
	unprotected, _ := w.Unprotected(t.Context(), w.root)
	rig.Must(t, err)
	if len(coverage.LeftOut) != 2 || coverage.Unwatched != 2 || strings.Join(unprotected, " ") != w.path("large.out") {
		t.Errorf("Coverage = %+v, Unprotected = %q", coverage, unprotected)
	}
	wantError(t, w.Revertible(t.Context(), w.root, w.path("a.out")), "")
	w.run(": >db.out; rm a.out")
	if !w.undo().Complete {
		t.Error("the undo is incomplete")
	}
	w.wantOutput("stat -c %s db.out", "15728640")
}

func TestAWriteThroughANameThatIsThenDeletedComesBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "echo 0 >a; ln a b; ln a ../outside")
	request := w.request()
	request.Narrow, request.Trees = true, []string{w.path("a")}
	w.call(request, "echo 1 >>a; rm a")
	w.wantSkipped(w.undo(), 0)
	w.wantOutput("cat a b ../outside; stat -c %h a", "0 0 0 3")
}

func TestADatabaseWhoseLogAloneChangedCanBeForcedBack(t *testing.T) {
	t.Parallel()
	rig.NeedProgram(t, "sqlite3")
	const keepWAL = "sqlite3 -cmd '.dbconfig no_ckpt_on_close on' app.db >/dev/null "
	w := newWorld(t, keepWAL+"'pragma journal_mode=wal; create table t(x); insert into t values (0)'")
	w.run(keepWAL + "'insert into t values (1)'")
	w.sh("sqlite3 app.db 'insert into t values (2)'")
	w.wantSkipped(w.undo(), undo.Conflict, "app.db", "app.db-shm", "app.db-wal")
	w.wantSkipped(w.do(undo.Action{Force: true}), 0)
	w.wantOutput("sqlite3 app.db 'pragma integrity_check; select x from t'", "ok 0")
}
