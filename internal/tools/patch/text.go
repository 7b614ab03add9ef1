package patch

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

const byteOrderMark = "\uFEFF"

// Style is how a file is saved. A model neither sees it nor can be relied on to repeat it.
type Style struct {
	mark string
	// crlf and lf count the two line endings.
	crlf, lf int
}

// StyleOf looks at a file's text.
func StyleOf(content string) Style {
	style := Style{crlf: strings.Count(content, "\r\n")}
	style.lf = strings.Count(content, "\n") - style.crlf
	if strings.HasPrefix(content, byteOrderMark) {
		style.mark = byteOrderMark
	}
	return style
}

// Plain returns text as a model sees it: with no byte order mark, and with LF for CRLF.
func Plain(text string) string {
	return strings.ReplaceAll(strings.TrimPrefix(text, byteOrderMark), "\r\n", "\n")
}

// Apply returns a whole new text in the style. A file that had no line break has no say on endings.
func (s Style) Apply(text string) string {
	return s.mark + s.endLines(strings.TrimPrefix(text, s.mark))
}

func (s Style) endLines(text string) string {
	if s.crlf+s.lf == 0 {
		return text
	}
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\n", s.newline())
}

func (s Style) newline() string {
	if s.crlf > s.lf {
		return "\r\n"
	}
	return "\n"
}

// join puts lines together. Each gets an ending if it has none, but for the last one if open.
func (s Style) join(lines []string, open bool) string {
	for i, line := range lines {
		if open && i == len(lines)-1 {
			lines[i] = bare(line)
		} else if !strings.HasSuffix(line, "\n") {
			lines[i] += s.newline()
		}
	}
	return s.mark + strings.TrimPrefix(strings.Join(lines, ""), s.mark)
}

// bare returns a line without its ending.
func bare(line string) string {
	if rest, ok := strings.CutSuffix(line, "\n"); ok {
		return strings.TrimSuffix(rest, "\r")
	}
	return line
}

// ErrTooLarge is the error of a replacement whose result would pass its limit.
var ErrTooLarge = errors.New("the result would be too large")

// Replace puts replacement in the one place of old, or in all places, and says in how many. Line endings
// do not count in the search, and all that is not replaced stays byte for byte.
func Replace(content, old, replacement string, all bool, limit int) (string, int, error) {
	style := StyleOf(content)
	plain, old := Plain(content), Plain(old)
	replacement = style.endLines(replacement)
	count := strings.Count(plain, old)
	switch {
	case old == "":
		return "", 0, errors.New("old is empty; to write a whole file, use write_file")
	case count == 0:
		return "", 0, missing(plain, old)
	case !all && strings.Index(plain, old) != strings.LastIndex(plain, old):
		return "", 0, fmt.Errorf("old occurs %d times; add lines around it to single one out, or set all", max(count, 2))
	case len(content)+count*(len(replacement)-len(old)) > limit:
		return "", 0, ErrTooLarge
	}
	var out strings.Builder
	out.WriteString(style.mark)
	rest := content[len(style.mark):]
	for range count {
		at := strings.Index(plain, old)
		kept := rawLength(rest, at)
		out.WriteString(rest[:kept])
		out.WriteString(replacement)
		rest, plain = rest[kept+rawLength(rest[kept:], len(old)):], plain[at+len(old):]
	}
	return out.String() + rest, count, nil
}

// rawLength returns how many bytes of raw make up the first n bytes of its plain form.
func rawLength(raw string, n int) (length int) {
	for ; n > 0; n-- {
		if strings.HasPrefix(raw[length:], "\r\n") {
			length++
		}
		length++
	}
	return length
}

// missing says how close old came, so that the next try can succeed.
func missing(plain, old string) error {
	squeeze := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	if strings.Contains(squeeze(plain), squeeze(old)) {
		return errors.New("old is not in the file, though it is with other white space; copy its tabs and spaces exactly")
	}
	const tried = 50 // each line costs a pass over the file
	lines := strings.SplitN(old, "\n", tried+1)
	lines = lines[:min(len(lines), tried)]
	if i := slices.IndexFunc(lines, func(l string) bool { return !strings.Contains(plain, strings.TrimSpace(l)) }); i >= 0 && len(lines) > 1 {
		return fmt.Errorf("old is not in the file, which has no line %.120q; read it again", lines[i])
	}
	return errors.New("old is not in the file; read it again and copy the text exactly")
}
