package e2e

import (
	"strings"
	"testing"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

func TestRunBehavesAsATerminal(t *testing.T) {
	t.Parallel()
	rig.NeedSandbox(t)
	home := rig.NewHome(t)
	// The program that greets is the one to interrupt: dash sits on a Ctrl+C that comes while it starts another.
	app := home.Project("app", map[string]string{"ask.sh": "test -t 0 -a -t 1 && stty size\nprintf 'name? '\nexec sed -u 's/^/hello /'\n"})
	screen := rig.OnScreen(t, home.Command(app, "efr", "run", "--mode", "auto", "--", "sh ask.sh"), 70, 20)
	screen.Expect("20 70\nname?")
	screen.Type("Ann\r")
	screen.Expect("hello Ann")
	screen.Type("\x03")
	if code := screen.Wait(); code != 130 {
		t.Errorf("Ctrl+C gave the exit code %d", code)
	}
}

func TestRunAsksOnItsTerminal(t *testing.T) {
	for key, want := range map[string]int{"y": 0, "n": 126, "\x03": 130} {
		t.Run(key, func(t *testing.T) {
			home, _, app := withModel(t, "")
			screen := rig.OnScreen(t, home.Command(app, "efr", "run", "--", "mkdir made"), 80, 24)
			screen.Expect("Allow?")
			screen.Type(key)
			if code := screen.Wait(); code != want || home.Exists("app/made") != (want == 0) {
				t.Errorf("exit code %d, want %d", code, want)
			}
		})
	}
}

func TestOnePasswordServesATurnAndReachesOnlyItsCommands(t *testing.T) {
	home, server, app := withModel(t, "")
	home.Write("bin/sudo", `#!/bin/sh
exec 3<>/dev/tty
stty -echo <&3; printf '[sudo] password for you: ' >&3; read -r typed <&3; stty echo <&3
[ "$typed" = hunter2hunter2 ] && echo "accepted for $1"
`)
	home.Env = append(home.Env, home.Sh("", `printf %s "PATH=$HOME/bin:$PATH"`))
	server.Add(modeltest.Shell("sudo true"), modeltest.Shell("sudo id"), modeltest.Echo(), modeltest.Shell("sudo true"))

	screen := rig.OnScreen(t, home.Command(app, "efr", "send", "go"), 80, 24)
	screen.Expect("Allow?")
	screen.Type("y")
	screen.Expect("? [sudo] password for you:")
	screen.Type("hunter2hunter2\r")
	screen.Match(`(?s)sudo id.*Allow\?`)
	pressUntil(t, screen, "y", "accepted for id")
	screen.Wait()
	seen := server.Requests()[2].String()
	if !strings.Contains(seen, "accepted for true") || strings.Contains(seen+screen.Raw()+home.MustEfr(app, "history", "export"), "hunter2") {
		t.Errorf("the model got:\n%s", seen)
	}

	next := rig.OnScreen(t, home.Command(app, "efr", "send", "again"), 80, 24)
	next.Expect("Allow?")
	next.Type("y")
	next.Expect("? [sudo] password for you:")
}
