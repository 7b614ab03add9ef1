package helper

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/sandbox/wire"
)

// stub stands in for a program that needs a login. Its arguments are a socket of efrd's, the program's name
// and the program's own. It returns the status of what efrd has run in its place.
func stub(args []string) int {
	report, err := askLender(args)
	if err != nil {
		report = wire.Report{Number: 255, Error: "efr lends no login here: " + err.Error()}
	}
	if report.Error != "" {
		fmt.Fprintln(os.Stderr, report.Error)
	}
	return report.Number
}

func askLender(args []string) (report wire.Report, err error) {
	if len(args) < 2 {
		return report, errors.New("no socket is named")
	}
	dir, _ := unix.Getwd() // only a push needs it
	return handOver(args[0], wire.Launch{Argv: args[1:], Dir: dir, Env: []string{"GIT_PROTOCOL=" + os.Getenv("GIT_PROTOCOL")}})
}

// handOver sends a command and this process's standard streams to a socket of efrd's, and waits for its end.
func handOver(socket string, launch wire.Launch) (report wire.Report, err error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return report, err
	}
	conn := wire.Open(fd)
	defer conn.Close()
	if err := unix.Connect(fd, &unix.SockaddrUnix{Name: socket}); err != nil {
		return report, err
	}
	if err := conn.Send(&wire.Order{Op: wire.Start, Launch: launch}, 0, 1, 2); err != nil {
		return report, err
	}
	// The other end of a pipe must see it close when the real program closes it.
	_, _ = unix.Close(0), unix.Close(1)
	_, err = conn.Receive(&report)
	return report, err
}
