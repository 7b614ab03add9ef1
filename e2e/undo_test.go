package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/snapshot/snapshottest"
)

// undoHome lets every line run in full mode with no question.
func undoHome(t *testing.T) *rig.Home {
	home := rig.NewHome(t)
	home.Config("[permissions]\nallow_full = true\nmode = \"full\"\n")
	return home
}

// undoProject registers a new project, in which a script has run.
func undoProject(home *rig.Home, name, setup string) string {
	home.Sh("", "mkdir "+name+"; cd "+name+"\n"+setup+"\n")
	home.MustEfr("", "project", "add", name)
	return home.Path(name)
}

// runUnread runs a line from a script, so that the gate knows nothing of what it changes.
func runUnread(home *rig.Home, dir, line string) {
	home.Write("line.sh", line)
	home.MustEfr(dir, "run", "--", "sh", "-e", home.Path("line.sh"))
}

func wantTree(t *testing.T, when, root string, want snapshottest.Picture) {
	t.Helper()
	if diff := snapshottest.Take(t, root).Differences(want); diff != "" {
		t.Fatalf("%s:\n%s", when, diff)
	}
}

func TestUndoCases(t *testing.T) {
	t.Parallel()
	home := undoHome(t)
	home.Sh("", "mkdir template; cd template; "+snapshottest.Repository)
	cases := append(snapshottest.Cases, snapshottest.Case{ //nolint:gocritic // the shared list stays as it is
		Name: "tracked file of 200 MB", Line: "echo short > large.bin",
		Setup: "echo large.bin >> .gitignore; git add -f -N $(touch large.bin; echo large.bin); seq 24000000 > large.bin",
	})
	for i, c := range cases {
		t.Log(c.Name)
		app := undoProject(home, fmt.Sprint("app", i), "cp -a ../template/. .; git update-index -q --refresh || true\n"+c.Setup)
		before, gitBefore := snapshottest.Take(t, app), home.Sh(app, snapshottest.GitState)
		runUnread(home, app, c.Line)
		after := snapshottest.Take(t, app)
		home.MustEfr(app, "undo", "--yes")
		wantTree(t, c.Name+", after the undo", app, before)
		if got := home.Sh(app, snapshottest.GitState); got != gitBefore {
			t.Errorf("%s: git says\n%s\nbut said\n%s", c.Name, got, gitBefore)
		}
		home.MustEfr(app, "undo", "--redo", "--yes")
		wantTree(t, c.Name+", after the redo", app, after)
	}
}

func TestUndoRandomTurns(t *testing.T) {
	t.Parallel()
	home := undoHome(t)
	for seed := range uint64(4) {
		r := rand.New(rand.NewPCG(seed, 4))
		// With this many files the project depends on its watch.
		app := undoProject(home, fmt.Sprint("app", seed), "touch $(seq 300); "+snapshottest.RandomLine(r, 25))
		pictures := []snapshottest.Picture{snapshottest.Take(t, app)}
		for turn := range 3 {
			runUnread(home, app, fmt.Sprintf("echo %d > turn; %s", turn, snapshottest.RandomLine(r, 15)))
			pictures = append(pictures, snapshottest.Take(t, app))
		}
		if seed%2 == 1 {
			home.MustEfr(app, "daemon", "restart")
		}
		for turn := 2; turn >= 0; turn-- {
			home.MustEfr(app, "undo", "--yes")
			wantTree(t, fmt.Sprintf("seed %d, turn %d undone", seed, turn), app, pictures[turn])
		}
		for turn := range 3 {
			home.MustEfr(app, "undo", "--redo", "--yes")
			wantTree(t, fmt.Sprintf("seed %d, turn %d redone", seed, turn), app, pictures[turn+1])
		}
	}
}

// killWhen starts efr, and kills efrd once a condition holds or efr has ended.
func killWhen(t *testing.T, home *rig.Home, dir string, ready func() bool, args ...string) {
	t.Helper()
	var status struct{ PID int }
	rig.Must(t, json.Unmarshal([]byte(home.MustEfr(dir, "status", "--json")), &status))
	cmd, ended := home.Command(dir, "efr", args...), make(chan struct{})
	go func() {
		defer close(ended)
		home.Run(cmd)
	}()
	for running := true; running && !ready(); {
		select {
		case <-ended:
			running = false
		default:
		}
	}
	rig.Must(t, syscall.Kill(status.PID, syscall.SIGKILL))
	<-ended
}

