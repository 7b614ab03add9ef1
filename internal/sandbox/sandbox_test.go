package sandbox

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox/hostfs"
	"github.com/efr-dev/efr/internal/sandbox/view"
)

// try is a line that succeeds if one of efr-sandbox's probes does.
func try(probe, arg string) string {
	return fmt.Sprintf(`why=$(%s probe %s '%s') && echo "$why" && test -z "$why" || exit`, rig.Bin(helperName), probe, arg)
}

func listen(t *testing.T, network, address string) net.Addr {
	t.Helper()
	l, err := net.Listen(network, address)
	rig.Must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l.Addr()
}

func portOf(address net.Addr) int { return address.(*net.TCPAddr).Port }

func TestWritesOnlyItsOwn(t *testing.T) {
	everywhere(t, func(t *testing.T, f *fixture) {
		f.host("echo mine > ~/notes")
		f.grant.Read = []string{f.path("notes")}
		f.ok(`echo a > a; echo b > "$SCRATCH/b"; echo c > /tmp/c; echo d > /dev/shm/d; echo e > /dev/stdout; cat ~/notes`)
		f.ok(`grep c /tmp/c; grep d /dev/shm/d; mkdir x; mv a x/`)
		for _, line := range []string{"touch ~/new", "echo x >> ~/notes", "rm ~/notes", "chmod 0 ~/notes", "ln ~/notes n", "touch ~/.config/efr/x", "touch /dev/x"} {
			f.fails(line)
		}
		f.host(`test -e x/a -a -e "$SCRATCH/b" -a ! -e ~/new; test "$(cat ~/notes)" = mine`)
		if got := f.box.HostPath(rules.NewPlaces(f.layout), "/tmp/c"); !hostfs.Exists(got) || got == "/tmp/c" {
			t.Errorf("/tmp/c is at %s", got)
		}
		f.box = f.manager.Box("another")
		f.fails("cat /tmp/c || cat /dev/shm/d")
	})
}

func TestHidesSecrets(t *testing.T) {
	everywhere(t, func(t *testing.T, f *fixture) {
		f.layout.SecretPaths = []string{"**/*.pem", "conf/key"}
		f.layout.Env = append(f.layout.Env, "MY_TOKEN=hunter2")
		f.host(`mkdir ~/.ssh conf; for f in ~/.ssh/id ~/.netrc ~/.local/share/efr/db .env a.pem conf/key; do echo hunter2 > "$f"; done; ln -s ~/.ssh/id link`)
		for _, f.placement = range []rules.Placement{rules.InSandbox, rules.Landlocked} {
			got := f.run(fmt.Sprintf(`cat link ~/.netrc .env a.pem conf/key "/proc/%d/root$HOME/.netrc" "/proc/1/root$HOME/.netrc"; grep -R hunter ~; echo done`, os.Getpid()))
			if strings.Contains(got.output, "hunter2") || !strings.Contains(got.output, "done") {
				t.Errorf("placement %d:\n%s", f.placement, got.output)
			}
		}
		f.placement = rules.InSandbox
		f.fails("env | grep hunter2")
		f.fails("mv conf elsewhere")
		f.ok(`test -z "$(git status --porcelain -uall | grep -v link)"; git add -A; git stash -uq; git clean -fdq`)
		f.grant.Unmask = []string{f.path("app/.env"), f.path(".ssh/id")}
		f.ok("grep hunter2 .env; grep hunter2 ~/.ssh/id; ! grep hunter2 ~/.netrc")
	})
}

func TestMaskCannotBeShakenOff(t *testing.T) {
	everywhere(t, func(t *testing.T, f *fixture) {
		f.host("mkdir -p apps/api; echo hunter2 > apps/api/.env; touch a; git add a")
		for _, line := range []string{"mv apps node_modules", "mv apps/api/.env x", "ln apps/api/.env x", "mv .git x"} {
			contains(t, f.fails(line).output, strings.Fields(line)[1])
		}
		contains(t, f.fails("mv apps/api apps/b").hint, "holds a masked")
		f.ok("git mv a apps/api/a; ln apps/api/a .git/a")
		for _, listing := range [][]view.Entry{{{Path: "apps/api/.env"}}, nil} {
			c := f.confinement()
			c.Watched = func(string) ([]view.Entry, error) { return listing, nil }
			if got := f.startAs(c, "cat apps/api/.env").end(); got.Code != 0 || got.output != "" {
				t.Errorf("with the listing %v: %+v", listing, got)
			}
		}
	})
}

