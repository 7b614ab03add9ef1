package rules

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Three things go only to a line that runs no code of its own: the real machine for ps, git's config for git, and a whole
// home for grep. This file reads such a line a second time, and takes only what it knows. So the reader of command lines
// can keep these things from a line, but a mistake of its own cannot give them to one.

// machineViewers report on the machine itself, so that what they find in the sandbox would be wrong.
var machineViewers = setOf("ps pgrep pidof pstree top lsof ss netstat ip ifconfig route du df who w findmnt mount")

// startNothing are the programs that start no other, unless a word matches their row in startingWords.
var startNothing = setOf(`cd echo printf true false : test [ pwd set exit sleep date id whoami hostname uname uptime free nproc lscpu lsblk which
	cat head tail grep egrep fgrep rg find ls tree stat file wc cut tr sort uniq column awk sed jq nl tac basename dirname realpath readlink diff cmp
	md5sum sha256sum mkdir rmdir rm cp mv touch ln tee chmod tar zip rsync timeout xargs`)

var startingWords = map[string]*regexp.Regexp{
	"ip":      regexp.MustCompile(`^(-+(b|ba|bat|batc|batch)|e|ex|exe|exec)$`),
	"rg":      regexp.MustCompile(`^--(pre|hostname-bin)`),
	"timeout": regexp.MustCompile(``),
	"find":    regexp.MustCompile(`^-(exec|ok)`),
	"zip":     regexp.MustCompile(`^-\w*T|^--unz`),
	"rsync":   regexp.MustCompile(`^-\w*e|^--rs`),
	"sort":    regexp.MustCompile(`^--co`),
	"awk":     regexp.MustCompile(`system|getline|[^|]\|[^|]|@|^-[^Fv]`),
	"sed":     regexp.MustCompile(`(^|[^\pL-])[gpiI]*e|^-\w*f|^--f`),
	"tar":     regexp.MustCompile(`^-?\w*[IF]\w*$|^--(use|to-c|checkpoint-|info|new-|rsh|rmt)`),
}

// gitVerbs are the subcommands that run only git itself and the repository's hooks, unless they get one of their row's
// options in gitStarting. A word that is no option there is a subcommand's own.
var gitVerbs = setOf(`add am apply archive bisect blame branch cat-file check-ignore checkout cherry-pick clean clone commit commit-tree config describe diff
	fetch for-each-ref format-patch fsck gc hash-object init lfs log ls-files ls-remote ls-tree merge merge-base mv notes pack-refs prune pull push read-tree
	rebase reflog remote repack rerere reset restore rev-list rev-parse revert rm shortlog show show-ref sparse-checkout stage stash status submodule switch
	symbolic-ref tag update-index update-ref worktree write-tree`)

var gitStarting = map[string][]string{
	"rebase": {"-x", "--exec"}, "bisect": {"run"}, "submodule": {"foreach"}, "config": {"-e", "--edit"}, "apply": {"--unsafe-paths"},
	"init": {"--template"}, "clone": {"-u", "-c", "--upload-pack", "--config", "--template"}, "archive": {"--exec"},
	"fetch": {"--upload-pack"}, "pull": {"--upload-pack"}, "ls-remote": {"--upload-pack"}, "push": {"--receive-pack", "--exec"},
}

var (
	// inertSetting matches the arguments of git -c that name no program.
	inertSetting = regexp.MustCompile(`(?i)^((user|advice|color|init|pull|push|rebase|protocol)\.[\w.]+=|(commit|tag)\.gpgsign=|(core|sequence)\.editor=(true|:)$)`)
	// bareParameter matches an expansion that evaluates nothing.
	bareParameter = regexp.MustCompile(`^\$(\w+|\{\w+\}|[?#$])$`)
)

// ConfirmedPrograms returns the programs of a line that is known to start no others, and nil for any other line.
func ConfirmedPrograms(line string) (programs []string) {
	const longest = 64 << 10
	if len(line) > longest {
		return nil
	}
	file, err := syntax.NewParser(syntax.Variant(syntax.LangZsh)).Parse(strings.NewReader(line), "")
	if err != nil {
		return nil
	}
	for node := range syntax.Preorder(file) {
		if !isInert(node, line) {
			return nil
		}
		if call, isCall := node.(*syntax.CallExpr); isCall && len(call.Args) > 0 {
			words := make([]string, len(call.Args))
			for i, arg := range call.Args {
				words[i] = textOf(arg.Parts, false)
			}
			for _, command := range commandsIn(words) {
				if len(command) == 0 || !startsNothing(command[0], command[1:]) {
					return nil
				}
				programs = appendNew(programs, command[0])
			}
		}
	}
	return programs
}

// isInert reports whether a piece of syntax runs nothing but the simple commands within it.
func isInert(node syntax.Node, line string) bool {
	switch node := node.(type) {
	case *syntax.File, *syntax.Stmt, *syntax.BinaryCmd, *syntax.CallExpr, *syntax.Word, *syntax.DblQuoted, *syntax.SglQuoted,
		*syntax.Redirect, *syntax.Subshell, *syntax.Block, *syntax.IfClause, *syntax.ForClause, *syntax.WordIter, *syntax.CmdSubst, *syntax.Lit:
		return !hasGlobQualifier(node)
	case *syntax.ParamExp:
		return bareParameter.MatchString(line[node.Pos().Offset():node.End().Offset()])
	case *syntax.Assign:
		return node.Name != nil && node.Index == nil && inertVariable(node)
	}
	return false
}

