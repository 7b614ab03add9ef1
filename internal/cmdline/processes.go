package cmdline

import (
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
)

func processPrograms() []program {
	return []program{
		{names: "ps", is: readOnly, raw: true, then: ps, only: "without e, which shows other processes' environments"},
		{names: "pgrep pidof", is: readOnly, options: "-F,--pidfile=read -l,--list-name,-a,--list-full,-d,--delimiter", prints: processIDs},
		{names: "pstree pwdx pmap top", is: readOnly},
		{names: "lsof", is: readOnly, options: "-D=! -t", prints: func(in *invocation) string {
			if in.has("-t") {
				return anyNumber
			}
			return anyText
		}},
		{names: "kill", is: fullyRead, raw: true, then: kill},
		{names: "pkill killall skill", is: fullyRead, then: killByName, options: "-f,--full -x,--exact -v,--inverse -r,--regexp -s,--signal= -u,-U,--user,--uid,--euid= -P,--parent= -g= -t= -F,--pidfile=read"},
		{names: "killall5", does: does(rules.Control)},
		{names: "tmux", raw: true, then: tmux},
		{names: "screen", raw: true, then: screen},
		{names: "pm2 forever", signs: []sign{{"start|restart|startup|resurrect", does(rules.Detach)}}},
		{names: "efr", options: "--mode= --profile= --cwd=", operands: "text*", then: efr},
		{names: "efrd efr-sandbox", does: does(rules.Control)},
	}
}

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
		if !known(arg) || strings.Contains(letters, "e") && (arg[0] != '-' || strings.Contains(letters, "x")) {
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
	targets := in.args
	switch first := in.operand(0); {
	case first == "-l" || first == "-L" || first == "-0":
		return
	case first == "-s" || first == "-n":
		targets = in.operandsFrom(2)
	case strings.HasPrefix(first, "-") && first != "--":
		targets = in.operandsFrom(1)
	}
	for _, target := range targets {
		pid, err := strconv.Atoi(target)
		if err == nil && (pid == -1 || in.isDaemon(max(pid, -pid))) || target == "efrd" || !known(target) && namesDaemon.MatchString(in.line) {
			in.does(rules.Control)
		}
	}
}

func (in *invocation) isDaemon(pid int) bool {
	name, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/comm") // a process that is gone is not efrd
	return pid != 0 && pid == in.Daemon || string(name) == "efrd\n"
}

func killByName(in *invocation) {
	hits := len(in.operands) == 0 && in.has("-u") || in.has("-v")
	for _, pattern := range in.operands {
		if in.command.Program == "killall" && !in.has("-r") || in.has("-x") && !in.has("-f") {
			pattern = "^(" + pattern[strings.LastIndexByte(pattern, '/')+1:] + ")$"
		}
		matcher, err := regexp.Compile("(?i)" + pattern)
		hits = hits || err == nil && matcher.MatchString("efrd") || namesDaemon.MatchString(pattern)
	}
	if hits {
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
	case len(words) == 1 || !starts && len(words) > 0:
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
	sandbox check; daemon logs; jobs logs|list; undo --list|--dry-run; history export`

func efr(in *invocation) {
	in.doubtful = nil // cobra takes no value for a flag that comes before its command
	bare := len(in.operands) == 1 && in.is("jobs|history|mode|config|project|approvals")
	// "--list=false" and a word that is not known could turn a listing into the deed.
	disguised := in.is("undo") && slices.ContainsFunc(in.args, func(arg string) bool { return strings.Contains(arg, "=") || !known(arg) })
	if len(in.operands) > 0 && !bare && !in.is(efrShows) || disguised {
		in.does(rules.Control)
	}
}
