package sandbox

import (
	"bufio"
	"errors"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox/view"
	"github.com/efr-dev/efr/internal/spawn"
)

func inEachPlacement(t *testing.T, test func(t *testing.T, f *fixture)) {
	for name, placement := range map[string]rules.Placement{"sandbox": rules.InSandbox, "fresh": rules.InSandbox, "held": rules.Landlocked, "as user": rules.AsUser} {
		t.Run(name, func(t *testing.T) {
			v := usual
			if name == "fresh" {
				v = variants[1]
			}
			f := newFixture(t, v)
			f.placement = placement
			test(t, f)
		})
	}
}

func TestStatusAndSignalsPass(t *testing.T) {
	inEachPlacement(t, func(t *testing.T, f *fixture) {
		if got := f.run("exit 7"); got.Code != 7 || got.Signal != 0 {
			t.Errorf("exit 7: %+v", got)
		}
		if got := f.run("kill -TERM $$"); got.Code != 143 || got.Signal != syscall.SIGTERM {
			t.Errorf("kill: %+v", got)
		}
		j := f.start("trap 'exit 9' INT; echo ready; while :; do sleep 0.01; done")
		j.line()
		rig.Must(t, j.Signal(syscall.SIGINT))
		if got := j.end(); got.Code != 9 {
			t.Errorf("interrupt: %+v", got)
		}
		if _, err := f.box.Start(t.Context(), Command{Argv: []string{"/no/such/program"}}, f.confinement()); err == nil {
			t.Error("a missing program is an error of the start")
		}
	})
}

// The pipe of a job's output ends only when no process holds it, so end proves that all are gone.
func TestNothingOutlivesItsCall(t *testing.T) {
	const detach = "(setsid sh -c 'sleep 600 & exec sleep 600' &); sleep 600 & "
	inEachPlacement(t, func(t *testing.T, f *fixture) {
		f.ok(detach + "true")
		killed := f.start(detach + "echo ready; sleep 600")
		killed.line()
		killed.Kill()
		if got := killed.end(); got.Signal != syscall.SIGKILL {
			t.Errorf("killed: %+v", got)
		}
		closed := f.start(detach + "sleep 600")
		rig.Must(t, f.manager.Close())
		closed.end()
	})
}

func TestACallLeavesNothingForTheNext(t *testing.T) {
	f := newFixture(t, usual)
	const look = "ls /dev /dev/pts; ulimit -n; ipcs -q; grep -e Cap -e Seccomp /proc/self/status; wc -l < /proc/self/mountinfo; ! pgrep sleep"
	f.ok("true")
	clean := f.ok(look)
	for range maxIdle + 1 {
		f.grant.Devices = []string{"/dev/fuse"}
		done := f.start("ipcmk -Q; prlimit --pid 1 --nofile=99:99; sleep 600 &")
		done.end()
		f.grant.Devices = nil
		next := f.start("read x; " + look)
		done.Kill()
		if err := done.Signal(syscall.SIGKILL); err == nil {
			t.Error("signalled a call that has ended")
		}
		if got := next.end(); got.output != clean {
			t.Errorf("got\n%s\nwant\n%s", got.output, clean)
		}
	}
}

func TestTerminal(t *testing.T) {
	inEachPlacement(t, func(t *testing.T, f *fixture) {
		master, slave, err := pty.Open()
		rig.Must(t, err)
		defer master.Close()
		defer slave.Close()
		p, err := f.box.Start(t.Context(), Command{
			Argv: []string{"/bin/sh", "-ec", "tty > /dev/null; stty size > /dev/null; echo > /dev/stderr; echo ready > /dev/tty; read x"},
			Env:  f.layout.Env, Files: []*os.File{slave, slave, slave}, Terminal: slave,
		}, f.confinement())
		rig.Must(t, err)
		lines := bufio.NewScanner(master)
		if !lines.Scan() || lines.Text() != "" || !lines.Scan() || lines.Text() != "ready" {
			t.Fatalf("the terminal shows %q", lines.Text())
		}
		_, err = master.WriteString("\x03")
		rig.Must(t, err)
		if exit, err := p.Wait(); err != nil || exit.Signal != syscall.SIGINT {
			t.Errorf("after Ctrl+C: %+v, %v", exit, err)
		}
	})
}