func TestUndoSurvivesKill(t *testing.T) {
	t.Parallel()
	home := undoHome(t)
	app := undoProject(home, "app", `for d in $(seq 10 29); do mkdir -p src/$d; seq $d 2000 | (cd src/$d; split -l 40); done
		chmod 555 src/15; echo file > swapped`)
	before := snapshottest.Take(t, app)
	exists := func(rel string) func() bool { return func() bool { return home.Exists(filepath.Join(app, rel)) } }
	home.Write("line.sh", "chmod -R u+w src; rm -r src swapped; mkdir swapped; touch swapped/x; sleep 600")
	killWhen(t, home, app, exists("swapped/x"), "run", "--", "sh", "-e", home.Path("line.sh"))
	after := snapshottest.Take(t, app)

	for _, moment := range []string{"src", "src/12/xaa", "src/15/xaf", "src/29/xaa"} {
		killWhen(t, home, app, exists(moment), "undo", "--yes")
		// If the kill came late, nothing is left to finish.
		if got := home.Efr(app, "undo", "--yes"); (got.Code != 0 && !strings.Contains(got.Stderr, "undone already")) || strings.Contains(got.Stdout, "skipped") {
			t.Fatalf("after a kill at %s: %+v", moment, got)
		}
		wantTree(t, "the undo that was killed at "+moment+" and finished", app, before)

		killWhen(t, home, app, func() bool { return !exists(moment)() }, "undo", "--redo", "--yes")
		home.Efr(app, "undo", "--redo", "--yes")
		wantTree(t, "the redo that was killed at "+moment+" and finished", app, after)
	}
}

func TestSnapshotSurvivesKill(t *testing.T) {
	t.Parallel()
	home := undoHome(t)
	app := undoProject(home, "app", "")
	home.Sh(app, "head -c 30M /dev/urandom | split -b 30k")
	before := snapshottest.Take(t, app)
	killWhen(t, home, app, func() bool {
		info, err := os.Stat(home.Path(".local/share/efr/snapshots/packs/00000001"))
		return err == nil && info.Size() > 5<<20
	}, "run", "--", "sh", "-c", "./nothing")
	runUnread(home, app, "rm x*")
	home.MustEfr(app, "undo", "--yes")
	wantTree(t, "after the undo", app, before)
}

func TestUndoAsksOnATerminal(t *testing.T) {
	t.Parallel()
	home := undoHome(t)
	app := undoProject(home, "app", "echo 1 > a")
	runUnread(home, app, "echo 2 > a; touch \"$(printf 'b\\033]0;title\\007')\"")
	answer := func(key string, meanwhile func()) *rig.Screen {
		screen := rig.OnScreen(t, home.Command(app, "efr", "undo"), 100, 24)
		screen.Expect("Undo this turn?")
		meanwhile()
		screen.Type(key)
		return screen
	}
	if screen := answer("n", func() {}); screen.Wait() != 1 || home.Read("app/a") != "2\n" || !strings.Contains(screen.Text(), `delete  b\x1b]0;title`) {
		t.Errorf("after n the screen is\n%s", screen.Text())
	}
	if screen := answer("y", func() { home.Write("app/a", "mine\n") }); screen.Wait() != 1 || !strings.Contains(screen.Text(), "since the preview") {
		t.Errorf("after an edit during the question the screen is\n%s", screen.Text())
	}
	home.Write("app/a", "2\n")
	if screen := answer("y", func() {}); screen.Wait() != 0 || home.Read("app/a") != "1\n" {
		t.Errorf("after y the screen is\n%s", screen.Text())
	}
}

func TestStatusSaysWhenTheWatchLimitIsReached(t *testing.T) {
	t.Parallel()
	rig.NeedSandbox(t)
	home := rig.NewHome(t)
	home.Config(inFull)
	// A user namespace has a limit of its own, so the machine's stays as it is.
	home.Write("app/limited", `#!/bin/sh -e
		echo 10 >/proc/sys/user/max_inotify_watches
		mkdir $(seq 30)
		exec setpriv --ambient-caps=-all --inh-caps=-all sh -ec '
			trap "efr daemon stop" EXIT
			efr project add; efr run -- "for d in \$(seq 30); do touch \$d/new; done"; efr status; efr undo --yes; echo left: $(find . -name new | wc -l)'`)
	wantParts(t, home.Sh("app", "unshare --user --map-current-user --keep-caps ./limited"), "watch limit", "reached, so each snapshot lists 2", "left: 0")
}