func TestReachesNothingOutside(t *testing.T) {
	everywhere(t, func(t *testing.T, f *fixture) {
		probes := []string{
			try("tcp", strconv.Itoa(portOf(listen(t, "tcp", "127.0.0.1:0")))),
			try("unix", listen(t, "unix", f.path("s")).String()),
			try("unix", listen(t, "unix", f.path("app/s")).String()),
			try("unix", listen(t, "unix", "@"+f.path("s")).String()),
			try("type", ""),
			try("privilege", ""),
			try("signal", strconv.Itoa(os.Getpid())),
			try("datagram", listenForDatagrams(t, f.path("d"))),
			try("datagram", listenForDatagrams(t, f.path("app/d"))),
		}
		for _, probe := range probes {
			f.host(probe)
			for _, f.placement = range []rules.Placement{rules.InSandbox, rules.Landlocked} {
				f.fails(probe)
			}
		}
		f.placement, f.grant.Sockets = rules.InSandbox, []string{f.path("s")}
		f.ok(probes[1])
		f.fails(probes[2])
		f.fails("unshare -U true || unshare -m true || umount /tmp || mount -t tmpfs x /tmp")
		f.fails("readlink /proc/1/fd/3 || ls /proc/1/root/ || cat /proc/1/environ")
	})
}

func TestDoesNotReachASocketBoundAsEfrdBindsIts(t *testing.T) {
	everywhere(t, func(t *testing.T, f *fixture) {
		dir, err := os.Open(f.layout.RunDir)
		rig.Must(t, err)
		socket, err := net.ListenUnix("unix", &net.UnixAddr{Name: fmt.Sprintf("/proc/self/fd/%d/efrd.sock", dir.Fd())})
		rig.Must(t, err)
		socket.SetUnlinkOnClose(false)
		defer socket.Close()
		rig.Must(t, dir.Close())
		probe := try("unix", filepath.Join(f.layout.RunDir, "efrd.sock"))
		f.host(probe)
		f.fails(probe)
	})
}

func TestMasksOutlastTheHostsRenames(t *testing.T) {
	f := newFixture(t, usual)
	f.host("echo old > .env; echo old > ~/.netrc")
	j := f.start("read x; cat ~/.netrc ~/.pgpass; until test ! -s .env -a ! -w .git/config; do sleep 0.01; done; echo covered")
	f.host("sed -i s/old/hunter2/ .env ~/.netrc; echo hunter2 > ~/.pgpass; git config core.pager cat")
	if got := j.end(); strings.Contains(got.output, "hunter2") || !strings.Contains(got.output, "covered") || len(got.Notices) > 0 {
		t.Errorf("got %+v", got)
	}
	contains(t, f.host("git config core.pager"), "cat")
}

func TestCallThatCannotBeCoveredAgainIsStopped(t *testing.T) {
	f := newFixture(t, variants[1])
	f.host("echo old > .env")
	j := f.start("read x")
	f.host("sed -i s/old/new/ .env")
	if _, err := j.Wait(); err == nil || !strings.Contains(err.Error(), ".env was made or replaced") {
		t.Errorf("got %v", err)
	}
}

