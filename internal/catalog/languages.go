package catalog

// No entry names a package registry's host: efr asks the user's own package managers for those.

// npmrcFiles are read by npm, pnpm and the first yarn. A later one wins.
var npmrcFiles = Settings{Npmrc, words(`/etc/npmrc /usr/etc/npmrc /usr/local/etc/npmrc $NPM_CONFIG_GLOBALCONFIG $XDG_CONFIG_HOME/pnpm/rc
	~/.npmrc $NPM_CONFIG_USERCONFIG $npm_config_userconfig $XDG_CONFIG_HOME/pnpm/auth.ini`)}

// The logins by which the tools of one language publish.
var (
	nodeLogin = &Login{
		Files:     words("~/.npmrc $NPM_CONFIG_USERCONFIG ~/.yarnrc.yml $XDG_CONFIG_HOME/pnpm/rc $XDG_CONFIG_HOME/pnpm/auth.ini ~/.bunfig.toml"),
		Variables: words("NPM_TOKEN NODE_AUTH_TOKEN YARN_NPM_AUTH_TOKEN"), RunsProjectCode: true,
	}
	pythonLogin = &Login{
		Files:     words("~/.pypirc $XDG_CONFIG_HOME/pypoetry/auth.toml $XDG_DATA_HOME/uv/credentials"),
		Variables: words("TWINE_* UV_PUBLISH_* POETRY_* HATCH_INDEX_* FLIT_* PDM_PUBLISH_*"), RunsProjectCode: true,
	}
	javaLogin = &Login{Files: words("~/.m2/settings.xml ~/.m2/settings-security.xml ~/.gradle/gradle.properties"), RunsProjectCode: true}
)

// The grammars that several tools share.
var (
	nodeCommands = &Commands{Options: "--prefix,-C,--dir,--cwd=path -w,--workspace,-F,--filter= --registry= -g,--global", Then: "nodeManager", Forms: []Form{
		{"publish|pack --dry-run", nil},
		{"publish|unpublish|deprecate|pub|publ|publi|publis; npm publish; dist-tag|owner|access add|rm|set|grant|revoke; workspace * publish", publishes},
		{"login|adduser|whoami|logout|token", logsIn},
		{"install|i|in|add|ci|update|up|upgrade|install-test|it|dlx|create|x|global; workspace * add", installs},
	}}
	fetchAndRunCommands = &Commands{Options: "-p,--package,--from,--with,--python= -c,--call=script", Operands: "command", Then: "fetchesTool"}
	environmentCommands = &Commands{
		Options: "--with= -p,--python= --project,--directory=path -n,--name= --extra= --group= --package= --env-file=read", Then: "runsInEnvironment",
		Forms: []Form{
			{"publish --dry-run", nil}, {"publish", publishes},
			{"install|add|sync|update|upgrade|create; pip|tool|python install|sync; env create|update", installs},
		},
	}
	pipCommands = &Commands{
		Options: "-r,--requirement=read -c,--constraint=read -t,--target=fill -i,--index-url= -e,--editable=path", Then: "pip",
		Forms: []Form{{"install|download|inject|upgrade|run", installs}},
	}
	bundleCommands  = &Commands{Then: "runsInEnvironment", Forms: []Form{{"install|add|update|require", installs}}}
	mavenCommands   = &Commands{Forms: []Form{{"… deploy|deploy:*|release:perform", publishes}}}
	dotnetCommands  = &Commands{Forms: []Form{{"push; nuget push|delete", publishes}, {"restore; add … package; tool install", installs}}}
	packageCommands = &Commands{Forms: []Form{
		{"--dry-run", nil}, {"publish|hex.publish|upload; pub publish; trunk push", publishes}, {"install|add|deps.get; pub get|add", installs},
	}}
	systemCommands = &Commands{Then: "apt", Forms: []Form{
		{"services start|restart", []Action{OutlivesTurn}}, {"install|reinstall|in|add|upgrade|dist-upgrade|full-upgrade|build-dep; -i", installs},
	}}
)

