package shell

import (
	"regexp"
	"slices"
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

// zshWords are zsh's builtins and reserved words. Some, such as print and time, are programs too.
var zshWords = strings.Fields(`. alias autoload bg bindkey break builtin bye case cd chdir command compadd comparguments
	compcall compctl compdescribe compfiles compgroups compquote compset comptags comptry compvalues continue coproc
	declare dirs disable disown do done echo echotc echoti elif else emulate enable end esac eval exec exit export false
	fc fg fi float for foreach function functions getln getopts hash history if integer jobs kill let limit local log
	logout nocorrect noglob popd print printf private pushd pushln pwd r read readonly rehash repeat return sched select
	set setopt shift source suspend test then time times trap true ttyctl type typeset ulimit umask unalias unfunction
	unhash unlimit unset unsetopt until vared wait whence where which while zcompile zformat zle zmodload zparseopts
	zregexparse zstyle`)

// inertBuiltins change nothing in the shell.
var inertBuiltins = []string{"true", "false", "echo", "pwd"}

// MovesShell reports whether a line may change the state of its shell, as `go test ./... 2>&1 | tail` cannot.
func MovesShell(program, line string, state State) bool {
	if !IsZsh(program) || len(line) > maxPlain {
		return true
	}
	file, err := parse(line)
	if err != nil {
		return true
	}
	isProgram := func(name string) bool {
		_, isFunction := state.Functions[name]
		return commandName.MatchString(name) && !isFunction && (!slices.Contains(zshWords, name) || slices.Contains(inertBuiltins, name))
	}
	quoted := map[syntax.WordPart]bool{}
	for node := range syntax.Preorder(file) {
		plain := false
		switch node := node.(type) {
		case *syntax.File, *syntax.Stmt, *syntax.BinaryCmd, *syntax.Word, *syntax.SglQuoted, *syntax.Assign:
			plain = true
		case *syntax.DblQuoted:
			plain = true
			for _, part := range node.Parts {
				quoted[part] = true
			}
		case *syntax.Redirect:
			plain = node.N == nil || !strings.HasPrefix(node.N.Value, "{")
		case *syntax.ParamExp:
			plain = node.Short && node.Index == nil
		case *syntax.Lit:
			// The parser takes some of zsh's syntax for text.
			plain = !strings.Contains(node.Value, "$") && (quoted[node] || !strings.Contains(node.Value, "("))
		case *syntax.CallExpr:
			plain = len(node.Args) > 0 && (isProgram(node.Args[0].Lit()) || printsStrings(node.Args, state))
		}
		if !plain {
			return true
		}
	}
	return false
}

// stringFormat is a format of printf that takes only strings. An option can set a variable, and so can the
// arithmetic of a number.
var stringFormat = regexp.MustCompile(`^([^%-]|%[s%])([^%]|%[s%])*$`)

func printsStrings(words []*syntax.Word, state State) bool {
	if _, isFunction := state.Functions["printf"]; isFunction || len(words) < 2 || words[0].Lit() != "printf" {
		return false
	}
	format, isQuoted := words[1].Parts[0].(*syntax.SglQuoted)
	return isQuoted && !format.Dollar && len(words[1].Parts) == 1 && stringFormat.MatchString(format.Value)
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
