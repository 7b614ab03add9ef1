// Package helper is the program efr-sandbox. It decides nothing: it carries out the orders of
// package wire, and a command starts only if every step before it has succeeded.
package helper

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/sandbox/wire"
)

// Namespaces, capabilities and filters belong to a thread. Keeping main on the first one means that
// the thread which confines itself to start a command is never the one that stands for the process.
func init() { runtime.LockOSThread() }

// Main runs the role that the arguments name, and returns the exit code.
func Main(args []string) int {
	var role wire.Role
	if len(args) > 0 {
		role = wire.Role(args[0])
	}
	switch role {
	case wire.Keeper:
		return serve(keep)
	case wire.Init, wire.BwrapInit, wire.Reaper:
		return serve(func(conn *wire.Conn) error { return runCalls(conn, role) })
	case wire.Stub:
		return stub(args[1:])
	case wire.Bwrap:
		return bwrap(args[1:])
	case wire.Probe:
		return probe(args[1:])
	}
	fmt.Fprintln(os.Stderr, "efr-sandbox is started by efrd; to run a command in the sandbox, use efr run --mode auto")
	return 2
}

func serve(role func(*wire.Conn) error) int {
	unix.CloseOnExec(wire.ControlFD)
	conn := wire.Open(wire.ControlFD)
	defer conn.Close()
	if err := role(conn); err != nil && !errors.Is(err, io.EOF) {
		_ = conn.Send(failure(err))
		return 1
	}
	return 0
}

func failure(err error) *wire.Report { return &wire.Report{Event: wire.Failed, Error: err.Error()} }

// answer reports the outcome of an order that opens a file, and closes the file.
func answer(conn *wire.Conn, open func() (int, error)) error {
	fd, err := open()
	if err != nil {
		return conn.Send(failure(err))
	}
	defer unix.Close(fd)
	return conn.Send(&wire.Report{Event: wire.Done}, fd)
}

func tcpSocket(family int) (int, error) {
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	return fd, os.NewSyscallError("socket", err)
}

// openOwn opens one of this thread's files in /proc.
func openOwn(name string) (int, error) {
	fd, err := unix.Open("/proc/thread-self/"+name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	return fd, os.NewSyscallError("open "+name, err)
}

// absent reports whether an error says that the user has nothing to reach at a path.
func absent(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.EACCES)
}

func isDir(fd int) bool {
	var stat unix.Stat_t
	return unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR
}
