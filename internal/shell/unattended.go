package shell

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// The pty is looked at soon after each key, and seldom while nothing waits on it.
	firstLook = 40 * time.Millisecond
	lastLook  = 320 * time.Millisecond
	// maxKeys is how many keys in a row a program may swallow before it counts as stuck.
	maxKeys = 8

	endOfFile = "\x04"
	// quit leaves less, more, man, top and their kin.
	quit = "q"
)

var (
	passwordPrompt = regexp.MustCompile(`(?i)(pass(word|phrase|code)|\bPIN\b)[^\n]*: *$`)
	// openPrompt is such as ssh's "(yes/no)? " and git's "Username for 'https://…': ".
	openPrompt = regexp.MustCompile(`[:?\]] *$`)
)

// answerReads stands in for the person that a program expects at its terminal. It has the user asked for a
// password where that was approved. Any other reader gets an end of file or a pager's quit key, and
// one that still waits then is ended.
func (r *running) answerReads(t *terminal) {
	var keys, seen int
	for wait := firstLook; ; wait = min(2*wait, lastLook) {
		select {
		case <-r.ctx.Done():
			return
		case <-time.After(wait):
		}
		now, err := t.look()
		if err != nil {
			return // the call is over
		}
		settled := now.writes == seen
		seen = now.writes
		prompt, echo, asks := now.prompt(t.In)
		mayAsk := r.call.Password != nil && !r.detached.Load()
		switch key := now.key(mayAsk); {
		case asks && mayAsk:
			if settled { // else the prompt may not be whole yet
				r.answer(t, prompt, echo)
			}
		case key == "" || t.In:
			keys = 0
			continue
		case now.unread:
			continue
		case keys == maxKeys:
			r.cut(errKeyboard)
		default:
			keys++
			_, _ = t.master.WriteString(key)
		}
		wait = firstLook / 2
	}
}

func (r *running) answer(t *terminal, prompt string, echo bool) {
	defer r.clock.pause()()
	text, err := r.call.Password(r.ctx, prompt, echo)
	if err != nil {
		r.cut(fmt.Errorf("it asks %q, and the user gave no answer: %w", prompt, err))
		return
	}
	t.mu.Lock()
	t.recent = nil
	if !echo && len(text) > 0 {
		t.passwords = append(t.passwords, text)
	}
	t.mu.Unlock()
	_, _ = t.master.Write(append(text[:len(text):len(text)], '\n')) // the program may have given up
}

// terminalState is what can be seen of a pty from outside.
type terminalState struct {
	// reading says that a program is blocked in a read. One that polls does not show here.
	reading bool
	// unread says that an earlier key has not been taken.
	unread      bool
	echo, lines bool
	recent      string
	writes      int
}

func (t *terminal) look() (terminalState, error) {
	mode, err := t.mode()
	if err != nil {
		return terminalState{}, err
	}
	probe, err := unix.Open(t.slave.Name(), unix.O_RDONLY|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return terminalState{}, os.NewSyscallError("open", err)
	}
	defer unix.Close(probe)
	// Readers of a terminal take turns, so a read of no bytes fails only while another read waits.
	_, err = unix.Read(probe, nil)
	pending, _ := unix.IoctlGetInt(probe, unix.TIOCINQ)

	t.mu.Lock()
	defer t.mu.Unlock()
	return terminalState{
		reading: errors.Is(err, unix.EAGAIN), unread: pending > 0,
		echo: mode.Lflag&unix.ECHO != 0, lines: mode.Lflag&unix.ICANON != 0,
		recent: string(t.recent), writes: t.writes,
	}, nil
}

// prompt reports whether a program asks for a password or a like answer. Where the caller types whole
// lines, the pty never echoes, and any answer but a password comes from the caller anyway.
func (s terminalState) prompt(callerTypes bool) (text string, echo, asks bool) {
	recent := clean([]byte(s.recent))
	last := strings.TrimSpace(recent[strings.LastIndexByte(strings.TrimRight(recent, "\n"), '\n')+1:])
	switch {
	case s.unread:
		return "", false, false
	case passwordPrompt.MatchString(recent) && (s.reading || !s.echo):
		return last, false, true
	case callerTypes || !s.reading || !s.lines:
		return "", false, false
	case !s.echo:
		return last, false, true
	}
	return strings.TrimSpace(recent), true, openPrompt.MatchString(recent)
}

// key returns what to type for a program that waits, or "". sudo and ssh, which are what may ask for
// passwords, switch line editing off only to pass keys on.
func (s terminalState) key(mayRelay bool) string {
	switch {
	case s.lines && s.reading:
		return endOfFile
	case !s.lines && (s.reading || !mayRelay):
		return quit
	}
	return ""
}
