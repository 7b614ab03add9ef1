package capture

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// text is an output as a person saw it: without colours, and of a progress bar only the last state.
func (o *output) text() string {
	raw := slices.Concat(o.Head, o.Tail)
	if o.Cut {
		// Only whole lines stay, since nothing could recognise half a secret.
		_, tail, _ := bytes.Cut(o.Tail, []byte("\n"))
		raw = slices.Concat(o.Head[:bytes.LastIndexByte(o.Head, '\n')+1], []byte("[… the middle is left out …]\n"), tail)
	}
	// Before its prompt, zsh marks where the output ended and fills that line with spaces.
	plain := regexp.MustCompile(`[%#]? +\r ?\r$`).ReplaceAllString(ansi.Strip(strings.ToValidUTF8(string(raw), "\uFFFD")), "")
	lines := strings.Split(plain, "\n")
	for i, line := range lines {
		line = strings.TrimRight(line, "\r ")
		lines[i] = strings.Map(printable, line[strings.LastIndexByte(line, '\r')+1:])
	}
	return strings.Trim(strings.Join(lines, "\n"), "\n")
}

func printable(r rune) rune {
	if unicode.IsControl(r) && r != '\t' {
		return -1
	}
	return r
}
