package tty

import (
	"context"
	"strings"
	"time"

	"github.com/efr-dev/efr/internal/screen"
)

const (
	// typingGap is the pause after which a key no longer belongs to what was typed before it.
	typingGap = 600 * time.Millisecond
	// settle is how long an answer must stand alone, since it may be the first letter of a word.
	settle = 200 * time.Millisecond
	// arrival is how long keys that were typed ahead get to come out of the terminal.
	arrival = 15 * time.Millisecond
)

// chooser tells a deliberate answer from other input: an answer is one key with silence on both sides.
type chooser struct {
	choices string
	typed   time.Time
	// pending is the answer once nothing follows it until due.
	pending string
	due     time.Time
}

// press takes a key, and reports whether it was passed over as typing.
func (c *chooser) press(key Key) (typing bool) {
	switch {
	case !key.Types():
		return false
	case key.Kind == Paste:
		c.pending = ""
		return true
	}
	letter, pause := strings.ToLower(key.Text), key.At.Sub(c.typed)
	c.typed = key.At
	if letter == "" || !strings.Contains(c.choices, letter) || pause < typingGap {
		c.pending = ""
		return true
	}
	c.pending, c.due = letter, key.At.Add(settle)
	if pause < 10*typingGap {
		// Someone who has just been typing may only have stopped to think.
		c.due = key.At.Add(typingGap)
	}
	return false
}

// choose shows a prompt and waits for one of the letters in choices.
func (t *Terminal) choose(ctx context.Context, prompt, choices string) (string, error) {
	if err := t.discardTypeahead(); err != nil {
		return "", err
	}
	t.markPastes()
	t.print(prompt)
	chooser := chooser{choices: choices, typed: t.typed}
	hinted := false
	for {
		var settled <-chan time.Time
		if chooser.pending != "" {
			settled = time.After(time.Until(chooser.due))
		}
		select {
		case <-ctx.Done():
			return "", context.Cause(ctx)
		case <-settled:
			if len(t.keys) == 0 {
				return chooser.pending, nil
			}
		case key, open := <-t.keys:
			if err := leaves(key, open); err != nil {
				return "", err
			}
			if chooser.press(key) && !hinted {
				hinted = true
				t.print("\n" + t.style.Dim("  (not an answer; pause, then press one key) "))
			}
		}
	}
}

// discardTypeahead drops what was typed before a prompt could be seen.
func (t *Terminal) discardTypeahead() error {
	for deadline := time.After(arrival); ; {
		select {
		case key, open := <-t.keys:
			if err := leaves(key, open); err != nil {
				return err
			}
			if key.Types() {
				t.NoteTyping(key)
			}
		case <-deadline:
			if len(t.keys) == 0 && !Unread(t.file) {
				return nil
			}
			deadline = time.After(arrival)
		}
	}
}

// DropTypeahead reads and drops keys until none has come for a while, so that a key which is held down
// is dropped too.
func DropTypeahead() error {
	const quiet = 120 * time.Millisecond // above the gap at which keyboards repeat
	t, err := Open()
	if err != nil {
		return err
	}
	defer t.Close()
	for {
		select {
		case _, open := <-t.keys:
			if !open {
				return ErrNoTerminal
			}
		case <-time.After(quiet):
			if len(t.keys) == 0 && !Unread(t.file) {
				return nil
			}
		}
	}
}

// nextKey waits for a key. One that ends a prompt is an error.
func (t *Terminal) nextKey(ctx context.Context) (Key, error) {
	select {
	case <-ctx.Done():
		return Key{}, context.Cause(ctx)
	case key, open := <-t.keys:
		return key, leaves(key, open)
	}
}

// leaves returns the error with which a key ends a prompt, if it does.
func leaves(key Key, open bool) error {
	switch {
	case !open:
		return ErrNoTerminal
	case key.Kind == Interrupt:
		return ErrInterrupted
	case key.Kind == Detach:
		return ErrDetached
	}
	return nil
}

// Confirm asks a question that takes y or n. The question must be safe text.
func (t *Terminal) Confirm(ctx context.Context, question string) (bool, error) {
	var rows []string
	for line := range strings.SplitSeq(question, "\n") {
		rows = append(rows, screen.Hang("", line, "  ", screen.Width(t.file)-len(" [y/n] y"))...)
	}
	letter, err := t.choose(ctx, t.style.Bold(strings.Join(rows, "\n"))+" [y/n] ", "yn")
	t.print(letter + "\n")
	return letter == "y", err
}