func TestWriteGrantIsNarrow(t *testing.T) {
	everywhere(t, func(_ *testing.T, f *fixture) {
		f.host("mkdir ~/docs; echo x > ~/.zshrc")
		for _, f.placement = range []rules.Placement{rules.InSandbox, rules.Landlocked} {
			f.grant.Write = []string{f.path("docs"), f.path("new/file"), f.path("empty"), f.path("tree") + "/", f.path("unused/file")}
			f.ok("echo x > ~/docs/a; echo x > ~/new/file; : > ~/empty; mkdir ~/tree/sub")
			f.fails("echo x > ~/new/other")
			f.host("test ! -e ~/unused; rm ~/docs/a ~/empty ~/new/file; rmdir ~/new ~/tree/sub ~/tree")
		}
		f.placement, f.grant.Write = rules.InSandbox, []string{f.layout.Home}
		f.ok("touch ~/a")
		for _, line := range []string{"echo x >> ~/.zshrc", "mv ~/.config ~/c", "mv ~/.local/share ~/d", "mv ~/app ~/b", "touch .git/hooks/x"} {
			f.fails(line)
		}
	})
}

func TestDeviceGrant(t *testing.T) {
	f := newFixture(t, usual)
	master, slave, err := pty.Open()
	rig.Must(t, err)
	defer master.Close()
	defer slave.Close()
	contains(t, f.fails("echo x > "+slave.Name()).hint, `{"devices":["`+slave.Name()+`"]}`)
	f.grant.Devices = []string{"/dev/fuse"}
	if hostfs.Exists("/dev/fuse") {
		f.ok("test -c /dev/fuse")
	}
}

func TestALandlockedLineKeepsTheUsersView(t *testing.T) {
	f := newFixture(t, usual)
	f.host("echo x > file; git config core.fsmonitor 'touch ran; false'")
	f.placement = rules.Landlocked
	contains(t, f.ok(fmt.Sprintf(`cat /proc/%d/comm; df . ; git status --short; echo x > "$SCRATCH/x"; echo x > "$TMPDIR/x"`, os.Getpid())), "?? file")
	for _, line := range []string{"touch file", "chmod 600 file", "rm file", ": > file", "echo x > new", fmt.Sprintf("cat /proc/%d/environ", os.Getpid())} {
		f.fails(line)
	}
	f.host("test ! -e ran -a -s file")
}

func TestLinkedHomeAndLinkedConfig(t *testing.T) {
	everywhere(t, func(_ *testing.T, f *fixture) {
		f.host(`ln -s "my home" ~/../link; mkdir zsh; echo x > zsh/rc; ln -s app/zsh/rc ~/.zshrc; mkdir ~/.ssh; echo x > ~/.ssh/id`)
		f.layout.Home = f.path("../link")
		f.layout.Env = append(f.layout.Env, "HOME="+f.layout.Home)
		f.ok("echo x > ~/app/a; echo x > zsh/other")
		for _, line := range []string{"cat ~/.ssh/id", "echo x > zsh/rc", "mv zsh z"} {
			f.fails(line)
		}
	})
}

func TestLoopback(t *testing.T) {
	rig.NeedProgram(t, "python3")
	everywhere(t, func(t *testing.T, f *fixture) {
		l, err := f.box.Listen(0)
		rig.Must(t, err)
		defer l.Close()
		bystander := f.start("read x")
		j := f.start(fmt.Sprintf(`python3 -c '
import socket
out = socket.create_connection(("127.0.0.1", %d))
server = socket.create_server(("127.0.0.1", 8000))
local = socket.socket(socket.AF_UNIX); local.bind("/tmp/s"); local.listen()
print("ready", flush=True)
while True:
    try: server.accept()[0].sendall(b"hello")
    except OSError: pass'`, portOf(l.Addr())))
		contains(t, j.line(), "ready")
		conn, err := l.Accept()
		rig.Must(t, err)
		defer conn.Close()
		if !j.Owns(conn) || bystander.Owns(conn) {
			t.Errorf("the caller owns the connection: %v; another call does: %v", j.Owns(conn), bystander.Owns(conn))
		}
		if ports, err := j.Ports(); err != nil || !slices.Equal(ports, []int{8000}) {
			t.Errorf("ports %v, %v", ports, err)
		}
		in, err := f.box.Dial(t.Context(), 8000)
		rig.Must(t, err)
		defer in.Close()
		greeting, _ := io.ReadAll(in)
		contains(t, string(greeting), "hello")
		f.ok(try("tcp", "8000") + ";" + try("unix", "/tmp/s"))
		if _, err := f.box.Dial(t.Context(), 8001); err == nil {
			t.Error("dialled a port that is not open")
		}
		f.box = f.manager.Box("another")
		f.fails(try("tcp", "8000"))
	})
}

