package programs

import "github.com/efr-dev/efr/internal/rules"

var (
	installs  = does(rules.Install)
	publishes = does(rules.Publish)
	logsIn    = does(rules.Login)
)

func packagePrograms() []Row {
	return []Row{
		{Names: "npm pnpm yarn bun", Options: "--prefix,-C,--dir,--cwd=path -w,--workspace,-F,--filter= --registry= -g,--global", Then: "nodeManager", Signs: []Sign{
			{"publish|pack --dry-run", nil},
			{"publish|unpublish|deprecate|pub|publ|publi|publis; npm publish; dist-tag|owner|access add|rm|set|grant|revoke; workspace * publish", publishes},
			{"login|adduser|whoami|logout|token", logsIn},
			{"install|i|in|add|ci|update|up|upgrade|install-test|it|dlx|create|x|global; workspace * add", installs},
		}},
		{Names: "npx pnpx bunx uvx", Options: "-p,--package,--from,--with,--python= -c,--call=script", Operands: "command", Then: "fetchesTool"},
		{Names: "python pypy", Raw: true, Then: "python"},
		{Names: "pip pipx", Options: "-r,--requirement=read -c,--constraint=read -t,--target=fill -i,--index-url= -e,--editable=path", Signs: []Sign{{"install|download|inject|upgrade|run", installs}}, Then: "pip"},
		{Names: "uv poetry pdm pipenv hatch rye flit pixi conda mamba micromamba", Then: "runsInEnvironment", Options: "--with= -p,--python= --project,--directory=path -n,--name= --extra= --group= --package= --env-file=read", Signs: []Sign{
			{"publish --dry-run", nil}, {"publish", publishes}, {"install|add|sync|update|upgrade|create; pip|tool|python install|sync; env create|update", installs},
		}},
		{Names: "twine", Signs: []Sign{{"upload|register", publishes}}},
		{Names: "cargo", Options: "--manifest-path=path --target-dir=fill -p,--package= --config= -Z=", Signs: []Sign{
			{"publish --dry-run|-n; +* publish --dry-run|-n", nil}, {"publish|yank|owner; +* publish|yank|owner", publishes}, {"login", logsIn},
			{"install|add|update|binstall|fetch; +* install|add|update", installs},
		}},
		{Names: "rustup", Signs: []Sign{{"install|update; toolchain|component|target install|add", installs}}},
		{Names: "go", Options: "-C=cd", Signs: []Sign{{"get|install; mod download|tidy", installs}}, Verbs: []Row{
			{Names: "version", Is: ReadOnly, Operands: "read*"},
			{Names: "doc", Is: ReadOnly, Options: "-http,--http!"},
			{Names: "env", Is: ReadOnly, Options: "-w,--w,-u,--u!"},
			{Names: "build test", Options: "-o=append -run,-bench,-tags,-ldflags,-gcflags,-timeout,-count= -coverprofile=write"},
		}},
		{Names: "gofmt", Is: ReadOnly, Options: "-w! -r= -cpuprofile=write", Operands: "search*", Then: "gofmt"},
		{Names: "gem", Signs: []Sign{{"push|yank|owner", publishes}, {"install|update", installs}}},
		{Names: "bundle bundler composer", Then: "runsInEnvironment", Signs: []Sign{{"install|add|update|require", installs}}},
		{Names: "mvn mvnw", Signs: []Sign{{"… deploy|deploy:*|release:perform", publishes}}},
		{Names: "gradle gradlew", Signs: []Sign{{"… publish|*:publish|publishPlugins|publishToSonatype|publishToMavenCentral", publishes}}},
		{Names: "dotnet nuget", Signs: []Sign{{"push; nuget push|delete", publishes}, {"restore; add … package; tool install", installs}}},
		{Names: "deno jsr dart flutter mix lerna changeset vsce ovsx cabal stack maturin pod", Signs: []Sign{
			{"--dry-run", nil}, {"publish|hex.publish|upload; pub publish; trunk push", publishes}, {"install|add|deps.get; pub get|add", installs},
		}},
		{Names: "semantic-release release-it np", Signs: []Sign{{"--dry-run", nil}, {"", publishes}}},
		{Names: "goreleaser", Signs: []Sign{{"release --snapshot", nil}, {"release", publishes}}},
		{Names: "apt apt-get aptitude dnf yum zypper apk brew snap flatpak nix-env cpan cpanm luarocks opam", Then: "apt", Signs: []Sign{
			{"services start|restart", does(rules.Outlive)}, {"install|reinstall|in|add|upgrade|dist-upgrade|full-upgrade|build-dep; -i", installs},
		}},
		{Names: "pacman yay paru", Signs: []Sign{{"-S -s|-i", nil}, {"-S|-U|--sync", installs}}},
		{Names: "dpkg", Is: ReadOnly, Operands: "path*", Then: "dpkg", Only: "with -l, -L, -s, -S or -p"},
		{Names: "dpkg-query", Is: ReadOnly},
		{Names: "apt-cache", Is: ReadOnly, Options: "-o,--option=code! -c,--config-file=code! -p,--pkg-cache,-s,--src-cache=write!", Only: "but for gencaches", Then: "apt-cache"},
		{Names: "gcc g++ cc c++ clang clang++ rustc", Options: "-o=append"},
		{Names: "pre-commit prek lefthook lint-staged", Then: "pre-commit"},
		{Names: "make gmake", Options: "-C,--directory=path -f,--file=read"},
	}
}