func TestDescendantsStayRecognisable(t *testing.T) {
	f := newFixture(t, usual)
	f.placement, f.grant.Outlive = rules.AsUser, true
	j := f.start("(setsid sh -c 'echo $$; exec sleep 600' &)")
	pid, err := strconv.Atoi(j.line())
	rig.Must(t, err)
	defer syscall.Kill(pid, syscall.SIGKILL) //nolint:errcheck // it is there, as the test has shown
	_, err = j.Wait()
	rig.Must(t, err)
	rig.Must(t, f.manager.Close())
	rig.Must(t, syscall.Kill(pid, 0))
	rig.Must(t, j.helper.child.process.Kill())
	<-j.helper.child.exited
	if !FromCall(pid) {
		t.Error("a process that lost its subreaper passes for the user")
	}
	if FromCall(os.Getppid()) || !FromCall(0) || !FromCall(1<<30) {
		t.Error("the user must pass, and a process that cannot be found must not")
	}
}

func TestRecoversFromALostKeeper(t *testing.T) {
	f := newFixture(t, usual)
	l, err := f.box.Listen(0)
	rig.Must(t, err)
	defer l.Close()
	j := f.start("sleep 600")
	k := f.manager.launcher.(*keeper)
	rig.Must(t, syscall.Kill(k.conn.Sender, syscall.SIGKILL))
	if _, err := j.Wait(); err == nil {
		t.Error("the call's end passes for the command's own")
	}
	<-k.exited
	f.ok(try("tcp", strconv.Itoa(portOf(l.Addr()))))
}

func TestUnavailable(t *testing.T) {
	u, _ := errors.AsType[*Unavailable](checkABI(6, 9))
	if u.Short != "Landlock ABI 6 found" || u.Long != "Landlock ABI 6 found; auto needs 9 (Linux 7.1)" || !strings.HasSuffix(u.Fix, "unset sandbox.min_landlock_abi") {
		t.Errorf("got %+v", u)
	}
	if checkABI(6, 6) != nil || checkABI(0, 1) == nil || checkABI(1, 0) == nil {
		t.Error("the lower tier needs asking for, and needs Landlock")
	}
	f := newFixture(t, usual)
	f.host(`mkdir ~/bin; printf '#!/bin/sh\necho bwrap: No permissions >&2; exit 1' > ~/bin/bwrap; chmod +x ~/bin/bwrap; cp ~/bin/bwrap .`)
	for path, want := range map[string]string{f.path("bin"): "bwrap: No permissions", f.path("app"): "bubblewrap not found"} {
		t.Setenv("PATH", path+":"+f.path("none"))
		m := NewManager(Options{Dir: f.path("other"), Helper: rig.Bin(helperName), Trust: func() spawn.Trust { return spawn.Distrusting(f.layout.Home, f.layout.Project) }})
		_, err := m.Box("1").Start(t.Context(), Command{Argv: []string{"/bin/true"}}, f.confinement())
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with PATH %s: %v", path, err)
		}
	}
}

func BenchmarkCall(b *testing.B) {
	for name, placement := range map[string]rules.Placement{"sandbox": rules.InSandbox, "held": rules.Landlocked, "user": rules.AsUser} {
		b.Run(name, func(b *testing.B) {
			f := newFixture(b, usual)
			f.host("mkdir ~/.ssh ~/.cache ~/.npm; touch ~/.netrc .env")
			f.placement = placement
			c := f.confinement()
			c.Watched = func(string) ([]view.Entry, error) { return []view.Entry{{Path: ".env"}, {Path: ".git"}}, nil }
			for b.Loop() {
				p, err := f.box.Start(b.Context(), Command{Argv: []string{"/bin/true"}, Env: f.layout.Env}, c)
				rig.Must(b, err)
				_, err = p.Wait()
				rig.Must(b, err)
			}
		})
	}
}

func TestNamespaceFix(t *testing.T) {
	for file, want := range map[string]string{
		"/proc/sys/kernel/apparmor_restrict_unprivileged_userns=1": "/etc/apparmor.d/ && ",
		"/proc/sys/kernel/apparmor_restrict_unprivileged_userns=0": "see why",
		"/proc/sys/user/max_user_namespaces=0":                     "max_user_namespaces",
		"/.dockerenv=":                                             "container",
	} {
		contains(t, namespaceFix(func(path string) (string, bool) { return strings.CutPrefix(file, path+"=") }), want)
	}
}
