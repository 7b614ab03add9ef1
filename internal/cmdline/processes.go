package cmdline

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/efr-dev/efr/internal/rules"
)

// psValues are the options of ps, with or without a dash, that take the next word.
const psValues = "CGUgpqstuoOk"

func ps(in *invocation) {
	for i := 0; i < len(in.args); i++ {
		arg := in.args[i]
		letters := strings.TrimPrefix(arg, "-")
		value := strings.IndexAny(letters, "oOk")
		switch {
		case strings.HasPrefix(arg, "--"):
			if slices.Contains([]string{"--sort", "--format", "--pid", "--ppid", "--user", "--group", "--cols", "--width"}, arg) {
				i++
			}
			continue
		case numeric(arg) || arg == "":
			continue
		case value >= 0:
			letters = letters[:value+1]
		}
		// With an x, ps reads even a word with a dash in the BSD way.
		if !known(arg) || (strings.Contains(letters, "e") && (arg[0] != '-' || strings.Contains(letters, "x"))) {
			in.runsUnread("it shows other processes' environments")
		}
		takes := psValues
		if arg[0] != '-' {
			takes = "oOkpU"
		}
		if strings.HasSuffix(arg, letters) && letters != "" && strings.Contains(takes, letters[len(letters)-1:]) && (arg[0] != '-' || !strings.Contains(letters, "a") || value >= 0) {
			i++
		}
	}
	if strings.Contains(strings.Join(in.args, " "), "environ") {
		in.runsUnread("it shows other processes' environments")
	}
}

func processIDs(in *invocation) string {
	if in.has("-l") {
		return anyText
	}
	return anyNumber
}

var namesDaemon = regexp.MustCompile(`\befrd\b|\[e\]frd|(grep|pidof)( -\w+)* ['"]?efr\b`)

func kill(in *invocation) {
	targets, signal := in.args, "TERM"
	switch first := in.operand(0); {
	case first == "-l" || first == "-L":
		return
	case first == "-s" || first == "-n":
		targets, signal = in.operandsFrom(2), in.operand(1)
	case strings.HasPrefix(first, "-") && first != "--":
		targets, signal = in.operandsFrom(1), first[1:]
	}
	for _, target := range targets {
		pid, err := strconv.Atoi(target)
		if err == nil {
			in.signal(signal, target, func(p Process) bool { return p.PID == pid })
		}
		switch {
		case signal == "0":
		case err == nil && (pid == -1 || in.isDaemon(max(pid, -pid))), target == "efrd":
			in.does(rules.Control)
		case !known(target) && namesDaemon.MatchString(in.line):
			in.does(rules.Control)
		}
	}
}

func (in *invocation) isDaemon(pid int) bool {
	if pid != 0 && pid == in.Daemon {
		return true
	}
	return slices.ContainsFunc(in.Machine.Processes(), func(p Process) bool { return p.PID == pid && p.Name == "efrd" })
}

// maxSignalled bounds how many of the user's processes one command is granted.
const maxSignalled = 64

// signal records a signal to each of the user's processes that a command picks by a word. Only a line in
// the sandbox needs that: any other sends its own.
func (in *invocation) signal(name, by string, picks func(Process) bool) {
	number, err := strconv.Atoi(name)
	if err != nil {
		number = int(unix.SignalNum("SIG" + strings.TrimPrefix(strings.ToUpper(name), "SIG")))
	}
	if in.Tmp == "" || (err != nil && number == 0) {
		return
	}
	picked := slices.DeleteFunc(in.Machine.Processes(), func(p Process) bool {
		isEfrs := slices.Contains([]string{"efr", "efrd", "efr-sandbox", "bwrap"}, p.Name)
		return isEfrs || !picks(p)
	})
	for _, p := range picked[:min(len(picked), maxSignalled)] {
		in.add(rules.Effect{
			Kind: rules.Signal, Part: in.part, Command: in.command,
			Signal: rules.ProcessSignal{PID: p.PID, Number: number, Name: p.Name, Started: p.Started, By: by},
		})
	}
}

var signalOption = regexp.MustCompile(`^-(\d+|[A-Z][A-Z0-9]+)$`)

func killByName(in *invocation) {
	signal := cmp.Or(in.last("-s"), "TERM")
	if i := slices.IndexFunc(in.args, signalOption.MatchString); i >= 0 {
		signal = in.args[i][1:]
	}
	everyProcess := len(in.operands) == 0 && in.has("-u")
	hitsDaemon := everyProcess || in.has("-v")
	for _, word := range in.operands {
		pattern := word
		wholeName := in.has("-x") && !in.has("-f")
		if in.command.Program == "killall" {
			wholeName = !in.has("-r")
		}
		if wholeName {
			pattern = "^(" + pattern[strings.LastIndexByte(pattern, '/')+1:] + ")$"
		}
		hitsDaemon = hitsDaemon || namesDaemon.MatchString(pattern)
		matcher, err := regexp.Compile(pattern)
		if err != nil {
			continue
		}
		hitsDaemon = hitsDaemon || regexp.MustCompile("(?i)"+pattern).MatchString("efrd")
		if in.has("-P", "-g", "-t", "-F", "-u", "-v") || in.spells("-n|-o|--newest|--oldest") {
			continue // it picks fewer than match, and efr does not guess which
		}
		in.signal(signal, word, func(p Process) bool {
			if in.has("-f") {
				return matcher.MatchString(p.Command)
			}
			return matcher.MatchString(p.Name)
		})
	}
	if hitsDaemon {
		in.does(rules.Control)
	}
}

var (
	tmuxOptions   = beforeCommand("-L= -S= -f=path -c=script")
	tmuxVerb      = beforeCommand("-s= -t= -n= -c= -x= -y= -e= -F= -l= -p=")
	screenOptions = beforeCommand("-S= -c=path -t= -p= -h= -Logfile=write -X -ls,-list,-v,-wipe")
)

func tmux(in *invocation) {
	words := in.leadingOptions(tmuxOptions)
	if len(words) == 0 {
		words = []string{"new"}
	}
	starts := matchesAny("new|new-s*|new-w*|neww|split*|respawn*|run|run-shell|start*|popup|display-popup", words[0])
	if !starts && !matchesAny("send|send-keys", words[0]) {
		return
	}
	in.does(rules.Detach)
	in.parse(tmuxVerb, words[1:])
	switch words = in.operands; {
	case len(words) == 1 || (!starts && len(words) > 0):
		in.runScript(words[0], posixShell)
	case len(words) > 1:
		in.start(words)
	}
}

func screen(in *invocation) {
	words := in.leadingOptions(screenOptions)
	if !in.has("-ls", "-X") {
		in.does(rules.Detach)
		in.start(words)
	}
}

// efrShows lists the forms of efr's own command that change and answer nothing.
const efrShows = `status|paths|explain|log|diff|help|version|models|init|completion; config get|show|check; project|approvals|phone list;
	sandbox check; daemon logs; jobs logs|list; undo --list|--dry-run; history export|search|show; show`

func efr(in *invocation) {
	in.doubtful = nil // cobra takes no value for a flag that comes before its command
	bare := len(in.operands) == 1 && in.is("jobs|history|mode|config|project|approvals")
	// "--list=false" and a word that is not known could turn a listing into the deed.
	disguised := in.is("undo") && slices.ContainsFunc(in.args, func(arg string) bool { return strings.Contains(arg, "=") || !known(arg) })
	shows := len(in.operands) == 0 || bare || in.is(efrShows)
	if !shows || disguised {
		in.does(rules.Control)
	}
}
