package sandbox

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/sandbox/hostfs"
)

func listenForDatagrams(t *testing.T, path string) string {
	t.Helper()
	conn, err := net.ListenPacket("unixgram", path)
	rig.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return path
}

func (f *fixture) copyIn(name string) {
	f.t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	rig.Must(f.t, errors.Join(err, os.WriteFile(f.path("app/"+name), data, 0o700)))
}

func TestOwnSocketsWork(t *testing.T) {
	rig.NeedProgram(t, "python3")
	everywhere(t, func(_ *testing.T, f *fixture) {
		f.copyIn("sockets.py")
		f.ok("python3 sockets.py")
	})
}

func TestASocketThatTheHostBindsLaterIsOutOfReach(t *testing.T) {
	everywhere(t, func(t *testing.T, f *fixture) {
		f.grant.Read = []string{f.layout.Home}
		j := f.start("read x; (" + try("unix", "late") + ") || (" + try("datagram", "../late") + ")")
		listen(t, "unix", f.path("app/late"))
		listenForDatagrams(t, f.path("late"))
		if got := j.end(); got.Code == 0 || strings.Count(got.output, "permission denied") != 2 {
			t.Errorf("got %+v", got)
		}
	})
}

func TestASecondThreadCannotSwapItsWayOut(t *testing.T) {
	rig.NeedProgram(t, "cc")
	f := newFixture(t, variants[3])
	if hostfs.Exists("testdata/race") {
		f.copyIn("race") // built ahead for an emulated machine, where a compiler takes long
	} else {
		f.copyIn("race.c")
		f.host("cc -O1 -pthread -o race race.c")
	}
	var sockets []int
	for name, kind := range map[string]int{"h": unix.SOCK_STREAM, "i": unix.SOCK_DGRAM} {
		fd, err := unix.Socket(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC, 0)
		rig.Must(t, errors.Join(err, unix.Bind(fd, &unix.SockaddrUnix{Name: f.path("app/" + name)})))
		defer unix.Close(fd)
		_ = unix.Listen(fd, 8) // not for datagrams
		sockets = append(sockets, fd)
	}
	reached := func() int {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(sockets[0]), Events: unix.POLLIN}, {Fd: int32(sockets[1]), Events: unix.POLLIN}}, 0)
		rig.Must(t, err)
		return ready
	}
	if said := f.ok("./race h i"); reached() != 0 {
		t.Errorf("the call reached the host: %s", said)
	}
	rig.Eventually(t, "the program to reach both when nothing stops it", func() bool {
		f.host("./race h i")
		return reached() == 2
	})
}

func TestWithNoSupervisorThereAreNoUnixSockets(t *testing.T) {
	f := newFixture(t, variant{"", rig.TempRoot, func(m *Manager) {
		m.abi, m.supervisorLack = 2, func() string { return "taken" }
	}})
	f.fails(try("unix", listen(t, "unix", f.path("s")).String()))
	f.fails(try("datagram", listenForDatagrams(t, f.path("d"))))
	contains(t, f.fails("echo socket: $("+try("own", "/tmp/s")+"); false").hint, "allows no Unix sockets")
	f.placement = rules.Landlocked
	f.fails(try("signal", strconv.Itoa(os.Getpid())))
}

func TestAReadOnlyLineEmptiesAndSignalsNothingButItsOwn(t *testing.T) {
	everywhere(t, func(t *testing.T, f *fixture) {
		f.host("echo x > file")
		f.placement = rules.Landlocked
		f.fails(try("empty", "file"))
		f.fails("kill -0 " + strconv.Itoa(os.Getpid()))
		contains(t, f.ok(`timeout 0.01 sleep 600 || echo $?; sleep 600 & kill $!; echo y > "$SCRATCH/a"; echo z > "$SCRATCH/a"`), "124")
		f.host("test -s file")
	})
}
