package cmdline

import (
	"regexp"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
)

var (
	installs  = does(rules.Install)
	publishes = does(rules.Publish)
	logsIn    = does(rules.Login)
)

func packagePrograms() []program {
	return []program{
		{names: "npm pnpm yarn bun", options: "--prefix,-C,--dir,--cwd=path -w,--workspace,-F,--filter= --registry= -g,--global", then: nodeManager, signs: []sign{
			{"publish|pack --dry-run", nil},
			{"publish|unpublish|deprecate|pub|publ|publi|publis; npm publish; dist-tag|owner|access add|rm|set|grant|revoke; workspace * publish", publishes},
			{"login|adduser|whoami|logout|token", logsIn},
			{"install|i|in|add|ci|update|up|upgrade|install-test|it|dlx|create|x|global; workspace * add", installs},
		}},
		{names: "npx pnpx bunx uvx", options: "-p,--package,--from,--with,--python= -c,--call=script", operands: "command", then: fetchesTool},
		{names: "python pypy", raw: true, then: python},
		{names: "pip pipx", options: "-r,--requirement=read -c,--constraint=read -t,--target=fill -i,--index-url= -e,--editable=path", signs: []sign{{"install|download|inject|upgrade|run", installs}}, then: listsAs("list|show|freeze")},
		{names: "uv poetry pdm pipenv hatch rye flit pixi conda mamba micromamba", then: runsInEnvironment, options: "--with= -p,--python= --project,--directory=path -n,--name= --extra= --group= --package= --env-file=read", signs: []sign{
			{"publish --dry-run", nil}, {"publish", publishes}, {"install|add|sync|update|upgrade|create; pip|tool|python install|sync; env create|update", installs},
		}},
		{names: "twine", signs: []sign{{"upload|register", publishes}}},
		{names: "cargo", options: "--manifest-path=path --target-dir=fill -p,--package= --config= -Z=", signs: []sign{
			{"publish --dry-run|-n; +* publish --dry-run|-n", nil}, {"publish|yank|owner; +* publish|yank|owner", publishes}, {"login", logsIn},
			{"install|add|update|binstall|fetch; +* install|add|update", installs},
		}},
		{names: "rustup", signs: []sign{{"install|update; toolchain|component|target install|add", installs}}},
		{names: "go", options: "-C=cd", signs: []sign{{"get|install; mod download|tidy", installs}}, verbs: []program{
			{names: "version", is: readOnly, operands: "read*"},
			{names: "doc", is: readOnly, options: "-http,--http!"},
			{names: "env", is: readOnly, options: "-w,--w,-u,--u!"},
			{names: "build test", options: "-o=append -run,-bench,-tags,-ldflags,-gcflags,-timeout,-count= -coverprofile=write"},
		}},
		{names: "gofmt", is: readOnly, options: "-w! -r= -cpuprofile=write", operands: "search*", then: func(in *invocation) {
			if in.has("-w") {
				in.useAll("fill", in.operands)
			}
		}},
		{names: "gem", signs: []sign{{"push|yank|owner", publishes}, {"install|update", installs}}},
		{names: "bundle bundler composer", then: runsInEnvironment, signs: []sign{{"install|add|update|require", installs}}},
		{names: "mvn mvnw", signs: []sign{{"… deploy|deploy:*|release:perform", publishes}}},
		{names: "gradle gradlew", signs: []sign{{"… publish|*:publish|publishPlugins|publishToSonatype|publishToMavenCentral", publishes}}},
		{names: "dotnet nuget", signs: []sign{{"push; nuget push|delete", publishes}, {"restore; add … package; tool install", installs}}},
		{names: "deno jsr dart flutter mix lerna changeset vsce ovsx cabal stack maturin pod", signs: []sign{
			{"--dry-run", nil}, {"publish|hex.publish|upload; pub publish; trunk push", publishes}, {"install|add|deps.get; pub get|add", installs},
		}},
		{names: "semantic-release release-it np", signs: []sign{{"--dry-run", nil}, {"", publishes}}},
		{names: "goreleaser", signs: []sign{{"release --snapshot", nil}, {"release", publishes}}},
		{names: "apt apt-get aptitude dnf yum zypper apk brew snap flatpak nix-env cpan cpanm luarocks opam", then: listsAs("list|show|search|policy", "apt"), signs: []sign{
			{"services start|restart", does(rules.Outlive)}, {"install|reinstall|in|add|upgrade|dist-upgrade|full-upgrade|build-dep; -i", installs},
		}},
		{names: "pacman yay paru", signs: []sign{{"-S -s|-i", nil}, {"-S|-U|--sync", installs}}},
		{names: "dpkg", is: readOnly, operands: "path*", then: dpkg, only: "with -l, -L, -s, -S or -p"},
		{names: "dpkg-query", is: readOnly},
		{names: "apt-cache", is: readOnly, options: "-o,--option=code! -c,--config-file=code! -p,--pkg-cache,-s,--src-cache=write!", only: "but for gencaches", then: func(in *invocation) {
			in.command.ReadOnly = in.command.ReadOnly && !in.is("gencaches")
		}},
		{names: "gcc g++ cc c++ clang clang++ rustc", options: "-o=append"},
		{names: "pre-commit prek lefthook lint-staged", then: func(in *invocation) { in.checksOut("", "HEAD") }},
		{names: "make gmake", options: "-C,--directory=path -f,--file=read"},
	}
}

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
	case at < 0 || at+1 == len(in.args) && strings.HasPrefix(in.args[at], "-"):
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
