package screen

import (
	"os"
	"strings"

	"golang.org/x/term"
)

// Style colours text, or leaves it plain if it is the zero value. It uses the terminal's own palette,
// so that it reads well on any background.
type Style struct{ Color bool }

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
func (s Style) Red(text string) string { return s.wrap("31", "39", text) }

// Green marks success.
func (s Style) Green(text string) string { return s.wrap("32", "39", text) }

// Yellow marks what needs the user.
func (s Style) Yellow(text string) string { return s.wrap("33", "39", text) }

// Cyan marks code.
func (s Style) Cyan(text string) string { return s.wrap("36", "39", text) }

// Diff makes a unified diff safe, as [Exact] does, and colours it.
func (s Style) Diff(diff string) string {
	lines := strings.Split(Exact(diff), "\n")
	for i, line := range lines {
		switch {
		case isFileHeader(lines[i:]):
			lines[i], lines[i+1] = s.Bold(line), s.Bold(lines[i+1])
		case strings.HasPrefix(line, "+"):
			lines[i] = s.Green(line)
		case strings.HasPrefix(line, "-"):
			lines[i] = s.Red(line)
		case strings.HasPrefix(line, "@@"):
			lines[i] = s.Cyan(line)
		}
	}
	return strings.Join(lines, "\n")
}

func isFileHeader(lines []string) bool {
	return len(lines) > 1 && strings.HasPrefix(lines[0], "--- ") && strings.HasPrefix(lines[1], "+++ ")
}
