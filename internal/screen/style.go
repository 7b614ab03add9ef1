package screen

import (
	"os"

	"golang.org/x/term"
)

// Style colours text, or leaves it plain if it is the zero value. It uses the terminal's own palette,
// so that it reads well on any background.
type Style struct {
	Color bool
	// Lexer, if set, lets code show its syntax.
	Lexer Lexer
}

// StyleFor returns the style for a file: plain in a pipe, with NO_COLOR and on a dumb terminal.
func StyleFor(file *os.File) Style {
	return Style{Color: term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

// Each attribute ends with its own code, not a reset, so that they nest.
func (s Style) wrap(on, off, text string) string {
	if !s.Color || text == "" {
		return text
	}
	return "\x1b[" + on + "m" + text + "\x1b[" + off + "m"
}

// Bold marks what matters most.
func (s Style) Bold(text string) string { return s.wrap("1", "22", text) }

// Dim marks what can be skipped.
func (s Style) Dim(text string) string { return s.wrap("2", "22", text) }

// Italic marks emphasis.
func (s Style) Italic(text string) string { return s.wrap("3", "23", text) }

// Underline marks a link.
func (s Style) Underline(text string) string { return s.wrap("4", "24", text) }

// Red marks failure and danger.
func (s Style) Red(text string) string { return s.wrap(red, defaultColor, text) }

// Green marks success.
func (s Style) Green(text string) string { return s.wrap(green, defaultColor, text) }

// Yellow marks what needs the user.
func (s Style) Yellow(text string) string { return s.wrap(yellow, defaultColor, text) }

// Cyan marks code.
func (s Style) Cyan(text string) string { return s.wrap(cyan, defaultColor, text) }
