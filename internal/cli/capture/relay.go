package capture

import (
	"errors"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/proctree"
)

const chunk = 64 << 10

// Relay copies between the terminal and the shell's pty until either ends. It runs in the process that
// [Start] starts, with the terminal as standard input and the pty and the socket as the next files.
func Relay(shellPID int) error {
	terminal, master := os.Stdin, os.NewFile(3, "pty")
	listener, err := net.FileListener(os.NewFile(4, "socket"))
	if err != nil {
		return err
	}
	// Like a shell, it outlasts a plain kill, as from "pkill efr".
	signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTSTP)
	go followSize(terminal, master)

	// tmux and most terminals open a new pane in the directory of the process that has the foreground.
	followDir := func() { _ = os.Chdir(proctree.File(shellPID, "cwd")) }
	kept := newRecorder(followDir)
	go serve(listener.(*net.UnixListener), shellPID, kept)

	ended := make(chan error, 2)
	go func() { ended <- copyKeys(master, terminal, kept) }()
	go func() { ended <- copyOutput(terminal, master, shellPID, kept) }()
	return <-ended
}

func followSize(terminal, master *os.File) {
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	for ; ; <-resized {
		_ = pty.InheritSize(terminal, master) // fails only for a terminal that is gone
	}
}

func copyKeys(master, terminal *os.File, kept *recorder) error {
	for buffer := make([]byte, chunk); ; {
		n, err := terminal.Read(buffer)
		if err != nil {
			return nil //nolint:nilerr // The terminal has been closed.
		}
		kept.noteKeys(buffer[:n])
		if _, err := master.Write(buffer[:n]); err != nil {
			return err
		}
	}
}

// copyOutput ends with the shell, even if a job of that still has the pty open.
func copyOutput(terminal, master *os.File, shellPID int, kept *recorder) error {
	shell, err := unix.PidfdOpen(shellPID, 0)
	if err != nil {
		return err
	}
	watched := []unix.PollFd{{Fd: int32(master.Fd()), Events: unix.POLLIN}, {Fd: int32(shell), Events: unix.POLLIN}}
	// What the shell wrote last is passed on, but not all that such a job goes on to write.
	for buffer, leftOver := make([]byte, chunk), 2*chunk; leftOver > 0; {
		if _, err := unix.Poll(watched, -1); errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return err
		}
		if watched[0].Revents&unix.POLLIN == 0 {
			break
		}
		n, err := master.Read(buffer)
		if err != nil {
			break
		}
		if _, err := terminal.Write(buffer[:n]); err != nil {
			break
		}
		kept.noteOutput(buffer[:n])
		if watched[1].Revents != 0 {
			leftOver -= n
		}
	}
	return nil
}
