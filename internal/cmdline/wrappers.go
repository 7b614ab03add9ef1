package cmdline

import (
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/cmdline/programs"
	"github.com/efr-dev/efr/internal/rules"
)

// leadingOptions reads the options before a command, and returns the rest.
func (in *invocation) leadingOptions(s *programs.Spec) []string {
	in.parse(s, in.args)
	if in.blind {
		in.cannotKnow("a word in it is only known when it runs, and may be any option")
	}
	return in.operands
}

func beforeCommand(options string) *programs.Spec {
	return programs.Compile(&programs.Row{Is: programs.Wrapper, Options: options, Operands: "command"})
}

var (
	modifierOptions = beforeCommand("-v,-V -a=code")
	envOptions      = beforeCommand("-i,--ignore-environment -u,--unset= -C,--chdir=cd -S,--split-string= -a,--argv0=code")
	xargsOptions    = beforeCommand(`-0,--null -a,--arg-file=read -d,--delimiter= -E= -e,--eof=? -I= -i,--replace=? -L,--max-lines=
		-l=? -n,--max-args= -P,--max-procs= -s,--max-chars= --process-slot-var=code -J=`)
	watchOptions = beforeCommand("-n,--interval= -x,--exec")
	flockOptions = beforeCommand("-w,--timeout,--wait= -E,--conflict-exit-code=")
	sudoOptions  = beforeCommand(`-u,--user= -g,--group= -h,--host= -p,--prompt= -C,--close-from= -D,--chdir=cd -R,--chroot=
		-r,--role= -t,--type= -T,--command-timeout= -U,--other-user= -e,--edit -s,--shell -i,--login -b,--background`)
)

// shellModifier reads the words that the shell puts before a command of its own.
func shellModifier(in *invocation) {
	words := in.leadingOptions(modifierOptions)
	if in.has("-v") {
		in.command.Wrapper = false
		return
	}
	out := in.start(words)
	// zsh's "command" finds only programs, and a coprocess has a shell of its own.
	if name := in.command.Program; name != "coproc" && (name != "command" || in.dialect == posixShell) {
		in.result = &out
	}
}

func env(in *invocation) {
	words := in.leadingOptions(envOptions)
	if (len(words) > 0 && words[0] == "-") || in.has("-i") {
		in.at = state{dir: in.at.dir, cleared: true, altered: in.at.altered}
		words = slices.DeleteFunc(slices.Clone(words), func(word string) bool { return word == "-" })
	}
	for _, name := range in.values("-u") {
		in.at.bind(name, nil, true)
	}
	if text := in.last("-S"); text != "" {
		in.runScript("env "+text+` "$@"`, posixShell, slices.Concat([]string{"env"}, words)...)
		return
	}
	in.start(in.takeAssignments(words))
}

func (in *invocation) takeAssignments(words []string) []string {
	for len(words) > 0 && !mayBeOption(words[0]) {
		name, value, ok := strings.Cut(words[0], "=")
		if !ok {
			break
		}
		in.assign(&in.at, name, []string{value}, true)
		words = words[1:]
	}
	return words
}

// maxItems is the most input lines for which xargs's command is read one by one.
const maxItems = 64

