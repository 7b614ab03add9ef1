// Package screen turns text into what may be written to a terminal.
//
//	fmt.Println(style.Dim(screen.Line(path)))
//
// Text from a model, a file or a command goes through [Text], [Line] or [Exact] first. What they return
// holds no character that a terminal acts on, bar newline and tab. [Style] adds efr's own colours.
package screen

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Text spells out control characters, changes of writing direction and bytes that are not UTF-8, as
// \x1b or \u202e. Newlines and tabs stay.
func Text(s string) string {
	return spell(s, func(r rune) bool { return r != '\n' && r != '\t' && acts(r) })
}

// Line is [Text] for one line: newlines and tabs are spelled out too.
func Line(s string) string { return spell(s, acts) }

// Exact is [Text] for what the user is asked to approve: it also spells out every character that cannot
// be seen or that passes for a space.
func Exact(s string) string {
	return spell(s, func(r rune) bool {
		const brailleBlank = '\u2800'
		return r != '\n' && r != '\t' && (!unicode.IsPrint(r) || r == brailleBlank ||
			(r > unicode.MaxASCII && unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)))
	})
}

// acts reports whether a terminal does something on r other than showing it.
func acts(r rune) bool {
	return unicode.IsControl(r) || (r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp))
}

func spell(s string, hidden func(rune) bool) string {
	var out strings.Builder
	out.Grow(len(s))
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, `\x%02x`, s[0])
		case !hidden(r):
			out.WriteString(s[:size])
		default:
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
		s = s[size:]
	}
	return out.String()
}
