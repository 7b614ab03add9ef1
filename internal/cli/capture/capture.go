// Package capture lets efr see what the user's commands print, in any terminal.
//
// A shell that is starting hands over to [Start], which runs the same shell again on a new pty. A second
// process, [Relay], copies bytes unchanged between that pty and the terminal. The shell's plugin marks
// where each command's output begins and ends, and the relay keeps the last few outputs in its memory,
// where [Outputs] fetches them. It keeps nothing of what is typed.
//
// The first process only holds the pty and starts a new relay if one fails, so that the shell outlives
// either of the two. Neither talks to efrd.
package capture

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/efr-dev/efr/internal/proctree"
)

// Start runs the shell with a process id again, as it was first started, and returns its exit status. The
// arguments make this program call [Relay].
func Start(shellPID int, relayArgs ...string) (status int, err error) {
	shell, err := sameAs(shellPID)
	if err != nil {
		return 0, err
	}
	terminal, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return 0, err
	}
	defer terminal.Close()
	master, slave, err := openPtyLike(terminal)
	if err != nil {
		return 0, err
	}
	defer master.Close()
	defer slave.Close()
	listener, err := listen(slave)
	if err != nil {
		return 0, err
	}
	defer listener.Close()

	// A shell ignores these in a substitution. Catching them gives the new shell their defaults again.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)
	restore, err := takeOver(terminal)
	if err != nil {
		return 0, err
	}
	defer restore()
	shell.Stdin, shell.Stdout, shell.Stderr = slave, slave, slave
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	if err := shell.Start(); err != nil {
		return 0, err
	}
	err = keepRelaying(terminal, append(relayArgs, strconv.Itoa(shell.Process.Pid)), master, listener)
	_ = master.Close() // hangs up on a shell that is still there
	_ = shell.Wait()   // its status is read below
	if ended := shell.ProcessState.Sys().(syscall.WaitStatus); ended.Signaled() {
		return 128 + int(ended.Signal()), err
	}
	return shell.ProcessState.ExitCode(), err
}

// sameAs returns the command that started a process. With its first environment, the start-up files
// find what they found before, and add nothing to PATH twice.
func sameAs(pid int) (*exec.Cmd, error) {
	program, err := os.Readlink(proctree.File(pid, "exe"))
	if err != nil {
		return nil, fmt.Errorf("find out how the shell was started: %w", err)
	}
	return &exec.Cmd{Path: program, Args: proctree.Arguments(pid), Env: proctree.Environ(pid)}, nil
}

// openPtyLike opens a pty with the size and the modes of a terminal.
func openPtyLike(terminal *os.File) (master, slave *os.File, err error) {
	modes, err := unix.IoctlGetTermios(int(terminal.Fd()), unix.TCGETS)
	if err != nil {
		return nil, nil, err
	}
	if master, slave, err = pty.Open(); err != nil {
		return nil, nil, fmt.Errorf("open a pty: %w", err)
	}
	if err := errors.Join(unix.IoctlSetTermios(int(slave.Fd()), unix.TCSETS, modes), pty.InheritSize(terminal, master)); err != nil {
		return nil, nil, errors.Join(err, master.Close(), slave.Close())
	}
	return master, slave, nil
}

// listen returns the socket on which the outputs of a terminal are served.
func listen(terminal *os.File) (*os.File, error) {
	address, err := addressOf(terminal)
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenUnix("unix", address)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	return listener.File()
}

// takeOver has a terminal pass every byte on, until restore gives it back to this process group as it was.
func takeOver(terminal *os.File) (restore func(), err error) {
	fd := int(terminal.Fd())
	saved, err := term.MakeRaw(fd)
	return func() {
		// These fail only for a terminal that is gone.
		_ = takeForeground(terminal)
		_ = term.Restore(fd, saved)
	}, err
}

// takeForeground takes a terminal back from a relay, for this process group.
func takeForeground(terminal *os.File) error {
	signal.Ignore(syscall.SIGTTOU)
	return unix.IoctlSetPointerInt(int(terminal.Fd()), unix.TIOCSPGRP, unix.Getpgrp())
}

// Reclaim does for the first shell what [Start] could not if it was killed: it gives the terminal to the
// caller's process group, in its usual modes. A terminal that is gone is no error.
func Reclaim() error {
	terminal, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return nil //nolint:nilerr // See above.
	}
	defer terminal.Close()
	if err := takeForeground(terminal); err != nil {
		return err
	}
	stty := exec.Command("stty", "sane")
	stty.Stdin = terminal
	return stty.Run()
}

// keepRelaying runs one relay after another until one ends in good order. It gives up when several in a
// row fail at once.
func keepRelaying(terminal *os.File, args []string, master, listener *os.File) (err error) {
	const maxFailures = 5
	for failures := 0; failures < maxFailures; failures++ {
		relay := &exec.Cmd{
			Path: "/proc/self/exe", Args: append([]string{os.Args[0]}, args...),
			// The first shell waits for the end of this output, and so also for a relay that outlives this process.
			Stdout: os.Stdout, Stdin: terminal, ExtraFiles: []*os.File{master, listener},
			SysProcAttr: &syscall.SysProcAttr{Foreground: true, Ctty: int(terminal.Fd())},
		}
		began := time.Now()
		if err = relay.Run(); err == nil {
			return nil
		}
		if time.Since(began) > time.Second {
			failures = 0
		}
	}
	return fmt.Errorf("the relay keeps failing: %w", err)
}
