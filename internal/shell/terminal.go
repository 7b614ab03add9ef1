package shell

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// Size is a terminal's size in characters.
type Size struct{ Rows, Columns uint16 }

// hiddenSize is wide, so that ps and its like cut little off, and tall, so that a pager shows much.
var hiddenSize = Size{Rows: 1000, Columns: 200}

// jobSize is low, since a watcher clears its screen with a line break for each row.
var jobSize = Size{Rows: 24, Columns: 200}

// Terminal describes the terminal that a call's pty stands for.
type Terminal struct {
	// In, Out and Err say which streams are on it.
	In, Out, Err bool
	// Raw says that it passes each key and each byte as it is, so the pty does a terminal's whole work.
	Raw     bool
	Size    Size
	Resizes <-chan Size
	// Screen gets what is written to it.
	Screen io.Writer
}

// terminal is a call's pty.
type terminal struct {
	Terminal
	master, slave *os.File

	mu sync.Mutex
	// recent is the end of what was written since the last answer, where a prompt would stand.
	recent []byte
	// writes counts the writes to the screen.
	writes int
	// passwords have been typed, and are kept off the screen.
	passwords [][]byte
}

func openTerminal(described Terminal) (*terminal, error) {
	master, slave, err := pty.Open()
	if err != nil {
		return nil, fmt.Errorf("open a pty: %w", err)
	}
	t := &terminal{Terminal: described, slave: slave}
	if t.master, err = pollable(master); err != nil {
		return nil, errors.Join(err, slave.Close())
	}
	if err := errors.Join(t.resize(t.Size), t.configure()); err != nil {
		return nil, errors.Join(fmt.Errorf("set up a pty: %w", err), t.master.Close(), slave.Close())
	}
	return t, nil
}

// pollable trades a file for one whose reads a deadline can end.
func pollable(file *os.File) (*os.File, error) {
	defer file.Close()
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("dup", err)
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), file.Name()), nil
}

// configure leaves to the pty only what no other terminal does already.
func (t *terminal) configure() error {
	mode, err := t.mode()
	if err != nil {
		return err
	}
	mode.Iflag |= unix.IUTF8
	if !t.Raw {
		mode.Oflag &^= unix.OPOST
		if t.In {
			mode.Lflag &^= unix.ECHO
		}
	}
	return control(t.master, func(fd int) error { return unix.IoctlSetTermios(fd, unix.TCSETS, mode) })
}

func (t *terminal) mode() (mode *unix.Termios, err error) {
	err = control(t.master, func(fd int) (err error) {
		mode, err = unix.IoctlGetTermios(fd, unix.TCGETS)
		return err
	})
	return mode, err
}

func (t *terminal) resize(size Size) error {
	return control(t.master, func(fd int) error {
		return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Columns})
	})
}

// maxPrompt holds ssh's question about an unknown host, with the key's fingerprint.
const maxPrompt = 512

// Write takes what the command wrote.
func (t *terminal) Write(p []byte) (int, error) {
	shown := p
	t.mu.Lock()
	for _, password := range t.passwords {
		shown = bytes.ReplaceAll(shown, password, []byte("[hidden]"))
	}
	t.recent = keepEnd(t.recent, shown, maxPrompt)
	t.writes++
	t.mu.Unlock()
	_, err := t.Screen.Write(shown)
	return len(p), err
}

// keepEnd appends more to text and keeps the last n bytes, in text's own memory.
func keepEnd(text, more []byte, n int) []byte {
	more = more[max(0, len(more)-n):]
	stay := text[max(0, len(text)+len(more)-n):]
	return append(text[:copy(text, stay)], more...)
}
