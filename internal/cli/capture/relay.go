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

	shell, err := unix.PidfdOpen(shellPID, 0)
	if err != nil {
		return err
	}
	r := relay{terminal: terminal, master: int(master.Fd()), shell: shell, kept: kept, buffer: make([]byte, chunk)}
	return r.run()
}

func followSize(terminal, master *os.File) {
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	for ; ; <-resized {
		_ = pty.InheritSize(terminal, master) // fails only for a terminal that is gone
	}
}

// relay copies both ways on one thread, which spares each key a switch between two.
type relay struct {
	terminal      *os.File
	master, shell int
	kept          *recorder
	buffer        []byte
	// keys have been typed, and the pty has had no room for them yet.
	keys []byte
}

// run ends with the terminal or with the shell, even if a job of that still has the pty open.
func (r *relay) run() error {
	// A program that writes and does not read must not hold the relay up.
	if err := unix.SetNonblock(r.master, true); err != nil {
		return err
	}
	watched := []unix.PollFd{{Fd: int32(r.terminal.Fd())}, {Fd: int32(r.master)}, {Fd: int32(r.shell), Events: unix.POLLIN}}
	terminal, master, shell := &watched[0], &watched[1], &watched[2]
	for {
		terminal.Events, master.Events = unix.POLLIN, unix.POLLIN
		if len(r.keys) > 0 {
			terminal.Events, master.Events = 0, unix.POLLIN|unix.POLLOUT
		}
		if _, err := unix.Poll(watched, -1); errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return err
		}
		if terminal.Revents != 0 && !r.readKeys() {
			return nil
		}
		if len(r.keys) > 0 {
			sent, _ := unix.Write(r.master, r.keys) // the rest waits for room
			r.keys = r.keys[max(0, sent):]
		}
		if master.Revents&unix.POLLIN != 0 {
			r.copyOutput()
		}
		if shell.Revents != 0 || master.Revents&unix.POLLHUP != 0 {
			r.copyRest()
			return nil
		}
	}
}

// readKeys reports false once the terminal has been closed.
func (r *relay) readKeys() bool {
	n, err := r.terminal.Read(r.buffer)
	if err != nil {
		return false
	}
	r.kept.noteKeys(r.buffer[:n])
	r.keys = append(r.keys, r.buffer[:n]...)
	return true
}

// copyOutput passes on what the pty has, and returns how much that was.
func (r *relay) copyOutput() int {
	n, _ := unix.Read(r.master, r.buffer) // an end shows in the next poll
	if n <= 0 {
		return 0
	}
	_, _ = r.terminal.Write(r.buffer[:n]) // likewise
	r.kept.noteOutput(r.buffer[:n])
	return n
}

// copyRest passes on what the shell wrote last, but not all that a job goes on to write.
func (r *relay) copyRest() {
	for left, n := 2*chunk, 1; left > 0 && n > 0; left -= n {
		n = r.copyOutput()
	}
}
