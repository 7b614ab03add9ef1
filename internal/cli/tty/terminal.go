// Package tty reads keys from the user's terminal and asks questions on it.
//
//	terminal, err := tty.Open()
//	defer terminal.Close()
//	reply, err := terminal.Ask(ctx, question)
//
// While a [Terminal] is open nothing else may read the terminal. A prompt goes away when its context ends.
package tty

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/efr-dev/efr/internal/screen"
)

var (
	// ErrNoTerminal says that there is no terminal to ask, or that it was closed.
	ErrNoTerminal = errors.New("there is no terminal to ask")
	// ErrInterrupted says that the user pressed Ctrl+C or Esc.
	ErrInterrupted = errors.New("interrupted")
	// ErrDetached says that the user pressed Ctrl+Z or Ctrl+D to leave without answering.
	ErrDetached = errors.New("left without an answer")
)

const (
	pasteMarksOn  = "\x1b[?2004h"
	pasteMarksOff = "\x1b[?2004l"
)

// Terminal is the user's terminal, set to hand over each key unseen.
type Terminal struct {
	file  *os.File
	style screen.Style
	saved unix.Termios
	keys  chan Key
	// Closing wake ends the reader, which then closes keys.
	wake *os.File
	// typed is when the user last typed something that was no answer.
	typed   time.Time
	marking bool
}

// Present reports whether there is a terminal to ask. One that none of the standard streams leads to
// does not count: nobody may be looking at it.
func Present() bool {
	return term.IsTerminal(0) || term.IsTerminal(1) || term.IsTerminal(2)
}

// Background reports whether the terminal behind a file is another job's for now.
func Background(file *os.File) bool {
	group, err := unix.IoctlGetInt(int(file.Fd()), unix.TIOCGPGRP)
	return err == nil && group != unix.Getpgrp()
}

// Open takes the terminal over until [Terminal.Close].
func Open() (*Terminal, error) {
	file, err := openFile()
	if err != nil {
		return nil, err
	}
	t := &Terminal{file: file, style: screen.StyleFor(file), keys: make(chan Key, 256)}
	if err := t.start(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return t, nil
}

// openFile prefers a standard stream, since after su there may be no /dev/tty.
func openFile() (*os.File, error) {
	for fd := range 3 {
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
		if err != nil || flags&unix.O_ACCMODE != unix.O_RDWR || !term.IsTerminal(fd) {
			continue
		}
		own, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return nil, err
		}
		return os.NewFile(uintptr(own), "terminal"), nil
	}
	if Present() {
		if file, err := os.OpenFile("/dev/tty", os.O_RDWR, 0); err == nil {
			return file, nil
		}
	}
	return nil, ErrNoTerminal
}

func (t *Terminal) start() error {
	fd := int(t.file.Fd())
	saved, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	if err != nil {
		return err
	}
	t.saved = *saved
	modes := *saved
	modes.Lflag &^= unix.ICANON | unix.ECHO | unix.ISIG | unix.IEXTEN
	modes.Oflag |= unix.OPOST | unix.ONLCR
	modes.Cc[unix.VMIN], modes.Cc[unix.VTIME] = 1, 0

	woken, wake, err := os.Pipe()
	if err != nil {
		return err
	}
	if err := unix.IoctlSetTermios(fd, unix.TCSETS, &modes); err != nil {
		return errors.Join(err, woken.Close(), wake.Close())
	}
	t.wake = wake
	if t.style.Color {
		t.markPastes()
	}
	go t.read(fd, woken)
	return nil
}

// Close gives the terminal back as it was.
func (t *Terminal) Close() {
	_ = t.wake.Close()
	for range t.keys { // until the reader has ended
	}
	// These fail only for a terminal that is gone.
	if t.marking {
		t.print(pasteMarksOff)
	}
	_ = unix.IoctlSetTermios(int(t.file.Fd()), unix.TCSETS, &t.saved)
	_ = t.file.Close()
}

// Highlight has the diffs of questions show their syntax.
func (t *Terminal) Highlight(lexer screen.Lexer) { t.style.Lexer = lexer }

// Keys delivers what the user types. It is closed when the terminal is.
func (t *Terminal) Keys() <-chan Key { return t.keys }

// NoteTyping tells the next question that the user was typing something else.
func (t *Terminal) NoteTyping(key Key) { t.typed = key.At }

func (t *Terminal) read(fd int, woken *os.File) {
	defer close(t.keys)
	defer woken.Close()
	var decoder decoder
	buffer := make([]byte, 4096)
	watched := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}, {Fd: int32(woken.Fd()), Events: unix.POLLIN}}
	for {
		wait := -1
		if decoder.escaped() {
			wait = int(sequenceGap.Milliseconds())
		}
		ready, err := unix.Poll(watched, wait)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil || watched[1].Revents != 0 {
			return
		}
		if ready == 0 {
			decoder.rest = nil
			t.keys <- Key{Kind: Interrupt, At: time.Now()}
			continue
		}
		n, err := t.file.Read(buffer)
		if err != nil {
			return
		}
		for _, key := range decoder.feed(buffer[:n], time.Now()) {
			t.keys <- key
		}
	}
}

// print ignores errors: a terminal that is gone also closes keys, and that ends each prompt.
func (t *Terminal) print(text string) { _, _ = t.file.WriteString(text) }

// markPastes has the terminal tell a paste from typing. Where the user wants no escape codes, that
// waits for a question.
func (t *Terminal) markPastes() {
	if !t.marking && os.Getenv("TERM") != "dumb" {
		t.marking = true
		t.print(pasteMarksOn)
	}
}

// Unread reports whether the terminal behind a file holds input that nobody has read yet.
func Unread(file *os.File) bool {
	n, err := unix.IoctlGetInt(int(file.Fd()), unix.TIOCINQ)
	return err == nil && n > 0
}