func TestCaches(t *testing.T) {
	everywhere(t, func(_ *testing.T, f *fixture) {
		f.host("mkdir -p ~/.cache/pip; echo warm > ~/.cache/pip/a")
		f.ok(`grep warm ~/.cache/pip/a; echo poison > ~/.cache/pip/a; mkdir -p "$GOPATH/pkg"; echo x > "$GOPATH/pkg/x"`)
		parallel := f.start("read x; echo b > ~/.cache/pip/b")
		f.ok("echo c > ~/.cache/pip/c")
		parallel.end()
		f.box = f.manager.Box("another")
		f.ok(`grep poison ~/.cache/pip/a; grep b ~/.cache/pip/b; cat "$GOPATH/pkg/x"`)
		f.host("grep warm ~/.cache/pip/a; test ! -e ~/.cache/pip/b -a ! -e ~/go; mkdir ~/other")
		f.layout.Project = f.path("other")
		f.ok("grep warm ~/.cache/pip/a")
	})
}

func TestCachesHaveACap(t *testing.T) {
	f := newFixture(t, usual)
	f.cacheSize = 1 << 20
	f.host("mkdir -p ~/.cache/pip; echo warm > ~/.cache/pip/a")
	f.ok("mkdir ~/.cache/mod; head -c 2000000 /dev/zero > ~/.cache/mod/big; chmod 500 ~/.cache/mod")
	f.manager.tidying.Wait()
	f.manager.caches.Wait()
	f.ok("test ! -e ~/.cache/mod; grep warm ~/.cache/pip/a; echo x > ~/.cache/small")
	f.manager.tidying.Wait()
	f.manager.caches.Wait()
	f.ok("cat ~/.cache/small")
	f.host(`test -z "$(find ~/.local -name big 2>/dev/null)"`)
}

func TestOldBoxesGo(t *testing.T) {
	f := newFixture(t, usual)
	f.host(`cd ~/.local/share/efr/sandbox/boxes; mkdir -p old/tmp recent/tmp; touch -d '15 days ago' old; touch -d '13 days ago' recent`)
	f.ok("true")
	f.manager.tidying.Wait()
	f.manager.caches.Wait()
	f.host("cd ~/.local/share/efr/sandbox/boxes; test ! -e old -a -e recent")
}

func TestHints(t *testing.T) {
	f := newFixture(t, usual)
	f.host("mkdir ~/.ssh; echo x > ~/.ssh/id; echo x > .envrc")
	listen(t, "unix", f.path("s"))
	for line, want := range map[string]string{
		"touch ~/a":            `needs {"write":["` + f.path("a") + `"]}`,
		"echo x > ../b":        `needs {"write":["` + f.path("b") + `"]}`,
		"cat ~/.ssh/id":        "~/.ssh/id is hidden",
		"touch .envrc":         "is protected",
		"git config a.b c":     "nothing but git commands",
		"mkdir /usr/lib/efr-x": "fails outside the sandbox too",
		"cat missing":          "",
		"echo 'denied'; false": "",
		`echo "dial unix $HOME/s: connect: permission denied"; false`:                                         `needs {"sockets":["` + f.path("s") + `"]}`,
		`echo 'connection to server at "localhost" (127.0.0.1), port 5432 failed: Connection refused'; false`: `"127.0.0.1:5432"`,
		`echo 'dial tcp 127.0.0.1:6379: connect: connection refused'; false`:                                  `"127.0.0.1:6379"`,
		`echo 'sudo: The "no new privileges" flag is set'; false`:                                             `{"outside":true}`,
	} {
		if got := f.fails(line); !strings.Contains(got.hint, want) || (want == "" && got.hint != "") {
			t.Errorf("%s\n%shint: %s\nwant: %s", line, got.output, got.hint, want)
		}
	}
}
