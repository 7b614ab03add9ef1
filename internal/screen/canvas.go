package screen

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

const (
	hideCursor = "\x1b[?25l"
	showCursor = "\x1b[?25h"
	wrapOff    = "\x1b[?7l"
	wrapOn     = "\x1b[?7h"
	// eraseBelow clears from the second column on: tmux takes a clear from the top left corner for a
	// clear of the screen, and copies the screen to the scrollback.
	eraseBelow = "\r\x1b[K\x1b[C\x1b[J\r"
)

// Canvas writes text that stays, and below it a few live rows that it draws again and again.
//
// Between draws the cursor rests on the first live row. However a terminal rewraps its lines after a
// resize, all that is below the cursor is live and all that is above it stays.
type Canvas struct {
	Out     io.Writer
	pending bytes.Buffer
	live    string
	// midLine says that the text so far does not end with a newline, and afterText that no empty line ends it.
	midLine, afterText bool
}

// Write adds safe text to what stays.
func (c *Canvas) Write(text string) {
	if text == "" {
		return
	}
	endsInGap := strings.HasSuffix(text, "\n\n") || (text == "\n" && !c.midLine)
	c.afterText = !endsInGap
	c.midLine = !strings.HasSuffix(text, "\n")
	c.pending.WriteString(text)
}

// Signal adds a code that shows nothing.
func (c *Canvas) Signal(code string) { c.pending.WriteString(code) }

// Line adds safe text on a line of its own.
func (c *Canvas) Line(text string) {
	c.EndLine()
	c.Write(text + "\n")
}

// EndLine ends a line that has been begun.
func (c *Canvas) EndLine() {
	if c.midLine {
		c.Write("\n")
	}
}

// Gap leaves one empty line.
func (c *Canvas) Gap() {
	if c.afterText {
		c.Line("")
	}
}

// NoteText says that something else writes text below what has been added, so that a gap is due after it.
func (c *Canvas) NoteText() { c.afterText = true }

// Draw sends what was added and replaces the live rows, in one write so that nothing flickers.
func (c *Canvas) Draw(rows []string, width int) error {
	for i, row := range rows {
		rows[i] = ansi.Truncate(row, width, "…")
	}
	live := strings.Join(rows, "\n")
	if c.pending.Len() == 0 && live == c.live {
		return nil
	}

	var frame bytes.Buffer
	if c.live != "" {
		frame.WriteString(eraseBelow)
	}
	frame.Write(c.pending.Bytes())
	switch {
	case live != "":
		// With wrapping off, a row that the terminal measures otherwise still takes one row.
		frame.WriteString(hideCursor + wrapOff + live + wrapOn + "\r")
		if len(rows) > 1 {
			fmt.Fprintf(&frame, "\x1b[%dA", len(rows)-1)
		}
	case c.live != "":
		frame.WriteString(showCursor)
	}
	c.pending.Reset()
	c.live = live
	_, err := c.Out.Write(frame.Bytes())
	return err
}
