package rules

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// PlainCommand is a line that is one command of literal words, whose program no call can write.
type PlainCommand struct {
	// File is where the program lies. It is empty if it is not installed.
	File string
	// Words are the program's name, as the line spells it, and its arguments.
	Words []string
}

func (c *PlainCommand) program() string { return filepath.Base(c.Words[0]) }

// literalPiece matches a part of a word in which a shell would expand nothing.
var literalPiece = regexp.MustCompile("^(?:[\\pL\\pN_@%+=:,./-]+|'[^']*'|\"[^\"$`\\\\]*\")")

// LiteralWords returns the words of a line that is one command in which nothing is expanded but a
// leading "~", or nil for any other line. It takes only what it knows, and shares nothing with the
// reader of lines, so that a wide grant does not rest on that.
func LiteralWords(line, home string) []string {
	var words []string
	for rest := strings.TrimSpace(line); rest != ""; rest = strings.TrimLeft(rest, " \t") {
		var word strings.Builder
		if rest == "~" || strings.HasPrefix(rest, "~/") || strings.HasPrefix(rest, "~ ") {
			word.WriteString(home)
			rest = rest[1:]
		}
		for rest != "" && rest[0] != ' ' && rest[0] != '\t' {
			piece := literalPiece.FindString(rest)
			if piece == "" {
				return nil
			}
			rest = rest[len(piece):]
			if piece[0] == '\'' || piece[0] == '"' {
				piece = piece[1 : len(piece)-1]
			}
			word.WriteString(piece)
		}
		words = append(words, word.String())
	}
	if len(words) == 0 || strings.Contains(words[0], "=") {
		return nil
	}
	return words
}

// Mark sets [Effect.Plain] on the effect that runs the command, and on its use of a socket.
func (c *PlainCommand) Mark(effects []Effect) {
	if at := slices.IndexFunc(effects, func(e Effect) bool { return e.Kind == Execute && e.Command != nil }); at >= 0 {
		for i, e := range effects {
			if i == at || (e.Kind == Socket && e.Command == effects[at].Command) {
				effects[i].Plain = c
			}
		}
	}
}