// hasGlobQualifier reports whether a word has parentheses, in which zsh runs code that the parser takes for text.
func hasGlobQualifier(node syntax.Node) bool {
	var words []*syntax.Word
	switch node := node.(type) {
	case *syntax.CallExpr:
		words = node.Args
	case *syntax.WordIter:
		words = node.Items
	case *syntax.Redirect:
		words = []*syntax.Word{node.Word}
	}
	return slices.ContainsFunc(words, func(word *syntax.Word) bool {
		return slices.ContainsFunc(word.Parts, func(part syntax.WordPart) bool {
			literal, isLiteral := part.(*syntax.Lit)
			return isLiteral && strings.Contains(strings.ReplaceAll(strings.ReplaceAll(literal.Value, `\\`, ""), `\(`, ""), "(")
		})
	})
}

// inertAssignment matches the variables that choose no code. Those in lower case are the line's own.
var inertAssignment = regexp.MustCompile(`^([a-z]\w*=|(GIT_(AUTHOR|COMMITTER)_\w+|LC_\w+|LANG|TZ|GIT_TERMINAL_PROMPT)=|(GIT_)?(SEQUENCE_)?(EDITOR|PAGER)=(true|:|cat)$)`)

func inertVariable(assignment *syntax.Assign) bool {
	name, value := assignment.Name.Value, ""
	if assignment.Value != nil {
		value = textOf(assignment.Value.Parts, false)
	}
	return inertAssignment.MatchString(name+"="+value) && !strings.HasSuffix(name, "path") // zsh ties path to PATH
}

// textOf returns a word with [UnknownWord] wherever the shell expands something.
func textOf(parts []syntax.WordPart, quoted bool) string {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			literal := strings.ReplaceAll(part.Value, `\`, "")
			if at := strings.IndexAny(literal, "*?[{"); at >= 0 && !quoted && literal != "[" {
				literal = literal[:at] + UnknownWord
			}
			text.WriteString(literal)
		case *syntax.SglQuoted:
			if part.Dollar {
				text.WriteString(UnknownWord)
			}
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			text.WriteString(textOf(part.Parts, true))
		case *syntax.ParamExp:
			if part.Param != nil && slices.Contains([]string{"HOME", "PWD", "SCRATCH"}, part.Param.Value) {
				text.WriteString("/") // so it is no option
			}
			text.WriteString(UnknownWord)
		default:
			text.WriteString(UnknownWord)
		}
	}
	return text.String()
}

// mayBeAnyOption reports whether a word's start is only known when the line runs.
func mayBeAnyOption(word string) bool {
	name, _, _ := strings.Cut(word, "=")
	return strings.HasPrefix(word, UnknownWord) || (strings.HasPrefix(word, "-") && strings.Contains(name, UnknownWord))
}

// commandsIn returns a command with those that it starts, for the few wrappers that go with a search or with git.
func commandsIn(words []string) [][]string {
	if len(words) == 0 {
		return [][]string{nil}
	}
	switch start := slices.Index(words, "-exec"); {
	case words[0] == "timeout" && len(words) > 1 && !strings.HasPrefix(words[1], "-") && !mayBeAnyOption(words[1]):
		return append(commandsIn(words[2:]), words[:1])
	case words[0] == "xargs":
		started := slices.Clone(words[1:])
		for len(started) > 0 && (started[0] == "-0" || started[0] == "-r") {
			started = started[1:]
		}
		return append(commandsIn(append(started, UnknownWord)), words[:1])
	case words[0] == "find" && start > 0:
		started := words[start+1:]
		end := slices.IndexFunc(started, func(word string) bool { return word == "+" || word == ";" })
		if end > 0 {
			return append(commandsIn(started[:end]), commandsIn(slices.Concat(words[:start], started[end+1:]))...)
		}
	}
	return [][]string{words}
}

func startsNothing(program string, args []string) bool {
	if filepath.IsAbs(program) && !strings.Contains(program, UnknownWord) {
		program = filepath.Base(program)
	}
	switch starting := startingWords[program]; {
	case program == "git":
		return gitStartsNothing(args)
	case program == "gh":
		return len(args) > 0 && (args[0] == "pr" || args[0] == "repo") && !slices.Contains(args, "--") // what follows goes to git
	case starting != nil:
		return !slices.ContainsFunc(args, func(arg string) bool { return starting.MatchString(arg) || mayBeAnyOption(arg) })
	}
	return startNothing[program] || machineViewers[program]
}

func gitStartsNothing(args []string) bool {
	for len(args) > 1 && strings.HasPrefix(args[0], "-") {
		switch {
		case args[0] == "-C", args[0] == "-c" && inertSetting.MatchString(args[1]):
			args = args[2:]
		case args[0] == "--no-pager", args[0] == "-P":
			args = args[1:]
		default:
			return false
		}
	}
	if len(args) == 0 || !gitVerbs[args[0]] {
		return false
	}
	starting := gitStarting[args[0]]
	return starting == nil || !slices.ContainsFunc(args[1:], func(arg string) bool { return spellsOneOf(arg, starting) || mayBeAnyOption(arg) })
}

// isConfirmed reports whether both readings agree that the line runs no code of its own.
func (j *judgement) isConfirmed() bool {
	return j.anyFinding(func(f *finding) bool { return f.effect.Confirmed }) && !j.anyFinding(func(f *finding) bool {
		e := f.effect
		isDoubted := e.Kind == Execute && e.Command != nil && (e.Command.Altered || e.Command.File != "")
		return e.Kind == Unknown || e.Kind == Unread || e.Kind == Unparsed || isDoubted
	})
}
