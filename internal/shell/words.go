package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// execLast makes the shell give way to the last program of a line such as `cd web && npm start`, as
// `zsh -c` does. That program then answers signals itself, and its status is the line's. Any line with
// more to it is left alone.
func execLast(line string) string {
	file, err := syntax.NewParser(syntax.Variant(syntax.LangZsh)).Parse(strings.NewReader(line), "")
	if err != nil || len(file.Stmts) != 1 || strings.Contains(line, "trap") {
		return line
	}
	for stmt := file.Stmts[0]; !stmt.Negated && !stmt.Background && !stmt.Coprocess && !stmt.Disown; {
		switch command := stmt.Cmd.(type) {
		case *syntax.BinaryCmd:
			if command.Op == syntax.AndStmt || command.Op == syntax.OrStmt {
				stmt = command.Y
				continue
			}
		case *syntax.CallExpr:
			if len(command.Assigns) == 0 && len(stmt.Redirs) == 0 && isProgramName(command.Args[0].Lit()) {
				at := command.Pos().Offset()
				return line[:at] + "exec " + line[at:]
			}
		}
		break
	}
	return line
}

// isProgramName leaves out what exec would take for an option, and the words that zsh's parser acts on.
func isProgramName(word string) bool {
	switch word {
	case "", "coproc", "nocorrect", "repeat", "foreach", "integer", "float", "command", "builtin", "exec":
		return false
	}
	return word[0] != '-'
}
