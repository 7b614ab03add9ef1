package shell

import (
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func parse(line string) (*syntax.File, error) {
	return syntax.NewParser(syntax.Variant(syntax.LangZsh)).Parse(strings.NewReader(line), "")
}

// maxPlain spares a long line a second parse.
const maxPlain = 4096

// commandName is one that no expansion or quoting turns into another.
var commandName = regexp.MustCompile(`^[\w./][\w./+-]*$`)

// plainCommands lists the commands of a line such as `go test ./... 2>&1 | tail`, whose syntax itself
// changes nothing in the shell. It returns nil for any other line.
func plainCommands(line string) (names []string) {
	if len(line) > maxPlain {
		return nil
	}
	file, err := parse(line)
	if err != nil {
		return nil
	}
	for node := range syntax.Preorder(file) {
		plain := false
		switch node := node.(type) {
		case *syntax.File, *syntax.Stmt, *syntax.BinaryCmd, *syntax.Word, *syntax.SglQuoted, *syntax.DblQuoted, *syntax.Assign:
			plain = true
		case *syntax.Redirect:
			plain = node.N == nil || !strings.HasPrefix(node.N.Value, "{")
		case *syntax.ParamExp:
			plain = node.Short && node.Index == nil
		case *syntax.Lit:
			plain = !strings.ContainsAny(node.Value, "($") // the parser takes some of zsh's syntax for text
		case *syntax.CallExpr:
			if plain = len(node.Args) > 0 && commandName.MatchString(node.Args[0].Lit()); plain {
				names = append(names, node.Args[0].Lit())
			}
		}
		if !plain {
			return nil
		}
	}
	return names
}

// execLast makes the shell give way to the last program of a line such as `cd web && npm start`, as
// `zsh -c` does. That program then answers signals itself, and its status is the line's. Any line with
// more to it is left alone.
func execLast(line string) string {
	file, err := parse(line)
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
