package tty

import (
	"context"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"github.com/efr-dev/efr/internal/screen"
)

// Edit returns a line as a key changes it.
func Edit(line string, key Key) string {
	switch key.Kind {
	case Letter:
		return line + key.Text
	case Paste:
		return line + strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(key.Text)
	case Backspace:
		_, size := utf8.DecodeLastRuneInString(line)
		return line[:len(line)-size]
	case KillWord:
		return line[:strings.LastIndexByte(strings.TrimRight(line, " "), ' ')+1]
	case KillLine:
		return ""
	default:
		return line
	}
}

// ReadLine shows a prompt, which must be safe text, and reads a line. Without echo nothing of the line
// is shown.
func (t *Terminal) ReadLine(ctx context.Context, prompt string, echo bool) (string, error) {
	t.print(prompt)
	defer t.print("\n")
	var line string
	for {
		key, err := t.nextKey(ctx)
		if err != nil {
			return "", err
		}
		if key.Kind == Enter {
			return line, nil
		}
		edited := Edit(line, key)
		if echo {
			t.print(Echo(line, edited))
		}
		line = edited
	}
}

// Echo returns what turns a line on the screen into the line that [Edit] made of it.
func Echo(before, after string) string {
	before, after = screen.Line(before), screen.Line(after)
	if added, ok := strings.CutPrefix(after, before); ok {
		return added
	}
	return strings.Repeat("\b \b", ansi.StringWidth(strings.TrimPrefix(before, after)))
}
