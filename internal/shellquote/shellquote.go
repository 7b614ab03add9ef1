// Package shellquote spells text so that sh, bash and zsh read it back unchanged.
//
//	shellquote.Join([]string{"rm", "--", "a b"}) // rm -- 'a b'
//
// The result is for a script or a command line. It is not safe to show on a terminal, since it keeps
// control characters as they are.
package shellquote

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Word returns text as one word of a command line.
func Word(text string) string {
	if quoted, err := syntax.Quote(text, syntax.LangPOSIX); err == nil {
		return quoted
	}
	// The library refuses what is not printable, such as a newline. Its $'…' form for bash would be no
	// way out, since dash does not know it and zsh reads \u only in a UTF-8 locale.
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// Join returns a command line that has exactly these words.
func Join(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = Word(word)
	}
	return strings.Join(quoted, " ")
}
