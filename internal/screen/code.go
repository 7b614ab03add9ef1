package screen

import (
	"cmp"
	"strings"
	"unicode/utf8"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

// A Lexer tells the syntax of a text in a language or a file of some name. It returns no spans if it cannot.
type Lexer interface {
	Spans(language, text string) []*efrv1.Span
}

// The colours of the terminal's palette, as the parameters of an escape code.
const (
	red, green, yellow, blue, magenta, cyan = "31", "32", "33", "34", "35", "36"
	defaultColor                            = "39"
)

// Red and green are left to diffs.
var syntaxColors = map[efrv1.Syntax]string{
	efrv1.Syntax_SYNTAX_KEYWORD: magenta, efrv1.Syntax_SYNTAX_STRING: yellow, efrv1.Syntax_SYNTAX_NUMBER: cyan, efrv1.Syntax_SYNTAX_NAME: blue,
}

// Code colours lines of safe text by their syntax. In a language that is not known they are all cyan.
func (s Style) Code(language string, lines []string) []string {
	syntax := s.syntaxOf(language, lines)
	painted := make([]string, len(lines))
	for i, line := range lines {
		if syntax == nil {
			painted[i] = s.Cyan(line)
		} else {
			painted[i] = s.paint("", line, syntax[i], "")
		}
	}
	return painted
}

// syntaxOf returns the syntax of each byte of each line, or nil.
func (s Style) syntaxOf(language string, lines []string) (byLine [][]efrv1.Syntax) {
	if !s.Color || s.Lexer == nil || language == "" {
		return nil
	}
	text := strings.Join(lines, "\n") + "\n"
	spans := s.Lexer.Spans(language, text)
	if len(spans) == 0 {
		return nil
	}
	all, at := make([]efrv1.Syntax, len(text)), 0
	for _, span := range spans {
		for end := min(len(all), at+int(span.GetLength())); at < end; at++ {
			all[at] = span.GetSyntax()
		}
	}
	for _, line := range lines {
		byLine, all = append(byLine, all[:len(line)]), all[len(line)+1:]
	}
	return byLine
}

// paint colours a line by the syntax of its bytes. The mark before it and what has no syntax get a base colour.
func (s Style) paint(mark, line string, syntax []efrv1.Syntax, base string) string {
	var out strings.Builder
	run, current := mark, efrv1.Syntax_SYNTAX_UNSPECIFIED
	flush := func() {
		color := cmp.Or(syntaxColors[current], base)
		if current == efrv1.Syntax_SYNTAX_COMMENT {
			run = s.Dim(run)
		}
		if color != "" {
			run = s.wrap(color, defaultColor, run)
		}
		out.WriteString(run)
	}
	start := 0
	for i := range syntax {
		if syntax[i] != current && utf8.RuneStart(line[i]) {
			run += line[start:i]
			flush()
			run, current, start = "", syntax[i], i
		}
	}
	run += line[start:]
	flush()
	return out.String()
}

// Diff makes a unified diff safe, as [Exact] does, and colours it. What goes is red, and what comes is
// green. That and what stays also show their syntax, where a header names the file.
func (s Style) Diff(diff string) string {
	lines := strings.Split(Exact(diff), "\n")
	file := ""
	for i := 0; i < len(lines); {
		switch line := lines[i]; {
		case isFileHeader(lines[i:]):
			file, _, _ = strings.Cut(lines[i+1][len("+++ "):], "\t")
			lines[i], lines[i+1] = s.Bold(line), s.Bold(lines[i+1])
			i += 2
		case strings.HasPrefix(line, "@@"):
			lines[i] = s.Cyan(line)
			i++
		default:
			end := i + 1
			for end < len(lines) && !strings.HasPrefix(lines[end], "@@") && !isFileHeader(lines[end:]) {
				end++
			}
			s.paintHunk(file, lines[i:end])
			i = end
		}
	}
	return strings.Join(lines, "\n")
}

// paintHunk colours the lines of a hunk in place.
func (s Style) paintHunk(file string, lines []string) {
	// The lexer reads the new text, in which a line that goes is an empty one.
	after := make([]string, len(lines))
	for i, line := range lines {
		if strings.HasPrefix(line, "+") || strings.HasPrefix(line, " ") {
			after[i] = line[1:]
		}
	}
	syntax := s.syntaxOf(file, after)
	if syntax == nil {
		syntax = make([][]efrv1.Syntax, len(lines))
	}
	for i, line := range lines {
		switch {
		case strings.HasPrefix(line, "-"):
			lines[i] = s.Red(line)
		case strings.HasPrefix(line, "+"):
			lines[i] = s.paint("+", after[i], syntax[i], green)
		case strings.HasPrefix(line, " "):
			lines[i] = s.paint(" ", after[i], syntax[i], "")
		}
	}
}

func isFileHeader(lines []string) bool {
	return len(lines) > 1 && strings.HasPrefix(lines[0], "--- ") && strings.HasPrefix(lines[1], "+++ ")
}
