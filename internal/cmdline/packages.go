package cmdline

import (
	"regexp"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
)

func nodeManager(in *invocation) {
	switch {
	case in.command.Program == "yarn" && len(in.operands) == 0:
		in.does(rules.Install)
	case in.is("ls|list") && len(in.doubtful) == 0 && in.command.Program == "npm":
		in.onlyLists()
	case in.is("exec|dlx|x"):
		startAnywhere(in)
	}
}

// fetchesTool covers npx and its kin, which install a tool that the project does not have.
func fetchesTool(in *invocation) {
	if local, _ := in.locate("node_modules/.bin/"+in.operand(0), true); !local.Exists {
		in.does(rules.Install)
	}
}

var runOptions = beforeCommand("--with= -p,--python= --project,--directory= -n,--name= --extra= --group= --package= --env-file=")

func runsInEnvironment(in *invocation) {
	if verb := in.operand(0); verb == "run" || verb == "exec" {
		in.parse(runOptions, in.args[slices.Index(in.args, verb)+1:])
		in.start(in.operands)
	}
}

// python reads "python -m pip ..." as pip would be read. All else that it runs is unread.
func python(in *invocation) {
	at := slices.IndexFunc(in.args, func(arg string) bool { return arg == "-m" || arg == "-c" || !strings.HasPrefix(arg, "-") })
	switch {
	case at < 0 || (at+1 == len(in.args) && strings.HasPrefix(in.args[at], "-")):
	case in.args[at] == "-c":
		in.useAll("path", in.args[at+2:])
	case in.args[at] != "-m":
		in.useAll("path", in.args[at:])
	case in.args[at+1] == "venv" || in.args[at+1] == "virtualenv":
		if last := in.args[len(in.args)-1]; at+2 < len(in.args) && !strings.HasPrefix(last, "-") {
			in.touch(fills, last)
		}
	case slices.Contains([]string{"pip", "pipx", "twine", "uv", "poetry"}, in.args[at+1]):
		in.start(in.args[at+1:])
	default:
		in.useAll("path", in.args[at+2:])
	}
}

var dpkgQueries = setOf("-l --list -L --listfiles -s --status -S --search -p --print-avail --get-selections --print-architecture")

func dpkg(in *invocation) {
	if len(in.args) != len(in.operands)+1 || !dpkgQueries[in.args[0]] {
		in.command.ReadOnly, in.command.FullyRead = false, false
	}
	if in.spells("-i|--install") {
		in.does(rules.Install)
	}
}

// listsAs makes some subcommands read-only, of the given programs or of all in the row.
func listsAs(verbs string, programs ...string) func(*invocation) {
	return func(in *invocation) {
		named := len(programs) == 0 || slices.Contains(programs, in.command.Program)
		if named && len(in.args) > 0 && matchesAny(verbs, in.args[0]) {
			in.onlyLists()
		}
	}
}

// listingOptions only shape a package manager's listing. Any other may set up code, a log or the network.
var listingOptions = regexp.MustCompile(`^(-[aglv]|--(all|global|long|json|parseable|installed|upgradable|manual-installed|verbose|user|local|editable|files|(depth|format|omit)=\w+))$`)

func (in *invocation) onlyLists() {
	if !in.blind && !slices.ContainsFunc(in.args, func(arg string) bool { return strings.HasPrefix(arg, "-") && !listingOptions.MatchString(arg) }) {
		in.command.ReadOnly, in.command.FullyRead = true, true
	}
}
