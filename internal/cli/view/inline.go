package view

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/efr-dev/efr/internal/screen"
)

// maxSpan is how far an opening mark may be from its closing one. Text after a mark is not final until
// the mark is closed or is this far behind, so the limit keeps a long paragraph flowing.
const maxSpan = 300

// inline renders the code, emphasis and links in a piece of one line. Unless the line has ended, it
// stops after the last space up to which later text can change nothing, and returns the rest.
//
// Each word is styled on its own, so that a row can end at any space.
func inline(style screen.Style, text string, ended bool) (styled, rest string) {
	var out strings.Builder
	settledOut, settledIn := 0, 0
	for i := 0; i < len(text); {
		before, _ := utf8.DecodeLastRuneInString(text[:i])
		rendered, size, open := span(style, before, text[i:min(len(text), i+maxSpan)])
		if !ended && len(text)-i < maxSpan && (open || (i+size == len(text) && text[i] != ' ')) {
			break
		}
		out.WriteString(rendered)
		i += size
		if rendered == " " {
			settledOut, settledIn = out.Len(), i
		}
	}
	if ended {
		return out.String(), ""
	}
	return out.String()[:settledOut], text[settledIn:]
}

// span renders the start of text. With open, it is a mark that more text could still close.
func span(style screen.Style, before rune, text string) (rendered string, size int, open bool) {
	switch text[0] {
	case '\\':
		// The backslash stays, since it may be a shell's or a pattern's.
		if len(text) > 1 && strings.ContainsAny(text[1:2], "*_`[") {
			return text[:2], 2, false
		}
	case '`':
		return code(style, text)
	case '*', '_':
		return emphasis(style, before, text)
	case '[':
		return link(style, before, text)
	}
	return text[:1], 1, false
}

// run returns the repeats of the first byte with which text starts.
func run(text string) string { return text[:len(text)-len(strings.TrimLeft(text, text[:1]))] }

func code(style screen.Style, text string) (rendered string, size int, open bool) {
	mark := run(text)
	inner, _, closed := strings.Cut(text[len(mark):], mark)
	if !closed {
		return mark, len(mark), true
	}
	return screen.EachWord(inner, style.Cyan), len(inner) + 2*len(mark), false
}

// emphasis is stricter than CommonMark about where marks may stand, since a programmer's prose is full
// of globs, products and names such as __init__.py.
func emphasis(style screen.Style, before rune, text string) (rendered string, size int, open bool) {
	mark := run(text)
	first, _ := utf8.DecodeRuneInString(text[len(mark):])
	if len(mark) > 3 || (mark[0] == '_' && len(mark) > 1) || !mayOpen(before) || strings.ContainsRune(" ./,)", first) {
		return mark, len(mark), false
	}
	for end := len(mark) + 1; end < len(text); end++ {
		if text[end] != mark[0] || text[end-1] == mark[0] || strings.ContainsRune(" /", rune(text[end-1])) || run(text[end:]) != mark {
			continue
		}
		if after, _ := utf8.DecodeRuneInString(text[end+len(mark):]); wordy(after) {
			continue
		}
		inner, _ := inline(style, text[len(mark):end], true)
		if len(mark) == 1 {
			// These marks stay: *test* may as well be a glob, and _id_ a name.
			return screen.EachWord(mark+inner+mark, style.Italic), end + len(mark), false
		}
		return screen.EachWord(inner, style.Bold), end + len(mark), false
	}
	return mark, len(mark), true
}

// link shows where a link leads, since its label may lie.
func link(style screen.Style, before rune, text string) (rendered string, size int, open bool) {
	label, after, closed := strings.Cut(text[1:], "]")
	if !mayOpen(before) || (closed && after != "" && after[0] != '(') {
		return "[", 1, false
	}
	target, _, closed := strings.Cut(strings.TrimPrefix(after, "("), ")")
	if !closed {
		return "[", 1, true
	}
	rendered, _ = inline(style, label, true)
	rendered = screen.EachWord(rendered, style.Underline)
	if target != label {
		rendered += " " + screen.EachWord("("+target+")", style.Dim)
	}
	return rendered, len(label) + len(target) + len("[]()"), false
}

// mayOpen reports whether a mark after a character can start emphasis or a link, rather than go on with
// a name, a path or a formula.
func mayOpen(before rune) bool { return !wordy(before) && !strings.ContainsRune("/.)]", before) }

// wordy leaves out scripts that set no spaces between words.
func wordy(r rune) bool {
	return unicode.IsDigit(r) || unicode.In(r, unicode.Latin, unicode.Greek, unicode.Cyrillic)
}