// Languages lists the package managers, the version managers and the build tools.
var Languages = []Tool{
	// JavaScript.
	{
		Programs: words("npm"), Commands: nodeCommands, Login: nodeLogin, LoadsFromDir: true, Settings: []Settings{npmrcFiles},
		Registry: &Registry{Asked: "npm", Helpers: words("npx"), Variables: words("npm_config_")},
		Caches:   []Cache{{Variable: "npm_config_cache", Home: ".npm"}, {Variable: "NPM_CONFIG_CACHE"}},
	},
	{
		Programs: words("pnpm"), Commands: nodeCommands, Login: nodeLogin, LoadsFromDir: true,
		Settings: []Settings{npmrcFiles, {YarnYAML, words("$XDG_CONFIG_HOME/pnpm/config.yaml")}},
		Registry: &Registry{Asked: "pnpm", Variables: words("npm_config_ pnpm_config_")},
		Installs: words("$PNPM_HOME"),
		Caches:   []Cache{{Variable: "PNPM_HOME", Below: "store"}}, SharedCaches: words("$XDG_CACHE_HOME/pnpm $XDG_DATA_HOME/pnpm"),
	},
	{
		Programs: words("yarn"), Commands: nodeCommands, Login: nodeLogin, LoadsFromDir: true,
		Settings: []Settings{npmrcFiles, {YarnClassic, words("~/.yarnrc")}, {YarnYAML, words("~/.yarnrc.yml")}},
		Registry: &Registry{Asked: "yarn", Variables: words("npm_config_ YARN_")},
		Caches:   []Cache{{Variable: "YARN_GLOBAL_FOLDER", Home: ".yarn/berry"}, {Variable: "YARN_CACHE_FOLDER"}}, SharedCaches: words("$XDG_CACHE_HOME/yarn"),
	},
	{
		Programs: words("bun"), Commands: nodeCommands, Login: nodeLogin, LoadsFromDir: true, Registry: unaskable,
		Installs: words("~/.bun/install/global"), Caches: []Cache{{Variable: "BUN_INSTALL_CACHE_DIR", Home: ".bun/install/cache"}},
	},
	{Programs: words("npx pnpx bunx"), Commands: fetchAndRunCommands, LoadsFromDir: true},
	{
		Programs: words("deno"), Commands: packageCommands, LoadsFromDir: true, Registry: unaskable,
		Caches: []Cache{{Variable: "DENO_DIR"}}, SharedCaches: words("$XDG_CACHE_HOME/deno"),
	},
	{
		Programs: words("node"), Installs: words("~/.node_modules $NODE_PATH $PLAYWRIGHT_BROWSERS_PATH"),
		SharedCaches: words(`$XDG_CACHE_HOME/node $XDG_CACHE_HOME/node-gyp $XDG_CACHE_HOME/typescript $XDG_CACHE_HOME/ms-playwright
			$XDG_CACHE_HOME/puppeteer $XDG_CACHE_HOME/Cypress`),
	},
	{
		Programs: words("nvm"), Folders: map[string]string{"NVM_DIR": "/.nvm"}, Installs: words("$NVM_DIR"), Settings: plain("~/.nvmrc"),
		ShellFunction: `. "${NVM_DIR:-$HOME/.nvm}/nvm.sh"`,
	},
	{Programs: words("fnm"), Installs: words("$FNM_DIR $XDG_DATA_HOME/fnm"), SharedCaches: words("$XDG_DATA_HOME/fnm")},
	{Programs: words("volta"), Folders: map[string]string{"VOLTA_HOME": "/.volta"}, Installs: words("$VOLTA_HOME")},
	{Programs: words("semantic-release release-it np"), Commands: &Commands{Forms: []Form{{"--dry-run", nil}, {"", publishes}}}},

	// Python.
	{
		Programs: words("python pypy"), Commands: &Commands{Raw: true, Then: "python"},
		Installs: words("~/.virtualenvs $XDG_DATA_HOME/virtualenvs $VIRTUAL_ENV $PYTHONPATH"), SharedCaches: words("$XDG_DATA_HOME/virtualenvs"),
	},
	{
		Programs: words("pip"), Commands: pipCommands,
		Settings: []Settings{{PipConf, words("/etc/pip.conf /etc/xdg/pip/pip.conf ~/.pip/pip.conf $XDG_CONFIG_HOME/pip/pip.conf $PIP_CONFIG_FILE")}},
		// The interpreter is asked, since it finds a pip that has no command of its own.
		Registry: &Registry{Asked: "python3", Helpers: words("pip3 pipx"), Variables: words("PIP_")},
		Caches:   []Cache{{Variable: "PIP_CACHE_DIR"}}, SharedCaches: words("$XDG_CACHE_HOME/pip"),
	},
	{
		Programs: words("pipx"), Commands: pipCommands, LoadsFromDir: true,
		Installs: words("~/.local/pipx/venvs $XDG_DATA_HOME/pipx/venvs"), SharedCaches: words("$XDG_DATA_HOME/pipx/venvs"),
	},
	{
		Programs: words("uv"), Commands: environmentCommands, Login: pythonLogin, LoadsFromDir: true,
		Settings: []Settings{{UvToml, words("/etc/uv/uv.toml $XDG_CONFIG_HOME/uv/uv.toml $UV_CONFIG_FILE $XDG_DATA_HOME/uv/credentials/credentials.toml")}},
		Registry: &Registry{Asked: "uv", Helpers: words("uvx"), Variables: words("UV_")},
		Installs: words("$XDG_DATA_HOME/uv/python $XDG_DATA_HOME/uv/tools $UV_PYTHON_INSTALL_DIR $UV_TOOL_DIR"),
		Caches:   []Cache{{Variable: "UV_CACHE_DIR"}}, SharedCaches: words("$XDG_CACHE_HOME/uv $XDG_DATA_HOME/uv/python $XDG_DATA_HOME/uv/tools"),
	},
	{Programs: words("uvx"), Commands: fetchAndRunCommands},
	{
		Programs: words("poetry"), Commands: environmentCommands, Login: pythonLogin, LoadsFromDir: true, Registry: unaskable,
		Settings: plain("$XDG_CONFIG_HOME/pypoetry/config.toml"), SharedCaches: words("$XDG_CACHE_HOME/pypoetry"),
	},
	{Programs: words("pdm"), Commands: environmentCommands, Login: pythonLogin, LoadsFromDir: true, Registry: unaskable, SharedCaches: words("$XDG_CACHE_HOME/pdm")},
	{Programs: words("pipenv"), Commands: environmentCommands, LoadsFromDir: true, Registry: unaskable, SharedCaches: words("$XDG_CACHE_HOME/pipenv")},
	{Programs: words("hatch flit"), Commands: environmentCommands, Login: pythonLogin},
	{Programs: words("rye"), Commands: environmentCommands},
	{Programs: words("pixi"), Commands: environmentCommands, Installs: words("~/.pixi")},
	{Programs: words("twine"), Commands: &Commands{Forms: []Form{{"upload|register", publishes}}}, Login: pythonLogin},
	{
		Programs: words("conda"), Commands: environmentCommands, Settings: plain("~/.condarc ~/.conda/environments.txt"),
		Registry:      &Registry{Asked: "conda", Helpers: words("mamba"), Variables: words("CONDA_CHANNEL CONDARC=")},
		Installs:      words("~/miniconda3 ~/miniforge3 ~/anaconda3 ~/.conda/envs ~/.conda/pkgs $CONDA_PREFIX"),
		ShellFunction: `eval "$("${CONDA_EXE:-conda}" shell.posix hook)"`,
	},
	{Programs: words("mamba"), Commands: environmentCommands, ShellFunction: `eval "$("${MAMBA_EXE:-mamba}" shell hook -s posix)"`},
	{
		Programs: words("micromamba"), Commands: environmentCommands, Installs: words("~/micromamba $MAMBA_ROOT_PREFIX"),
		Registry:      &Registry{Asked: "micromamba", Variables: words("CONDA_CHANNEL CONDARC= MAMBA_CHANNEL MAMBARC="), Files: words("~/.condarc ~/.mambarc")},
		ShellFunction: `eval "$("${MAMBA_EXE:-micromamba}" shell hook -s posix)"`,
	},
	{
		Programs: words("pyenv"), Folders: map[string]string{"PYENV_ROOT": "/.pyenv"}, Installs: words("$PYENV_ROOT"), Settings: plain("~/.python-version"),
		ShellFunction: `eval "$(pyenv init -)"`,
	},
	{
		Programs: words("hf huggingface-cli"), SharedCaches: words("$XDG_CACHE_HOME/huggingface/hub $XDG_CACHE_HOME/torch"),
		Secrets: words("$XDG_CACHE_HOME/huggingface/token $XDG_CACHE_HOME/huggingface/stored_tokens ~/.huggingface/token"),
	},

	// Rust.
	{
		Programs: words("cargo"), LoadsFromDir: true, Folders: map[string]string{"CARGO_HOME": "/.cargo"},
		Commands: &Commands{Options: "--manifest-path=path --target-dir=fill -p,--package= --config= -Z=", Forms: []Form{
			{"publish --dry-run|-n; +* publish --dry-run|-n", nil}, {"publish|yank|owner; +* publish|yank|owner", publishes}, {"login", logsIn},
			{"install|add|update|binstall|fetch; +* install|add|update", installs},
		}},
		Login:     &Login{Files: words("$CARGO_HOME/credentials $CARGO_HOME/credentials.toml"), Variables: words("CARGO_REGISTR*"), RunsProjectCode: true},
		Settings:  []Settings{{CargoToml, words("$CARGO_HOME/config $CARGO_HOME/config.toml $CARGO_HOME/credentials $CARGO_HOME/credentials.toml")}},
		Protected: words("$CARGO_HOME/config.toml"), Installs: words("$CARGO_HOME/bin"),
		Registry: &Registry{Asked: "cargo", Variables: words("CARGO_HOME= CARGO_REGISTR")},
		Caches:   []Cache{{Variable: "CARGO_HOME", Home: ".cargo", Warm: words("registry git bin")}},
	},
	{
		Programs: words("rustup"), Folders: map[string]string{"RUSTUP_HOME": "/.rustup"}, Installs: words("$RUSTUP_HOME"),
		Commands: &Commands{Forms: []Form{{"install|update; toolchain|component|target install|add", installs}}},
	},

	// Go.
	{
		Programs: words("go"), LoadsFromDir: true, Folders: map[string]string{"GOPATH": "/go"},
		Commands:     &Commands{Options: "-C=cd", Forms: []Form{{"get|install; mod download|tidy", installs}}},
		Settings:     []Settings{{GoEnv, words("$XDG_CONFIG_HOME/go/env $GOENV")}, {Plain, words("$XDG_CONFIG_HOME/go/telemetry/mode")}},
		Registry:     &Registry{Asked: "go", Variables: words("GOPROXY= GOSUMDB= GOENV=")},
		Installs:     words("$GOPATH/bin $GOPATH/pkg $GOROOT $GOBIN ~/sdk"),
		Caches:       []Cache{{Variable: "GOPATH", Home: "go", Below: "pkg"}, {Variable: "GOMODCACHE"}, {Variable: "GOCACHE"}},
		SharedCaches: words("$XDG_CACHE_HOME/go-build $XDG_CACHE_HOME/golangci-lint $XDG_CACHE_HOME/staticcheck"),
	},
	{Programs: words("goreleaser"), Commands: &Commands{Forms: []Form{{"release --snapshot", nil}, {"release", publishes}}}},

	// The JVM.
	{Programs: words("java"), Installs: words("~/.jdks $JAVA_HOME $CLASSPATH $ANDROID_HOME $ANDROID_SDK_ROOT")},
	{
		Programs: words("mvn"), Commands: mavenCommands, Login: javaLogin, LoadsFromDir: true, Installs: words("$M2_HOME $MAVEN_HOME"),
		Settings: []Settings{{MavenXML, words("~/.m2/settings.xml")}, {Plain, words("~/.m2/toolchains.xml")}},
		Registry: &Registry{Asked: "mvn", Variables: words("MAVEN_"), Files: words("~/.mavenrc /etc/maven/settings.xml")},
		Caches:   []Cache{{Variable: "MAVEN_OPTS", Home: ".m2/repository", Option: "-Dmaven.repo.local="}},
	},
	{Programs: words("mvnw"), Commands: mavenCommands, Login: javaLogin, LoadsFromDir: true, Registry: unaskable},
	{
		Programs: words("gradle gradlew"), Login: javaLogin, LoadsFromDir: true, Registry: unaskable, Installs: words("$GRADLE_HOME"),
		Commands: &Commands{Forms: []Form{{"… publish|*:publish|publishPlugins|publishToSonatype|publishToMavenCentral", publishes}}},
		Caches:   []Cache{{Variable: "GRADLE_USER_HOME", Home: ".gradle", Warm: words("caches wrapper jdks native")}},
	},
	{
		Programs: words("sbt"), Registry: unaskable, Secrets: words("~/.sbt/.credentials ~/.ivy2/.credentials"),
		Caches: []Cache{{Home: ".ivy2", Warm: words("cache local")}}, SharedCaches: words("$XDG_CACHE_HOME/coursier"),
	},
	{
		Programs: words("sdk"), Folders: map[string]string{"SDKMAN_DIR": "/.sdkman"}, Installs: words("$SDKMAN_DIR"),
		ShellFunction: `. "${SDKMAN_DIR:-$HOME/.sdkman}/bin/sdkman-init.sh"`,
	},

	// Ruby.
	{
		Programs: words("gem"), Registry: unaskable, Settings: plain("~/.gemrc"),
		Commands: &Commands{Forms: []Form{{"push|yank|owner", publishes}, {"install|update", installs}}},
		Login:    &Login{Files: words("~/.gem/credentials $XDG_DATA_HOME/gem/credentials"), Variables: words("GEM_HOST_*"), RunsProjectCode: true},
		Installs: words("~/.gem/ruby $XDG_DATA_HOME/gem/ruby $GEM_HOME $GEM_PATH"), SharedCaches: words("$XDG_DATA_HOME/gem/ruby"),
	},
	{
		Programs: words("bundle bundler"), Commands: bundleCommands, LoadsFromDir: true, Registry: unaskable,
		Folders: map[string]string{"BUNDLE_USER_HOME": "/.bundle"}, Secrets: words("$BUNDLE_USER_HOME/config $BUNDLE_USER_CONFIG"),
	},
	{Programs: words("rbenv"), Folders: map[string]string{"RBENV_ROOT": "/.rbenv"}, Installs: words("$RBENV_ROOT"), ShellFunction: `eval "$(rbenv init -)"`},
	{Programs: words("rvm"), Installs: words("~/.rvm"), ShellFunction: `. "$HOME/.rvm/scripts/rvm"`},

	// Other languages.
	{
		Programs: words("composer"), Commands: bundleCommands, Registry: unaskable,
		Secrets: words("~/.composer/auth.json $XDG_CONFIG_HOME/composer/auth.json"), SharedCaches: words("$XDG_CACHE_HOME/composer"),
	},
	{
		Programs: words("dotnet nuget"), Commands: dotnetCommands, LoadsFromDir: true, Registry: unaskable, Secrets: words("~/.nuget/NuGet/NuGet.Config"),
		Installs: words("~/.dotnet $DOTNET_ROOT"), Caches: []Cache{{Variable: "NUGET_PACKAGES", Home: ".nuget/packages"}},
	},
	{
		Programs: words("dart flutter"), Commands: packageCommands, Registry: unaskable, Secrets: words("$XDG_CONFIG_HOME/dart/pub-credentials.json"),
		Installs: words("$FLUTTER_ROOT"), Caches: []Cache{{Variable: "PUB_CACHE", Home: ".pub-cache"}},
	},
	{Programs: words("mix"), Commands: packageCommands, Registry: unaskable, Secrets: words("~/.hex/hex.config")},
	{Programs: words("cabal stack"), Commands: packageCommands, Registry: unaskable, Installs: words("~/.ghcup")},
	{Programs: words("jsr lerna changeset vsce ovsx maturin pod"), Commands: packageCommands},
	{Programs: words("opam"), Commands: systemCommands, Registry: unaskable, Installs: words("~/.opam")},
	{Programs: words("cpan cpanm"), Commands: systemCommands, Registry: unaskable, Installs: words("$PERL5LIB")},
	{Programs: words("luarocks"), Commands: systemCommands, Registry: unaskable},
	{Programs: words("swiftly juliaup elan zig"), Installs: words("~/.swiftly ~/.julia/juliaup ~/.elan"), SharedCaches: words("$XDG_CACHE_HOME/zig")},

	// Managers for every language, and for the system.
	{
		Programs: words("mise"), LoadsFromDir: true, Settings: plain("$XDG_CONFIG_HOME/mise/config.toml $MISE_GLOBAL_CONFIG_FILE"),
		ProtectedInProject: words(".miserc.toml"), Installs: words("$MISE_DATA_DIR $XDG_DATA_HOME/mise $XDG_STATE_HOME/mise/trusted-configs"),
		SharedCaches: words("$XDG_CACHE_HOME/mise $XDG_DATA_HOME/mise $XDG_STATE_HOME/mise"),
	},
	{
		Programs: words("asdf"), Folders: map[string]string{"ASDF_DATA_DIR": "/.asdf"}, Installs: words("$ASDF_DATA_DIR"),
		Settings: plain("~/.tool-versions ~/.asdfrc"), ProtectedInProject: words(".tool-versions"),
	},
	{Programs: words("apt apt-get aptitude dnf yum zypper apk snap flatpak"), Commands: systemCommands},
	{Programs: words("brew"), Commands: systemCommands, Installs: words("$HOMEBREW_PREFIX")},
	{Programs: words("nix-env"), Commands: systemCommands, Installs: words("~/.nix-profile")},
	{Programs: words("pacman yay paru"), Commands: &Commands{Forms: []Form{{"-S -s|-i", nil}, {"-S|-U|--sync", installs}}}},

	// Build tools.
	{Programs: words("gcc g++ cc c++ clang clang++ rustc"), Commands: &Commands{Options: "-o=append"}},
	{Programs: words("make gmake"), Commands: &Commands{Options: "-C,--directory=path -f,--file=read"}, LoadsFromDir: true},
	{Programs: words("just"), LoadsFromDir: true},
	{Programs: words("bazel bazelisk"), Settings: plain("~/.bazelrc"), SharedCaches: words("$XDG_CACHE_HOME/bazelisk")},
	{
		Programs: words("ccache sccache"), Settings: plain("$XDG_CONFIG_HOME/ccache/ccache.conf"),
		Caches: []Cache{{Variable: "CCACHE_DIR"}, {Home: ".ccache"}}, SharedCaches: words("$XDG_CACHE_HOME/ccache $XDG_CACHE_HOME/sccache"),
	},
	{Programs: words("pre-commit prek lefthook lint-staged"), Commands: &Commands{Then: "pre-commit"}, SharedCaches: words("$XDG_CACHE_HOME/pre-commit")},
}
