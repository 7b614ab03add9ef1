package cmdline

import (
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// shellBuiltins are the commands in the table that the shell runs itself, whatever lies on $PATH.
var shellBuiltins = setOf(`: . [ alias break builtin cd chdir command continue dirs disown echo eval exec exit false jobs kill
	nocorrect noglob popd print printf pushd pwd read return set setopt shift source test trap true type unset wait whence
	where which`)

func echo(in *invocation) {
	args := in.args
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' && strings.Trim(args[0][1:], "neE") == "" {
		args = args[1:]
	}
	if text := strings.Join(args, " "); !strings.Contains(text, `\`) && !slices.Contains(args, "-") {
		in.output = text + "\n"
	}
}

// printf checks the arguments of numeric conversions, which zsh evaluates as arithmetic.
func printf(in *invocation) {
	args := in.args
	if len(args) > 2 && args[0] == "-v" {
		in.assign(&in.shell, args[1], []string{anyText}, false)
		args = args[2:]
	}
	if len(args) > 0 && args[0] == "--" {
		args = args[1:]
	}
	if len(args) == 0 {
		return
	}
	format, args := args[0], args[1:]
	if strings.HasPrefix(format, "-v") || (mayBeOption(format) && len(args) > 0) {
		in.hidden(strings.Join(in.args, " "), "a subscript in a variable's name can run a command", &in.at)
	}
	takesText := conversions(format)
	inOrder := len(takesText) > 0 && !strings.Contains(format, "$") && !strings.Contains(strings.Join(args, ""), anyText+anyText) // an unquoted one may be any number of words
	for i, arg := range args {
		if (inOrder && !takesText[i%len(takesText)]) || (!inOrder && slices.Contains(takesText, false)) {
			in.needNumber(arg, &in.at)
		}
	}
	switch {
	case format == `%s\n` || format == "%s\n" || (format == "%s" && len(args) == 1):
		in.output = strings.Join(args, "\n") + "\n"
	case !strings.ContainsAny(strings.ReplaceAll(format, `\n`, ""), `%\`):
		in.output = strings.ReplaceAll(format, `\n`, "\n")
	}
}

// conversions says for each argument that a format takes whether it is plain text.
func conversions(format string) []bool {
	if !known(format) {
		return []bool{false}
	}
	var takesText []bool
	for _, rest, found := strings.Cut(format, "%"); found; _, rest, found = strings.Cut(rest, "%") {
		letter := strings.TrimLeft(rest, "-+ #0123456789.*'$")
		for range strings.Count(rest[:len(rest)-len(letter)], "*") {
			takesText = append(takesText, false)
		}
		if letter == "" {
			break
		}
		rest = letter[1:]
		if letter[0] != '%' {
			takesText = append(takesText, strings.ContainsAny(letter[:1], "sbqc"))
		}
	}
	return takesText
}

func pwd(in *invocation) string {
	switch {
	case in.at.dir == "":
		return anyText
	case in.has("-P") || in.command.Program != "pwd":
		return in.physical(in.at.dir) + "\n"
	}
	return in.at.dir + "\n"
}

func changeDir(in *invocation) {
	target, before := in.operand(0), in.shell
	switch pushes := in.command.Program == "pushd"; {
	case len(in.operands) > 1, strings.HasPrefix(target, "+"), pushes && target == "", len(in.args) > 0 && len(in.operands) == 0:
		target = anyText
	case len(in.operands) == 0:
		target = in.value(&in.at, "HOME")
	case target == "-":
		target = in.value(&in.at, "OLDPWD")
	case target == "":
		target = "."
	}
	dir, ok := in.absolute(target)
	// The shell takes ".." off the name, unless that leads nowhere.
	if logical := filepath.Clean(dir); ok && !in.has("-P") && in.isFolder(logical) {
		dir = logical
	} else if ok {
		dir = in.physical(dir)
	}
	if !ok {
		dir = ""
		in.touch(looks, target)
	}
	in.touch(looks, dir)
	if _, searched := in.variable(&in.at, "CDPATH"); searched && !in.isFolder(dir) {
		dir = ""
	}
	in.shell.dir, in.shell.oldDir = dir, before.dir
	if in.command.Program == "pushd" {
		in.shell.pushed = before.dir + "\n" + before.pushed
	} else if target != "-" {
		in.output = ""
	}
	in.result = &outcome{ok: states{in.shell}, output: in.output}
	// A directory that the line itself makes is not on the disk yet, and can be entered.
	if found, _ := in.locate(dir, true); !found.Folder || unix.Access(found.OnHost, unix.X_OK) == unix.EACCES {
		in.result.failed = states{before}
	}
}

func popDir(in *invocation) {
	in.shell.oldDir = in.shell.dir
	in.shell.dir, in.shell.pushed, _ = strings.Cut(in.shell.pushed, "\n")
	if len(in.args) > 0 {
		in.shell.dir, in.shell.pushed = "", ""
	}
}

func testCommand(in *invocation) {
	for i, arg := range in.args {
		switch {
		case i+1 == len(in.args) || (numberTests[arg] && arg != "-t"): // test takes only plain integers
		case arg == "-nt" || arg == "-ot" || arg == "-ef":
			in.touch(looks, in.args[max(i-1, 0)])
			in.touch(looks, in.args[i+1])
		case mayBeOption(arg) && strings.Contains(in.args[i+1], "["):
			in.testOperand("-v", in.args[i+1])
		default:
			in.testOperand(arg, in.args[i+1])
		}
	}
}

func readCommand(in *invocation) {
	names := slices.DeleteFunc(slices.Clone(in.operands), numeric) // the values of -t and -k
	value := anyText
	if _, rest, isWalk := in.walkOf(in.input); isWalk && rest == "" && len(names) == 1 && !in.has("-u", "-A") {
		value = in.input
	}
	for _, name := range names {
		name, _, _ = strings.Cut(name, "?") // a prompt may follow
		in.assign(&in.shell, name, []string{value}, false)
	}
}

var safeShellOptions = setOf("pipefail errexit nounset xtrace verbose")

func setCommand(in *invocation) {
	for i := 0; i < len(in.args); i++ {
		arg := in.args[i]
		if arg == "--" || (!strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "+") && !mayBeOption(arg)) {
			in.shell.bind("@", slices.DeleteFunc(slices.Clone(in.args[i:]), func(word string) bool { return word == "--" }), false)
			return
		}
		letters, named := strings.CutSuffix(arg[1:], "o")
		if named && i+1 < len(in.args) {
			i++
			named = !safeShellOptions[in.args[i]]
		}
		if (named && i > 0) || strings.Trim(letters, "euxv") != "" {
			setOptions(in)
			return
		}
	}
}

func setOptions(in *invocation) {
	in.dotGlobs = true
	in.runsUnread("a shell option changes what the rest of the line means")
}

func unset(in *invocation) {
	for _, name := range in.operands {
		in.assign(&in.shell, name, nil, false)
	}
}

func shift(in *invocation) {
	args, _ := in.variable(&in.shell, "@")
	if len(in.operands) > 0 || len(args) == 0 || !known(args[0]) {
		args = []string{"", anyText}
	}
	in.shell.bind("@", args[1:], false)
	in.needNumber(in.operand(0), &in.at)
}

func jump(in *invocation) {
	in.needNumber(in.operand(0), &in.at)
	if in.command.Program != "exit" {
		in.jumps = append(in.jumps, in.shell)
	}
	in.result = &outcome{}
}

// declareByName reads the builtins that set variables in ways that the parser does not show.
func declareByName(in *invocation) {
	for _, arg := range in.args {
		if name, _, _ := strings.Cut(arg, "="); !strings.HasPrefix(name, "-") {
			in.assign(&in.shell, name, []string{anyText}, true)
		}
	}
}

func eval(in *invocation) {
	args := in.args
	if len(args) > 0 && args[0] == "--" {
		args = args[1:]
	}
	out := in.evaluate(strings.Join(args, " "), in.dialect, in.at)
	in.result = &out
}

// trap reads the action now, with the variables as they are: it mostly cleans up what was just made.
func trap(in *invocation) {
	if args := slices.DeleteFunc(slices.Clone(in.args), func(arg string) bool { return strings.HasPrefix(arg, "-") }); len(args) > 1 {
		in.evaluate(args[0], in.dialect, in.shell)
	}
}

// alias reads each value as the command that it would become under eval.
func alias(in *invocation) {
	for _, arg := range in.args {
		if _, value, ok := strings.Cut(arg, "="); ok {
			in.evaluate(value, in.dialect, in.shell)
		}
	}
}