func xargs(in *invocation) {
	words := slices.Clone(in.leadingOptions(xargsOptions))
	if len(words) == 0 {
		return
	}
	placeholder := in.last("-I") + in.last("-i") + in.last("-J")
	if placeholder == "" && in.has("-i") {
		placeholder = "{}"
	}
	items := []string{anyText}
	switch _, rest, isWalk := in.walkOf(in.input); {
	case in.has("-a"):
	case isWalk && rest == "":
		items = []string{in.input}
	case known(in.input) && !strings.ContainsAny(in.input, `'"\`) && !in.has("-0", "-d"):
		items = strings.FieldsFunc(in.input, func(r rune) bool { return r == '\n' || (placeholder == "" && (r == ' ' || r == '\t')) })
	}
	in.input, in.piped = anyText, false
	defer func() { in.output = anyText }()
	if placeholder == "" {
		if items = append(items, anyText)[:max(len(items), 1)]; in.has("-n", "-L", "-l") && len(items) > 1 {
			in.start(append(slices.Clone(words), anyText)) // an item may land in any position
		}
		in.start(append(words, items...))
		return
	}
	if len(items) > maxItems || len(items) == 0 {
		items = []string{anyText}
	}
	for _, item := range items {
		in.start(in.substituted(words, placeholder, strings.TrimSpace(item)))
	}
}

func (in *invocation) substituted(words []string, placeholder, item string) []string {
	filled := make([]string, len(words))
	for i, word := range words {
		if in.spend(len(word) + strings.Count(word, placeholder)*len(item)) {
			filled[i] = strings.ReplaceAll(word, placeholder, item)
		}
	}
	return filled
}

func shell(in *invocation) {
	d := posixShell
	if in.command.Program == "zsh" {
		d = plainZsh
	}
	args, letters := in.args, ""
	for len(args) > 0 && args[0] != "" && (args[0][0] == '-' || args[0][0] == '+') {
		arg := args[0]
		args = args[1:]
		takesValue := (strings.HasSuffix(arg, "o") && arg[1] != '-') || strings.HasSuffix(arg, "O") || strings.HasSuffix(arg, "file")
		switch {
		case takesValue && len(args) > 0:
			if !safeShellOptions[args[0]] {
				setOptions(in)
			}
			letters, args = letters+arg[1:len(arg)-1], args[1:]
		case arg == "--" || arg == "-" || arg == "--login" || arg == "--norc" || arg == "--noprofile" || arg == "--no-rcs":
		default:
			letters += arg[1:]
		}
	}
	if strings.Trim(letters, "celuxvsfn") != "" {
		setOptions(in)
	}
	switch {
	case strings.Contains(letters, "c") && len(args) > 0:
		in.runScript(args[0], d, args[1:]...)
	case len(args) > 0 && !strings.Contains(letters, "s"):
		in.touch(reads, args[0])
		in.useAll("path", args[1:])
		if strings.Contains(letters, "n") {
			in.command.Wrapper = false // it only checks the syntax
		} else {
			in.runsUnread("it runs a script")
		}
	default:
		text := in.input
		in.input = anyText
		in.runScript(text, d, slices.Concat([]string{"sh"}, args)...)
	}
}

func watch(in *invocation) {
	if words := in.leadingOptions(watchOptions); in.has("-x") {
		in.start(words)
	} else {
		in.runScript(strings.Join(words, " "), posixShell)
	}
}

func flock(in *invocation) {
	words := in.leadingOptions(flockOptions)
	if len(words) < 2 {
		return
	}
	in.mention(words[0])
	if len(words) > 2 && (words[1] == "-c" || words[1] == "--command") {
		in.runScript(words[2], posixShell)
	} else {
		in.start(words[1:])
	}
}

func sudo(in *invocation) {
	in.does(rules.ChangeUser)
	words := in.takeAssignments(in.leadingOptions(sudoOptions))
	if in.has("-b") {
		in.does(rules.Detach)
	}
	switch {
	case in.has("-e"):
		in.useAll("rewrite", words)
	case len(words) == 0 && in.has("-s", "-i"):
		in.start([]string{"sh"})
	default:
		in.start(words)
	}
}

// startAnywhere serves programs whose options the table does not list, and that start a command
// somewhere in their arguments: the one after "--", or else the first that the table knows.
func startAnywhere(in *invocation) {
	args := in.args
	at := slices.Index(args, "--") + 1
	if at == 0 {
		at = slices.IndexFunc(args, func(arg string) bool {
			name := arg[strings.LastIndexByte(arg, '/')+1:]
			return programs.LookUp(name) != programs.Any && (!shellBuiltins[name] || name == "kill") && !in.isFolder(arg)
		})
	}
	if at < 0 {
		return
	}
	words := args[at:]
	if in.command.Program == "parallel" {
		words = append(in.substituted(words, "{}", anyText), anyText)
	}
	in.start(words)
}
